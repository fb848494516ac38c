"""Models from a hub that the test starts on the loopback address, and that lets them down."""

import hashlib
import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import torch
from safetensors.torch import save

from richcap.data import download
from support.faults import cut_short, files_limited_to

pytestmark = pytest.mark.slow

COMMIT = "a" * 40
TEXTS = {"config.json": b"{}", "merges.txt": b"a b\n" * 50, "modeling.py": b"# never fetched"}
WEIGHTS = {"model.safetensors": save({"weights": torch.ones(5000)})}
SHARDS = {f"pytorch_model-0000{n}-of-00002.bin": bytes([n]) * 9000 for n in (1, 2)}
# In a process of its own, since the hub's library reads its address and its cache once.
FIND = """if True:
    import sys, time
    from richcap.models.hub import find_model
    time.sleep = lambda seconds: None  # between its retries
    try:
        print(find_model(sys.argv[1]).folder)
    except OSError as error:
        print(error)"""


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        server, path = self.server, self.path.partition("?")[0]
        server.asked.append(path)
        if "/our/model" not in path:
            return self.reply(404, b"{}", {"X-Error-Code": "RepoNotFound"})
        if "/tree/" in path:
            listed = [
                {"type": "file", "path": name, "size": len(content), "oid": tag(content)}
                for name, content in server.files.items()
            ]
            return self.reply(200, json.dumps(listed).encode())
        if path.startswith("/api/"):
            return self.reply(200, json.dumps({"id": "our/model", "sha": server.newest}).encode())
        *_, commit, name = path.split("/")
        start = int(self.headers.get("Range", "bytes=0-")[6:].partition("-")[0])
        content = server.files[name]
        headers = {"X-Repo-Commit": commit, "ETag": f'"{tag(content)}"'}
        sent = max(0, len(content) // 2 - start) if name in server.drops else None
        self.reply(206 if start else 200, content[start:], headers, sent)

    do_HEAD = do_GET

    def reply(self, status, body, headers=None, sent=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:sent])

    def log_message(self, *_):
        pass


def tag(content):
    return hashlib.sha1(content).hexdigest()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files, server.drops, server.asked, server.newest = TEXTS | WEIGHTS, [], [], COMMIT
        server.url = f"http://127.0.0.1:{server.server_port}"

        def find(name="our/model"):
            ours = {"HF_ENDPOINT": server.url, "HF_HOME": str(tmp_path), "DO_NOT_TRACK": "1"}
            hubs = ("HF_", "HUGGING", "TRANSFORMERS_")
            others = {key: text for key, text in os.environ.items() if not key.startswith(hubs)}
            command = [sys.executable, "-c", FIND, name]
            return subprocess.check_output(command, env=others | ours, text=True).strip()

        server.find = find
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def assert_whole(found, hub):
    assert Path(found).name == COMMIT, found
    wanted = {name: content for name, content in hub.files.items() if not name.endswith(".py")}
    assert {path.name: path.read_bytes() for path in Path(found).iterdir()} == wanted


def test_an_unknown_name_is_named(hub):
    message = hub.find("our/typo")
    assert message.startswith("Cannot load the model 'our/typo'") and "404" in message


@pytest.mark.parametrize("dropped", ["model.safetensors", "merges.txt", max(SHARDS)])
def test_a_dropped_download_is_an_error_and_the_next_try_finishes_it(hub, dropped):
    hub.files, hub.drops = TEXTS | (SHARDS if dropped in SHARDS else WEIGHTS), [dropped]
    for _ in range(2):  # the second time, the other files are on disk
        assert hub.find().startswith("Cannot load the model 'our/model'")
    hub.drops = []
    assert_whole(hub.find(), hub)
    hub.asked.clear()
    assert_whole(hub.find(), hub)
    assert not hub.asked


def test_a_cut_or_missing_file_is_fetched_again_at_the_same_revision(hub):
    folder = Path(hub.find())
    hub.newest = "b" * 40
    cut_short(folder / "model.safetensors")
    cut_short(folder / "merges.txt")  # which would load, and give other tokens
    (folder / "config.json").resolve().unlink()
    hub.drops = ["merges.txt"]
    assert "merges.txt is missing or cut short" in hub.find()
    hub.drops = []
    assert_whole(hub.find(), hub)

    shutil.rmtree(folder.parents[1] / "trees")  # as if another program had fetched it
    cut_short(folder / "model.safetensors")
    assert_whole(hub.find(), hub)


def test_a_data_set_that_fills_the_disk_is_named_and_carried_on(hub, tmp_path):
    content, url = WEIGHTS["model.safetensors"], f"{hub.url}/our/model/main/model.safetensors"
    arguments = url, tmp_path / "data.zip", hashlib.md5(content).hexdigest()
    with pytest.raises(OSError, match="Cannot save .*data.zip.*Make room"), files_limited_to(9000):
        download.download_checked(*arguments)
    assert download.download_checked(*arguments).read_bytes() == content
