"""BLEU (Papineni et al. 2002): the share of a caption's n-grams that a reference has."""

import numpy as np

from richcap.metrics import formulas
from richcap.metrics.ngrams import Ngrams, widen
from richcap.metrics.references import References
from richcap.metrics.scores import Score


def bleu(captions: Ngrams, references: References) -> dict[str, Score]:
    """bleu1 to bleu4."""
    columns = [captions.lengths, _closest_lengths(captions.lengths, references)]
    scores = {}
    for order, (counts, most) in enumerate(zip(captions.counts, references.most, strict=True), 1):
        columns += [counts.minimum(widen(most, counts)).sum(axis=1), counts.sum(axis=1)]
        scores[f"bleu{order}"] = Score.of(references.settings, formulas.bleu, *columns)
    return scores


def _closest_lengths(lengths: np.ndarray, references: References) -> np.ndarray:
    """For each caption, the nearest length among its references; the shorter, in a tie."""
    gaps = references.ngrams.lengths - lengths[references.owners]
    best = np.minimum.reduceat(2 * np.abs(gaps) + (gaps > 0), references.starts)
    return lengths + np.where(best % 2, best // 2, -(best // 2))
