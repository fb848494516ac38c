"""Every download here is from a server that the test starts on the loopback address."""

import hashlib
import io
import json
import random
import threading
import zipfile
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from richcap.data import (
    CocoSource,
    DataError,
    download,
    download_coco,
    download_coco_subset,
    find_instances,
    read_captions,
)
from support.photos import jpeg

BIG = random.Random(0).randbytes(3_500_000)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path[1:]
        start = int(self.headers.get("Range", "bytes=0-")[6:-1])
        server.seen.append((name, start))
        start *= server.resumes
        if name not in server.files:
            return self.send_error(404)
        if start >= len(server.files[name]):
            return self.send_error(416)
        body = server.files[name][start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: server.cuts.pop(0)] if server.cuts else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(download._fetch_more.retry, "sleep", lambda _: None)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.seen, server.cuts, server.resumes = {"big": BIG}, [], [], True
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def md5(content):
    return hashlib.md5(content).hexdigest()


def fetch(server, folder):
    return download.download_checked(f"{server.url}/big", folder / "big", md5(BIG))


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize("resumes", [True, False])
def test_a_dropped_connection_is_resumed(server, tmp_path, resumes):
    server.cuts, server.resumes = [1_000_000, 1_000_000], resumes
    assert fetch(server, tmp_path).read_bytes() == BIG
    assert [start for _, start in server.seen] == [0, 1_000_000, 1_000_000 * (1 + resumes)]


def test_a_later_run_carries_on(server, tmp_path):
    server.cuts = [2_000_000, 0, 0, 0, 0]
    with pytest.raises(DataError, match="Could not download .*/big.*Run again"):
        fetch(server, tmp_path)
    assert not (tmp_path / "big").exists()
    assert fetch(server, tmp_path).read_bytes() == BIG
    assert server.seen[-1] == ("big", 2_000_000)


def test_a_whole_part_file_is_finished(server, tmp_path):
    (tmp_path / "big.part").write_bytes(BIG)
    assert fetch(server, tmp_path).read_bytes() == BIG


def test_a_bad_checksum_leaves_nothing(server, tmp_path):
    server.files["big"] = b"something else"
    with pytest.raises(DataError, match=f"damaged.*not {md5(BIG)}"):
        fetch(server, tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_wrong_file_of_the_users_is_not_replaced(server, tmp_path):
    (tmp_path / "big").write_text("mine")
    with pytest.raises(DataError, match="checksum.*Remove it"):
        fetch(server, tmp_path)
    assert (tmp_path / "big").read_text() == "mine"


def test_an_oversized_download_is_refused(server, tmp_path):
    server.cuts = [0]
    with pytest.raises(DataError, match="over the limit of 1 MB"):
        download.download(f"{server.url}/big", tmp_path / "big", print, limit=1_000_000)


@pytest.fixture
def coco(server):
    """A COCO of 12 photos."""
    photos = {"train2014": {}, "val2014": {}}
    for split, ids in {"train": range(6), "val": range(6, 9), "test": range(9, 12)}.items():
        folder = "train2014" if split == "train" else "val2014"
        names = [f"{folder}/COCO_{folder}_{n:012}.jpg" for n in ids]
        photos[folder] |= {name: jpeg(name) for name in names}
        rows = [{"image": name, "caption": caption} for name in names for caption in "ab"]
        server.files[f"coco_karpathy_{split}.json"] = json.dumps(rows).encode()
    for folder, files in photos.items():
        server.files |= {**files, f"zips/{folder}.zip": zipped(files)}
    instances = zipped({"annotations/instances_val2014.json": "{}"})
    server.files["annotations/annotations_trainval2014.zip"] = instances

    def source():
        sums = {name.split("/")[-1]: md5(content) for name, content in server.files.items()}
        return CocoSource(server.url, server.url, sums)

    return source


def sizes(path):
    records = read_captions(path)
    assert all(record.path.is_file() and record.captions == ["a", "b"] for record in records)
    return list(Counter(record.split for record in records).values())


def test_a_subset_fetches_each_photo_once(server, coco, tmp_path):
    assert sizes(download_coco_subset(tmp_path, 2, 1, 1, source=coco())) == [2, 1, 1]
    assert sizes(download_coco_subset(tmp_path, 4, 2, 1, source=coco())) == [4, 2, 1]
    assert sizes(download_coco_subset(tmp_path, 4, 2, 1, source=coco())) == [4, 2, 1]
    assert len(server.seen) == 3 + 7
    with pytest.raises(DataError, match="train split has 6 photos, not 7"):
        download_coco_subset(tmp_path, 7, 1, 1, source=coco())


@pytest.mark.parametrize(("content", "message"), [(b"<html>", "damaged"), (None, "404")])
def test_a_subset_with_a_bad_photo_is_not_finished(server, coco, tmp_path, content, message):
    source, name = coco(), "val2014/COCO_val2014_000000000006.jpg"
    good = server.files.pop(name)
    server.files |= {name: content} if content else {}
    with pytest.raises(DataError, match=f"{name}.*{message}"):
        download_coco_subset(tmp_path, 1, 3, 1, source=source)
    assert not list(tmp_path.glob("subset*"))
    server.files[name] = good
    assert sizes(download_coco_subset(tmp_path, 1, 3, 1, source=source)) == [1, 3, 1]


def test_downloaded_captions_cannot_put_a_photo_outside(server, coco, tmp_path):
    server.files["coco_karpathy_val.json"] = b'[{"image": "../a.jpg", "caption": "a"}]'
    with pytest.raises(DataError, match="leads outside"):
        download_coco_subset(tmp_path / "coco", 1, 1, 1, source=coco())


def test_the_archives_are_fetched_once(server, coco, tmp_path):
    assert sizes(download_coco(tmp_path, coco())) == [6, 3, 3]
    assert find_instances(tmp_path)
    (tmp_path / "zips/val2014.zip").unlink()
    download_coco(tmp_path, coco())
    assert len(server.seen) == 6


@pytest.mark.parametrize("name", ["../out.jpg", "{outside}/out.jpg", "a\\..\\..\\out.jpg", "link"])
def test_a_hostile_archive_unpacks_nothing(server, coco, tmp_path, name):
    member = zipfile.ZipInfo(name.format(outside=tmp_path))
    member.external_attr = (0o120777 if name == "link" else 0o100644) << 16
    server.files["zips/train2014.zip"] = zipped({"train2014/fine.jpg": "a", member: ".."})
    with pytest.raises(DataError, match="leads outside|is a link"):
        download_coco(tmp_path / "coco", coco())
    assert not list(tmp_path.rglob("*.jpg"))


def test_an_archive_that_unpacks_too_large_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "MAX_DOWNLOAD_BYTES", 100)
    (tmp_path / "a.zip").write_bytes(zipped({"a": "0" * 101}))
    with pytest.raises(DataError, match="The limits are"):
        download.extract(tmp_path / "a.zip", tmp_path / "out")
