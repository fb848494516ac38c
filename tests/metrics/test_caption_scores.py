import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocoevalcap.cider.cider import Cider

from richcap.metrics import (
    consensus,
    prepare_references,
    score_captions,
    score_cut_off,
    score_loops,
)
from support.scoring import CANDIDATES, REFERENCES, oracle, random_captions


def sentences(words, shortest):
    return st.lists(st.sampled_from(words), min_size=shortest, max_size=9).map(" ".join)


# Candidates have words that no reference has.
IMAGE = st.tuples(sentences("abcdxy", 0), st.lists(sentences("abcd", 1), min_size=1, max_size=4))


def assert_matches_oracle(candidates, references):
    scores = score_captions(candidates, references)
    expected = oracle({id: [caption] for id, caption in candidates.items()}, references)
    for name, (corpus, per_image) in expected.items():
        assert scores.corpus[name] == pytest.approx(corpus, abs=1e-10), name
        np.testing.assert_allclose(scores.per_image[name], per_image, atol=1e-10, err_msg=name)


@given(st.lists(IMAGE, min_size=2, max_size=6))
def test_scores_equal_pycocoevalcaps(images):
    candidates, references = (dict(enumerate(side)) for side in zip(*images, strict=True))
    assert_matches_oracle(candidates, references)


def test_long_captions_and_blank_references_equal_pycocoevalcaps():
    candidates, references = random_captions(40)
    candidates["0"] = " ".join(candidates.values())
    references["0"] += [" ".join(group[0] for group in references.values()), ""]
    references["1"] = [""]
    assert_matches_oracle(candidates, references)


def test_prepared_references_are_reusable():
    prepared = prepare_references(REFERENCES)
    score_captions(dict.fromkeys(CANDIDATES, "quite new words"), prepared)
    again, cold = score_captions(CANDIDATES, prepared), score_captions(CANDIDATES, REFERENCES)
    pd.testing.assert_frame_equal(again.per_image, cold.per_image)
    assert again.signature == cold.signature
    assert dict(prepared) == REFERENCES


def test_captions_meet_references_by_id():
    backwards = score_captions(dict(reversed(CANDIDATES.items())), REFERENCES).per_image
    assert list(backwards.index) == ["bus", "cat", "dog"]
    pd.testing.assert_frame_equal(backwards[::-1], score_captions(CANDIDATES, REFERENCES).per_image)
    mixed = score_captions({1: "a", 2: "b"}, {"2": ["c"], "1": ["a"]}, "rouge_l")
    assert mixed.per_image["rouge_l"].to_dict() == {1: 1, 2: 0}


@pytest.mark.parametrize("line_break", [*"\n\r\v\f\x1c\x1d\x1e\x85\u2028\u2029", "\r\n"])
def test_a_line_break_is_a_space_and_moves_no_other_score(line_break):
    candidates = CANDIDATES | {"dog": CANDIDATES["dog"].replace(" ", line_break)}
    references = REFERENCES | {"cat": [c.replace(" ", line_break) for c in REFERENCES["cat"]]}
    broken, clean = score_captions(candidates, references), score_captions(CANDIDATES, REFERENCES)
    pd.testing.assert_frame_equal(broken.per_image, clean.per_image)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("empty", ["", " \n", "..."])
def test_an_empty_caption_scores_as_empty(empty):
    references = REFERENCES | {"dog": [*REFERENCES["dog"], "."]}
    scores = score_captions(CANDIDATES | {"dog": empty}, references).per_image
    assert (scores.loc["dog"] == 0).all()
    assert scores[1:].equals(score_captions(CANDIDATES, references).per_image[1:])
    assert not any(score_captions(dict.fromkeys(CANDIDATES, empty), references).corpus.values())


