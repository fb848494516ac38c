import math
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from richcap.losses import (
    IGNORE,
    hybrid_loss,
    mle_loss,
    own_tokens,
    random_subset,
    reverse_subset,
    smile_loss,
)
from richcap.training.fast_loss import fast_hybrid_loss, loss_from_hidden

VOCAB = 23
seeds = st.integers(0, 10_000)
lams = st.sampled_from([0, 0.01, 0.5, 1])


def batch(seed):
    """Rows with ignored prompts and padding of any length; a whole row may be ignored."""
    torch.manual_seed(seed)
    labels = torch.randint(VOCAB, (4, 9))
    time = torch.arange(9)
    labels[(time < torch.randint(4, (4, 1))) | (time >= torch.randint(10, (4, 1)))] = IGNORE
    labels[0, 4] = 0  # an ordinary token
    return (3 * torch.randn(4, 9, VOCAB)).requires_grad_(), labels


def by_hand(logits, labels, lam):
    terms = []
    for row, caption in zip(logits.tolist(), labels.tolist(), strict=True):
        scored = [(z, y) for z, y in zip(row, caption, strict=True) if y != IGNORE]
        subset = {y for _, y in scored}
        for place, (z, y) in enumerate(scored):
            mle = -math.log(math.exp(z[y]) / sum(map(math.exp, z)))
            smile = -math.log(math.exp(z[y]) / sum(math.exp(z[v]) for v in subset))
            terms.append(mle if place == 0 else lam * mle + (1 - lam) * smile)
    return sum(terms) / len(terms)


@given(seeds)
def test_lam_one_is_cross_entropy(seed):
    logits, labels = batch(seed)
    expected = functional.cross_entropy(logits.transpose(1, 2), labels)
    torch.testing.assert_close(hybrid_loss(logits, labels, 1), expected)
    torch.testing.assert_close(mle_loss(logits, labels), expected)


@given(seeds, lams)
def test_matches_the_papers_formulas(seed, lam):
    logits, labels = batch(seed)
    assert hybrid_loss(logits, labels, lam).item() == pytest.approx(
        by_hand(logits, labels, lam), 1e-5
    )


@given(seeds)
def test_smile_never_exceeds_mle(seed):
    assert smile_loss(*batch(seed)) <= mle_loss(*batch(seed))


@pytest.mark.parametrize("first_token_mle", [True, False])
def test_only_the_first_token_pushes_on_words_outside_the_caption(first_token_mle):
    logits = torch.zeros(2, 4, 8, requires_grad=True)
    labels = torch.tensor([[IGNORE, 0, 1, 2], [3, 4, IGNORE, IGNORE]])
    hybrid_loss(logits, labels, 0, first_token_mle=first_token_mle).backward()
    assert (logits.grad[0, 2:, 3:] == 0).all()  # not even the other caption's words
    assert (logits.grad[0, 2:, :3] != 0).all()
    assert (logits.grad[0, 1, 3:] > 0).all() == first_token_mle
    assert (logits.grad[labels == IGNORE] == 0).all()


def test_the_ablations_subsets():
    labels, ids = torch.tensor([[1, 2, IGNORE]]), torch.arange(4)
    assert reverse_subset(labels, ids).int().tolist() == [[1, 1, 0, 1], [1, 0, 1, 1]]
    torch.manual_seed(0)
    drawn = random_subset(labels, torch.arange(50_000))
    assert drawn[0, 1] and drawn[1, 2]
    assert drawn.sum(dim=1).tolist() == [11, 11]
    assert not (drawn[0] & drawn[1]).any()


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_half_precision_logits_are_scored_in_float32(dtype):
    logits, labels = batch(0)
    large = (logits * 1000).to(dtype)
    assert smile_loss(large, labels) == smile_loss(large.float(), labels) < math.inf


@pytest.mark.parametrize("lam", [-0.1, 1.5, math.nan])
def test_an_impossible_lam_is_refused(lam):
    with pytest.raises(ValueError, match="lam must be between"):
        hybrid_loss(*batch(0), lam)


def test_unaligned_labels_are_refused():
    logits, labels = batch(0)
    with pytest.raises(ValueError, match="do not match"):
        mle_loss(logits, labels[:, 1:])


@given(seeds, lams, st.sampled_from([own_tokens, reverse_subset, random_subset]), st.booleans())
def test_the_fast_form_has_the_plain_forms_value_and_gradients(seed, lam, subset, first_token_mle):
    hidden, labels = batch(seed)
    head = torch.nn.Linear(VOCAB, 40).requires_grad_(False)
    results = []
    for form, inputs in [(hybrid_loss, [head(hidden)]), (fast_hybrid_loss, [hidden, head])]:
        torch.manual_seed(seed)
        loss = form(*inputs, labels, lam, subset, first_token_mle)
        results.append([loss, *torch.autograd.grad(loss, [hidden])])
    torch.testing.assert_close(*results)


@pytest.mark.parametrize(("loss", "rows"), [(smile_loss, 2), (partial(hybrid_loss, lam=0.5), 5)])
def test_the_whole_output_layer_runs_only_where_mle_has_weight(loss, rows):
    labels = torch.tensor([[IGNORE, 0, 1, 2], [3, 4, IGNORE, IGNORE]])
    head, shapes = torch.nn.Linear(6, 40).requires_grad_(False), []
    head.register_forward_hook(lambda _module, _inputs, output: shapes.append(output.shape))
    loss_from_hidden(loss, torch.randn(2, 4, 6), head, labels)
    assert shapes == [(rows, 40)]


def test_an_output_layer_that_trains_gets_its_gradient():
    hidden, labels = batch(0)
    head = torch.nn.Linear(VOCAB, 40)
    losses = [loss_from_hidden(mle_loss, hidden, head, labels), mle_loss(head(hidden), labels)]
    torch.testing.assert_close(*(torch.autograd.grad(loss, head.weight) for loss in losses))
