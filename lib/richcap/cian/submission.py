"""The challenge's submission.zip, and a check of its format."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from richcap.cian.scoring import RANKS
from richcap.data import DataError, read_text
from richcap.data.records import some
from richcap.files import atomic

NAME = "submission.csv"
HEADER = ["query_id", *(f"article_id_{rank + 1}" for rank in range(RANKS)), "generated_caption"]
EMPTY = "#"
LONGEST_CAPTION = 8000  # characters
MOST_BYTES = 200_000_000
_ID = re.compile(r'[^,"\s=+@-][^,"\r\n]*')  # ids stand unquoted, and must not start a formula
_ROW = re.compile(rf'(?:[^,"]*,){{{RANKS + 1}}}"(?:[^"]|"")*+"')


def write_submission(
    path: Path, rankings: Mapping[str, Sequence[str]], captions: Mapping[str, str]
) -> Path:
    """Zip each query's ranked article ids and its caption. Nothing invalid is saved."""
    if odd := rankings.keys() ^ captions.keys():
        raise DataError(
            f"Each query needs both articles and a caption. Not so: {some(sorted(odd))}"
        )
    lines = [",".join(HEADER)]
    for query, articles in rankings.items():
        ids = [query, *dict.fromkeys(articles), *[EMPTY] * RANKS][: RANKS + 1]
        if unfit := [name for name in ids if not _ID.fullmatch(name)]:
            raise DataError(f"A submission cannot hold the id {unfit[0]!r:.80}.")
        # One line, and no opening sign that a spreadsheet would run as a formula.
        caption = " ".join(captions[query].split()).lstrip("=+-@ ")[:LONGEST_CAPTION]
        lines.append(",".join([*ids, '"' + caption.replace('"', '""') + '"']))
    with atomic(Path(path)) as scratch:
        with zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr(NAME, "\n".join(lines) + "\n")
        if faults := validate_submission(scratch):
            raise DataError(f"The submission would not be valid: {some(faults)}")
    return Path(path)


def validate_submission(
    path: Path | str,
    query_ids: Collection[str] | None = None,
    article_ids: Collection[str] | None = None,
) -> list[str]:
    """What is wrong with a submission.zip or .csv, if anything. Ids are checked if given."""
    try:
        header, *lines = re.split(r"\r?\n", _text(Path(path)).removesuffix("\n"))
    except (DataError, OSError, zipfile.BadZipFile, UnicodeError) as error:
        return [str(error)]
    faults = [] if header.strip() == ",".join(HEADER) else [f"line 1 must be {','.join(HEADER)}"]
    known = None if article_ids is None else {*article_ids, EMPTY}
    seen: Counter[str] = Counter()
    for number, line in enumerate(lines, start=2):
        faults += [f"line {number}: {fault}" for fault in _row_faults(line.rstrip("\r"), known)]
        seen.update([line.partition(",")[0]] if line.strip() else [])
    wanted = seen.keys() if query_ids is None else set(query_ids)
    about_queries = {
        "queries with several rows": [query for query, rows in seen.items() if rows > 1],
        "queries with no row": wanted - seen.keys(),
        "unknown queries": seen.keys() - wanted,
    }
    faults += [f"{what}: {some(sorted(ids))}" for what, ids in about_queries.items() if ids]
    return faults if seen else [*faults, "there are no rows"]


def _text(path: Path) -> str:
    if path.suffix.lower() == ".csv":
        return read_text(path)
    with zipfile.ZipFile(path) as archive:
        if archive.namelist() != [NAME]:
            raise DataError(f"the zip file must hold only {NAME}, not {some(archive.namelist())}")
        if archive.getinfo(NAME).file_size > MOST_BYTES:
            raise DataError(f"{NAME} is over the limit of {MOST_BYTES / 1e6:.0f} MB")
        return archive.read(NAME).decode("utf-8")


def _row_faults(line: str, known: set[str] | None) -> list[str]:
    if not line.strip():
        return ["it is blank"]
    if len(line) > 4 * LONGEST_CAPTION:
        return [f"the caption is over {LONGEST_CAPTION:,} characters"]
    if not _ROW.fullmatch(line) or "\r" in line:
        return [f"expected a query id, {RANKS} article ids and a caption in double quotes"]
    query, *articles, caption = next(csv.reader(io.StringIO(line)))
    unknown = [name for name in articles if name and known is not None and name not in known]
    checks = {
        "the query id is empty": not query,
        f"an empty rank must be {EMPTY}": not all(articles),
        f"unknown articles: {some(unknown)}": bool(unknown),
        "the caption is empty": not caption.strip(),
        f"the caption is over {LONGEST_CAPTION:,} characters": len(caption) > LONGEST_CAPTION,
    }
    return [fault for fault, found in checks.items() if found]
