"""An encoder's vectors for an archive's images, on disk.

The feature cache has a file for each image, which is slow to read 400,000 times. The index packs
them into shards. A row is keyed by its file's path, size and time stamps, so a new or changed image
is added, a killed job goes on where it stopped, and a shard is never rewritten.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from richcap.data.images import LOADER_VERSION, UnreadableImage
from richcap.files import atomic, digest
from richcap.models.encoders import Encoder
from richcap.paths import cache_dir
from richcap.progress import track

SHARD = 4096


class ImageIndex:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self.folder = cache_dir() / "index" / digest([encoder.identity, LOADER_VERSION])

    def vectors(
        self, paths: Sequence[Path], on_unreadable: Callable[[Path, UnreadableImage], None]
    ) -> Tensor:
        """(n, width), adding to the index what it lacks. An unreadable image's row is zeros."""
        keys = [file_key(path) for path in paths]
        vectors = torch.zeros(len(paths), self.encoder.width)
        todo = self._read(keys, vectors)
        for start in track(range(0, len(todo), SHARD), "Indexing shards of images"):
            rows = todo[start : start + SHARD]
            vectors[rows] = self.encoder.embed_images([paths[row] for row in rows], on_unreadable)
            self._write({keys[row]: vectors[row] for row in rows if vectors[row].any()})
        return vectors

    def _read(self, keys: list[str], vectors: Tensor) -> list[int]:
        """Fill the rows that are on disk, and return the numbers of the others."""
        wanted: dict[str, list[int]] = {}
        for row, key in enumerate(keys):
            wanted.setdefault(key, []).append(row)
        for file in self.folder.glob("[!.]*.safetensors"):
            try:
                with safe_open(file, framework="pt") as shard:
                    stored = enumerate(shard.metadata()["keys"].split())
                    pairs = [(row, place) for place, key in stored for row in wanted.pop(key, [])]
                    if pairs:
                        rows, places = map(list, zip(*pairs, strict=True))
                        vectors[rows] = shard.get_tensor("vectors")[places]
            except SafetensorError:  # cut short: its images are indexed again
                file.unlink(missing_ok=True)
        return sorted(row for rows in wanted.values() for row in rows)

    def _write(self, rows: dict[str, Tensor]) -> None:
        if rows:
            with atomic(self.folder / f"{digest(list(rows))}.safetensors") as scratch:
                vectors = torch.stack(list(rows.values()))
                save_file({"vectors": vectors}, scratch, metadata={"keys": " ".join(rows)})


def file_key(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return "missing"
    return digest([str(path.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns])
