import json

import pytest
import torch
import transformers
from PIL import Image
from tokenizers import Tokenizer, models, pre_tokenizers, processors
from torch.nn.functional import normalize

from richcap.data import UnreadableImage, load_image
from richcap.models.encoders import CLIP_B32, DINOV2, SIGLIP, Encoder, load_encoder
from richcap.models.towers import HubTowers

WORDS = ["[PAD]", "[UNK]", "[BOS]", "a", "red", "blue", "square", "[EOS]"]
SIZES = {
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
}
VISION = SIZES | {"image_size": 32, "patch_size": 16, "initializer_range": 0.1}
TEXT = SIZES | {"vocab_size": 8, "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 7}
TEXT |= {"max_position_embeddings": 12, "sep_token_id": 7}
SQUARE = {"size": {"height": 32, "width": 32}}
CROPPED = {"size": {"shortest_edge": 32}, "crop_size": 32}


def save_model(kind, folder):
    torch.manual_seed(0)
    both, hub = {"text_config": TEXT, "vision_config": VISION}, transformers
    if kind == "siglip":
        model, processor = (
            hub.SiglipModel(hub.SiglipConfig(**both)),
            hub.SiglipImageProcessor(**SQUARE),
        )
    elif kind == "clip":
        model = hub.CLIPModel(hub.CLIPConfig(**both, projection_dim=8))
        processor = hub.CLIPImageProcessor(**CROPPED)
    elif kind == "blip":
        model = hub.BlipForImageTextRetrieval(hub.BlipConfig(**both, image_text_hidden_size=8))
        processor = hub.BlipImageProcessor(**SQUARE)
    else:
        model, processor = (
            hub.Dinov2Model(hub.Dinov2Config(**VISION)),
            hub.BitImageProcessor(**CROPPED),
        )
    core = Tokenizer(models.WordLevel({word: n for n, word in enumerate(WORDS)}, "[UNK]"))
    core.pre_tokenizer = pre_tokenizers.Whitespace()
    ends = [("[BOS]", 2), ("[EOS]", 7)]
    core.post_processor = processors.TemplateProcessing("[BOS] $A [EOS]", special_tokens=ends)
    tokenizer = hub.PreTrainedTokenizerFast(tokenizer_object=core, pad_token="[PAD]")
    for part in (model, processor, tokenizer):
        part.save_pretrained(folder)
    return model.eval(), processor, tokenizer


@pytest.fixture
def photos(tmp_path):
    for colour in ("red", "blue"):
        Image.new("RGB", (48, 40), colour).save(tmp_path / f"{colour}.png")
    return [tmp_path / "red.png", tmp_path / "blue.png"]


@pytest.mark.parametrize("kind", ["siglip", "clip", "blip"])
def test_cosines_are_those_of_the_models_own_forward_pass(kind, tmp_path, photos):
    model, processor, tokenizer = save_model(kind, tmp_path / kind)
    texts = ["a red square", "blue", "a blue " * 20]
    options = {"padding": "max_length", "truncation": True, "max_length": 12}
    tokens = tokenizer(texts, return_tensors="pt", **options)
    inputs = {**processor([load_image(path) for path in photos], return_tensors="pt")}
    inputs["input_ids"] = tokens.input_ids
    if kind != "siglip":
        inputs["attention_mask"] = tokens.attention_mask
    with torch.no_grad():
        if kind == "blip":
            expected = model(**inputs, use_itm_head=False).itm_score
        else:
            output = model(**inputs)
            expected = output.image_embeds @ output.text_embeds.T

    encoder = load_encoder(tmp_path / kind, "float32")
    asked = [text.upper() for text in texts] if kind == "siglip" else texts
    cosines = encoder.embed_images(photos) @ encoder.embed_texts(asked).T
    torch.testing.assert_close(cosines, expected, atol=1e-5, rtol=0)
    assert encoder.embed_texts([]).shape == encoder.embed_images([]).shape == (0, encoder.width)
    assert not encoder.is_openai_clip_b32


def test_dinov2_reads_images_only_and_a_warm_cache_needs_no_weights(tmp_path, photos):
    model, processor, _ = save_model("dinov2", tmp_path / "dino")
    encoder = load_encoder(tmp_path / "dino", "float32")
    pixels = processor([load_image(path) for path in photos], return_tensors="pt")
    vectors = encoder.embed_images(photos)
    torch.testing.assert_close(vectors, normalize(model(**pixels).pooler_output))
    with pytest.raises(ValueError, match="'dino' has no text encoder"):
        encoder.embed_texts(["a"])

    again = Encoder(HubTowers(str(tmp_path / "dino")), "float32")
    assert torch.equal(again.embed_images(photos), vectors)
    assert "model" not in vars(again)


def test_an_unreadable_image_raises_or_keeps_its_row(tmp_path, photos):
    save_model("dinov2", tmp_path / "dino")
    encoder, paths, skipped = load_encoder(tmp_path / "dino"), [tmp_path / "gone.jpg", *photos], []
    with pytest.raises(UnreadableImage, match="gone.jpg"):
        encoder.embed_images(paths)
    vectors = encoder.embed_images(paths, lambda path, error: skipped.append(path))
    assert skipped == paths[:1]
    assert vectors.norm(dim=1).tolist() == pytest.approx([0, 1, 1])


def test_open_clip_from_a_file(tmp_path, photos):
    import open_clip

    vision = {"image_size": 32, "layers": 1, "width": 64, "patch_size": 16}
    config = {"embed_dim": 8, "quick_gelu": True, "vision_cfg": vision}
    config["text_cfg"] = {"width": 8, "heads": 1, "layers": 1}
    (tmp_path / "Tiny.json").write_text(json.dumps(config))
    open_clip.add_model_config(tmp_path / "Tiny.json")
    model, _, transform = open_clip.create_model_and_transforms("Tiny")
    torch.save(model.state_dict(), tmp_path / "weights.pt")
    texts = ["a red square", "word " * 200]
    pixels = torch.stack([transform(load_image(path)) for path in photos])
    images, captions, _ = model.eval()(pixels, open_clip.tokenize(texts))

    encoder = load_encoder(f"open_clip:Tiny/{tmp_path / 'weights.pt'}", "float32")
    torch.testing.assert_close(encoder.embed_images(photos), images)
    torch.testing.assert_close(encoder.embed_texts(texts), captions)
    assert (encoder.name, encoder.is_openai_clip_b32) == ("open_clip:Tiny/weights.pt", False)


def test_openais_clip_is_recognised_and_has_quick_gelu(tmp_path, monkeypatch):
    import open_clip

    (tmp_path / "weights").write_bytes(b"never loaded")
    monkeypatch.setattr(open_clip, "download_pretrained", lambda tag: tmp_path / "weights")
    from richcap.models.towers import OpenClipTowers

    towers = OpenClipTowers(CLIP_B32)
    assert towers.is_openai_clip_b32 and towers.tag["quick_gelu"]


def test_open_clip_reads_a_downloaded_tag_without_asking_the_hub(tmp_path, photos, monkeypatch):
    import open_clip
    from safetensors.torch import save_file

    vision = {"image_size": 32, "layers": 1, "width": 64, "patch_size": 16}
    config = {"embed_dim": 8, "vision_cfg": vision, "text_cfg": {"width": 8, "heads": 1}}
    (tmp_path / "Tagged.json").write_text(json.dumps(config))
    open_clip.add_model_config(tmp_path / "Tagged.json")
    file = tmp_path / "models--us--tagged/snapshots/abc/open_clip_model.safetensors"
    file.parent.mkdir(parents=True)
    (file.parents[2] / "refs").mkdir()
    (file.parents[2] / "refs" / "main").write_text("abc")
    save_file(open_clip.create_model("Tagged").state_dict(), file)
    tag = {"hf_hub": "us/tagged/", "mean": (0.1, 0.2, 0.3), "std": (0.5, 0.6, 0.7)}
    tag |= {"interpolation": "bilinear", "resize_mode": "squash"}
    monkeypatch.setitem(open_clip.pretrained._PRETRAINED, "Tagged", {"ours": tag})
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    asked = []

    def download(repo_id, **_):
        asked.append(repo_id)
        return str(file)

    monkeypatch.setattr(open_clip.pretrained, "hf_hub_download", download)
    ours = load_encoder("open_clip:Tagged/ours", "float32").embed_images(photos)
    assert not asked
    model, _, transform = open_clip.create_model_and_transforms("Tagged", "ours")
    pixels = torch.stack([transform(load_image(path)) for path in photos])
    torch.testing.assert_close(ours, model.eval().encode_image(pixels, normalize=True))
    assert asked == ["us/tagged"]


def test_a_model_that_cannot_be_loaded_is_named(tmp_path, photos):
    with pytest.raises(OSError, match="open_clip:ViT-B-32/nowhere"):
        load_encoder("open_clip:ViT-B-32/nowhere")
    (tmp_path / "config.json").write_text('{"model_type": "gpt2"}')
    with pytest.raises(OSError, match=f"{tmp_path.name}.*gpt2"):
        load_encoder(tmp_path)
    save_model("dinov2", tmp_path / "other")
    save_model("clip", tmp_path / "mixed")
    (tmp_path / "other" / "model.safetensors").replace(tmp_path / "mixed" / "model.safetensors")
    with pytest.raises(OSError, match="'mixed'"):
        load_encoder(tmp_path / "mixed").embed_images(photos)


@pytest.mark.slow
def test_real_siglip_and_dinov2(photos):
    siglip = load_encoder(SIGLIP)
    cosines = siglip.embed_images(photos) @ siglip.embed_texts(["Plain BLUE", "Plain RED"]).T
    assert cosines.argmax(dim=1).tolist() == [1, 0]
    assert load_encoder(DINOV2).embed_images(photos).shape == (2, 384)
