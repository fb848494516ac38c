"""Pools: the other images among which a caption has to pick out its own."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from zipfile import BadZipFile, ZipFile

import numpy as np

from richcap.files import atomic, digest, file_digest
from richcap.metrics.checks import by_id

if TYPE_CHECKING:
    from richcap.models.encoders import Encoder

MAX_BYTES = 4 * 2**30  # of a pool file's arrays
BLOCK = 256  # rows compared at a time, so that no (images, pool) matrix is ever whole


@dataclass(frozen=True, eq=False)
class Pool:
    """Features of rival images. The scored images always take part too, and count once."""

    name: str
    encoder: str  # the name of the encoder that made the features
    ids: list[str]
    features: np.ndarray  # (images, width)
    files: str = ""  # a fingerprint of the image files, if the features were made here

    @property
    def settings(self) -> str:
        # Features vary in their last digits from one machine to the next. Files do not.
        content = self.files or hashlib.sha256(self.features.tobytes()).hexdigest()
        return f"{self.name}#{content[:8]}"

    def __post_init__(self) -> None:
        if self.features.ndim != 2 or len(self.features) != len(self.ids):
            raise ValueError(
                f"The pool '{self.name}' needs a row of features per id, but has "
                f"{len(self.ids):,} ids and features of shape {self.features.shape}"
            )
        if not (np.isfinite(self.features).all() and self.features.any(axis=1).all()):
            raise ValueError(f"The pool '{self.name}' has features that are NaN, infinite or all 0")

    def save(self, path: str | Path) -> None:
        with atomic(Path(path)) as scratch, scratch.open("wb") as file:
            np.savez(file, **vars(self))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read an .npz file with `features`, `ids` and `encoder`. Pickles are never opened."""
        try:
            with ZipFile(path) as archive:
                if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                    raise ValueError(f"it unpacks to more than {MAX_BYTES // 2**30} GB")
            with np.load(path, allow_pickle=False) as arrays:
                name, encoder = str(arrays.get("name", "supplied")), str(arrays["encoder"])
                ids, features = list(map(str, arrays["ids"])), arrays["features"]
                files = str(arrays.get("files", ""))
                return cls(name, encoder, ids, features.astype(np.float32), files)
        except (BadZipFile, EOFError, KeyError, MemoryError, TypeError, ValueError) as error:
            raise ValueError(
                f"{path} is not an .npz file of features, ids and encoder: {error}. "
                "docs/metrics.md shows how to convert a pickle"
            ) from error

    def rivals(self, ids: list[str], own: np.ndarray, encoder: "Encoder") -> np.ndarray:
        """Unit features of the pool's images, less the scored ones, whose features are `own`."""
        if self.encoder != encoder.name or self.features.shape[1] != own.shape[1]:
            raise ValueError(
                f"The pool '{self.name}' holds {self.features.shape[1]} features an image from "
                f"{self.encoder}, but the encoder {encoder.name} gives {own.shape[1]}"
            )
        features = self.features.astype(np.float32)
        features /= np.linalg.norm(features, axis=1, keepdims=True)
        rows = {str(id): row for row, id in enumerate(self.ids)}
        shared = [features[rows[id]] @ own[row] for row, id in enumerate(ids) if id in rows]
        if shared and np.median(shared) < 0.9:
            raise ValueError(
                f"The pool '{self.name}' has some of the scored ids, with features unlike theirs. "
                "It was made from other images, or by another encoder"
            )
        scored = set(ids)
        features = features[[row for id, row in sorted(rows.items()) if id not in scored]]
        same = 0.9999 if self.files else 0.99  # another program resizes and rounds in its own way
        if not shared and np.median((own[:BLOCK] @ features.T).max(axis=1, initial=0)) > same:
            raise ValueError(
                f"The pool '{self.name}' holds the scored images under other ids, so each would "
                f"be its own rival. Its ids look like {self.ids[0]}, and theirs like {ids[0]}"
            )
        return features


def files_digest(images: Mapping[str, Path]) -> str:
    return digest({id: file_digest(path) for id, path in images.items()})[:8]


def image_pool(images: Mapping[Any, Path], encoder: "Encoder", name: str = "given") -> Pool:
    """A pool of all these images."""
    paths = {id: Path(path) for id, path in by_id(images, "image").items()}
    features = encoder.embed_images(list(paths.values())).numpy()
    return Pool(name, encoder.name, list(paths), features, files_digest(paths))


def mine_pool(
    images: Mapping[Any, Path], others: Mapping[Any, Path], encoder: "Encoder", neighbours: int = 5
) -> Pool:
    """A hard pool: for each of `images`, the few of `others` that look most like it."""
    if neighbours < 1:
        raise ValueError(f"neighbours must be at least 1, not {neighbours}")
    own = image_pool(images, encoder)
    scored = set(own.ids)
    pool = image_pool({id: path for id, path in others.items() if str(id) not in scored}, encoder)
    keep = min(neighbours, len(pool.ids))
    nearest = [
        np.argpartition(own.features[at : at + BLOCK] @ pool.features.T, -keep)[:, -keep:].copy()
        for at in range(0, len(own.ids), BLOCK)
    ]
    rows = np.unique(np.concatenate(nearest))
    ids = [pool.ids[row] for row in rows]
    return Pool(f"richcap-mined-{neighbours}", encoder.name, ids, pool.features[rows], pool.files)
