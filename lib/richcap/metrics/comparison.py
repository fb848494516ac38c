"""How sure a score is, whether two systems differ, and tables of several."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from richcap.metrics.scores import Scores

if TYPE_CHECKING:
    import pandas as pd

NOT_COMPUTED = "not computed"


def intervals(
    scores: Scores, level: float = 0.95, resamples: int = 1000, seed: int = 0
) -> "pd.DataFrame":
    """A row per metric: `score`, and the `low` and `high` ends of its bootstrap interval.

    Images are drawn with replacement and the corpus score is worked out afresh from their counts,
    so BLEU and ratios get their own interval, not that of a mean of per-image scores.
    """
    drawn = _bootstrap(_sorted(scores), resamples, seed)
    rows = {
        name: (value, *_ends(drawn[name], level, len(scores.ids)))
        for name, value in scores.corpus.items()
    }
    return _frame(rows, ["score", "low", "high"])


def compare(
    a: Scores, b: Scores, level: float = 0.95, resamples: int = 1000, seed: int = 0
) -> "pd.DataFrame":
    """A row per shared metric: `a`, `b`, `difference` (a - b), its `low` and `high`, `p_value`.

    The interval is a paired bootstrap. The p-value is two-sided: how often swapping the systems'
    captions on a random half of the images gives a difference at least as large.
    """
    names = [name for name in a.metrics if name in b.metrics]
    if not names:
        raise ValueError("These scores have no metric in common")
    b.in_order(a.ids)  # names the ids that differ, which a signature cannot
    _check_signatures({"a": a, "b": b}, names)
    a, b = _sorted(a, names), _sorted(b, names)
    drawn_a, drawn_b = _bootstrap(a, resamples, seed), _bootstrap(b, resamples, seed)
    chance = _swapped_differences(a, b, resamples, seed)
    rows = {}
    for name in names:
        difference = a.corpus[name] - b.corpus[name]
        low, high = _ends(drawn_a[name] - drawn_b[name], level, len(a.ids))
        smaller = np.sum(np.abs(chance[name]) < abs(difference) * (1 - 1e-9))
        p_value = np.nan if np.isnan(difference) else 1 - smaller / (resamples + 1)
        rows[name] = (a.corpus[name], b.corpus[name], difference, low, high, p_value)
    return _frame(rows, ["a", "b", "difference", "low", "high", "p_value"])


def score_table(systems: Mapping[str, Scores], metrics: Iterable[str] = ()) -> "pd.DataFrame":
    """A row per system and a column per metric (all that any system has, by default)."""
    names = list(dict.fromkeys(metrics or (n for s in systems.values() for n in s.metrics)))
    _check_signatures(systems, names)
    rows = {
        system: [round(s.corpus[name], 4) if name in s.corpus else NOT_COMPUTED for name in names]
        for system, s in systems.items()
    }
    return _frame(rows, names, "system")


def _check_signatures(systems: Mapping[str, Scores], names: list[str]) -> None:
    for name in names:
        found = {s.signature[name]: system for system, s in systems.items() if name in s.metrics}
        if len(found) > 1:
            listed = "; ".join(f"{system} has {signature}" for signature, system in found.items())
            raise ValueError(f"Cannot compare {name}, as its signatures differ: {listed}")


def _sorted(scores: Scores, names: Iterable[str] = ()) -> Scores:
    """Sorted by id, so that one seed draws the same images whatever order they came in."""
    chosen = {name: scores.metrics[name] for name in names or scores.metrics}
    return Scores(scores.ids, chosen).in_order(sorted(scores.ids, key=str))


def _weighted_sums(
    counts: list[np.ndarray], draw: Callable[[], np.ndarray], resamples: int
) -> list[np.ndarray]:
    """For each (images, columns) table, its (resamples, columns) sums under drawn weights."""
    if resamples < 1:
        raise ValueError(f"resamples must be at least 1, not {resamples}")
    joined = np.hstack(counts)
    sums = np.array([draw() @ joined for _ in range(resamples)])
    return np.split(sums, np.cumsum([table.shape[1] for table in counts])[:-1], axis=1)


def _bootstrap(scores: Scores, resamples: int, seed: int) -> dict[str, np.ndarray]:
    random, n = np.random.default_rng(seed), len(scores.ids)
    sums = _weighted_sums(
        [score.counts for score in scores.metrics.values()],
        lambda: np.bincount(random.integers(n, size=n), minlength=n),
        resamples,
    )
    pairs = zip(scores.metrics.items(), sums, strict=True)
    return {name: score.formula(counts) for (name, score), counts in pairs}


def _swapped_differences(a: Scores, b: Scores, resamples: int, seed: int) -> dict[str, np.ndarray]:
    random, n = np.random.default_rng(seed), len(a.ids)
    gaps = [b.metrics[name].counts - score.counts for name, score in a.metrics.items()]
    moves = _weighted_sums(gaps, lambda: random.integers(2, size=n), resamples)
    differences = {}
    for (name, score), moved in zip(a.metrics.items(), moves, strict=True):
        # Rounding can leave a count of nothing just below zero.
        ours = (score.counts.sum(axis=0) + moved).clip(0)
        theirs = (b.metrics[name].counts.sum(axis=0) - moved).clip(0)
        differences[name] = score.formula(ours) - score.formula(theirs)
    return differences


def _ends(drawn: np.ndarray, level: float, images: int) -> tuple[float, float]:
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95, not {level}")
    drawn = drawn[~np.isnan(drawn)]
    if images < 2 or not len(drawn):  # one image says nothing about the spread
        return np.nan, np.nan
    low, high = np.quantile(drawn, [(1 - level) / 2, (1 + level) / 2])
    return low, high


def _frame(
    rows: Mapping[str, Sequence], columns: list[str], index: str = "metric"
) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(rows.values(), index=pd.Index(list(rows), name=index), columns=columns)
