"""COCO's instance masks: which pixels show which object."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from richcap.data.captions import full_path
from richcap.data.formats.entry import list_of, text_of
from richcap.data.ids import json_id
from richcap.data.images import MAX_PIXELS
from richcap.data.layouts import data_root
from richcap.data.records import DataError, some
from richcap.data.text import read_json, stream_json

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class Instance:
    """One object in one photo."""

    label: str
    segmentation: Any  # polygons, or a run-length code (RLE) for a crowd
    height: int
    width: int

    def mask(self) -> "np.ndarray":
        """True where the object is; (height, width)."""
        import numpy as np
        from pycocotools import mask as rle

        try:
            if (code := self._code()) is None:
                return np.zeros((self.height, self.width), bool)
            # pycocotools calls NumPy 2 in an old way, which our users cannot act on.
            with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                return rle.decode(code) > 0
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise DataError(f"The mask of a {self.label!r} is damaged: {error}") from None

    def _code(self) -> dict | None:
        # pycocotools is C that trusts its input, so sizes are checked before it sees them.
        from pycocotools import mask as rle

        size = [self.height, self.width]
        if min(size) < 1 or self.height * self.width > MAX_PIXELS:
            raise ValueError(f"its image is {self.width} x {self.height} pixels.")
        if isinstance(self.segmentation, list):
            polygons = [points for points in self.segmentation if len(points) >= 6]
            if not all(abs(value) <= 2 * max(size) for points in polygons for value in points):
                raise ValueError("its outline lies far outside the image.")
            return rle.merge(rle.frPyObjects(polygons, *size)) if polygons else None
        counts = self.segmentation["counts"]
        is_plain = isinstance(counts, list)  # else it is compressed into a string
        if self.segmentation["size"] != size or (is_plain and sum(counts) != size[0] * size[1]):
            raise ValueError("its size is not the image's.")
        return rle.frPyObjects(self.segmentation, *size) if is_plain else self.segmentation


def find_instances(data: Path | str) -> list[Path]:
    """The instances*.json files that go with a caption file or folder, the smallest first."""
    path = full_path(data)
    root = path if path.is_dir() else data_root(path)
    files = [
        file for folder in (root, root / "annotations") for file in folder.glob("instances*.json")
    ]
    return sorted(files, key=lambda file: file.stat().st_size)


def read_instances(path: Path | str, ids: Iterable[str]) -> dict[str, list[Instance]]:
    """The objects in each of the images `ids` that the file covers.

    The file is streamed, since COCO's would take gigabytes as Python objects.
    """
    path, wanted = Path(path), set(ids)
    try:
        sizes = {
            image_id: (int(image["height"]), int(image["width"]))
            for image in stream_json(path, "images.item")
            if (image_id := json_id(image["id"], str(path))) in wanted
        }
        if not sizes:
            return {}
        labels = {
            kind["id"]: text_of(kind["name"], str(path), "a category's name")
            for kind in stream_json(path, "categories.item")
        }
        found: dict[str, list[Instance]] = {image_id: [] for image_id in sizes}
        for one in stream_json(path, "annotations.item"):
            if (image_id := json_id(one["image_id"], str(path))) in found:
                label, outline = labels[one["category_id"]], one.get("segmentation") or []
                found[image_id].append(Instance(label, outline, *sizes[image_id]))
    except DataError:
        raise
    except KeyError as error:
        raise DataError(f"{path} is not a COCO instances file: it lacks {error}.") from None
    except (TypeError, ValueError) as error:
        raise DataError(f"{path} has a value of the wrong kind ({error}).") from None
    return found


def read_objects(path: Path | str, ids: Sequence[str]) -> dict[str, list[str]]:
    """The labels of each of these images, from `{id: [labels]}` or COCO's instances*.json."""
    path = Path(path).expanduser()
    if path.name.lower().startswith("instances"):
        found = read_instances(path, ids)
        objects = {id: [instance.label for instance in found[id]] for id in found}
        # As in COCO's image_info files. Every object that a caption named would count as false.
        if not any(objects.values()) and not any(stream_json(path, "annotations.item")):
            raise DataError(f"{path} has no annotations.")
    elif isinstance(data := read_json(path), dict) and "annotations" not in data:
        objects = {json_id(id, str(path)): labels for id, labels in data.items()}
        if len(objects) < len(data):
            raise DataError(f"{path} has two spellings of one id, such as 42 and coco_42.")
    else:
        raise DataError(f"{path} must hold {{id: [labels]}}, or be one of COCO's instances*.json")
    if missing := [id for id in ids if id not in objects]:
        raise DataError(f"{path} has no entry for these ids: {some(missing)}")
    return {id: _labels(objects[id], f"{path}, id {id}") for id in ids}


def _labels(value: object, where: str) -> list[str]:
    return [text_of(label, where, "a label") for label in list_of(value, where, "labels")]
