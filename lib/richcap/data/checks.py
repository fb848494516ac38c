"""What is wrong with a data set, and which of its records are safe to train and score on."""

import base64
import contextlib
import os
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from richcap.data.copies import THUMBNAIL_VERSION, identical_files, similar_pictures, thumbnail
from richcap.data.images import LOADER_VERSION, MISSING, UnreadableImage
from richcap.data.records import SPLITS, Record, some
from richcap.files import digest, read_json, write_json
from richcap.paths import cache_dir
from richcap.progress import track

if TYPE_CHECKING:
    import pandas as pd

# From worst to mildest. All but the last two keep a record out of training and scoring.
PROBLEMS = (
    "missing",
    "unreadable",
    "no captions",
    "leak",  # the same bytes as an image in a later split
    "likely leak",  # the same picture as one in a later split, saved again or resized
    "duplicate",  # as those two, within one split
    "likely duplicate",
)

Looks = dict[Path, bytes | UnreadableImage]  # each image's thumbnail, or why it has none


class Finding(NamedTuple):
    id: str
    split: str
    problem: str  # one of PROBLEMS
    detail: str
    copy_of: str = ""  # another image's id


def audit(records: Sequence[Record]) -> "pd.DataFrame":
    """One row per problem, with the columns of `Finding`. Empty if all is well."""
    # The reader has already put each of these in its latest split alone.
    listed_twice = [
        Finding(record.id, record.split, "leak", f"also listed in {some(record.also_in)}")
        for record in records
        if record.also_in
    ]
    return _table([*_worst_problems(records).values(), *listed_twice])


def usable(records: Sequence[Record]) -> tuple[list[Record], "pd.DataFrame"]:
    """The records to work with, and a table like `audit`'s of the ones left out.

    Left out: missing and unreadable images, images with no captions, and copies of an image in a
    later split. So nothing in val or test is trained on, and nothing in test is tuned on.
    """
    found = _worst_problems(records)
    dropped = {at: one for at, one in found.items() if not one.problem.endswith("duplicate")}
    kept = [record for at, record in enumerate(records) if at not in dropped]
    return kept, _table(dropped.values())


def _worst_problems(records: Sequence[Record]) -> dict[int, Finding]:
    """By position in `records`, for those that have a problem."""
    looks = _remembered_looks([record.path for record in records])
    found, sound, thumbnails = {}, [], []
    for at, record in enumerate(records):
        if isinstance(look := looks[record.path], UnreadableImage):
            problem = "missing" if look.cause == MISSING else "unreadable"
            found[at] = Finding(
                record.id, record.split, problem, f"{record.path.name}: {look.cause}"
            )
        elif not record.captions:
            found[at] = Finding(record.id, record.split, "no captions", record.path.name)
        else:
            sound.append(at)
            thumbnails.append(look)

    identical = identical_files([records[at].path for at in sound])
    for groups, exact in [(identical, True), (similar_pictures(thumbnails), False)]:
        for group in groups:
            for at, finding in _copies({sound[n]: records[sound[n]] for n in group}, exact):
                found[at] = min(found.get(at, finding), finding, key=_mildness)
    return found


def _copies(group: dict[int, Record], exact: bool) -> Iterator[tuple[int, Finding]]:
    """The copy in the latest split counts as the original, so that the test set stays whole."""
    original = max(group.values(), key=lambda record: SPLITS.index(record.split))
    detail = f"{'same bytes as' if exact else 'looks like'} {original.id} ({original.split})"
    for at, record in group.items():
        if record is not original:
            kind = "duplicate" if record.split == original.split else "leak"
            problem = kind if exact else f"likely {kind}"
            yield at, Finding(record.id, record.split, problem, detail, original.id)


def _remembered_looks(paths: Sequence[Path]) -> Looks:
    """Only decoding proves that a photo can be read. That is slow, so do it once for each file."""
    if not paths:
        return {}
    name = digest([LOADER_VERSION, THUMBNAIL_VERSION, str(paths[0].parent)])
    file = cache_dir() / "thumbnails" / f"{name}.json"
    saved: dict[str, str] = {}
    with contextlib.suppress(OSError, ValueError):
        saved = read_json(file)
    stamps = {path: _stamp(path) for path in paths}
    looks = _look_at([path for path, stamp in stamps.items() if stamp not in saved])
    new = {
        stamps[path]: base64.b64encode(look).decode()
        for path, look in looks.items()
        if stamps[path] and isinstance(look, bytes)
    }
    if new:
        with contextlib.suppress(OSError):  # without a cache it is only slower
            write_json(file, saved | new)
    known = (path for path in stamps if path not in looks)
    return looks | {path: base64.b64decode(saved[stamps[path]]) for path in known}


def _stamp(path: Path) -> str:
    """Changes whenever the file does. Empty if that cannot be promised."""
    try:
        status = path.stat()
    except OSError:
        return ""
    if time.time() - status.st_ctime < 2:  # it could be saved again within one tick of the clock
        return ""
    return digest([str(path.absolute()), status.st_size, status.st_mtime_ns, status.st_ctime_ns])


def _look_at(paths: Sequence[Path]) -> Looks:
    def look(path: Path) -> bytes | UnreadableImage:
        try:
            return thumbnail(path)
        except UnreadableImage as error:
            return UnreadableImage(path, error.cause)  # without the traceback, which holds pixels

    # A waiting job takes more memory than a thumbnail, so they are handed out a lot at a time.
    lots = (paths[start : start + 256] for start in range(0, len(paths), 256))
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        try:
            looks = chain.from_iterable(pool.map(look, lot) for lot in lots)
            return dict(zip(paths, track(looks, "Checking images", len(paths)), strict=True))
        finally:
            pool.shutdown(cancel_futures=True)


def _mildness(finding: Finding) -> int:
    return PROBLEMS.index(finding.problem)


def _table(findings: Iterable[Finding]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(sorted(findings, key=_mildness), columns=list(Finding._fields))
