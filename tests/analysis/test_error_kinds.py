"""Each kind of error is found where it is, and is "not judged" where nothing could show it."""

import json
import math
import random
from pathlib import Path

import pytest

from richcap.analysis import (
    System,
    analyse_captions,
    analyse_events,
    analyse_scenes,
    analyse_unreferenced,
    count_errors,
    count_table,
    read_event_system,
    read_system,
)
from richcap.cian import Archive, Article, Example
from richcap.data import DataError, Record, read_captions, scenes, write_csv
from richcap.metrics import score_details, score_objects

NOWHERE = Path("no_such_photo.jpg")
DOGS = [
    "A brown dog runs on the grass.",
    "The brown puppy chases a red ball.",
    "A dog with a red ball.",
    "An animal in a park.",
]


def judge(caption, references=DOGS, labels=None, baseline="a dog"):
    systems = {"first": System({"1": baseline}), "second": System({"1": caption})}
    objects = None if labels is None else {"1": labels}
    analysis = analyse_captions(systems, [Record("1", NOWHERE, references, "test")], objects)
    return analysis.verdicts["second"]["1"]


def marked(verdict, status):
    return [verdict.caption[m.start : m.end] for m in verdict.marks if m.status == status]


def test_added_words_are_true_false_or_unchecked():
    verdict = judge("A happy Brown dog running after a cat")
    assert marked(verdict, "true") == ["Brown", "running"]
    assert marked(verdict, "false") == ["cat"]
    assert "happy" in marked(verdict, "unchecked")
    assert verdict.reasons == ["false object: no cat in any reference"]
    assert marked(judge("a cat", baseline="a cat"), "false") == ["cat"]


@pytest.mark.parametrize(
    ("caption", "labels", "false"),
    [
        ("a dog by a bench", None, []),  # references seldom mention one
        ("a dog by a bench", ["dog"], ["bench"]),
        ("a dog by a bench", ["dog", "bench"], []),
        ("a dog eats a hot dog", [], ["hot dog"]),
        ("an adult dog with an orange collar", ["dog"], []),
        ("a dog with an adult", ["dog"], ["adult"]),
        ("a black dog", None, ["black"]),
        ("The dog is black.", None, ["black"]),
        ("a tan dog", None, []),
        ("a black and brown dog", None, []),
        ("a dog with a blue collar", None, []),  # silence is no contradiction
        ("two small dogs", None, ["two"]),
    ],
)
def test_what_is_called_false(caption, labels, false):
    assert marked(judge(caption, labels=labels), "false") == false


def test_a_colour_is_confirmed_only_for_the_same_thing():
    assert marked(judge("a red ball"), "true") == ["red", "ball"]
    assert "red" in marked(judge("a dog with a red collar"), "unchecked")


def test_numbers_add_up_and_vague_references_excuse():
    pairs = ["a black dog and a brown dog", "two dogs play", "two puppies"]
    assert marked(judge("two dogs", pairs), "true") == ["two"]
    assert marked(judge("three dogs", pairs), "false") == ["three"]
    assert marked(judge("three dogs", [*pairs, "some dogs"]), "false") == []
    assert marked(judge("three boys", ["two children"] * 3), "false") == ["three"]
    assert marked(judge("two boys", ["a child"] * 3), "false") == []


def test_one_reference_and_few_photos_judge_only_the_form():
    assert judge("a black cat", DOGS[:1]).errors == {"repetition": False, "cut off": False}
    assert judge("a black cat", DOGS[:1], ["dog"]).kinds == ["false object"]


@pytest.mark.parametrize(
    ("caption", "kinds"),
    [
        ("a dog on the grass on the grass", ["repetition"]),
        ("a dog runs with the", ["cut off"]),
        ("", ["cut off"]),
        ("a dog with a collar on", []),
        ("a dog with the letter A.", []),
    ],
)
def test_errors_of_form(caption, kinds):
    assert judge(caption).kinds == kinds


def test_generic_means_that_two_other_photos_fit():
    texts = ["a zebra grazing", "a zebra drinking", "a zebra drinks"] + ["a kite"] * 47
    records = [Record(str(n), NOWHERE, [text], "test") for n, text in enumerate(texts)]
    captions = {record.id: "a blue kite" for record in records}
    captions |= {"0": "a zebra", "1": "a zebra drinking"}
    analysis = analyse_captions({"only": System(captions)}, records)
    assert [photo.id for photo in analysis.having("only", "generic")] == ["0"]


