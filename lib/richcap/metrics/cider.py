"""CIDEr-D (Vedantam et al. 2015): agreement on n-grams, where rare ones count for more."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from richcap.metrics.checks import check_text
from richcap.metrics.ngrams import ORDERS, Ngrams, count_ngrams, widen
from richcap.metrics.references import References
from richcap.metrics.tokenizer import tokenize

SIGMA = 6.0  # of the penalty for a difference in length, in words
MAX_CANDIDATES = 256  # in a consensus, where every pair is compared


def cider(captions: Ngrams, references: References) -> np.ndarray:
    """Each caption's mean similarity to the references of its image."""
    rows = np.arange(len(references.owners))
    pairs = _similarities(captions, references.owners, references.ngrams, rows, references)
    return np.add.reduceat(pairs, references.starts) / references.sizes


def consensus(candidates: Sequence[str], corpus: References) -> np.ndarray:
    """The CIDEr of each candidate for one image, with the other candidates as its references.

    `corpus`, such as `prepare_references(training_captions)`, says which n-grams are rare.
    A lone candidate has nothing to agree with, and gets 0.
    """
    if isinstance(candidates, str) or not isinstance(corpus, References):
        raise TypeError("consensus takes a list of captions and the result of prepare_references")
    for number, caption in enumerate(candidates):
        check_text(caption, f"Candidate {number}")
    n = len(candidates)
    if n > MAX_CANDIDATES:
        raise ValueError(f"consensus takes up to {MAX_CANDIDATES} candidates, not {n:,}")
    if n < 2:
        return np.zeros(n)
    ngrams = count_ngrams([tokenize(caption) for caption in candidates], corpus.ngrams.columns)
    rows, others = np.nonzero(~np.eye(n, dtype=bool))
    return _similarities(ngrams, rows, ngrams, others, corpus).reshape(n, n - 1).mean(axis=1)


def check_corpus(corpus: References) -> None:
    if len(corpus) < 2:
        raise ValueError(
            "CIDEr is undefined on one image: it weighs an n-gram by how few of the images have it "
            "in their references, so here every weight is zero. Score more images together, or "
            "leave cider out of the metrics"
        )


def _similarities(
    ours: Ngrams, our_rows: np.ndarray, theirs: Ngrams, their_rows: np.ndarray, corpus: References
) -> np.ndarray:
    """The CIDEr-D of each of our rows against the matching one of their rows."""
    check_corpus(corpus)
    cosines = np.zeros(len(our_rows))
    for a, b, idf in zip(ours.counts, theirs.counts, corpus.idf, strict=True):
        b = widen(b, a)
        norms = np.sqrt(
            _weighted_sums(a.multiply(a), idf, corpus)[our_rows]
            * _weighted_sums(b.multiply(b), idf, corpus)[their_rows]
        )
        a, b = a[our_rows], b[their_rows]
        # The minimum stops a caption from gaining by repeating a good n-gram.
        products = _weighted_sums(a.minimum(b).multiply(b), idf, corpus)
        cosines += products / np.where(norms > 0, norms, 1)
    # pycocoevalcap measures length in bigrams.
    gaps = (ours.lengths[our_rows] - 1).clip(0) - (theirs.lengths[their_rows] - 1).clip(0)
    return 10 * cosines / ORDERS * np.exp(-(gaps**2) / (2 * SIGMA**2))


def _weighted_sums(products: csr_array, idf: np.ndarray, corpus: References) -> np.ndarray:
    """Row sums of products of two counts, with each count weighted by its n-gram's rarity."""
    is_known = products.indices < len(idf)
    weights = np.full(len(is_known), np.log(len(corpus)))  # an unseen n-gram is as rare as any
    weights[is_known] = idf[products.indices[is_known]]
    rows = np.repeat(np.arange(products.shape[0]), np.diff(products.indptr))
    return np.bincount(rows, products.data * weights**2, minlength=products.shape[0])
