"""References, tokenized and counted once for any number of systems or checkpoints."""

from collections.abc import Collection, Iterator, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from richcap.files import digest
from richcap.metrics.checks import check_references
from richcap.metrics.ngrams import count_ngrams
from richcap.metrics.tokenizer import TOKENIZER, tokenize


class References(Mapping[Any, list[str]]):
    """A read-only {id: [captions]} that also holds what BLEU, ROUGE-L and CIDEr need of them."""

    def __init__(self, references: Mapping[Any, Collection[str]]) -> None:
        check_references(references)
        self._captions = {id: tuple(captions) for id, captions in references.items()}
        self.tokenized = [tuple(map(tokenize, captions)) for captions in self._captions.values()]
        self.sizes = np.array([len(captions) for captions in self.tokenized])
        self.starts = np.cumsum(self.sizes) - self.sizes  # each image's first row
        self.owners = np.repeat(np.arange(len(self)), self.sizes)  # each row's image
        self.ngrams = count_ngrams([line for lines in self.tokenized for line in lines])
        # Per order, (images, n-grams): the most times that one of an image's references uses it.
        self.most = [self._most_per_image(counts) for counts in self.ngrams.counts]
        # Per order, (n-grams,): rarer n-grams weigh more.
        self.idf = [
            np.log(len(self) / np.bincount(most.indices, minlength=most.shape[1]))
            for most in self.most
        ]

    @cached_property
    def settings(self) -> str:
        """The part of a signature that tells these references from others."""
        content = {str(id): sorted(lines) for id, lines in zip(self, self.tokenized, strict=True)}
        return f"tok:{TOKENIZER}|refs:{len(self.owners)}#{digest(content)[:8]}"

    def _most_per_image(self, counts: csr_array) -> csr_array:
        # Put an image's rows end to end. Sorted, the uses of one n-gram are then neighbours.
        bounds = counts.indptr[np.append(self.starts, len(self.owners))]
        shape = (len(self), counts.shape[1])
        most = csr_array((counts.data, counts.indices, bounds), shape=shape, copy=True)
        most.sort_indices()
        is_first = np.diff(most.indices, prepend=-1, append=-1) != 0
        is_first[bounds] = True
        firsts = np.flatnonzero(is_first[:-1])
        cells = np.maximum.reduceat(most.data, firsts), most.indices[firsts]
        return csr_array(
            (*cells, np.searchsorted(firsts, bounds).astype(bounds.dtype)), shape=shape
        )

    def __getitem__(self, id: Any) -> list[str]:
        return list(self._captions[id])

    def __iter__(self) -> Iterator[Any]:
        return iter(self._captions)

    def __len__(self) -> int:
        return len(self._captions)


def prepare_references(references: Mapping[Any, Collection[str]]) -> References:
    """Do the references' share of the work now. Pass the result wherever references go."""
    return references if isinstance(references, References) else References(references)
