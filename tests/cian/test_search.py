import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn.functional import normalize

from richcap.cian import search
from richcap.cian.search import VectorSearch


@given(
    n=st.integers(1, 5000),
    k=st.integers(1, 12),
    # Far from 0, the vectors crowd together, and bfloat16 alone would misorder them.
    centre=st.sampled_from([0, 0.5, 2, 30]),
    sign=st.sampled_from([1, -1, 0]),
    precision=st.sampled_from(["bfloat16", "float32"]),
)
def test_the_result_is_that_of_a_plain_search(n, k, centre, sign, precision):
    noise = torch.randn(n + 9, 24, generator=torch.Generator().manual_seed(n))
    queries, vectors = normalize(noise + centre).split([9, n])
    queries = sign * queries
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "ROWS_AT_ONCE", 1024)
        patch.setattr(search, "QUERIES_AT_ONCE", 5)
        scores, rows = VectorSearch(vectors, precision).top(queries, k)
    plain = queries @ vectors.T
    torch.testing.assert_close(scores, plain.topk(min(k, n)).values, atol=1e-6, rtol=0)
    torch.testing.assert_close(scores, plain.gather(1, rows), atol=1e-6, rtol=0)
    assert all(len(set(line)) == len(line) for line in rows.tolist())


def test_rows_that_bfloat16_misorders_are_found_without_a_full_search(monkeypatch):
    torch.manual_seed(0)
    vectors, queries = normalize(torch.randn(16384, 64)), normalize(torch.randn(300, 64))
    expected = (queries @ vectors.T).topk(10).indices
    rough = (queries.bfloat16() @ vectors.bfloat16().T).topk(10).indices
    assert not torch.equal(rough.sort().values, expected.sort().values)
    monkeypatch.delattr(search, "_score_all")
    assert torch.equal(VectorSearch(vectors, "bfloat16").top(queries, 10)[1], expected)


def test_nothing_to_search():
    assert VectorSearch(torch.zeros(0, 4)).top(torch.ones(2, 4), 10)[1].shape == (2, 0)
    assert VectorSearch(torch.ones(3, 4)).top(torch.ones(0, 4), 10)[1].shape == (0, 3)
