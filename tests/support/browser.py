"""A real browser for the slow tests: Playwright, driving the Chromium that is installed."""

import os
import shutil
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest
from playwright.sync_api import sync_playwright

NAMES = ["chromium", "chromium-browser", "google-chrome"]
FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
    # No other host has an address, so a page that needs the internet fails everywhere alike.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


def find_chromium():
    found = os.environ.get("RICHCAP_CHROMIUM") or next(filter(None, map(shutil.which, NAMES)), None)
    if not found:
        pytest.fail("This test needs Chromium: put it on PATH, or name it in RICHCAP_CHROMIUM")
    return found


@contextmanager
def open_page(width=1280, height=900):
    """A page in a new headless Chromium, which can reach 127.0.0.1 and nothing else."""
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # the sandbox refuses to start as root
    with sync_playwright() as playwright:
        options = {"executable_path": find_chromium(), "chromium_sandbox": not is_root}
        with playwright.chromium.launch(args=FLAGS, **options) as browser:
            page = browser.new_page(viewport={"width": width, "height": height})
            page.set_default_timeout(120_000)
            yield page


@contextmanager
def serve_folder(folder):
    """Serve a folder on a free local port, and give its address with no closing slash."""
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
