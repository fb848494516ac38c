"""Verdicts on made-up scores, whose right answers are plain."""

from pathlib import Path

import numpy as np
import pytest

from richcap.metrics.scores import Score, Scores
from richcap.runs import Run
from richcap.study import reported, verdicts
from richcap.study.study import Photos, Result, System

NAMES = [*reported.RICHNESS, "chair_i"]


def result(name, lam=None, seed=0, noise=0.001, **means):
    """Every score is 1 unless given."""
    wobble = noise * np.random.default_rng([seed, len(name), int(100 * (lam or 0))]).normal(size=50)
    means = dict.fromkeys(NAMES, 1.0) | {"cut_off": 0.004, "looping": 0.004} | means
    scores = {key: Score.mean("", mean + wobble - wobble.mean()) for key, mean in means.items()}
    run = Run(Path(f"{name}-{lam}-{seed}"))
    system = System(name, run, dict, lam=lam)
    return Result(system, Photos("test", "made up", "made up", []), run, Scores(range(50), scores))


def test_a_claim_holds_is_reversed_or_is_unclear():
    sweep = [
        result("mle", 1.0),
        result("hybrid", 0.5, length=2, recall_1=0.9, recall_5=3, perplexity=0.5),
        result("hybrid", 0.1, length=3, recall_1=0.8, recall_5=2.5),
        result("smile", 0.0, length=4, recall_1=0.7, recall_5=2),
    ]
    found = verdicts.on_the_paper(sweep).set_index("claim").verdict
    assert found["length rises as lam falls"] == found["length: SMILE above MLE"] == "holds"
    assert found["recall_1 rises as lam falls"] == "reversed"
    assert found["recall_5 rises as lam falls"] == "holds at the ends, highest at lam 0.5"
    assert found["distinct_words rises as lam falls"] == "unclear"
    assert found["perplexity: lam 1 above lam 0.5"] == "holds"


@pytest.mark.parametrize(
    ("change", "missed"),
    [
        ({}, []),
        ({"length": 1.3}, ["length"]),
        ({"recall_1": 1.1}, ["recall_1 at least 0.08 above that of hybrid 0.1"]),
        ({"noise": 3}, ["recall_1", "recall_1"]),
        ({"chair_i": 1.2}, ["chair_i"]),
        ({"perplexity": 1.2}, ["perplexity"]),
        ({"looping": 0.01}, ["under 1%"]),
    ],
)
def test_one_seed_can_make_the_mean_miss_an_aim(change, missed):
    good = {"length": 1.6, "recall_1": 1.22, "chair_i": 0.9, "perplexity": 0.9}
    results = [result("mle", 1.0), result("smile", 0.0)]
    results += [result("hybrid", 0.5), result("hybrid", 0.1, recall_1=1.1)]
    results += [result("faithful", **good), result("faithful", seed=1, **good | change)]
    aims = verdicts.on_our_method(results)
    unmet = list(aims.aim[~aims.met])
    assert len(unmet) == len(missed) and all(map(str.startswith, unmet, missed))
