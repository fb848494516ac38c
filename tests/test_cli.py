import json
from pathlib import Path

import pytest

from richcap.cli import main
from richcap.metrics import Scores, score_captions
from support.scoring import CANDIDATES, REFERENCES, Compass


def write(name, value):
    Path(name).write_text(json.dumps(value))


def write_results(name, captions):
    write(name, [{"image_id": f"{id}.jpg", "caption": text} for id, text in captions.items()])


@pytest.fixture
def score(tmp_path, monkeypatch, capsys):
    """Run the command on three test images and one training image. Gives (status, text)."""
    monkeypatch.chdir(tmp_path)
    rows = [f"{id}.jpg,{text},test" for id, group in REFERENCES.items() for text in group]
    Path("refs.csv").write_text("\n".join(["image,caption,split", *rows, "owl.jpg,An owl.,train"]))
    write_results("ours.json", CANDIDATES)

    def run(*options):
        status = main(["score", "ours.json", "refs.csv", *options])
        out, error = capsys.readouterr()
        if status:
            assert not out and error.count("\n") == 1
        return status, out + error

    return run


def test_a_whole_split_is_scored_and_named(score):
    status, text = score("--save", "scores.json")
    expected = score_captions(CANDIDATES, REFERENCES).corpus
    assert status == 0 and "all 3 images in the test split of refs.csv" in text
    assert f"{expected['cider']:.4f}" in text and "cider|tok:ptb" in text and "high" in text
    assert Scores.load("scores.json").corpus == pytest.approx(expected)


def test_a_subset_must_be_asked_for(score):
    write_results("ours.json", {"dog": "a dog", "cat": ""})
    status, text = score()
    assert status == 1 and "no caption for 1 of the 3 images" in text and "bus.jpg" in text
    status, text = score("--subset")
    assert status == 0 and "SUBSET: 2 of the 3" in text and "scored as empty: cat.jpg" in text


def test_ids_without_references_are_an_error_even_in_a_subset(score):
    write_results("ours.json", CANDIDATES | {"fox": "a fox"})
    status, text = score("--subset")
    assert status == 1 and "no references in refs.csv: fox.jpg" in text


def test_two_systems_are_compared_on_the_same_images(score):
    write_results("theirs.json", dict.fromkeys(CANDIDATES, "a thing"))
    status, text = score("--against", "theirs.json", "--metrics", "length,cider")
    assert status == 0 and "p_value" in text and "bleu" not in text
    assert "length 4.6667 2.0000 2.6667" in " ".join(text.split())
    write_results("theirs.json", {"dog": "a dog"})
    status, text = score("--against", "theirs.json")
    assert status == 1 and "no caption in --against: cat.jpg, bus.jpg" in text


def test_objects_come_from_labels_or_coco_instances(score):
    write_results("ours.json", CANDIDATES | {"bus": "a bus, a kite and a pizza"})
    write("labels.json", {"dog.jpg": [], "cat.jpg": [], "bus.jpg": ["kite"], "owl.jpg": ["bird"]})
    instances = {
        "images": [{"id": f"{id}.jpg", "width": 8, "height": 8} for id in CANDIDATES],
        "categories": [{"id": 38, "name": "kite"}],
        "annotations": [{"image_id": "bus.jpg", "category_id": 38}],
    }
    write("instances_val.json", instances)
    for name in ("labels.json", "instances_val.json"):
        assert "chair_i 0.1667" in " ".join(score("--objects", name)[1].split())


def test_an_encoder_adds_the_image_scores(score, monkeypatch):
    monkeypatch.setattr("richcap.models.encoders.load_encoder", lambda name: Compass())
    for id, angle in zip(CANDIDATES, ["0", "40", "80"], strict=True):
        Path(f"{id}.jpg").write_text(angle)
    write_results("ours.json", {"dog": "0", "cat": "40", "bus": "50"})
    status, text = score("--encoder", "compass")
    assert status == 0 and "recall_1 0.6667" in " ".join(text.split())
    assert "ref_image_text_score|encoder:compass@" in text and "clip_score" not in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--metrics", "cidr"], "Did you mean cider"),
        (["--metrics", "clip_score"], "comes with --encoder"),
        (["--metrics", "default", "spice"], "SPICE needs Java"),
        (["--against", "absent.json"], "absent.json does not exist"),
        (["--encoder", "siglip"], "needs the photos"),
        (["--pool", "pool.npz"], "--pool needs --encoder"),
        (["--objects", "ours.json"], "must hold {id: [labels]}"),
        (["--save", "ours.json"], "exists already"),
    ],
)
def test_errors_take_one_line(score, monkeypatch, options, message):
    monkeypatch.setenv("PATH", "")
    monkeypatch.delenv("JAVA_HOME", raising=False)
    status, text = score(*options)
    assert status == 1 and message in text
