"""A file is hashed once, by whichever process comes first, and again whenever it may differ."""

import hashlib
import os
import subprocess
import sys
import time
from random import Random

import pytest

from richcap import files
from support.faults import cut_short, files_limited_to


def plain(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()[:32]


@pytest.fixture
def paths(tmp_path, monkeypatch):
    monkeypatch.setenv("RICHCAP_CACHE", str(tmp_path / "cache"))
    paths = [tmp_path / f"{number} é.jpg" for number in range(20)]
    for path in paths:
        path.write_bytes(Random(path.name).randbytes(files.QUICK_TO_HASH))
    return paths


@pytest.fixture
def read_by_a_new_process(paths, monkeypatch):
    """Forgets what this process knows, checks every digest, and returns the files it read."""
    read, hash_bytes = [], files._hash_bytes
    monkeypatch.setattr(files, "_hash_bytes", lambda path: read.append(path) or hash_bytes(path))

    def run(seconds_later=60):
        read.clear()
        files._remembered_hash.cache_clear()
        files._digests_in.cache_clear()
        now = max(path.stat().st_ctime for path in paths) + seconds_later
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(time, "time", lambda: now)
            assert list(map(files.file_digest, paths)) == list(map(plain, paths))
        return list(read)

    return run


def test_only_a_changed_file_is_read_again(paths, read_by_a_new_process):
    assert read_by_a_new_process() == paths
    assert read_by_a_new_process() == []
    before = paths[3].stat()
    while paths[3].stat().st_ctime_ns == before.st_ctime_ns:  # until the file system's clock ticks
        paths[3].write_bytes(bytes(before.st_size))
        os.utime(paths[3], ns=(before.st_atime_ns, before.st_mtime_ns))  # as `cp -p` does
    assert read_by_a_new_process() == [paths[3]]


def test_a_file_saved_just_now_is_not_remembered(paths, read_by_a_new_process):
    read_by_a_new_process(seconds_later=0)
    assert max(paths, key=lambda path: path.stat().st_ctime) in read_by_a_new_process()


def test_a_cut_full_or_unusable_cache_is_only_slower(paths, read_by_a_new_process, tmp_path):
    with files_limited_to(80):  # the second line is cut within its digest
        read_by_a_new_process()
    assert read_by_a_new_process() == paths[1:]
    (notes,) = tmp_path.glob("cache/digests/*")
    cut_short(notes, 0.77)
    assert 0 < len(read_by_a_new_process()) < len(paths) and read_by_a_new_process() == []
    notes.write_bytes(Random(0).randbytes(1000))
    assert read_by_a_new_process() == paths
    notes.unlink()
    notes.mkdir()  # which even root can neither read nor write
    assert read_by_a_new_process() == read_by_a_new_process() == paths


def test_processes_that_hash_at_once_leave_every_digest(paths, read_by_a_new_process):
    code = """if True:
        import pathlib, sys, time
        from richcap.files import file_digest
        time.time = lambda: 4e9
        sys.stdin.read()
        for name in sys.argv[1:]: file_digest(pathlib.Path(name))"""
    shares = [paths[:14], paths[6:]]
    children = [
        subprocess.Popen([sys.executable, "-c", code, *share], stdin=subprocess.PIPE)
        for share in shares
    ]
    for child in children:
        child.stdin.close()
    assert [child.wait() for child in children] == [0, 0]
    assert read_by_a_new_process() == []
