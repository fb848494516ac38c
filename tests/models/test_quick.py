"""Each quick layer against the plain one that it stands in for."""

from copy import deepcopy

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st
from peft.tuners import lora
from transformers.modeling_outputs import BaseModelOutput
from transformers.models.llama.modeling_llama import LlamaRMSNorm
from transformers.pytorch_utils import Conv1D

from richcap.losses import mle_loss
from richcap.models import quick
from richcap.models.adapters import add_adapter, merge_adapter, trained_weights
from richcap.models.decoding import with_few_moves
from richcap.models.loading import borrow_captioner, load_captioner
from richcap.models.quick import linear
from richcap.models.quick.cross_attention import SharedAttention, shared_by_beams
from richcap.models.quick.lora import ShortLora, adapter_held
from richcap.models.quick.norm import ShortNorm
from richcap.models.quick.top import top_tokens
from richcap.training.objective import CaptionObjective, Example
from richcap.training.packing import pack
from support.plain import library_loss

packs = pytest.mark.skipif(not quick.has_onednn(), reason="weights are packed only on x86")


def output_and_gradient(layer, x):
    x = x.clone().requires_grad_()
    y = layer(x)
    weights = torch.linspace(-1, 1, y.numel()).view_as(y).to(y.dtype)
    return y, torch.autograd.grad(y, x, weights)[0]


@packs
@pytest.mark.parametrize("kind", [lambda: torch.nn.Linear(256, 320), lambda: Conv1D(320, 256)])
def test_a_packed_layer_is_the_plain_one_even_after_its_weights_change(kind):
    torch.manual_seed(0)
    plain, x = kind().requires_grad_(False), torch.randn(2, 7, 256)
    packed = quick.quicken(deepcopy(plain))
    assert type(packed) in (linear.PackedLinear, linear.PackedConv1D)
    torch.testing.assert_close(packed.state_dict(), plain.state_dict())
    changes = [lambda w: w, lambda w: w[5].mul_(2), lambda w: setattr(w, "data", w + 1)]
    changes.append(lambda w: w.data.sub_(1))  # as PEFT merges
    for change in changes:
        change(plain.weight), change(packed.weight)
        ours, theirs = output_and_gradient(packed, x), output_and_gradient(plain, x)
        torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-4)
    torch.testing.assert_close(packed.double()(x.double()), plain.double()(x.double()))
    packed.float().requires_grad_(True)(x).sum().backward()
    assert packed.weight.grad.any() and packed.bias.grad.any()


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-6), (torch.bfloat16, 1e-2)])
@pytest.mark.parametrize("size", [1e-3, 1, 300])
def test_the_short_norm_has_the_plain_ones_gradient(dtype, error, size):
    torch.manual_seed(0)
    plain, x = LlamaRMSNorm(96, eps=1e-5).requires_grad_(False), size * (1 + torch.randn(5, 96))
    plain.weight.normal_()
    short = quick.quicken(deepcopy(plain).to(dtype))
    assert type(short) is ShortNorm
    pairs = zip(output_and_gradient(short, x.to(dtype)), output_and_gradient(plain, x), strict=True)
    for ours, exact in pairs:
        assert (ours - exact).norm() < error * exact.norm()


def test_the_short_lora_is_pefts(captioner):
    layer = next(m for m in captioner.modules() if isinstance(m, ShortLora))
    x = torch.randn(2, 3, layer.in_features, device=captioner.device)
    theirs = output_and_gradient(lambda x: lora.Linear.forward(layer, x), x)
    torch.testing.assert_close(output_and_gradient(layer, x), theirs)
    layer.enable_adapters(False)
    torch.testing.assert_close(layer(x), layer.base_layer(x))


def test_a_held_adapter_gives_the_same_and_is_let_go_even_after_an_error(captioner):
    layer = next(m for m in captioner.modules() if isinstance(m, ShortLora))
    x = torch.randn(2, 3, layer.in_features, device=captioner.device)
    before = layer(x)
    with pytest.raises(KeyboardInterrupt), adapter_held(captioner):
        assert layer.held and layer(x).equal(before)
        raise KeyboardInterrupt
    layer(x).sum().backward()
    assert layer.lora_B["default"].weight.grad.any()


