"""How counts become a score. Applied to one image's counts, to their sum, or to a resample's.

Saved scores name their formula, so a formula never changes: a new definition gets a new name.
"""

import numpy as np


def ratio(counts: np.ndarray) -> np.ndarray:
    """Columns: a part and its whole. A mean is the ratio of a sum to a number of images."""
    part, whole = counts.T
    return part / np.where(whole > 0, whole, np.nan)


def total(counts: np.ndarray) -> np.ndarray:
    """A whole number that the images hold shares of."""
    return counts[:, 0].round()


def bleu(counts: np.ndarray) -> np.ndarray:
    """Columns: length, closest reference length, then matched and offered n-grams per order."""
    # pycocoevalcap's guards against dividing by zero. They show in its per-image scores.
    shares = (counts[:, 0::2] + 1e-15) / (counts[:, 1::2] + 1e-9)
    length_ratio, precisions = shares[:, 0], shares[:, 1:]
    brevity = np.exp(np.minimum(0, 1 - 1 / length_ratio))
    scores = brevity * precisions.prod(axis=1) ** (1 / precisions.shape[1])
    return np.where(counts[:, 0] > 0, scores, 0.0)


def meteor(counts: np.ndarray) -> np.ndarray:
    """METEOR 1.5 for English. Columns: weighted matches and weighted length for the caption,
    the same for the reference, then chunks and matched words."""
    precision, recall, fragmentation = (ratio(counts[:, at : at + 2]) for at in (0, 2, 4))
    with np.errstate(invalid="ignore"):
        mean = precision * recall / (0.85 * precision + 0.15 * recall)
    return np.nan_to_num(mean * (1 - 0.6 * fragmentation**0.2))


FORMULAS = {formula.__name__: formula for formula in (ratio, total, bleu, meteor)}
