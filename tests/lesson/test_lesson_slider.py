"""The lesson as a student meets it: JupyterLab, a live kernel and a real browser."""

import json
import os
import secrets
import socket
import subprocess
import sys

import pytest
from playwright.sync_api import expect
from tenacity import Retrying, stop_after_delay, wait_fixed

from support.browser import open_page
from support.lesson import save_copy

SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},  # draw the cells out of sight too
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}
PATIENCE = 300_000  # milliseconds


@pytest.fixture
def lesson_address(tmp_path):
    """Where a JupyterLab of our own shows tmp_path / "lesson.ipynb"."""
    for name, values in SETTINGS.items():
        path = tmp_path / f"config/lab/user-settings/@jupyterlab/{name}.jupyterlab-settings"
        path.parent.mkdir(parents=True)
        path.write_text(json.dumps(values))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    token = secrets.token_hex()
    env = {f"JUPYTER_{kind.upper()}_DIR": str(tmp_path / kind) for kind in ("config", "data")}
    env |= {"JUPYTER_TOKEN": token, "IPYTHONDIR": str(tmp_path / "ipython")}
    command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root"]
    command += ["--ip=127.0.0.1", f"--port={port}", "--port-retries=0"]
    command += ["--LabApp.extension_manager=readonly"]  # the usual one asks a package index
    with subprocess.Popen(command, cwd=tmp_path, env=os.environ | env) as server:
        try:
            connect = Retrying(stop=stop_after_delay(120), wait=wait_fixed(0.5), reraise=True)
            connect(socket.create_connection, ("127.0.0.1", port)).close()
            yield f"http://127.0.0.1:{port}/lab/tree/lesson.ipynb?token={token}"
        finally:
            server.terminate()  # it stops its kernel too


@pytest.mark.slow
def test_after_run_all_with_a_broken_exercise_the_slider_changes_the_captions(
    lesson_address, tmp_path
):
    last_cell = "pd.DataFrame(captions).to_json('captions.json')\nprint('all', 'done')"
    save_copy(tmp_path / "lesson.ipynb", "return (labels ==", last_cell)
    with open_page() as page:
        page.goto(lesson_address)
        page.get_by_text("| Idle").wait_for()
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.locator(".lm-Menu [data-command='runmenu:run-all']").click()
        outputs = page.locator(".jp-OutputArea-output")
        expect(outputs.filter(has_text="all done")).to_have_count(1, timeout=PATIENCE)
        expect(outputs.filter(has_text="SyntaxError")).to_have_count(1)
        written = json.loads((tmp_path / "captions.json").read_text())

        widget = page.locator(".widget-vbox")
        handle, row = widget.get_by_role("slider"), widget.locator("tr").last

        def expect_captions_at(lam):
            expect(row).to_contain_text(f"lam {lam:g} (", timeout=PATIENCE)
            shown = row.locator("td").all_inner_texts()[1:]
            assert shown == list(written[str(lam)].values())[:5]
            return shown

        bland = expect_captions_at(1.0)
        handle.press("ArrowRight")
        expect_captions_at(0.75)

        track = widget.locator(".noUi-base").bounding_box()
        handle.hover()
        page.mouse.down()
        page.mouse.move(track["x"] + track["width"] + 20, track["y"], steps=5)
        page.mouse.up()
        rich = expect_captions_at(0.0)
        assert len(" ".join(rich)) > 2 * len(" ".join(bland))
        assert row.locator("s").count() > 0
        assert widget.locator("img").evaluate_all("all => all.map(i => i.naturalWidth)") == [64] * 5
