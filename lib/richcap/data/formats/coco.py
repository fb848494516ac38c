"""The two JSON files that list `images`: COCO's own captions, and Karpathy's splits."""

import posixpath
from pathlib import Path
from typing import Any

from richcap.data.formats.entry import Entry, captions_of, fields, list_of, split_of, text_of
from richcap.data.ids import json_id, text_id
from richcap.data.records import DataError


def coco_entries(data: dict[str, Any], path: Path) -> list[Entry]:
    """`annotations` hold the captions. `images`, if present, hold the file names."""
    images: dict[str, Entry] = {}
    for number, value in enumerate(list_of(data.get("images", []), str(path), "images"), 1):
        where = f"{path}, image {number}"
        image = fields(value, where, "id")
        name = text_of(image.get("filename", ""), where, "the file name")
        split = split_of(image.get("split", ""), where)
        entry = Entry(where, json_id(image["id"], where), name, [], split)
        if images.setdefault(entry.id, entry).name != name:
            raise DataError(f"{where}: two images have the id {entry.id}.")

    has_image_list, captioned = bool(images), set()
    for number, value in enumerate(list_of(data["annotations"], str(path), "annotations"), 1):
        where = f"{path}, annotation {number}"
        annotation = fields(value, where, "image_id", "caption")
        image_id = json_id(annotation["imageid"], where)
        if image_id not in images:
            if has_image_list:
                raise DataError(f"{where}: the id {image_id} is not among the file's images.")
            images[image_id] = Entry(where, image_id, "", [])
        images[image_id].captions += captions_of(annotation["caption"], where)
        captioned.add(image_id)
    # A subset is often made by cutting the annotations and leaving the list of images whole.
    return [entry for entry in images.values() if entry.id in captioned]


def karpathy_entries(data: dict[str, Any], path: Path) -> list[Entry]:
    """Each of `images` holds its own `sentences` and `split`."""
    entries = []
    for number, value in enumerate(list_of(data["images"], str(path), "images"), 1):
        where = f"{path}, image {number}"
        image = fields(value, where, "filename", "sentences")
        name = text_of(image["filename"], where, "the file name")
        folder = text_of(image.get("filepath", ""), where, "the folder")
        sentences = list_of(image["sentences"], where, "sentences")
        captions = captions_of([fields(one, where, "raw")["raw"] for one in sentences], where)
        # Not `imgid`: it only counts rows, and would pair results with the wrong images.
        image_id = json_id(image["cocoid"], where) if "cocoid" in image else text_id(name)
        split = split_of(image.get("split", ""), where)
        entries.append(Entry(where, image_id, posixpath.join(folder, name), captions, split))
    return entries
