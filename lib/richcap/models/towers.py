"""What differs between encoders: how each is loaded, and how its image and text towers are run."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import try_to_load_from_cache
from PIL import Image
from torch import Tensor

from richcap.files import digest, file_digest, read_json
from richcap.models.hub import find_model, load_weights, quietly

OPEN_CLIP = "open_clip:"
CLASSES = {
    "siglip": "SiglipModel",
    "clip": "CLIPModel",
    "blip": "BlipForImageTextRetrieval",
    "dinov2": "Dinov2Model",
}
PREPROCESSING = ("mean", "std", "interpolation", "resize_mode")  # what an open_clip tag sets

_FIRST_USE = threading.Lock()  # `pixels` runs in worker threads, and imports on its first call


class HubTowers:
    """A model in transformers' format. Until `load`, only its config.json has been read."""

    def __init__(self, name: str) -> None:
        self.files = find_model(name)
        self.name, self.revision = self.files.name, self.files.revision
        with _naming(name):
            config = read_json(self.files.folder / "config.json")
            self.kind = config.get("model_type")
            if self.kind not in CLASSES:
                raise ValueError(f"its type is {self.kind}, not one of {', '.join(CLASSES)}")
        self.reads_text = self.kind != "dinov2"
        self.is_openai_clip_b32 = name == "openai/clip-vit-base-patch32"
        self.width: int = {  # a config leaves out what equals transformers' default
            "siglip": config.get("vision_config", {}).get("hidden_size", 768),
            "clip": config.get("projection_dim", 512),
            "blip": config.get("image_text_hidden_size", 256),
            "dinov2": config.get("hidden_size", 768),
        }[self.kind]

    def load(self, dtype: torch.dtype) -> Any:
        import transformers

        return load_weights(getattr(transformers, CLASSES[self.kind]), self.files, dtype=dtype)

    def pixels(self, image: Image.Image) -> Tensor:
        with _FIRST_USE:
            processor = self._processor
        return processor(images=image, return_tensors="pt")["pixel_values"][0]

    def images(self, model: Any, pixels: Tensor) -> Tensor:
        if self.kind == "dinov2":
            return model(pixel_values=pixels).pooler_output
        if self.kind == "blip":
            return model.vision_proj(model.vision_model(pixels).last_hidden_state[:, 0])
        return model.get_image_features(pixel_values=pixels).pooler_output

    def texts(self, model: Any, texts: list[str], device: torch.device) -> Tensor:
        window = model.config.text_config.max_position_embeddings  # 64 in SigLIP, 77 in CLIP
        options = {"truncation": True, "max_length": window, "return_tensors": "pt"}
        if self.kind == "siglip":
            # Trained on lower case, padded, with no mask, and it pools the last position.
            tokens = self._tokenizer([t.lower() for t in texts], padding="max_length", **options)
            return model.get_text_features(input_ids=tokens.input_ids.to(device)).pooler_output
        tokens = self._tokenizer(texts, padding=True, **options).to(device)
        inputs = {"input_ids": tokens.input_ids, "attention_mask": tokens.attention_mask}
        if self.kind == "blip":
            return model.text_proj(model.text_encoder(**inputs).last_hidden_state[:, 0])
        return model.get_text_features(**inputs).pooler_output

    @cached_property
    def _processor(self) -> Any:
        from transformers import AutoImageProcessor

        with quietly(self.files):
            return self.files.load(AutoImageProcessor)

    @cached_property
    def _tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        with quietly(self.files):
            return self.files.load(AutoTokenizer)


class OpenClipTowers:
    """A model named "open_clip:ARCH/PRETRAINED", where PRETRAINED is a tag or a file."""

    kind = "open_clip"
    reads_text = True

    def __init__(self, name: str) -> None:
        import open_clip

        self.arch, _, self.weights = name.removeprefix(OPEN_CLIP).partition("/")
        with _naming(name):
            config = open_clip.get_model_config(self.arch)
            if config is None:
                raise ValueError(f"open_clip has no architecture '{self.arch}'")
            self.tag = open_clip.get_pretrained_cfg(self.arch, self.weights)
            if not self.tag:
                self.weights = str(Path(self.weights).expanduser().absolute())
            self.file = file = _tagged_weights(self.tag) if self.tag else Path(self.weights)
            if not file.is_file():
                raise ValueError("what follows the / is neither a pretrained tag nor a file")
        self.name = name if self.tag else f"{OPEN_CLIP}{self.arch}/{file.name}"
        self.revision = digest([self.arch, file_digest(file)])
        self.width: int = config["embed_dim"]
        self.is_openai_clip_b32 = self.arch.startswith("ViT-B-32") and self.weights == "openai"
        self._built: tuple[Any, Any, Any] | None = None

    def load(self, dtype: torch.dtype) -> Any:
        return self._build()[0].to(dtype)

    def pixels(self, image: Image.Image) -> Tensor:
        return self._build()[1](image)

    def images(self, model: Any, pixels: Tensor) -> Tensor:
        return model.encode_image(pixels)

    def texts(self, model: Any, texts: list[str], device: torch.device) -> Tensor:
        return model.encode_text(self._build()[2](texts).to(device))  # cut at 77, end token kept

    def _build(self) -> tuple[Any, Any, Any]:
        import open_clip

        with _FIRST_USE:
            if self._built is None:
                with _naming(self.name), torch.random.fork_rng(devices=[]):
                    model, _, transform = open_clip.create_model_and_transforms(
                        self.arch,
                        pretrained=str(self.file),  # given the tag, it would ask the hub again
                        force_quick_gelu=bool(self.tag.get("quick_gelu")),
                        **{f"image_{name}": self.tag.get(name) for name in PREPROCESSING},
                    )
                    self._built = model, transform, open_clip.get_tokenizer(self.arch)
        return self._built


def _tagged_weights(tag: dict[str, Any]) -> Path:
    """An earlier download if there is one: open_clip would first wait for the hub's answer."""
    import open_clip

    repository, _, name = tag.get("hf_hub", "").rpartition("/")
    names = [name] if name else ["open_clip_model.safetensors", "open_clip_pytorch_model.bin"]
    for name in names if repository else ():
        if isinstance(file := try_to_load_from_cache(repository, name), str):
            return Path(file)
    return Path(open_clip.download_pretrained(tag))


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise OSError(f"Cannot load the model '{name}': {reason}") from error
