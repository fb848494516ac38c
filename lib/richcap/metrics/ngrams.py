"""Counts of 1- to 4-grams as sparse matrices: a row per sentence and a column per n-gram."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, count

import numpy as np
from scipy.sparse import csr_array

ORDERS = 4


@dataclass(frozen=True)
class Columns:
    """Which column stands for which n-gram."""

    words: dict[str, int]
    # Per order from 2, sorted: an n-gram's key joins its prefix's column to its last word's.
    keys: list[np.ndarray]


@dataclass(frozen=True)
class Ngrams:
    counts: list[csr_array]  # one (sentences, n-grams) matrix per order
    lengths: np.ndarray  # (sentences,), in words
    columns: Columns  # of the n-grams that were not known before


NO_COLUMNS = Columns({}, [np.empty(0, np.int64)] * (ORDERS - 1))


def count_ngrams(sentences: Sequence[str], known: Columns = NO_COLUMNS) -> Ngrams:
    """Count tokenized sentences. Known n-grams keep their columns and new ones come after."""
    words, lengths, new_words = _number_words(sentences, known.words)
    rows = np.repeat(np.arange(len(sentences), dtype=np.int32), lengths)
    counts = [_matrix(rows, words, (len(sentences), len(known.words) + len(new_words)))]
    words_left = np.cumsum(lengths)[rows] - np.arange(len(words))
    starts, columns, new_keys = np.arange(len(words)), words, []
    for order, known_keys in enumerate(known.keys, start=2):
        fits = words_left[starts] >= order
        starts = starts[fits]
        columns, new = _number_keys(columns[fits] << 32 | words[starts + order - 1], known_keys)
        counts.append(_matrix(rows[starts], columns, (len(sentences), len(known_keys) + len(new))))
        new_keys.append(new)
    return Ngrams(counts, lengths, Columns(new_words, new_keys))


def widen(matrix: csr_array, like: csr_array) -> csr_array:
    """`matrix` with empty columns for the n-grams that only `like` has. Nothing is copied."""
    shape = (matrix.shape[0], like.shape[1])
    return csr_array((matrix.data, matrix.indices, matrix.indptr), shape=shape)


def _number_words(
    sentences: Sequence[str], known: dict[str, int]
) -> tuple[np.ndarray, np.ndarray, dict[str, int]]:
    lengths = np.array([len(sentence.split()) for sentence in sentences], dtype=np.int64)
    seen: dict[str, int] = defaultdict(count().__next__)  # numbers each word as it first comes
    words = chain.from_iterable(map(str.split, sentences))
    numbers = np.fromiter(map(seen.__getitem__, words), np.int64, lengths.sum())
    new = dict(zip([word for word in seen if word not in known], count(len(known))))
    columns = np.array([known[word] if word in known else new[word] for word in seen], np.int64)
    return columns[numbers], lengths, new


def _number_keys(keys: np.ndarray, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct, inverse = np.unique(keys, return_inverse=True)
    columns = np.searchsorted(known, distinct)
    is_new = columns == len(known)
    is_new[~is_new] = known[columns[~is_new]] != distinct[~is_new]
    columns[is_new] = len(known) + np.arange(is_new.sum())
    return columns[inverse], distinct[is_new]


def _matrix(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> csr_array:
    ones = np.ones(len(rows), np.int32)  # repeats of one cell are added up
    return csr_array((ones, (rows, columns.astype(np.int32))), shape=shape)
