"""CSV files as people and spreadsheets save them. Every cell stays text."""

import csv
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice
from pathlib import Path

from richcap.data.records import DataError, some
from richcap.data.text import MAX_TEXT_BYTES, read_text
from richcap.files import atomic

Columns = Mapping[str, Sequence[str]]  # our name for a column -> its headers, the best first

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50  # lines that are not blank
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")


class Row(dict[str, str]):
    """A row's cells, by our names for the columns. `line` is the line that it starts on."""

    __slots__ = ("line",)  # or each row would carry a second dict
    line: int


def read_table(path: Path | str, columns: Columns, optional: Columns | None = None) -> list[Row]:
    """The rows under the first line that names all of `columns`.

    Headers match whatever their case, spacing and punctuation. Cells lose the spaces around
    them. An `optional` column that the file lacks is absent from the rows.
    """
    return parse_table(read_text(path), Path(path), columns, optional)


def parse_table(
    text: str, path: Path, columns: Columns, optional: Columns | None = None
) -> list[Row]:
    """As `read_table`, for text that has been read already."""
    csv.field_size_limit(MAX_TEXT_BYTES)  # a cell can be a whole article
    header_line, separator, header = _find_header(text, path, columns)
    places = _places(header, {**columns, **(optional or {})}, f"{path}, line {header_line}")
    needed = max(places[name] for name in columns) + 1
    width = max(place for place, title in enumerate(header) if title) + 1
    rows = []
    for line, cells in _split(text, path, separator, header_line):
        if not any(cells) or cells == header:  # files that were joined repeat their header
            continue
        if len(cells) < needed or any(cells[width:]):
            hint = f" Put quotes around text with {separator!r} in it." * (len(cells) > needed)
            raise DataError(
                f"{path}, line {line}: {len(cells)} cell(s), but the header has {width}.{hint}"
            )
        cells += [""] * (width - len(cells))
        row = Row({name: _unguard(cells[place]) for name, place in places.items()})
        row.line = line
        rows.append(row)
    return rows


def write_csv(path: Path | str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Save a UTF-8 CSV file in which no text can run as a spreadsheet formula.

    Such text gets the usual apostrophe in front, which `read_table` takes off again.
    """
    with atomic(Path(path)) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_guard, header))
        writer.writerows(map(_guard, row) for row in rows)


@lru_cache(maxsize=1024)
def header_key(title: str) -> str:
    """What "File Name", "file_name" and "filename" have in common."""
    return re.sub(r"[\W_]+", "", title[:200].casefold())


def _guard(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def _unguard(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _lines(text: str) -> Iterator[str]:
    # Not str.splitlines, which also breaks at a form feed or U+2028 inside a caption.
    return (match[0] for match in re.finditer(r"[^\n]*\n|[^\n]+", text))


def _find_header(text: str, path: Path, columns: Columns) -> tuple[int, str, list[str]]:
    accepted = {name: set(map(header_key, [name, *titles])) for name, titles in columns.items()}
    filled = ((number, line) for number, line in enumerate(_lines(text), 1) if line.strip())
    closest: tuple[int, list[str], list[str]] | None = None
    for number, line in islice(filled, HEADER_WITHIN):
        # The separator that gives most cells goes first, in case one column is all that is asked.
        for separator in sorted(SEPARATORS, key=line[:10_000].count, reverse=True):
            cells = next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True))
            titles = [cell.strip() for cell in cells]
            keys = set(map(header_key, titles))
            absent = [name for name in columns if not accepted[name] & keys]
            if not absent:
                return number, separator, titles
            if closest is None or len(absent) < len(closest[1]):
                closest = (number, absent, titles)
    if closest is None:
        raise DataError(f"{path} is empty.")
    number, absent, titles = closest
    wanted = " and ".join(f"for the {name} ({some(columns[name] or [name], 5)})" for name in absent)
    raise DataError(
        f"{path}, line {number}: expected a header with a column {wanted}. Found: {some(titles)}"
    )


def _places(header: list[str], columns: Columns, where: str) -> dict[str, int]:
    keys = list(map(header_key, header))
    places = {}
    for name, titles in columns.items():
        key = next((key for key in map(header_key, [*titles, name]) if key in keys), None)
        if key is None:
            continue
        if keys.count(key) > 1:
            raise DataError(f"{where}: two columns are called {header[keys.index(key)]!r}.")
        places[name] = keys.index(key)
    return places


def _split(text: str, path: Path, separator: str, after: int) -> Iterator[tuple[int, list[str]]]:
    # Strict, or one stray quote would swallow the rows after it.
    lines = islice(_lines(text), after, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = after + 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = after + reader.line_num + 1
    except csv.Error as error:
        raise DataError(
            f"{path}, line {line}: a cell opens with a quote but does not end with one ({error}). "
            'Put the whole cell in quotes, and write each quote inside it twice ("").'
        ) from None
