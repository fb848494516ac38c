"""The real Java programs, on real captions and under the conditions that break pycocoevalcap."""

import importlib
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from pycocoevalcap.meteor.meteor import Meteor

from richcap.data import read_captions, read_results
from richcap.metrics import DEFAULT, JavaError, prepare_references, score_captions, tokenize
from richcap.metrics.java import find_java, pycocoevalcap_file
from richcap.metrics.spice import SPICE_JAVA, find_corenlp
from support.scoring import CANDIDATES, REFERENCES, oracle, stanford_tokens

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def references(real_data):
    records = read_captions(real_data / "karpathy_test" / "coco_karpathy_test_gt.json")
    return prepare_references({record.id: record.captions for record in records})


@pytest.fixture(scope="module")
def their_references(references):
    return stanford_tokens(references)


@pytest.fixture(scope="module")
def their_meteor():
    return Meteor()


@pytest.fixture
def java_11():
    try:
        return Path(find_java("SPICE", SPICE_JAVA))
    except JavaError as error:
        pytest.skip(str(error))


@pytest.fixture
def awkward_install(tmp_path, monkeypatch):
    """pycocoevalcap under a path with a space, in a locale with decimal commas. No test may
    change a file there."""
    package, copy = pycocoevalcap_file("eval.py").parent, tmp_path / "my packages" / "pycocoevalcap"
    for name in ("meteor", "spice"):
        shutil.copytree(package / name, copy / name)
    monkeypatch.syspath_prepend(copy.parent)
    assert copy in pycocoevalcap_file("meteor", "meteor-1.5.jar").parents
    for variable in ("JAVA_TOOL_OPTIONS", "_JAVA_OPTIONS"):
        monkeypatch.setenv(variable, "-Duser.language=de -Duser.country=DE -Dfile.encoding=ASCII")

    def stamps():  # a folder's changes even if a file was made there and removed again
        return {path: path.stat().st_mtime_ns for path in [copy, *copy.rglob("*")]}

    before = stamps()
    yield
    assert stamps() == before


@pytest.mark.parametrize("system", ["smile", "capenrich", "vinvl"])
def test_karpathy_test_scores(system, real_data, references, their_references, their_meteor):
    results = read_results(real_data / "karpathy_test" / f"{system}_results.json")
    candidates = {id: results[id] for id in references}
    scores = score_captions(candidates, references, [*DEFAULT, "meteor"])
    tokenized = stanford_tokens({id: [caption] for id, caption in candidates.items()})
    expected = oracle(tokenized, their_references)
    expected["meteor"] = their_meteor.compute_score(their_references, tokenized)
    assert len(candidates) == 5000
    for name, (corpus, per_image) in expected.items():
        assert scores.corpus[name] == pytest.approx(corpus, abs=1e-5), name
        np.testing.assert_allclose(scores.per_image[name], per_image, atol=1e-5, err_msg=name)


def test_meteor_survives_what_breaks_pycocoevalcap(their_meteor, awkward_install):
    candidates = CANDIDATES | {"empty": "", "bars": "a ||| b", "same": "Un café", "other": "é"}
    references = REFERENCES | {
        "dog": ["A brown dog\nis running.", "A dog\rruns outside."],
        "empty": ["A dog."],
        "bars": ["a ||| b", "."],
        "same": ["un café"],
        "other": ["ü"],
    }
    scores = score_captions(candidates, references, ["meteor"])
    corpus, per_image = their_meteor.compute_score(
        {id: list(map(tokenize, group)) for id, group in references.items()},
        {id: [tokenize(caption)] for id, caption in candidates.items()},
    )
    assert scores.corpus["meteor"] == pytest.approx(corpus)
    np.testing.assert_allclose(scores.per_image["meteor"], per_image)
    assert list(scores.per_image["meteor"][["empty", "same", "other"]]) == [0, 1, 0]


def test_spice_equals_pycocoevalcaps(java_11, real_data, references, tmp_path, monkeypatch):
    results = read_results(real_data / "karpathy_test" / "smile_results.json")
    ids = list(references)[:25]
    assert ids != sorted(ids)
    candidates, truth = {id: results[id] for id in ids}, {id: references[id] for id in ids}
    scores = score_captions(candidates, truth, ["spice"])

    # The original wants CoreNLP inside its own folder, and writes there: give it a copy.
    shutil.copytree(pycocoevalcap_file("spice", "spice.py").parent, tmp_path / "their_spice")
    for jar in find_corenlp():
        (tmp_path / "their_spice" / "lib" / jar.name).symlink_to(jar)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", str(java_11.parent), prepend=os.pathsep)
    theirs = importlib.import_module("their_spice.spice").Spice()
    tokenized = stanford_tokens({id: [caption] for id, caption in candidates.items()})
    corpus, per_image = theirs.compute_score(stanford_tokens(truth), tokenized)
    assert scores.corpus["spice"] == pytest.approx(corpus)
    expected = [image["All"]["f"] for image in per_image]
    np.testing.assert_allclose(scores.per_image["spice"][sorted(ids)], expected)


def test_spice_survives_what_breaks_pycocoevalcap(java_11, awkward_install):
    long = " and ".join(["an extraordinarily photogenic hippopotamus underneath a chandelier"] * 8)
    assert len(long) > 511
    candidates = {"z": "a red\rdog", "long": long, "m": "a cat", "empty": ""}
    references = {
        "z": ["A red\ndog."],
        "long": ["a hippopotamus"],
        "m": ["a bus"],
        "empty": ["a bus"],
    }
    scores = score_captions(candidates, references, ["spice"]).per_image["spice"]
    assert list(scores[["z", "m", "empty"]]) == [1, 0, 0]
    assert 0 < scores["long"] < 1
