"""The stages that need no model."""

from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from richcap.cian import Archive, Article, Example
from richcap.cian.narration.choosing import Judge
from richcap.cian.narration.controls import control_captions
from richcap.cian.narration.grounding import Evidence, evidence_of, ordinary_words
from richcap.cian.narration.length import fit_length
from richcap.cian.narration.lexicon import build_lexicon
from richcap.cian.narration.material import read_style_captions
from richcap.cian.narration.memory import remembered
from richcap.cian.narration.passages import choose_passages, rank_passages, split_passages
from richcap.cian.narration.references import usable_examples, without_credit
from richcap.cian.narration.sentences import opening, split_sentences
from richcap.cian.narration.settings import CaptionSettings
from richcap.cian.narration.stories import Story
from richcap.metrics import prepare_references
from richcap.models.decoding import Caption
from richcap.parameters import ParameterError
from support.archives import ColourEncoder, picture

ARTICLE = Article(
    "a",
    "Floods reach São Tomé",
    "About 1,200 people left on Friday, March 3.Ada Quill and Emil Novak of the Red Cross paid "
    "the bill for twelve boats. It was the worst flood since 5 May 1998, said 18F.",
    "2017-03-06",
)
ORDINARY = {"volunteers", "bill"}


def whole(*texts):
    return [Caption(text, False) for text in texts]


def test_sentences_may_be_glued_or_abbreviated():
    text = 'Dr. Quill left the U.S. Army at 3.5 p.m. Friday.She said "No." Why?\nA heading'
    assert split_sentences(text) == [
        "Dr. Quill left the U.S. Army at 3.5 p.m. Friday.",
        'She said "No."',
        "Why?",
        "A heading",
    ]
    assert opening("One two. Three four five.", 4) == "One two."
    assert opening("One two three.", 2) == "One two"


@given(st.text('ab A.?"\n1'))
def test_splitting_loses_no_character(text):
    assert "".join("".join(split_sentences(text)).split()) == "".join(text.split())


@pytest.mark.parametrize(
    "caption",
    [
        "Ada Quill rows through Sao Tome.",
        "Two Red Cross volunteers help 1200 people.",
        "Volunteers load 12 boats on March 3, 2017.",
        "Emil Novak's boat, seen on 6th March 2017, and in May 1998.",
        "The 18F team on Friday.",
    ],
)
def test_the_check_passes_what_the_article_says(caption):
    assert evidence_of(ARTICLE, ordinary=ORDINARY).unsupported(caption) == []


@pytest.mark.parametrize(
    "caption, fault",
    [
        ("A boat with Ada Novak.", "Ada Novak"),
        ("Lagos is under water.", "Lagos"),
        ("A boat with Bill in it.", "Bill"),
        ("About 1,300 people left.", "1,300"),
        ("About 200 people left.", "200"),
        ("There are forty boats.", "forty"),
        ("The flood of March 5, 2017.", "March 5, 2017"),
        ("The flood of May 2017.", "May 2017"),
        ("The flood on Monday.", "Monday"),
        ("The flood of 2016.", "2016"),
    ],
)
def test_the_check_finds_what_it_does_not(caption, fault):
    assert evidence_of(ARTICLE, ordinary=ORDINARY).unsupported(caption) == [fault]


def test_a_word_is_ordinary_if_mostly_in_lower_case():
    words = ordinary_words(["Boats came to Reading. The boats left Reading, reading maps."])
    assert "boats" in words and "reading" not in words


@pytest.mark.parametrize(
    "cut_off, target, kept",
    [
        (True, 1, "One two three."),
        (True, 9, "One two three. Four five."),
        (False, 9, "One two three. Four five. Six and."),
    ],
)
def test_length_control_ends_on_a_whole_sentence(cut_off, target, kept):
    assert fit_length("One two three. Four five. Four five. Six and", cut_off, target) == kept
    assert fit_length("Never finished", True, target) == ""


def test_each_length_has_its_threshold():
    captions = ["The image shows boats.", "The image shows rain. Boats sail.", "The image blurs."]
    lexicon = build_lexicon(captions, (1.0, 0.6, 0.1))
    assert lexicon.counts == {"the": 3, "image": 3, "the image": 3} | {
        "image shows": 2,
        "the image shows": 2,
    }
    assert lexicon.offer("The image of rain", 3) == ["the image shows", "image shows"]


def test_consensus_takes_the_middle_and_the_check_overrules_it():
    rarity = prepare_references({n: [text] for n, text in enumerate(["a b", "a c", "a d"])})
    texts = whole("a cat sleeps", "boats in Lagos at dawn", "boats in Lagos", "boats in rain")
    blank = Story("", ARTICLE)
    assert Judge().draft(blank, texts).text == "a cat sleeps"
    assert Judge(rarity=rarity).draft(blank, texts).text == "boats in Lagos"
    story = Judge(rarity=rarity, evidence=evidence_of(ARTICLE)).draft(blank, texts)
    assert (story.text, story.drafts_rejected) == ("boats in rain", 2)


