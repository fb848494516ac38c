"""Every captioner against its own library's `forward` and `generate`."""

import json
import shutil
from functools import partial

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import NoRepeatNGramLogitsProcessor

from richcap.losses import hybrid_loss, mle_loss
from richcap.models.adapters import load_adapter, merge_adapter, save_adapter, trained_weights
from richcap.models.attention import attend_by_products
from richcap.models.branches import Branches
from richcap.models.decoding import Decoding, beam_search, sample, write_captions
from richcap.models.loading import load_captioner
from richcap.training.objective import CaptionObjective, Example
from support.plain import library_caption, library_inputs, library_loss

PROMPTS = ["a photo of", "say what you see here", "go"]


def examples_of(photos):
    captions = [["a dog", "a brown dog runs", "x"], ["two cats asleep"], ["sea", "a wave"]]
    return list(map(Example, photos, PROMPTS, captions))


@torch.no_grad()
def branches_of(captioner, photos, prompts=PROMPTS):
    with captioner.autocast():
        return Branches(captioner, captioner.prefixes(photos[: len(prompts)], prompts))


def make_endings_likely(captioner):
    """A random model would never stop, and beams that end are where searches differ."""

    def sometimes_likeliest(_module, inputs, logits):
        logits[..., captioner.end_id] = (
            logits.amax(dim=-1) + 2 * (9 * inputs[0][..., 0]).sin() - 1.3
        )

    captioner.head.register_forward_hook(sometimes_likeliest)


def test_another_image_changes_the_logits(captioner, photos):
    same_shape = [photos[0], photos[6], photos[0]]
    first, other, again = branches_of(captioner, same_shape, ["go"] * 3).log_probs
    assert (first - other).abs().max() > 0.01
    torch.testing.assert_close(first, again)


@pytest.mark.parametrize("lam", [0, 0.5, 1])
def test_the_fast_packed_loss_and_its_gradients_equal_the_plain_ones(captioner, photos, lam):
    loss, examples = partial(hybrid_loss, lam=lam), examples_of(photos)
    weights = list(trained_weights(captioner).values())
    fast, plain = (
        CaptionObjective(captioner, loss)(examples),
        library_loss(captioner, examples, loss),
    )
    torch.testing.assert_close(fast, plain)
    gradients = torch.autograd.grad(fast, weights)
    torch.testing.assert_close(gradients, torch.autograd.grad(plain, weights), atol=2e-5, rtol=1e-3)
    assert max(gradient.abs().max() for gradient in gradients) > 0.01


def test_mle_is_the_librarys_own_loss(captioner, photos):
    example = Example(photos[1], "go", ["a dog"])
    ids = captioner.caption_ids("a dog", "go")
    inputs = library_inputs(captioner, example.path, "go", captioner.tokenizer.decode(ids))
    labels = inputs.input_ids.clone()
    labels[:, : -len(ids)] = -100
    expected = captioner.model(**inputs, labels=labels).loss
    torch.testing.assert_close(CaptionObjective(captioner, mle_loss)([example]), expected)


def test_a_loss_of_ones_own_gets_one_caption_a_row(captioner, photos):
    def own(logits, labels):
        return hybrid_loss(logits, labels, 0.3)

    examples = examples_of(photos)
    expected = library_loss(captioner, examples, own)
    torch.testing.assert_close(CaptionObjective(captioner, own)(examples), expected)


@pytest.mark.parametrize(("beams", "least"), [(1, 0), (3, 0), (2, 5)])
def test_beam_search_writes_what_generate_writes(captioner, photos, beams, least):
    make_endings_likely(captioner)
    prompts = (PROMPTS * 2)[:6]
    with torch.no_grad():
        found = beam_search(branches_of(captioner, photos, prompts), Decoding(beams, 12, least))
    options = {"num_beams": beams, "max_new_tokens": 12, "min_new_tokens": least}
    expected = [
        library_caption(captioner, *pair, **options)
        for pair in zip(photos[:6], prompts, strict=True)
    ]
    assert [best for best, *_ in found] == expected
    assert len(set(map(len, expected))) > 1


def test_logits_processors_adjust_the_search(captioner, photos):
    decoding = Decoding(3, 40, 40, adjust=[NoRepeatNGramLogitsProcessor(1)])
    with torch.no_grad():
        found = beam_search(branches_of(captioner, photos), decoding)
    assert all(len(set(ids)) == 40 for beams in found for ids in beams)


