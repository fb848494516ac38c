"""What a frozen model makes of an image is computed once, and memory-mapped ever after.

Each image has its own small file, named by the image's bytes, in a folder named by the model's
revision and preprocessing. So nothing can go stale, a killed job keeps what it finished, and two
notebooks can share the cache with no lock.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from pathlib import Path
from typing import Any, Protocol

import torch
from PIL import Image
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from threadpoolctl import ThreadpoolController
from torch import Tensor

from richcap.data.images import LOADER_VERSION, UnreadableImage, load_image
from richcap.files import atomic, digest, file_digest
from richcap.models.devices import pick_device
from richcap.paths import cache_dir
from richcap.progress import track

DECODED_AT_ONCE = 16  # images


@cache
def decoders() -> ThreadPoolExecutor:
    """Threads that read and resize images, each on one core.

    torch would give each a team of helpers. With more of those than cores, even idle ones, OpenMP
    sleeps between operations, and all later captioning and training is up to a third slower.
    """
    openmp = ThreadpoolController().select(user_api="openmp")

    def work_alone() -> None:
        torch.get_num_threads()  # sets this thread up, which would otherwise undo the limit
        openmp.limit(limits=1)

    return ThreadPoolExecutor(min(16, os.cpu_count() or 1), initializer=work_alone)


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
        self.saves = True  # turned off when the disk is too small: images are encoded at each use
        self._expected: dict[Path, Future[Any]] = {}

    def __getitem__(self, path: Path) -> Tensor:
        return self.batch([path])[0]

    def batch(self, paths: Sequence[Path]) -> list[Tensor]:
        """The features of these images. Any that are not cached are encoded now, together."""
        found = {path: features for path in paths if (features := self._read(path)) is not None}
        if missing := [path for path in dict.fromkeys(paths) if path not in found]:
            self.expect(missing)
            found |= self._encode({path: self._prepared(path) for path in missing})
        return [found[path] for path in paths]

    def expect(self, paths: Sequence[Path]) -> None:
        """Start decoding those that are not cached, so that a GPU does not wait for JPEGs."""
        for path in self.missing([path for path in paths if path not in self._expected]):
            self._expected[path] = decoders().submit(self._prepare, path)

    def missing(self, paths: Sequence[Path]) -> list[Path]:
        """The images that `fill` would have to encode."""
        return [path for path in dict.fromkeys(paths) if self._read(path) is None]

    def fill(
        self,
        paths: Sequence[Path],
        on_unreadable: Callable[[Path, UnreadableImage], None] | None = None,
    ) -> None:
        """Encode what is missing. An unreadable image raises, unless `on_unreadable` takes it."""
        todo = self.missing(paths) if self.saves else []
        batch: dict[Path, Any] = {}
        for place, path in enumerate(track(todo, "Encoding images")):
            self._look_ahead(todo, place)
            try:
                batch[path] = self._prepared(path)
            except UnreadableImage as error:
                if on_unreadable is None:
                    raise
                on_unreadable(path, error)
            if batch and (len(batch) == self.batch_size or place == len(todo) - 1):
                self._encode(batch)
                batch = {}

    def redo_broken_batch(self, paths: Sequence[Path]) -> None:
        """If a kill cut `fill(paths)` off within a batch, encode all of that batch again.

        The last digits of features depend on their batch, so this keeps a resumed run exact.
        """
        done = next((n for n, path in enumerate(paths) if self._read(path) is None), 0)
        if self.saves and done % self.batch_size:
            batch = paths[done - done % self.batch_size :][: self.batch_size]
            self._encode({path: self._prepared(path) for path in batch})

    def _look_ahead(self, paths: Sequence[Path], place: int) -> None:
        """Decode while a GPU encodes. On a CPU the two would fight for its cores, so take turns."""
        if pick_device().type != "cpu":
            self.expect(paths[place : place + 2 * self.batch_size])
        elif place % DECODED_AT_ONCE == 0:
            self.expect(paths[place : place + DECODED_AT_ONCE])
            wait(self._expected.values())

    def _prepare(self, path: Path) -> Any:
        return self.model.prepare(load_image(path))

    def _prepared(self, path: Path) -> Any:
        future = self._expected.pop(path, None)  # none, if a copy of the image was cached meanwhile
        return future.result() if future else self._prepare(path)

    def _encode(self, batch: dict[Path, Any]) -> dict[Path, Tensor]:
        # Whatever the caller is doing, an image's features come out the same.
        with torch.no_grad(), torch.autocast(pick_device().type, enabled=False):
            outputs = self.model.encode(list(batch.values()))
        encoded = {path: out.cpu().contiguous() for path, out in zip(batch, outputs, strict=True)}
        for path, features in encoded.items() if self.saves else ():
            with atomic(self._file(path)) as scratch:
                save_file({"features": features}, scratch)
        return encoded

    def _read(self, path: Path) -> Tensor | None:
        try:
            with safe_open(self._file(path), framework="pt") as file:
                return file.get_tensor("features")
        except (OSError, SafetensorError):  # absent, unreadable or cut short
            return None

    def _file(self, path: Path) -> Path:
        name = file_digest(path)
        return self.folder / name[:2] / f"{name}.safetensors"