def test_on_the_toy_marks_agree_with_the_metric():
    chance, names = random.Random(0), [f"test-{n}" for n in range(60)]
    true = {name: scenes.describe(scenes.make_scene(name), chance) for name in names}
    wrong = {name: scenes.describe(scenes.make_scene(name + "x"), chance) for name in names}
    records = [Record(name, NOWHERE, [true[name]], "test") for name in names]
    analysis = analyse_scenes({"true": System(true), "wrong": System(wrong)}, records)
    truth = {name: scenes.true_details(name) for name in names}
    scores = score_details(wrong, truth, scenes.find_details).per_image
    for name, verdict in analysis.verdicts["wrong"].items():
        false = marked(verdict, "false")
        assert len(false) == round(scores.false_details[name] * scores.details[name])
        objects = {*scenes.WORDS["shape"], *scenes.WORDS["behind"], *scenes.WORDS["ground"]}
        assert verdict.errors["false object"] == bool(objects.intersection(false))
        assert verdict.errors["false attribute"] == bool(set(false) - objects)
    assert count_table(count_errors(analysis)).at["false object", "true"] == "0 of 60"
    faults = [analysis.faults(photo) for photo in analysis.worst(60)]
    assert faults == sorted(faults, reverse=True) and faults[0] > faults[-1] > 0
    assert analysis.at_random(5, seed=1) == analysis.at_random(5, seed=1) != analysis.at_random(5)


def test_with_no_references_nothing_unseen_counts_as_zero():
    systems = {"a": System({"1": "a dog"}), "b": System({"1": "a dog on Mars and"})}
    analysis = analyse_unreferenced(systems, {"1": NOWHERE})
    counts = count_errors(analysis)
    assert count_table(counts)["b"].to_dict() == {
        "generic": "not judged",
        "false object": "not judged",
        "false attribute": "not judged",
        "repetition": "0 of 1",
        "cut off": "1 of 1",
        "adds a true detail": "not judged",
    }
    assert all(map(math.isnan, counts["count"][counts.judged == 0]))
    assert marked(analysis.verdicts["b"]["1"], "unchecked") == ["Mars"]


def test_ids_and_labels_that_do_not_fit_are_named():
    records, one = [Record("1", NOWHERE, DOGS, "test")], {"a": System({"1": "a dog"})}
    with pytest.raises(ValueError, match="caption by a but no caption by b: 1"):
        analyse_captions(one | {"b": System({"2": "a dog"})}, records)
    with pytest.raises(DataError, match="no references: 2"):
        analyse_captions({"b": System({"2": "a dog"})}, records)
    with pytest.raises(DataError, match="no list of objects: 1"):
        analyse_captions(one, records, {"2": ["dog"]})
    with pytest.raises(DataError, match="starts with: unicorn"):
        analyse_captions(one, records, {"1": ["unicorn"]})


ARTICLE = Article("fair", "The fair", "Ada Quill and Emil Novak of 18F sailed.", "2020-05-01")
EXAMPLES = [Example(id, NOWHERE, ["Ada Quill sails."], "fair", id) for id in "123"]
ARCHIVE = Archive({"fair": ARTICLE, "other": Article("other", "Paris")}, {}, EXAMPLES)


def find_names(texts):
    return [[name for name in ("Ada Quill", "Emil Novak", "Paris") if name in t] for t in texts]


def test_event_captions(tmp_path):
    rows = [
        ["1", "fair", "Ada Quill and Emil Novak on May 1, 2020."],
        ["2", "other", "A boat in Paris on May 2, 2020."],
        ["3", "fair", "A boat of 18F."],
    ]
    write_csv(tmp_path / "a.csv", ["query_id", "article_id_1", "generated_caption"], rows)
    system = read_event_system(tmp_path / "a.csv", ARCHIVE)
    lower = System({id: caption.lower() for id, caption in system.captions.items()})
    analysis = analyse_events({"cased": system, "lower": lower}, ARCHIVE, find_names)
    right, wrong, short = analysis.verdicts["cased"].values()
    assert marked(right, "true") == ["Ada Quill"]
    assert marked(right, "unchecked") == ["Emil Novak", "May 1, 2020"]
    assert marked(wrong, "false") == ["Paris", "May 2, 2020"]
    assert wrong.kinds == ["wrong article", "unsupported name", "context not used"]
    assert right.kinds == short.kinds == []
    assert list(count_table(count_errors(analysis))["lower"][:3]) == ["not judged"] * 3


def test_an_unknown_article_is_an_error_and_not_a_wrong_article(tmp_path):
    write_csv(tmp_path / "a.csv", ["id", "article_id", "caption"], [["1", "FAIR", "A boat."]])
    with pytest.raises(DataError, match="the archive lacks: FAIR"):
        read_event_system(tmp_path / "a.csv", ARCHIVE)


@pytest.mark.slow
def test_on_coco_false_objects_are_among_chairs(real_data):
    folder = real_data / "karpathy_test"
    records = read_captions(folder / "coco_karpathy_test_gt.json")
    objects = json.loads((folder / "objects.json").read_text())
    system = read_system(folder / "smile_results.json")
    analysis = analyse_captions({"smile": system}, records, objects)
    ours = {photo.id for photo in analysis.having("smile", "false object")}
    chair = score_objects(system.captions, objects, {r.id: r.captions for r in records}).per_image
    theirs = set(chair.index[chair.chair_s == 1])
    # We pass over tables, "orange" and the like, in references too.
    assert len(ours & theirs) > 0.95 * len(ours) > 0.5 * len(theirs)
