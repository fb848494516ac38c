"""What is wrong with a data set, and which of its records are safe to train and score on."""

import contextlib
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from richcap.data.copies import identical_files, similar_pairs, thumbnail
from richcap.data.images import LOADER_VERSION, MISSING, UnreadableImage
from richcap.data.records import SPLITS, Record
from richcap.files import digest, read_json, write_json
from richcap.paths import cache_dir
from richcap.progress import track

if TYPE_CHECKING:
    import pandas as pd

PROBLEMS = (
    "missing",
    "unreadable",
    "no captions",
    "leak",  # the same bytes as an image in a later split
    "duplicate",  # the same bytes as an image in its own split
    "likely leak",  # as those two, for a photo that was saved again or resized
    "likely duplicate",
)
Finding = tuple[Record, str, str]  # the record, its problem, and the details


def audit(records: Sequence[Record]) -> "pd.DataFrame":
    """One row per problem, with the columns id, split, problem and detail. Empty if all is well."""
    looks = _look_at([record.path for record in records])
    sound, findings = _sound(records, looks)
    findings += [
        (record, "leak", f"also listed under {' and '.join(record.also_in)}, which is ignored")
        for record in records
        if record.also_in
    ]
    copies = list(_identical(sound))
    reported = {record.id for record, _, _ in copies}
    distinct = [record for record in sound if record.id not in reported]
    thumbnails = [look for record in distinct if isinstance(look := looks[record.path], bytes)]
    for pair in similar_pairs(thumbnails):
        findings += _copies([distinct[position] for position in pair], "likely ", "looks like")
    return _table(findings + copies)


def usable(records: Sequence[Record]) -> tuple[list[Record], "pd.DataFrame"]:
    """The records to work with, and a table like `audit`'s of the ones left out.

    Left out: missing and unreadable images, images with no captions, and an image with the same
    bytes as one in a later split. So nothing in val or test is trained on, nor test tuned on.
    """
    sound, findings = _sound(records, _look_at_new([record.path for record in records]))
    leaks = [finding for finding in _identical(sound) if finding[1] == "leak"]
    leaked = {id(record) for record, _, _ in leaks}
    return [record for record in sound if id(record) not in leaked], _table(findings + leaks)


Looks = dict[Path, bytes | UnreadableImage]  # each image's thumbnail, or why it has none


def _look_at(paths: Sequence[Path]) -> Looks:
    def look(path: Path) -> bytes | UnreadableImage:
        try:
            return thumbnail(path)
        except UnreadableImage as error:
            return UnreadableImage(path, error.cause)  # without the traceback, which holds pixels

    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        try:
            looks = track(pool.map(look, paths), "Checking images", len(paths))
            return dict(zip(paths, looks, strict=True))
        finally:
            pool.shutdown(cancel_futures=True)


def _look_at_new(paths: Sequence[Path]) -> Looks:
    """Only decoding proves that a photo can be read, so remember the files that have passed."""
    if not paths:
        return {}
    memory = cache_dir() / "readable" / f"{digest([LOADER_VERSION, str(paths[0].parent)])}.json"
    passed: dict[str, str] = {}
    with contextlib.suppress(OSError, ValueError):
        passed = read_json(memory)
    stamps = {path: _stamp(path) for path in paths}
    looks = _look_at([path for path, stamp in stamps.items() if passed.get(str(path), "") != stamp])
    fresh = [path for path, look in looks.items() if stamps[path] and isinstance(look, bytes)]
    if fresh:
        with contextlib.suppress(OSError, UnicodeError):  # without a cache it is only slower
            write_json(memory, passed | {str(path): stamps[path] for path in fresh})
    return looks


def _stamp(path: Path) -> str | None:
    try:
        status = path.stat()
    except OSError:
        return None
    # A file saved just now could be saved again without its time stamp moving.
    is_settled = time.time() - status.st_ctime > 2
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}" if is_settled else None


def _sound(records: Sequence[Record], looks: Looks) -> tuple[list[Record], list[Finding]]:
    sound, findings = [], []
    for record in records:
        if isinstance(look := looks.get(record.path), UnreadableImage):
            problem = "missing" if look.cause == MISSING else "unreadable"
            findings.append((record, problem, f"{record.path.name}: {look.cause}"))
        elif not record.captions:
            findings.append((record, "no captions", record.path.name))
        else:
            sound.append(record)
    return sound, findings


def _identical(records: Sequence[Record]) -> Iterator[Finding]:
    for group in identical_files([record.path for record in records]):
        yield from _copies([records[position] for position in group], "", "same bytes as")


def _copies(group: list[Record], doubt: str, relation: str) -> Iterator[Finding]:
    """The copy in the latest split counts as the original, so that the test set stays whole."""
    original = max(group, key=lambda record: SPLITS.index(record.split))
    for record in group:
        if record is not original:
            problem = "duplicate" if record.split == original.split else "leak"
            yield record, doubt + problem, f"{relation} {original.id} ({original.split})"


def _table(findings: list[Finding]) -> "pd.DataFrame":
    import pandas as pd

    findings = sorted(findings, key=lambda finding: PROBLEMS.index(finding[1]))
    rows = [(record.id, record.split, problem, detail) for record, problem, detail in findings]
    return pd.DataFrame(rows, columns=["id", "split", "problem", "detail"])