@pytest.mark.parametrize(
    ("candidates", "references", "message"),
    [
        ({"dog": "a", "cat": "b"}, REFERENCES, "reference but no caption: bus"),
        (CANDIDATES | {"owl": "a"}, REFERENCES, "caption but no reference: owl"),
        ({7: "a", "7": "b", 8: "c"}, {7: ["a"], 8: ["c"]}, "Duplicate ids.*caption: 7"),
        ({7: "a", 8: "c"}, {7: ["a"], "7": ["b"], 8: ["c"]}, "Duplicate ids.*references: 7"),
        (CANDIDATES, REFERENCES | {"cat": "A cat."}, "bare string.*cat"),
        (CANDIDATES, REFERENCES | {"cat": []}, "no references: cat"),
        (CANDIDATES, REFERENCES | {"cat": [None]}, "image cat must be a string"),
        (CANDIDATES | {"cat": float("nan")}, REFERENCES, "image cat must be a string"),
        (CANDIDATES | {"cat": "a " * 10_001}, REFERENCES, "image cat.*limit is 20,000"),
        ([{"image_id": 1, "caption": "a"}], REFERENCES, "in a dict, not a list"),
        ({}, {}, "no caption"),
    ],
)
def test_bad_input_is_named(candidates, references, message):
    with pytest.raises((TypeError, ValueError), match=message):
        score_captions(candidates, references)


def test_an_unknown_metric_gets_a_suggestion():
    with pytest.raises(ValueError, match="Did you mean rouge_l"):
        score_captions(CANDIDATES, REFERENCES, ["ROUGE-L"])


def test_cider_on_one_image_says_why_it_is_undefined():
    with pytest.raises(ValueError, match="undefined on one image.*every weight is zero"):
        score_captions({1: "a dog"}, {1: ["a dog"]})
    assert score_captions({1: "a dog"}, {1: ["a dog"]}, ["rouge_l"]).corpus == {"rouge_l": 1}


def test_length_and_distinct_words():
    candidates = {1: "A dog, a (DOG) .", 2: "the dog's black-and-white ball."}
    scores = score_captions(candidates, {1: ["a"], 2: ["b"]}, ["length", "distinct_words"])
    assert scores.corpus == {"length": 4, "distinct_words": 6}
    assert list(scores.per_image["distinct_words"]) == [2, 4]


def test_cut_off_is_a_share():
    assert score_cut_off({1: True, 2: False, 3: False, 4: np.False_}).corpus == {"cut_off": 0.25}
    with pytest.raises(TypeError, match="ids 2"):
        score_cut_off({1: True, 2: "false"})


def test_consensus_is_cider_against_the_other_candidates():
    captions = ["a b c d", "a b c e e", "x y", ""]
    # Among these images a, b, c and d have the rarity that they have in the corpus below.
    corpus = {0: captions, 1: ["a b"], 2: ["f"]}
    found = consensus(captions, prepare_references({0: ["a b c"], 1: ["a b"], 2: ["f"]}))
    for row, caption in enumerate(captions):
        references = corpus | {0: captions[:row] + captions[row + 1 :]}
        expected = Cider().compute_score(references, {0: [caption], 1: ["a"], 2: ["a"]})[1][0]
        assert found[row] == pytest.approx(expected)
    assert found[0] > 0 == found[2]
    assert list(consensus(["alone"], prepare_references(corpus))) == [0]


def test_text_metrics_load_no_model_library_and_start_no_program():
    code = (
        "import sys; from richcap.metrics import score_captions;"
        "score_captions({1: 'a', 2: 'b'}, {1: ['a'], 2: ['b']});"
        "assert not {'torch', 'transformers'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", code], check=True, env={"PATH": ""})


@pytest.mark.parametrize(
    ("caption", "looping"),
    [
        ("a boy in a red shirt and a girl in a red shirt", False),
        ("a very very small dog", False),
        ("a red red red ball", True),
        ("A dog on grass on grass.", True),
        ("He walks down the street. The street is empty.", False),
        ("a man in a red shirt greets a man in a red hat", True),
        ("", False),
    ],
)
def test_a_loop_is_a_stutter_or_a_long_run_said_twice(caption, looping):
    assert score_loops({"photo": caption}).corpus == {"looping": looping}
