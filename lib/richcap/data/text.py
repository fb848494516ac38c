"""The one place where people's text and JSON files are opened."""

import codecs
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from richcap.data.records import DataError, some

MAX_TEXT_BYTES = 1_000_000_000
MAX_JSON_BYTES = 4_000_000_000
STREAM_ABOVE = 200_000_000  # bytes; a larger JSON file is parsed without holding its text
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
JSON_SUFFIXES = (".json", *JSON_LINES_SUFFIXES)
_VISIBLE = re.compile(r"\S")


class JsonLines(list):
    """The values of a JSON Lines file, and the line that each is on."""

    def __init__(self) -> None:
        self.lines: list[int] = []


def checked_size(path: Path, limit: int) -> int:
    if not path.is_file():
        raise DataError(f"{path} {'is not a file' if path.exists() else 'does not exist'}.")
    size = path.stat().st_size
    if size > limit:
        raise DataError(f"{path} is too large: {size / 1e6:,.0f} MB, limit {limit / 1e6:,.0f} MB.")
    return size


def read_text(path: Path | str) -> str:
    """The text of a UTF-8, UTF-16 or Windows-1252 file, with no BOM and "\\n" for line ends."""
    from charset_normalizer import from_bytes

    path = Path(path)
    checked_size(path, MAX_TEXT_BYTES)
    # A one-byte sample turns off guessing by looks, which takes rare symbols for mojibake.
    # What is left is a rule: the BOM, else UTF-8 if the whole file is valid, else Windows-1252.
    match = from_bytes(
        path.read_bytes(),
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        threshold=float("inf"),
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in str(match):
        raise DataError(f"{path} is not text that can be read. Save it as CSV or JSON, in UTF-8.")
    return str(match).replace("\r\n", "\n").replace("\r", "\n")


def read_json(path: Path | str) -> Any:
    """The value in a JSON file, or the list of values in a JSON Lines file."""
    path = Path(path)
    if checked_size(path, MAX_JSON_BYTES) <= STREAM_ABOVE:
        return parse_json(read_text(path), path)
    return _one_or_all(list(stream_json(path)), path)


def looks_like_json(text: str) -> bool:
    """For a file whose name does not say."""
    return re.match(r'\s*+(\[\s*+)?\{\s*+"', text) is not None


def parse_json(text: str, path: Path) -> Any:
    """As `read_json`, for text that has been read already."""
    decoder = json.JSONDecoder(object_pairs_hook=_unique_keys, strict=False)
    values, line, start, end = JsonLines(), 1, 0, 0
    while found := _VISIBLE.search(text, end):
        line += text.count("\n", start, found.start())
        start = found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            where = f"{path}, line {error.lineno}, column {error.colno}"
            raise DataError(f"{where}: not valid JSON ({error.msg}).") from None
        except RecursionError:
            raise DataError(f"{path}, line {line}: the JSON is nested too deeply.") from None
        except ValueError as error:
            raise DataError(f"{path}, from line {line}: {error}") from None
        values.append(value)
        values.lines.append(line)
    return _one_or_all(values, path)


def stream_json(path: Path, prefix: str = "") -> Iterator[Any]:
    """Yield the values at `prefix` (such as "annotations.item") of a UTF-8 JSON file."""
    import ijson

    checked_size(path, MAX_JSON_BYTES)
    with path.open("rb") as file:
        file.seek(3 if file.read(3) == codecs.BOM_UTF8 else 0)
        try:
            yield from ijson.items(file, prefix, use_float=True, multiple_values=True)
        except (ijson.JSONError, UnicodeError) as error:
            cause = str(error).partition("\n")[0]
            raise DataError(f"{path} is not valid JSON in UTF-8 ({cause}).") from None


def located(values: list, path: Path) -> Iterator[tuple[str, Any]]:
    """Each value of a JSON list, after the words that tell a person where to find it."""
    if isinstance(values, JsonLines):
        return zip((f"{path}, line {line}" for line in values.lines), values, strict=True)
    return ((f"{path}, entry {number}", value) for number, value in enumerate(values, start=1))


def _one_or_all(values: list, path: Path) -> Any:
    if not values:
        raise DataError(f"{path} is empty.")
    is_one_row = path.suffix.lower() in JSON_LINES_SUFFIXES and not isinstance(values[0], list)
    return values[0] if len(values) == 1 and not is_one_row else values


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    # Python would keep the last of two equal keys, and lose the other without a word.
    value = dict(pairs)
    if len(value) < len(pairs):
        counts = Counter(key for key, _ in pairs)
        raise ValueError(f"duplicate keys: {some(key for key in counts if counts[key] > 1)}.")
    return value
