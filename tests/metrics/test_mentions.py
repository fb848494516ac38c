import numpy as np
import pytest

from richcap.metrics import ObjectFinder, compare, score_details, score_objects


def test_false_details_are_a_share_of_all_mentions():
    candidates = {1: "red red big", 2: "blue", 3: ""}
    scores = score_details(candidates, {3: {"red"}, 2: set(), 1: {"red", "big"}}, str.split)
    assert scores.corpus == {"false_details": 1 / 4, "details": 4 / 3}
    np.testing.assert_array_equal(scores.per_image["false_details"], [0, 1, np.nan])


def test_truth_must_be_lists_for_the_same_images():
    with pytest.raises(TypeError, match="bare string.*1"):
        score_details({1: "red"}, {1: "red"}, str.split)
    with pytest.raises(ValueError, match="caption but no truth: 2"):
        score_details({1: "red", 2: "red"}, {1: ["red"]}, str.split)


@pytest.mark.parametrize(
    ("caption", "objects"),
    [
        ("Two women feed the dog's puppies.", ["person", "dog", "dog"]),
        ("hot dogs, teddy bears and wine glasses", ["hot dog", "teddy bear", "wine glass"]),
        ("buses, benches, knives, mice, geese", ["bus", "bench", "knife", "mouse", "bird"]),
        ("baby elephants and a baby", ["elephant", "person"]),
        ("a passenger train on the train tracks", ["train"]),
        ("blue skies over a carpet", []),
    ],
)
def test_objects_are_found(caption, objects):
    assert ObjectFinder()(caption) == objects


def test_chair_by_hand():
    candidates = {1: "a man, a dog, a puppy and a kite", 2: "a cat on a sofa"}
    objects = {1: ["person", "car"], 2: ["cat"]}
    references = {1: ["a kite in the sky"], 2: ["a couch and a book"]}
    scores = score_objects(candidates, objects, references)
    assert scores.corpus == {"chair_i": 2 / 6, "chair_s": 1 / 2, "object_recall": 4 / 6}


def test_a_given_synonym_list_is_used_and_signed(tmp_path):
    path = tmp_path / "synonyms.txt"
    path.write_text("Dog,  hound \r\n\r\nchair, seat\r\ntoilet\r\n", encoding="utf-8-sig")
    assert ObjectFinder(path)("hounds on a seat by a cat") == ["dog", "chair"]
    assert ObjectFinder(path)("the seat of a toilet") == ["toilet"]
    arguments = {1: "a dog"}, {1: ["dog"]}, {1: ["a dog"]}
    with pytest.raises(ValueError, match="synonyms:given.*synonyms:richcap"):
        compare(score_objects(*arguments, path), score_objects(*arguments))
    path.write_text("dog, pet\ncat, pet\n")
    with pytest.raises(ValueError, match="line 2: 'pet' already means dog"):
        ObjectFinder(path)


def test_labels_that_no_caption_could_match_are_refused():
    with pytest.raises(ValueError, match="these objects: 18"):
        score_objects({1: "a dog"}, {1: [18]}, {1: ["an animal"]})
