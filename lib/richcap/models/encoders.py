"""One interface to SigLIP, CLIP, BLIP and DINOv2: images and texts in, unit vectors out."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from richcap.data.images import UnreadableImage
from richcap.models.cache import FeatureCache
from richcap.models.devices import pick_device, pick_dtype
from richcap.models.quick import quicken
from richcap.models.towers import OPEN_CLIP, HubTowers, OpenClipTowers
from richcap.progress import track

SIGLIP = "google/siglip-base-patch16-224"
DINOV2 = "facebook/dinov2-small"
BLIP = "Salesforce/blip-itm-base-coco"
CLIP_B32 = "open_clip:ViT-B-32-quickgelu/openai"

TEXT_BATCH = 32


class Encoder:
    """A frozen model. Its weights are loaded only when something is not in the cache."""

    def __init__(self, towers: HubTowers | OpenClipTowers, precision: str = "auto") -> None:
        self.towers = towers
        self.name, self.revision = towers.name, towers.revision
        self.reads_text, self.is_openai_clip_b32 = towers.reads_text, towers.is_openai_clip_b32
        self.width = towers.width
        self.device = pick_device()
        self.dtype = pick_dtype(self.device, precision)
        self.identity = {"encoder": towers.kind, "revision": self.revision, "type": str(self.dtype)}
        self._texts: dict[str, Tensor] = {}

    def embed_images(
        self,
        paths: Sequence[Path],
        on_unreadable: Callable[[Path, UnreadableImage], None] | None = None,
    ) -> Tensor:
        """(n, width). An image that `on_unreadable` takes keeps its row, filled with zeros."""
        paths = [Path(path) for path in paths]
        features = FeatureCache(self, batch_size=8 if self.device.type == "cpu" else 64)
        unreadable = set()

        def skip(path: Path, error: UnreadableImage) -> None:
            if on_unreadable is None:
                raise error
            unreadable.add(path)
            on_unreadable(path, error)

        features.fill(paths, skip)
        vectors = torch.zeros(len(paths), self.width)
        for row, path in enumerate(paths):
            if path not in unreadable:
                vectors[row] = features[path]
        return vectors

    def embed_texts(self, texts: Sequence[str]) -> Tensor:
        """(n, width). A text longer than the model's window is cut: chunk long ones first."""
        if not self.reads_text:
            raise ValueError(f"The model '{self.name}' has no text encoder")
        todo = sorted(set(texts) - self._texts.keys(), key=lambda text: (len(text), text))
        for start in track(range(0, len(todo), TEXT_BATCH), "Encoding batches of texts"):
            batch = todo[start : start + TEXT_BATCH]
            with torch.no_grad():
                vectors = self.towers.texts(self.model, batch, self.device)
            self._texts.update(zip(batch, _unit(vectors), strict=True))
        if not texts:
            return torch.zeros(0, self.width)
        return torch.stack([self._texts[text] for text in texts])

    @cached_property
    def model(self) -> Any:
        # Building a model draws random numbers. A seeded run must not depend on a warm cache.
        # No requires_grad_(False): with it, torch copies the weights of SigLIP's pooling head once
        # for every patch, and the whole model takes twice as long.
        with torch.random.fork_rng(devices=[]):
            return quicken(self.towers.load(self.dtype).to(self.device).eval())

    # What the feature cache calls.

    def prepare(self, image: Image.Image) -> Tensor:
        return self.towers.pixels(image)

    def encode(self, prepared: list[Tensor]) -> Tensor:
        pixels = torch.stack(prepared).to(self.device, self.dtype)  # (batch, 3, height, width)
        return _unit(self.towers.images(self.model, pixels))


def load_encoder(name: str | Path, precision: str = "auto") -> Encoder:
    """`name` is a hub name, a folder, or "open_clip:ARCH/PRETRAINED" (a tag or a file)."""
    return _load(str(name), precision)


@cache
def _load(name: str, precision: str) -> Encoder:
    towers = OpenClipTowers(name) if name.startswith(OPEN_CLIP) else HubTowers(name)
    return Encoder(towers, precision)


def _unit(vectors: Tensor) -> Tensor:
    return normalize(vectors.float(), dim=-1).cpu()
