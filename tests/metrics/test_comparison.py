import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from richcap.metrics import (
    Scores,
    compare,
    intervals,
    score_captions,
    score_cut_off,
    score_details,
    score_table,
)
from support.scoring import CANDIDATES, REFERENCES, random_captions


@pytest.fixture
def scores():
    return score_captions(CANDIDATES, REFERENCES)


def test_joining_lines_images_up_by_id(scores):
    joined = scores | score_cut_off({"bus": True, "dog": False, "cat": False})
    assert joined.per_image["cut_off"].to_dict() == {"dog": 0, "cat": 0, "bus": 1}
    assert joined.corpus == scores.corpus | {"cut_off": 1 / 3}
    with pytest.raises(ValueError, match="cat, bus"):
        scores | score_cut_off({"dog": True})
    with pytest.raises(ValueError, match="each has its own"):
        scores | score_captions(CANDIDATES | {"bus": "a bus"}, REFERENCES)


def test_saved_scores_lose_nothing(scores, tmp_path):
    truth = {id: {"dog"} for id in CANDIDATES}
    scores |= score_details(CANDIDATES, truth, lambda c: {"dog", "cat"} & set(c.split()))
    assert scores.per_image["false_details"].isna().any()
    scores.save(tmp_path / "scores.json")
    loaded = Scores.load(tmp_path / "scores.json")
    assert "NaN" not in (tmp_path / "scores.json").read_text()
    assert (loaded.corpus, loaded.signature) == (scores.corpus, scores.signature)
    pd.testing.assert_frame_equal(loaded.per_image, scores.per_image)
    pd.testing.assert_frame_equal(intervals(loaded), intervals(scores))


def test_format_1_stays_readable_and_signed_alike(tmp_path):
    cut = {"settings": "limit:reached", "formula": "ratio", "counts": [[1, 0], [1, 1]]}
    saved = {"format": 1, "ids": [1, "b"], "metrics": {"cut_off": cut | {"per_image": [1, 0]}}}
    (tmp_path / "scores.json").write_text(json.dumps(saved))
    table = compare(Scores.load(tmp_path / "scores.json"), score_cut_off({1: False, "b": False}))
    assert table.loc["cut_off", "difference"] == 0.5


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"format": 2}', "Upgrade"), ("[1]", "not a file that"), ('{"ids": [', "damaged")],
)
def test_other_files_are_refused(text, message, tmp_path):
    (tmp_path / "scores.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        Scores.load(tmp_path / "scores.json")


def test_the_bleu_interval_is_that_of_rescoring_each_resample():
    candidates, references = random_captions(30)
    ids, random, drawn = sorted(candidates), np.random.default_rng(0), []
    for _ in range(20):
        sample = dict(enumerate(ids[row] for row in random.integers(30, size=30)))
        sides = [{n: side[id] for n, id in sample.items()} for side in (candidates, references)]
        drawn.append(score_captions(*sides, "bleu2").corpus["bleu2"])
    found = intervals(score_captions(candidates, references), resamples=20).loc["bleu2"]
    np.testing.assert_allclose(found[["low", "high"]], np.quantile(drawn, [0.025, 0.975]))


def test_the_interval_of_a_share_is_the_binomial_one():
    found = intervals(score_cut_off({id: id < 120 for id in range(400)})).loc["cut_off"]
    expected = np.array(stats.binom.interval(0.95, 400, 0.3)) / 400
    np.testing.assert_allclose(found[["low", "high"]], expected, atol=0.006)
    assert intervals(score_cut_off({1: True}))[["low", "high"]].isna().all(axis=None)


def test_the_distinct_words_interval_is_as_wide_as_fresh_sets_vary():
    random, references = np.random.default_rng(0), {id: ["a"] for id in range(100)}

    def fresh():
        captions = [" ".join(map("w{}".format, row)) for row in random.zipf(1.8, (100, 10))]
        return score_captions(dict(enumerate(captions)), references, "distinct_words")

    sets = [fresh() for _ in range(40)]
    spread = np.std([scores.corpus["distinct_words"] for scores in sets])
    found = pd.concat([intervals(scores, resamples=200) for scores in sets[:5]])
    assert ((found["low"] < found["score"]) & (found["score"] < found["high"])).all()
    assert 0.75 < (found["high"] - found["low"]).mean() / (2 * 1.96 * spread) < 1.5


def test_the_paired_test_agrees_with_the_sign_test():
    a = score_cut_off({id: id < 112 for id in range(200)})
    b = score_cut_off({id: id < 100 or id >= 196 for id in reversed(range(200))})
    found = compare(a, b, resamples=4000).loc["cut_off"]
    assert found["difference"] == pytest.approx(0.04)
    assert found["p_value"] == pytest.approx(stats.binomtest(12, 16).pvalue, abs=0.015)
    assert found["high"] - found["low"] < 0.09  # unpaired, it would be 0.2


def test_a_system_equals_itself_and_loses_to_a_perfect_one():
    candidates, references = random_captions(40)
    ours = score_captions(candidates, references)
    same = compare(ours, score_captions(dict(reversed(candidates.items())), references))
    assert (same["p_value"] == 1).all()
    np.testing.assert_allclose(same[["difference", "low", "high"]], 0, atol=1e-12)
    perfect = score_captions({id: group[0] for id, group in references.items()}, references)
    worse = compare(ours, perfect).loc["bleu1":"cider"]
    assert (worse["high"] < 0).all() and (worse["p_value"] < 0.01).all()


def test_other_references_or_images_are_not_compared(scores):
    other = score_captions(CANDIDATES, REFERENCES | {"bus": ["A coach."]})
    with pytest.raises(ValueError, match="bleu1.*signatures differ"):
        compare(scores, other)
    with pytest.raises(ValueError, match="signatures differ: ours has.*theirs has"):
        score_table({"ours": scores, "theirs": other})
    with pytest.raises(ValueError, match="signatures differ"):
        score_table({"ours": score_cut_off({1: True}), "theirs": score_cut_off({2: True})})
    reordered = {id: group[::-1] for id, group in reversed(REFERENCES.items())}
    assert score_captions(CANDIDATES, reordered).signature == scores.signature


def test_a_table_says_what_was_not_computed(scores):
    systems = {"all": scores, "few": score_captions(CANDIDATES, REFERENCES, "length")}
    assert score_table(systems).loc["few", "cider"] == "not computed"
    table = score_table(systems, ["length", "spice"])
    assert table.to_dict("list") == {"length": [4.6667] * 2, "spice": ["not computed"] * 2}
