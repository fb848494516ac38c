"""Exact nearest neighbours by inner product, at the speed of bfloat16.

Rounding to bfloat16 moves a score by a bounded amount. So a rough product rules out nearly every
row for certain, and float32 scores the few that are left. The result is that of a float32 search.
"""

import torch
from torch import Tensor

from richcap.models.devices import pick_dtype
from richcap.models.quick import has_onednn, multiply

QUERIES_AT_ONCE = 1024
ROWS_AT_ONCE = 32768  # their scores take 64 MB in bfloat16
GROUP = 32  # rows are first ruled out by the group
ROUNDING = 2**-8  # the largest relative error of one rounding to bfloat16


class VectorSearch:
    """Search `vectors` (n, width), which are float32 and on the CPU."""

    def __init__(self, vectors: Tensor, precision: str = "auto") -> None:
        self.vectors = vectors
        self.rough = vectors.to(pick_dtype(vectors.device, precision))
        parts = list(zip(vectors.split(1024), self.rough.split(1024), strict=True))
        if len(vectors):
            self.longest = max(float(exact.norm(dim=1).max()) for exact, _ in parts)
            self.most_moved = max(
                float((exact - rough).norm(dim=1).max()) for exact, rough in parts
            )

    def top(self, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
        """Scores and row numbers, both (queries, k), best first."""
        k = min(k, len(self.vectors))
        if not k or not len(queries):
            return torch.zeros(len(queries), k), torch.zeros(len(queries), k, dtype=torch.long)
        found = [self._top(some, k) for some in queries.split(QUERIES_AT_ONCE)]
        return torch.cat([scores for scores, _ in found]), torch.cat([rows for _, rows in found])

    def _top(self, queries: Tensor, k: int) -> tuple[Tensor, Tensor]:
        rough_queries = queries.to(self.rough.dtype)
        # By Cauchy-Schwarz, the most that rounding the two sides can move a product.
        error = 1.01 * (queries - rough_queries).norm(dim=1) * self.longest
        error += queries.norm(dim=1) * (self.most_moved + 1e-5 * self.longest)
        best = torch.full((len(queries), k), -torch.inf)
        best_rows = torch.zeros(len(queries), k, dtype=torch.long)
        widest = min(ROWS_AT_ONCE, len(self.vectors))
        space = torch.empty(len(queries) * widest, dtype=self.rough.dtype)
        for start, stop in _blocks(len(self.vectors)):
            block = self.vectors[start:stop]
            rough = _multiply(rough_queries, self.rough[start:stop], space)
            left = _not_ruled_out(rough, best[:, -1], error, k)
            if left is None:
                scores, rows = _score_all(queries, block, k)
            else:
                is_exact = rough.dtype == torch.float32
                exact = rough[left] if is_exact else _score_pairs(queries, block, *left)
                scores, rows = _by_query(exact, *left, len(queries))
            best, order = torch.cat([best, scores], dim=1).topk(k)
            best_rows = torch.cat([best_rows, start + rows], dim=1).gather(1, order)
        return best, best_rows


def _blocks(n: int) -> list[tuple[int, int]]:
    """Whole groups of rows, and then whatever is left over."""
    edges = sorted({*range(0, n, ROWS_AT_ONCE), n - n % GROUP, n})
    return list(zip(edges, edges[1:], strict=False))


def _multiply(queries: Tensor, block: Tensor, space: Tensor) -> Tensor:
    """(queries, rows), by the library and layout that is fastest for each number type."""
    if block.dtype == torch.float32 and has_onednn():
        return multiply(queries, block)
    out = space[: len(queries) * len(block)]
    if out.dtype == torch.bfloat16:
        return torch.mm(block, queries.T, out=out.view(len(block), -1)).T
    return torch.mm(queries, block.T, out=out.view(len(queries), -1))


def _not_ruled_out(
    rough: Tensor, kth_best: Tensor, error: Tensor, k: int
) -> tuple[Tensor, Tensor] | None:
    """The (query, row) pairs that may be in a top k, or None if too many may."""
    if rough.shape[1] % GROUP:
        return None
    groups = rough.unflatten(1, (GROUP, -1))  # (queries, GROUP, groups)
    # Positive floats are ordered as their bits are, and integers compare ten times as fast.
    bits = torch.int16 if rough.dtype == torch.bfloat16 else torch.int32
    whole = groups.view(bits)
    # torch is quick only when the result is laid out like its input.
    peaks = torch.amax(whole, dim=1, out=torch.empty_like(whole[:, 0])).view(rough.dtype).float()
    if kth_best.isinf().any() and peaks.shape[1] >= k:  # the first block: k rows reach the kth peak
        kth_best = peaks.topk(k).values[:, -1] * (1 - ROUNDING) - error
    floor = (kth_best - error) * (1 - ROUNDING)  # the product itself is rounded too
    if (floor <= 0).any():
        return None
    query, group = (peaks >= floor[:, None]).nonzero().T.contiguous()
    pair, member = (groups[query, :, group] >= floor[query, None]).nonzero(as_tuple=True)
    if len(pair) > rough.numel() // 50:
        return None
    return query[pair], member * peaks.shape[1] + group[pair]


def _score_pairs(queries: Tensor, block: Tensor, query: Tensor, row: Tensor) -> Tensor:
    parts = zip(query.split(256), row.split(256), strict=True)  # small, to stay in the cache
    products = (block.index_select(0, r).mul_(queries.index_select(0, q)) for q, r in parts)
    return torch.cat([product.sum(dim=1) for product in products])


def _by_query(exact: Tensor, query: Tensor, row: Tensor, queries: int) -> tuple[Tensor, Tensor]:
    """Lay out the pairs, which come sorted by query, as one line of scores and of rows for each."""
    place = torch.arange(len(query)) - torch.searchsorted(query, query)
    scores = torch.full((queries, int(place.max()) + 1 if len(place) else 0), -torch.inf)
    rows = torch.zeros(scores.shape, dtype=torch.long)
    scores[query, place], rows[query, place] = exact, row
    return scores, rows


def _score_all(queries: Tensor, block: Tensor, k: int) -> tuple[Tensor, Tensor]:
    scores = _multiply(queries, block, torch.empty(len(queries) * len(block)))
    return scores.topk(min(k, len(block)))
