"""Guided search against a plain version, and the richness dial."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import NoRepeatNGramLogitsProcessor

from richcap.models.adapters import save_adapter, trained_weights
from richcap.models.decoding import Decoding, _forbid_repeats, write_captions
from richcap.models.dial import guided, mix_adapters
from richcap.models.guidance import GuidedBranches


def plain_log_probs(captioner, prefix, tokens, sees):
    """One whole pass with no cache. The blind one keeps the image's rows, and masks them."""
    whole = prefix.followed_by(captioner.embed(tokens))
    visible = torch.ones(len(whole), len(whole), dtype=torch.bool).tril()
    if not sees:
        visible[:, prefix.image] = False
        visible.fill_diagonal_(True)
    hidden = captioner.read(whole.embeddings[None], whole.positions[None], visible[None])
    return captioner.head(hidden[0, -1]).log_softmax(dim=-1)


@torch.no_grad()
def test_guided_scores_equal_two_plain_passes(captioner, photos):
    prefixes = captioner.prefixes(photos[:3], ["go", "say what you see", "a photo of"])
    branches = GuidedBranches(captioner, prefixes, 0.7)
    branches.grow(torch.zeros(3, 2, dtype=torch.long), torch.tensor([[5, 6]] * 3))
    branches.keep([0, 2])
    branches.grow(torch.tensor([[1, 0]] * 2), torch.tensor([[7, 8]] * 2))
    for row, prefix in enumerate(prefixes[::2]):
        for branch, tokens in enumerate([[6, 7], [5, 8]]):
            seeing, blind = (plain_log_probs(captioner, prefix, tokens, s) for s in (True, False))
            assert (seeing - blind).abs().max() > 0.01
            expected = seeing + 0.7 * (seeing - blind).clamp(max=2)
            torch.testing.assert_close(branches.log_probs[row, branch], expected, atol=1e-4, rtol=0)


@torch.no_grad()
def test_without_its_image_a_prefix_holds_nothing_of_it(captioner, photos):
    first, other = captioner.prefixes([photos[0], photos[6]], ["go", "go"])
    assert not torch.equal(first.embeddings, other.embeddings)
    assert torch.equal(first.without_image().embeddings, other.without_image().embeddings)


@given(st.integers(0, 999), st.integers(0, 12), st.integers(1, 4))
def test_repeats_are_forbidden_as_transformers_forbids_them(seed, steps, size):
    tokens = torch.randint(3, (5, steps), generator=torch.Generator().manual_seed(seed))
    ours = torch.zeros(5, 3)
    _forbid_repeats(tokens, ours, size)
    assert torch.equal(ours, NoRepeatNGramLogitsProcessor(size)(tokens, torch.zeros(5, 3)))


def test_the_dial_runs_from_one_adapter_to_the_other(captioner, photos, tmp_path):
    def weights():
        return torch.cat([w.detach().flatten() for w in trained_weights(captioner).values()])

    plain, search = weights(), Decoding(2, 6)
    written = write_captions(captioner, photos[:2], decoding=search)
    save_adapter(captioner, tmp_path / "plain")
    for weight in trained_weights(captioner).values():
        weight.data.add_(0.2)
    save_adapter(captioner, tmp_path / "rich")

    for richness in (1, 0.25, 0):
        mix_adapters(captioner, tmp_path / "plain", tmp_path / "rich", richness)
        torch.testing.assert_close(weights(), plain + 0.2 * richness)
    assert write_captions(captioner, photos[:2], decoding=guided(search, 3, 0)) == written
    assert guided(search, 3, 0.5).guidance == 1.5
    with pytest.raises(ValueError, match="between 0 and 1, not 1.5"):
        mix_adapters(captioner, tmp_path / "plain", tmp_path / "rich", 1.5)