def test_samples_differ_repeat_with_their_seed_and_at_top_one_are_greedy(captioner, photos):
    make_endings_likely(captioner)

    @torch.no_grad()
    def draw(**options):
        generator = torch.Generator(captioner.device).manual_seed(0)
        decoding = Decoding(max_tokens=10, samples=3, **options)
        return sample(branches_of(captioner, photos), decoding, generator)

    with torch.no_grad():
        greedy = beam_search(branches_of(captioner, photos), Decoding(1, 10))
    assert draw(top_k=1) == [ids * 3 for ids in greedy]
    assert draw() == draw() != draw(top_k=1)


def test_captions_keep_their_order_in_any_batches_and_say_when_cut_off(captioner, photos):
    make_endings_likely(captioner)
    write = partial(write_captions, captioner, photos[:6], PROMPTS * 2)
    captions = write(Decoding(2, 6), batch_size=4)
    assert captions[1] == write_captions(captioner, [photos[1]], [PROMPTS[1]], Decoding(2, 6))[0]
    assert captions == write(Decoding(2, 6), batch_size=1)
    assert not all(caption.cut_off for beams in captions for caption in beams)
    assert all(caption.cut_off for beams in write(Decoding(2, 6, 6)) for caption in beams)


def test_special_tokens_in_peoples_text_stay_text(captioner):
    text = "an <image> of <|im_end|> and\n<end_of_utterance>"
    ids = captioner.caption_ids(text, "go")
    assert ids.index(captioner.end_id) == len(ids) - 1
    assert captioner.caption_text(ids) == text.replace("\n", " ")


def test_a_prompt_past_the_models_window_is_refused(captioner, photos):
    captioner.decoder.config.max_position_embeddings = 150
    with pytest.raises(ValueError, match="reads at most 150"):
        write_captions(captioner, photos[:1], ["long " * 30])


def test_an_adapter_survives_saving_and_merging(captioner, photos, tmp_path):
    expected = branches_of(captioner, photos).log_probs
    save_adapter(captioner, tmp_path / "adapter.safetensors")
    fresh = load_captioner(captioner.files.folder, "float32")
    assert (branches_of(fresh, photos).log_probs - expected).abs().max() > 0.01
    load_adapter(fresh, tmp_path / "adapter.safetensors")
    assert torch.equal(branches_of(fresh, photos).log_probs, expected)
    merge_adapter(fresh)
    torch.testing.assert_close(branches_of(fresh, photos).log_probs, expected, atol=1e-4, rtol=0)


def test_a_foreign_or_cut_adapter_is_refused(captioner, tiny_folder, tmp_path):
    path = tmp_path / "adapter.safetensors"
    save_adapter(captioner, path)
    other = load_captioner(tiny_folder("qwen" if "blip2" in captioner.files.name else "blip2"))
    with pytest.raises(ValueError, match="does not fit"):
        load_adapter(other, path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ValueError, match="is damaged"):
        load_adapter(captioner, path)


def test_bfloat16_stays_close_to_float32(captioner, photos, tmp_path):
    save_adapter(captioner, tmp_path / "adapter.safetensors")
    half = load_captioner(captioner.files.folder, "bfloat16")
    load_adapter(half, tmp_path / "adapter.safetensors")
    losses = [CaptionObjective(c, mle_loss)(examples_of(photos)) for c in (captioner, half)]
    losses[1].backward()
    assert losses[1].item() == pytest.approx(losses[0].item(), rel=0.02)
    assert {weight.grad.dtype for weight in trained_weights(half).values()} == {torch.float32}


@pytest.mark.parametrize(("time", "seen"), [(5, 9), (400, 700)])  # in one piece, and in several
def test_attention_by_products_equals_pytorchs(time, seen):
    torch.manual_seed(0)
    query, (key, value) = torch.randn(3, 4, time, 8), torch.randn(2, 3, 2, seen, 8)
    mask = torch.randn(3, 1, time, seen)
    fused = torch.nn.functional.scaled_dot_product_attention
    expected = fused(query, key, value, mask, scale=1.0, enable_gqa=True)
    torch.testing.assert_close(attend_by_products(query, key, value, mask), expected)


def test_a_model_that_cannot_be_loaded_is_named(tiny_folder, tmp_path):
    with pytest.raises(OSError, match="Cannot load the model 'no/such/model'"):
        load_captioner("no/such/model")

    folder = shutil.copytree(tiny_folder("smolvlm"), tmp_path / "partial")
    weights = load_file(folder / "model.safetensors")
    del weights["lm_head.weight"]
    save_file(weights, folder / "model.safetensors")
    with pytest.raises(OSError, match="'partial'.*lack 1 weights"):
        load_captioner(folder)

    (folder / "config.json").write_text(json.dumps({"model_type": "gpt2"}))
    with pytest.raises(OSError, match="'partial': it is a gpt2 model"):
        load_captioner(folder)