def test_a_rewrite_must_pass_the_check_and_win():
    rarity = prepare_references({n: [text] for n, text in enumerate(["a b", "a c", "a d"])})
    voters = whole("some boats", "boats in the rain today", "two boats in the rain")
    draft, ours = Story("some boats", ARTICLE), Judge(None, rarity, evidence_of(ARTICLE))
    for rewrite, outcome in {
        "boats in the rain in Lagos": "rejected",
        "a cat": "no better",
        "boats in the rain": "kept",
    }.items():
        story = ours.refined(draft, whole(rewrite), voters)
        assert (story.rewrite, story.text == rewrite) == (outcome, outcome == "kept")
        assert Judge().refined(draft, whole(rewrite), voters).text == rewrite


def test_passages_follow_the_photo(tmp_path):
    lines = [f"This sentence is about the {c} one of them." for c in ("first", "blue", "red")]
    passages = split_passages("\n".join(lines), 24)
    paths = [tmp_path / "red.png", tmp_path / "blue.png"]
    for path in paths:
        picture(0, "bus", path.stem).save(path)
    ranked = rank_passages(paths, [passages] * 2, ColourEncoder())
    chosen = [choose_passages(passages, order, 9) for order in ranked]
    assert chosen == [lines[2], lines[1]]
    assert choose_passages(passages, ranked[0], 99) == " ".join(lines)
    long = split_passages(" ".join(f"Day {n} was as wet as the last one." for n in range(6000)), 24)
    assert len(long) == 24 and long[-1].startswith("Day 5750")


@pytest.mark.parametrize(
    "raw, clean",
    [
        ("A clinic in Lofa, CC-BY Red Cross", "A clinic in Lofa"),
        ("A clinic. Photo courtesy of Ada Quill.", "A clinic."),
        ("A clinic (Photo: Ada Quill)", "A clinic"),
        ("A clinic in 2023 © MSF", "A clinic in 2023"),
        ("Taking a photo by the river", "Taking a photo by the river"),
    ],
)
def test_credits_come_off(raw, clean):
    assert without_credit(raw) == clean


def test_a_caption_that_its_article_repeats_is_no_reference():
    leak, fair = "Ada Quill and Emil Novak of the Red Cross", "Two people row a boat"
    captions = [[leak], [leak.upper(), fair], ["map", "CC BY-SA Ada Quill"]]
    examples = [Example(str(n), Path(), texts, "a", "") for n, texts in enumerate(captions)]
    kept, left_out = usable_examples(Archive({"a": ARTICLE}, {}, examples))
    assert [(example.id, example.captions) for example in kept] == [("1", [fair])]
    assert left_out == {"caption stands in the article": 1, "only a label or a credit": 1}


def test_style_captions_leave_out_held_out_photos(tmp_path):
    file = tmp_path / "captions.csv"
    file.write_text("query_index,query_text\nt,By its id\nu,BY its words!\nv,A fair one\n")
    held_out = [Example("t", Path(), ["By its words."], "a", "")]
    assert read_style_captions(file, held_out) == {"v": ["A fair one"]}


def test_controls():
    controls = control_captions([ARTICLE], ["a boat a crew a boat"], 2, seed=0)
    assert (controls["common_words"], controls["opening_words"]) == (["a boat"], ["About 1,200"])


def test_a_story_names_its_source():
    assert str(Story("Boats.", ARTICLE)) == (
        "Boats. (From “Floods reach São Tomé”, published March 6, 2017.)"
    )


def test_with_no_evidence_only_plain_description_passes():
    assert Evidence("").unsupported("Two women stand in Paris in 1990.") == ["1990", "Paris"]


def test_a_killed_stage_keeps_what_it_finished():
    asked = []

    def write(batch):
        asked.extend(batch)
        if asked == ["a", "b"]:
            raise KeyboardInterrupt
        return [text.upper() for text in batch]

    with pytest.raises(KeyboardInterrupt):
        remembered("", "upper", ["a", "b", "a"], write, 1)
    assert remembered("", "upper", ["a", "b", "a"], write, 1) == ["A", "B", "A"]
    assert asked == ["a", "b", "b"]


def test_the_toys_stand_ins_are_named_and_stay_on_the_toy(tmp_path):
    assert CaptionSettings.create().summariser == "lead"
    assert "bart" in CaptionSettings.create(preset="small").summariser
    for given_values, message in [
        ({"data": tmp_path}, "preset small"),
        ({"reference": True}, "real"),
    ]:
        with pytest.raises(ParameterError, match=message):
            CaptionSettings.create(**given_values)


def test_if_no_draft_passes_one_loses_its_false_sentence():
    drafts = whole("A day in Lagos. It rains.", "Ada Quill rows a long boat. This is Lagos.")
    story = Judge(evidence=evidence_of(ARTICLE)).draft(Story("", ARTICLE), drafts)
    assert (story.text, story.drafts_rejected) == ("Ada Quill rows a long boat.", 2)


def test_the_photo_decides_between_drafts_that_agree_equally():
    rarity = prepare_references({n: [text] for n, text in enumerate(["a b", "a c", "a d"])})
    judge = Judge(rarity=rarity, cosines=lambda texts: [text.count("red") for text in texts])
    assert judge.draft(Story("", ARTICLE), whole("blue boat", "red boat")).text == "red boat"
