"""Fingerprints of files and settings, and saves that a crash cannot leave half done."""

import errno
import hashlib
import json
import os
import re
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from richcap.paths import cache_dir

RUN_FORMAT = 1  # of a run's folder: see runs.py
QUICK_TO_HASH = 64_000  # bytes: hashing a smaller file takes no longer than noting its digest
SCRATCH = re.compile(r"\.[0-9a-f]{8}\..+|\.tmp\w{6}")  # `atomic`'s names, and safetensors' own
LAST_BYTES = {".png": b"IEND\xaeB`\x82", ".jpg": b"\xff\xd9"}  # as Pillow writes them


def digest(value: Any) -> str:
    """A short fingerprint of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    """A fingerprint of a file's bytes. A file that has not changed is not read again."""
    status = path.stat()
    # A file saved just now could be saved again without its time stamp moving.
    if time.time() - status.st_ctime < 2:
        return _hash_bytes(path)
    stamps = status.st_mtime_ns, status.st_ctime_ns, status.st_ino
    return _remembered_hash(path.absolute(), status.st_size, *stamps)


def _hash_bytes(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


@cache
def _remembered_hash(path: Path, size: int, *stamps: int) -> str:
    """Other processes learn it from a list in the cache, one for each folder of files.

    The list only grows, by whole lines, so it needs no lock, and a broken line is passed over.
    """
    if size < QUICK_TO_HASH:
        return _hash_bytes(path)
    notes, known = _digests_in(os.path.dirname(path))  # noqa: PTH120 (a Path is slow to hash)
    key = digest([path.name, size, *stamps])
    if key in known:
        return known.pop(key)
    found = _hash_bytes(path)
    with suppress(OSError), notes.open("ab", buffering=0) as file:  # else it is only slower
        file.write(f"\n{key} {found}.".encode())
    return found


@cache
def _digests_in(folder: str) -> tuple[Path, dict[str, str]]:
    notes, text = cache_dir() / "digests" / f"{digest(folder)}.txt", ""
    with suppress(OSError):
        notes.parent.mkdir(parents=True, exist_ok=True)
        text = notes.read_text(encoding="latin-1")
    return notes, dict(re.findall(r"\n([0-9a-f]{16}) ([0-9a-f]{32})\.", text))


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a scratch path to write a file or folder at. It becomes `target` only when whole."""
    scratch = target.with_name(f".{uuid.uuid4().hex[:8]}.{target.name}")
    with naming_a_full_disk(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            scratch.replace(target)
        finally:
            if scratch.is_dir():
                shutil.rmtree(scratch)
            scratch.unlink(missing_ok=True)


@contextmanager
def naming_a_full_disk(target: Path) -> Iterator[None]:
    """torch and safetensors report a full disk as errors of their own, and Python names no file."""
    try:
        yield
    except Exception as error:
        for code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            if os.strerror(code) in f"{error} {error.__context__}":
                advice = "Make room and run again: what was finished is kept"
                raise OSError(
                    code, f"Cannot save {target}: {os.strerror(code)}. {advice}"
                ) from None
        raise


def clear_scratch(folder: Path) -> None:
    """Remove the half-written files that a kill left. Only for a folder's one writer."""
    for path in folder.iterdir():
        if SCRATCH.fullmatch(path.name) and path.is_file():
            path.unlink()


def flush_to_disk(path: Path) -> None:
    """So that a power cut cannot empty the file. It is slow, so the cache goes without."""
    with naming_a_full_disk(path), path.open("rb+") as file:
        os.fsync(file.fileno())


def is_whole(path: Path) -> bool:
    """Is this file there, and not cut short? JSON, safetensors and our own pictures can tell."""
    try:
        if path.suffix == ".json":
            json.loads(path.read_bytes())
        elif path.suffix == ".safetensors":
            # Python says why a file cannot be opened; safetensors holds its header to its size.
            with path.open("rb"), safe_open(path, framework="numpy"):
                pass
        elif path.suffix in LAST_BYTES:
            return path.read_bytes().endswith(LAST_BYTES[path.suffix])
    except (FileNotFoundError, ValueError, SafetensorError):
        return False
    except PermissionError:  # someone else's, and so not ours to rebuild
        return True
    return path.exists()


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    """Read a file that `write_json` wrote. People's own files go through `richcap.data`."""
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}") from error


def refuse_newer_run(folder: Path) -> None:
    """If this is a run's folder from a later richcap, its files may mean something else."""
    manifest = folder / "manifest.json"
    about = read_json(manifest) if is_whole(manifest) else None
    found = about.get("format") if isinstance(about, dict) else None
    if isinstance(found, int | float) and found > RUN_FORMAT:
        raise ValueError(
            f"The run {folder} has format {found}; upgrade richcap, which reads up to {RUN_FORMAT}"
        )