@packs
def test_every_layer_packed_gives_the_plain_loss_and_gradients(captioner, photos, monkeypatch):
    texts = ["a dog runs", "a dog", "a red dog runs", "the dog"]
    batch = [
        Example(path, captioner.default_prompt, texts[n:]) for n, path in enumerate(photos[:3])
    ]
    weights = list(trained_weights(captioner).values())
    theirs = library_loss(captioner, batch, mle_loss)
    expected = torch.autograd.grad(theirs, weights)
    monkeypatch.setattr(linear, "SMALLEST", 1)
    linear.pack_linear_layers(captioner.head)
    for layer in captioner.decoder.modules():
        linear.pack_linear_layers(getattr(layer, "base_layer", torch.nn.Identity()))
    ours = CaptionObjective(captioner, mle_loss).eval()(batch)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(torch.autograd.grad(ours, weights), expected, atol=1e-5, rtol=1e-3)


def test_shared_words_and_padding_are_not_computed(tiny_folder, photos):
    captioner = load_captioner(tiny_folder("smolvlm"))
    prefixes = captioner.prefixes(photos[:2], ["a", "a"])
    packed = pack(captioner, prefixes, [[[5, 6, 7, 1], [5, 6, 8, 1], [6, 1]], [[5, 1]]])
    opening = prefixes[0].image.start
    assert opening and len(packed.same_as.unique()) == 2 * len(prefixes[0]) - opening + 5 + 1


@given(st.integers(0, 10**6), st.integers(1, 8), st.sampled_from([64, 700, 1280]))
def test_top_tokens_are_topks(seed, k, vocabulary):
    scores = torch.randn(2, 3, vocabulary, generator=torch.Generator().manual_seed(seed))
    scores[0, 0, 10:] = -torch.inf
    torch.testing.assert_close(top_tokens(scores, k), tuple(scores.topk(k)))


@given(st.sets(st.integers(0, 20)))
def test_rows_that_can_stay_where_they_are_do(rows):
    order = with_few_moves(sorted(rows))
    assert sorted(order) == sorted(rows)
    assert all(order[row] == row for row in rows if row < len(rows))


@pytest.mark.parametrize("beams", [1, 3])
@pytest.mark.parametrize("family", ["Bart", "MBart", "Pegasus"])
def test_beams_that_share_their_article_write_what_generate_writes(family, beams):
    torch.manual_seed(0)
    sizes = {"d_model": 32, "encoder_layers": 1, "decoder_layers": 2, "vocab_size": 50}
    sizes |= {"encoder_ffn_dim": 32, "decoder_ffn_dim": 32, "decoder_start_token_id": 2}
    config = getattr(transformers, f"{family}Config")(**sizes, init_std=0.5)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config).eval()
    read, mask = torch.randn(3, 9, 32), torch.arange(9) < torch.tensor([[9], [4], [6]])

    def write():
        options = {"num_beams": beams, "max_length": 10, "attention_mask": mask.long()}
        return model.generate(encoder_outputs=BaseModelOutput(read), **options).tolist()

    with torch.no_grad(), shared_by_beams(model, read, mask):
        assert any(isinstance(layer, SharedAttention) for layer in model.modules())
        ours = write()
    assert not any(isinstance(layer, SharedAttention) for layer in model.modules())
    assert ours == write() and ours[0] != ours[1]


@pytest.mark.parametrize("kind", ["blip2", "smolvlm"])
def test_a_borrowed_captioner_keeps_nothing_of_the_last_ones_training(kind, tiny_folder):
    first = borrow_captioner(tiny_folder(kind), "float32")
    add_adapter(first, rank=2)
    for weight in trained_weights(first).values():
        weight.data += 1
    merge_adapter(first)
    second = borrow_captioner(tiny_folder(kind), "float32")
    assert second.head.weight is first.head.weight and second.features.model is second
    fresh = load_captioner(tiny_folder(kind), "float32")
    torch.testing.assert_close(second.state_dict(), fresh.state_dict(), rtol=0, atol=0)
    assert not trained_weights(second)
