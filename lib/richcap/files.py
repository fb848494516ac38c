"""Fingerprints of files and settings, and saves that a crash cannot leave half done."""

import hashlib
import json
import shutil
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any


def digest(value: Any) -> str:
    """A short fingerprint of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    """A fingerprint of a file's bytes. A file that has not changed is read once per process."""
    status = path.stat()
    # A file saved just now could be saved again without its time stamp moving.
    if time.time() - status.st_ctime < 2:
        return _hash_bytes(path)
    return _remembered_hash(path.absolute(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


def _hash_bytes(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:32]


@cache
def _remembered_hash(path: Path, *_stamps: int) -> str:
    return _hash_bytes(path)


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a scratch path to write a file or folder at. It becomes `target` only when whole."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid.uuid4().hex[:8]}.{target.name}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        if scratch.is_dir():
            shutil.rmtree(scratch)
        scratch.unlink(missing_ok=True)


def write_json(path: Path, value: Any) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    """Read a file that `write_json` wrote. People's own files go through `richcap.data`."""
    try:
        return json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}") from error
