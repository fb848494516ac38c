"""Exact top-10 search beside FAISS's flat index, at the size of OpenEvents and at a small one.

Both indexes are built before the clock starts, and both get the same number of threads.
"""

import numpy as np
import torch

from harness import Row, isolated, timed
from richcap.cian.search import VectorSearch
from richcap.models.devices import pick_dtype

WIDTH, QUERIES, K, REPEATS = 768, 1000, 10, 3


def unit_vectors(n: int, seed: int) -> torch.Tensor:
    vectors = torch.randn(n, WIDTH, generator=torch.Generator().manual_seed(seed))
    return vectors.div_(vectors.norm(dim=1, keepdim=True))


def ours(n: int, precision: str) -> tuple[np.ndarray, np.ndarray, float]:
    search, queries = (
        VectorSearch(unit_vectors(n, seed=0), precision),
        unit_vectors(QUERIES, seed=1),
    )
    runs = [timed(search.top, queries, K) for _ in range(REPEATS)]
    scores, rows = runs[0][0]
    return scores.numpy(), rows.numpy(), min(seconds for _, seconds in runs)


def peer(n: int) -> tuple[np.ndarray, np.ndarray, float]:
    import faiss

    faiss.omp_set_num_threads(torch.get_num_threads())
    index, queries = faiss.IndexFlatIP(WIDTH), unit_vectors(QUERIES, seed=1).numpy()
    index.add(unit_vectors(n, seed=0).numpy())
    runs = [timed(index.search, queries, K) for _ in range(REPEATS)]
    scores, rows = runs[0][0]
    return scores, rows, min(seconds for _, seconds in runs)


def compare(n: int, target: float, precision: str = "auto") -> Row:
    (scores, rows, seconds), peak_mb = isolated(ours, n, precision)
    (peer_scores, peer_rows, peer_seconds), _ = isolated(peer, n)
    # Two rows whose scores differ only in float32's last digit may come in either order.
    np.testing.assert_allclose(scores, peer_scores, atol=1e-6)
    np.testing.assert_array_equal(np.sort(rows), np.sort(peer_rows))
    work, size = f"top-{K} search", f"{QUERIES:,} queries in {n:,} x {WIDTH}"
    work += "" if precision == "auto" else f", {precision} only"
    ratio = peer_seconds / seconds
    return Row(work, "FAISS IndexFlatIP", size, ratio, target, peak_mb, seconds, peer_seconds)


def run() -> list[Row]:
    has_bfloat16 = pick_dtype(torch.device("cpu")) == torch.bfloat16
    rows = [compare(415_309, target=3 if has_bfloat16 else 1), compare(5_000, target=1)]
    return rows + ([compare(415_309, 1, "float32")] if has_bfloat16 else [])


if __name__ == "__main__":
    print(*run(), sep="\n")
