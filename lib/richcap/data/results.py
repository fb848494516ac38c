"""`read_results`: a system's captions, one per image."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from richcap.data.formats.entry import fields, tidy
from richcap.data.formats.rows import FILE, IMAGE_ID, first
from richcap.data.ids import json_id, text_id
from richcap.data.records import DataError, some
from richcap.data.tables import header_key, parse_table
from richcap.data.text import (
    JSON_SUFFIXES,
    located,
    looks_like_json,
    parse_json,
    read_json,
    read_text,
)
from richcap.files import refuse_newer_run

# A system's own column comes first: beside it, "caption" is likely to be a reference.
_OWN = [
    "generated",
    "predicted",
    "prediction",
    "pred",
    "candidate",
    "hypothesis",
    "output",
    "model",
]
_CAPTION = [f"{name}_{kind}" for name in _OWN for kind in ("caption", "text")]
_CAPTION += [*_OWN[:-1], "caption", "text"]
_CAPTION_KEYS = [header_key(name) for name in _CAPTION]
_ID = [*IMAGE_ID, "id", *FILE]
_ID_KEYS = [header_key(name) for name in _ID]

Result = tuple[str, str, str]  # where it is, the image's id, the caption


def read_results(path: Path | str) -> dict[str, str]:
    """Read COCO results, JSON Lines, `{id: caption}`, a CSV, or a run's folder.

    An empty caption is kept, so that it scores as empty.
    """
    path = Path(path).expanduser()
    if path.is_dir():
        refuse_newer_run(path)
        path = path / "captions.json"
    results = list(_read(path))
    if not results:
        raise DataError(f"{path} holds no captions.")
    counts = Counter(image_id for _, image_id, _ in results)
    if repeated := [image_id for image_id, count in counts.items() if count > 1]:
        second = [where for where, image_id, _ in results if image_id == repeated[0]][1]
        raise DataError(f"{second}: duplicate ids: {some(repeated)}. Give one caption per image.")
    return {image_id: tidy(caption) for _, image_id, caption in results}


def _read(path: Path) -> Iterator[Result]:
    if path.suffix.lower() in JSON_SUFFIXES:
        return _from_json(read_json(path), path)
    text = read_text(path)
    if looks_like_json(text):
        return _from_json(parse_json(text, path), path)
    return _from_table(text, path)


def _from_table(text: str, path: Path) -> Iterator[Result]:
    for row in parse_table(text, path, {"id": _ID, "caption": _CAPTION}):
        where = f"{path}, line {row.line}"
        if not row["id"]:
            raise DataError(f"{where}: the row names no image.")
        yield where, text_id(row["id"]), row["caption"]


def _from_json(data: Any, path: Path) -> Iterator[Result]:
    if not isinstance(data, list):
        parts = fields(data, str(path))
        if first(_ID_KEYS, parts) and first(_CAPTION_KEYS, parts):
            data = [data]
        elif key := first(["annotations", "results", "predictions"], parts):
            yield from _from_json(parts[key], path)
            return
        else:
            for key, value in data.items():
                where = f"{path}, key {key!r:.80}"
                yield where, json_id(key, where), _one_caption(value, where)
            return
    for where, value in located(data, path):
        row = fields(value, where)
        id_key, caption_key = first(_ID_KEYS, row), first(_CAPTION_KEYS, row)
        if id_key is None or caption_key is None:
            raise DataError(f"{where}: expected an image_id and a caption, not {value!r:.120}.")
        yield where, json_id(row[id_key], where), _one_caption(row[caption_key], where)


def _one_caption(value: object, where: str) -> str:
    if isinstance(value, list) and len(value) == 1:  # as pycocoevalcap's scorers take them
        value = value[0]
    if not isinstance(value, str):
        raise DataError(f"{where}: expected one caption as text, not {value!r:.80}.")
    return value
