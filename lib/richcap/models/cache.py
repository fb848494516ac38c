"""What a frozen model makes of an image is computed once, and memory-mapped ever after.

Each image has its own small file, named by the image's bytes, in a folder named by the model's
revision and preprocessing. So nothing can go stale, a killed job keeps what it finished, and two
notebooks can share the cache with no lock.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Protocol

import torch
from PIL import Image
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from richcap.data.images import LOADER_VERSION, UnreadableImage, load_image
from richcap.files import atomic, digest, file_digest
from richcap.paths import cache_dir
from richcap.progress import track


class ImageModel(Protocol):
    """The frozen, image-reading part of a captioner or an encoder."""

    @property
    def identity(self) -> dict[str, Any]:
        """Everything that decides the features: revision, preprocessing and number type."""

    def prepare(self, image: Image.Image) -> Any:
        """Resize and normalise one image. Runs in a worker thread."""

    def encode(self, prepared: list[Any]) -> Sequence[Tensor] | Tensor:
        """One feature tensor for each prepared image."""


class FeatureCache:
    """`cache[path]` is the features of the image at `path`."""

    def __init__(self, model: ImageModel, batch_size: int = 8) -> None:
        self.model, self.batch_size = model, batch_size
        self.folder = cache_dir() / "features" / digest([model.identity, LOADER_VERSION])

    def __getitem__(self, path: Path) -> Tensor:
        features = self._read(path)
        if features is None:
            self.fill([path])
            return self[path]
        return features

    def missing(self, paths: Sequence[Path]) -> list[Path]:
        """The images that `fill` would have to encode."""
        return [path for path in dict.fromkeys(paths) if self._read(path) is None]

    def fill(
        self,
        paths: Sequence[Path],
        on_unreadable: Callable[[Path, UnreadableImage], None] | None = None,
    ) -> None:
        """Encode what is missing. An unreadable image raises, unless `on_unreadable` takes it."""
        todo = self.missing(paths)
        batch: dict[Path, Any] = {}
        for path, future in track(self._prepare_ahead(todo), "Encoding images", len(todo)):
            try:
                batch[path] = future.result()
            except UnreadableImage as error:
                if on_unreadable is None:
                    raise
                on_unreadable(path, error)
            if len(batch) == self.batch_size:
                self._store(batch)
                batch = {}
        if batch:
            self._store(batch)

    def _prepare_ahead(self, paths: list[Path]) -> Iterator[tuple[Path, Future[Any]]]:
        """Decode in threads, two batches ahead, so that a GPU does not wait for JPEGs."""
        waiting: list[tuple[Path, Future[Any]]] = []
        with ThreadPoolExecutor(torch.get_num_threads()) as pool:
            for path in paths:
                waiting.append((path, pool.submit(self._prepare, path)))
                if len(waiting) > 2 * self.batch_size:
                    yield waiting.pop(0)
            yield from waiting

    def _prepare(self, path: Path) -> Any:
        return self.model.prepare(load_image(path))

    def _store(self, batch: dict[Path, Any]) -> None:
        with torch.no_grad():
            encoded = self.model.encode(list(batch.values()))
        for path, features in zip(batch, encoded, strict=True):
            with atomic(self._file(path)) as scratch:
                save_file({"features": features.cpu().contiguous()}, scratch)

    def _read(self, path: Path) -> Tensor | None:
        try:
            with safe_open(self._file(path), framework="pt") as file:
                return file.get_tensor("features")
        except (FileNotFoundError, IsADirectoryError, SafetensorError):  # absent, or cut short
            return None

    def _file(self, path: Path) -> Path:
        name = file_digest(path)
        return self.folder / name[:2] / f"{name}.safetensors"
