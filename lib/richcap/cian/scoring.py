"""The EVENTA challenge's scores. Its scorer is not public, so these follow its description."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

WEIGHTS = (1, 2, 2, 3, 2)  # of AP, R@1, R@10, CLIPScore and CIDEr
RANKS = 10  # articles for each query
NOT_COMPUTED = "not computed"


def overall_score(
    ap: float,
    recall_1: float,
    recall_10: float,
    clip_score: float,
    cider: float,
    valid_share: float = 1.0,
) -> float:
    """The weighted harmonic mean of the five scores, times the share of queries answered."""
    shares = {"ap": ap, "recall_1": recall_1, "recall_10": recall_10, "valid_share": valid_share}
    limits = {"clip_score": 2.5, "cider": 10}
    for name, value in (shares | {"clip_score": clip_score, "cider": cider}).items():
        if not 0 <= value <= limits.get(name, 1):
            raise ValueError(f"{name} must be from 0 to {limits.get(name, 1)}, not {value}")
    scores = (ap, recall_1, recall_10, clip_score, cider)
    inverses = (weight / (score + 1e-8) for weight, score in zip(WEIGHTS, scores, strict=True))
    return valid_share * sum(WEIGHTS) / sum(inverses)


def overall_if_clip(scores: Mapping[str, float], image_scorer: Any) -> float | str:
    """The Overall Score, or "not computed" unless OpenAI's CLIP gave `scores["clip_score"]`.

    Another encoder's cosines are on another scale, and would give a number that compares with none.
    """
    if not image_scorer.is_openai_clip_b32 or math.isnan(scores.get("clip_score", math.nan)):
        return NOT_COMPUTED
    names = ("ap", "recall_1", "recall_10", "clip_score", "cider")
    return overall_score(*(scores[name] for name in names))


def rank_scores(ranked: Sequence[str], right: str | Collection[str]) -> dict[str, float]:
    """One query's scores. `right` is its article, or all the articles that show its photo."""
    right = {right} if isinstance(right, str) else right
    rank = next((n for n, article in enumerate(ranked[:RANKS], 1) if article in right), math.inf)
    return {"ap": 1 / rank, "recall_1": float(rank == 1), "recall_10": float(rank <= RANKS)}


def retrieval_scores(
    rankings: Sequence[Sequence[str]], right: Sequence[str | Collection[str]]
) -> dict[str, float]:
    """The means over queries: `ap` (that is, mAP), `recall_1` and `recall_10`."""
    rows = [rank_scores(*pair) for pair in zip(rankings, right, strict=True)]
    if not rows:
        raise ValueError("There are no queries to score")
    return {name: sum(row[name] for row in rows) / len(rows) for name in rows[0]}
