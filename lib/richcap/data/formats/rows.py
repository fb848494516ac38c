"""One row per caption or per image, in CSV or JSON: people's own files, BLIP's and LAVIS's."""

import ast
import re
from collections.abc import Container, Iterable
from pathlib import Path
from typing import Any

from richcap.data.formats.entry import Entry, captions_of, fields, split_of, text_of
from richcap.data.ids import json_id, text_id
from richcap.data.records import DataError, some
from richcap.data.tables import header_key, parse_table
from richcap.data.text import located

# The names that a column or field goes by, the best first.
FILE = ["file_name", "image", "image_path", "image_name", "image_file", "image_filename", "file"]
FILE += ["file_path", "path", "img", "img_path", "photo", "picture"]
IMAGE_ID = ["image_id", "cocoid", "img_id", "photo_id", "image_index", "query_id", "query_index"]
CAPTION = ["caption", "text", "captions", "comment", "description", "sentence", "sentences", "raw"]
CAPTION += ["reference", "references"]
SPLIT = ["split", "set", "subset", "partition"]

_COLUMNS = {"file": FILE, "image_id": IMAGE_ID, "id": ["id"], "split": SPLIT}
# A column for each caption: caption_1, text_2 and so on.
_NUMBERED = {f"caption_{n}": [f"{name}_{n}" for name in CAPTION] for n in range(21)}
_KEYS = {
    name: list(map(header_key, titles)) for name, titles in {**_COLUMNS, "caption": CAPTION}.items()
}
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
_LIST = re.compile(rf"\[(?:\s*+(?:{_STRING})\s*+,?)++\s*\]")

Located = tuple[str, dict[str, Any]]


def table_entries(text: str, path: Path) -> list[Entry]:
    required = {"image": [*FILE, *IMAGE_ID, "id"], "text": sum(_NUMBERED.values(), CAPTION)}
    optional = {**_COLUMNS, "caption": CAPTION, **_NUMBERED}
    rows: list[Located] = []
    for row in parse_table(text, path, required, optional):
        cells = [cell for name, cell in row.items() if name.startswith("caption")]
        values: dict[str, Any] = {name: row[name] for name in _COLUMNS if row.get(name)}
        values.update({name: text_id(values[name]) for name in values.keys() & {"image_id", "id"}})
        values["caption"] = [caption for cell in cells for caption in _listed(cell)]
        rows.append((f"{path}, line {row.line}", values))
    return _entries(rows)


def json_entries(data: list, path: Path) -> list[Entry]:
    rows: list[Located] = []
    for where, value in located(data, path):
        found = fields(value, where)
        row = {name: found[key] for name, keys in _KEYS.items() if (key := first(keys, found))}
        if "caption" not in row and not first(_KEYS["caption"], set(map(header_key, value))):
            raise DataError(f"{where}: no 'caption' or 'text' among the fields {some(value)}.")
        row.update({name: json_id(row[name], where) for name in row.keys() & {"image_id", "id"}})
        rows.append((where, row))
    return _entries(rows)


def mapping_entries(data: dict[str, Any], path: Path) -> list[Entry]:
    """`{id or file name: [captions]}`, the form that `score_captions` takes."""
    places = ((f"{path}, key {key!r:.80}", key, value) for key, value in data.items())
    return [Entry(at, json_id(key, at), "", captions_of(value, at)) for at, key, value in places]


def first(keys: Iterable[str], found: Container[str]) -> str | None:
    return next((key for key in keys if key in found), None)


def _entries(rows: list[Located]) -> list[Entry]:
    # A column called just "id" may number the captions. Then it does not name the images.
    pairs = {(row.get("id"), str(row["file"])) for _, row in rows if "file" in row}
    id_names_images = len(pairs) == len({file for _, file in pairs})
    entries = []
    for where, row in rows:
        name = text_of(row.get("file", ""), where, "the image's file name")
        image_id = row.get("image_id") or (id_names_images and row.get("id")) or text_id(name)
        if not image_id:
            raise DataError(f"{where}: the row names no image. Give a file name or id in each row.")
        split = split_of(row.get("split", ""), where)
        captions = captions_of(row.get("caption"), where)
        entries.append(Entry(where, image_id, name, captions, split))
    return entries


def _listed(cell: str) -> list[str]:
    """pandas saves a list of captions in one cell, as ['A dog.', 'A brown dog.']."""
    if not _LIST.fullmatch(cell):
        return [cell]
    try:
        # String by string, because an array is saved with no commas and Python would join them.
        return [ast.literal_eval(string) for string in re.findall(_STRING, cell)]
    except (ValueError, SyntaxError):
        return [cell]
