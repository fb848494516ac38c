"""`read_captions`: recognise the format, find the photos, and give one record per image."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from richcap.data.formats import coco, flickr, rows
from richcap.data.formats.entry import Entry, fields
from richcap.data.layouts import caption_files, data_root, named_split
from richcap.data.locate import locate
from richcap.data.records import SPLITS, DataError, Record
from richcap.data.splits import fill_splits
from richcap.data.text import JSON_SUFFIXES, looks_like_json, parse_json, read_json, read_text


def read_captions(path: Path | str, seed: int = 0) -> list[Record]:
    """Read a caption file, or a data set's folder, in any format that docs/data.md lists.

    Records keep the file's order. `seed` draws the splits that the data does not give.
    """
    path = full_path(path)
    files = caption_files(path) if path.is_dir() else [path]
    root = path if path.is_dir() and files[0].parent != path else data_root(files[0])
    found: list[tuple[Entry, Path]] = []
    for file in files:
        entries = _with_splits(_read_entries(file), file, root, alone=len(files) == 1)
        if not any(entry.captions for entry in entries):
            raise DataError(f"{file} holds no captions.")
        found += zip(entries, locate(entries, file.parent, root), strict=True)
    if len(files) > 1:
        _separate_namesakes(found, root)
    return fill_splits(list(_merge(found)), seed)


def full_path(path: Path | str) -> Path:
    """With `~` and `..` worked out, so that a record's path holds wherever it is used."""
    return Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100 (resolve follows links)


def _read_entries(file: Path) -> list[Entry]:
    if file.suffix.lower() in JSON_SUFFIXES:
        return _json_entries(read_json(file), file)
    text = read_text(file)
    if looks_like_json(text):
        return _json_entries(parse_json(text, file), file)
    return flickr.flickr_entries(text, file) or rows.table_entries(text, file)


def _json_entries(data: Any, file: Path) -> list[Entry]:
    if isinstance(data, list):
        return rows.json_entries(data, file)
    parts = fields(data, str(file))
    if "annotations" in parts:
        return coco.coco_entries(parts, file)
    if "images" in parts:
        return coco.karpathy_entries(parts, file)
    if "caption" in parts or "text" in parts:
        return rows.json_entries([data], file)
    return rows.mapping_entries(data, file)


def _with_splits(entries: list[Entry], file: Path, root: Path, alone: bool) -> list[Entry]:
    """Splits come from the rows, else from lists beside the file, else from the file's name."""
    if any(entry.split for entry in entries):
        if blank := next((entry for entry in entries if not entry.split), None):
            raise DataError(f"{blank.where}: no split, though other rows have one. Fill it in.")
        return entries
    lists = flickr.split_lists(file.parent)
    if lists and re.match("flickr|captions", file.name, re.IGNORECASE):
        return flickr.apply_split_lists(entries, lists)
    # COCO's val2017 is a popular small download. On its own it is a whole data set, to be split.
    is_whole_set = alone and re.search(r"val\d{4}", file.name)
    split = "" if is_whole_set else named_split(file, root)
    for entry in entries:
        entry.split = split or "train"
    return entries


def _separate_namesakes(found: list[tuple[Entry, Path]], root: Path) -> None:
    """Files for different splits may each count from 1.jpg. Then the path is the id."""
    paths: dict[str, Path] = {}
    if any(paths.setdefault(entry.id, path) != path for entry, path in found):
        for entry, path in found:
            entry.id = path.relative_to(root).as_posix()


def _merge(found: list[tuple[Entry, Path]]) -> Iterator[Record]:
    by_id: dict[str, tuple[Path, list[Entry]]] = {}
    for entry, path in found:
        first_path, entries = by_id.setdefault(entry.id, (path, []))
        if path != first_path:
            raise DataError(
                f"{entry.where}: the id {entry.id} is given to two images, {first_path} and {path}."
            )
        entries.append(entry)
    for image_id, (path, entries) in by_id.items():
        # An image listed for both training and testing is kept out of training.
        *others, split = sorted({entry.split for entry in entries}, key=SPLITS.index)
        captions = [text for entry in entries if entry.split == split for text in entry.captions]
        yield Record(image_id, path, captions, split, tuple(others))
