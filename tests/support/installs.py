"""A new user's machine: a clone, new environments, and a network that can be taken away."""

import os
import signal
import socketserver
import subprocess
import threading
from contextlib import contextmanager

from support.manual import CHECKOUT

# Each of these could lead a new environment back to the one that runs the tests.
OURS = ("PYTHON", "VIRTUAL_ENV", "CONDA_PREFIX", "CONDA_DEFAULT_ENV", "JUPYTER", "JAVA_HOME")
SETTINGS_FOR_OFFLINE = ("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE")


def clone(folder):
    """The files of the checkout's HEAD, as the one commit of a new repository.

    The checkout may be shallow, and pip's partial clone of a shallow one starts git without end.
    """
    folder.mkdir()
    archive = subprocess.check_output(["git", "archive", "HEAD"], cwd=CHECKOUT)
    subprocess.run(["tar", "-xf", "-"], input=archive, cwd=folder, check=True)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.org"]
    for command in ("init -q", "add --force .", "commit -q --no-gpg-sign -m HEAD"):
        subprocess.run([*git, *command.split()], cwd=folder, check=True)
    return folder


def tracked(folder, *patterns):
    return subprocess.check_output(["git", "ls-files", *patterns], cwd=folder, text=True).split()


class Shell:
    """A terminal in `home`, with the environment at `home/env` first on its path."""

    def __init__(self, home):
        self.home, self.prefix = home, home / "env"
        (home / "tmp").mkdir()
        dropped = OURS + SETTINGS_FOR_OFFLINE
        self.variables = {k: v for k, v in os.environ.items() if not k.startswith(dropped)} | {
            "PATH": f"{self.prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "TMPDIR": str(home / "tmp"),
            "PIP_NO_CACHE_DIR": "1",  # torch's wheels would leave gigabytes there
            "PIP_COMPILE": "0",  # the few modules that are imported compile then
        }

    def __call__(self, script, folder="."):
        """Run a script that must succeed. Returns what it printed."""
        options = {"cwd": self.home / folder, "env": self.variables, "stdin": subprocess.DEVNULL}
        options |= {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(["bash", "-ec", script], process_group=0, **options) as bash:
            try:
                out, error = bash.communicate(timeout=900)
            except BaseException:
                os.killpg(bash.pid, signal.SIGKILL)  # with all that it started
                raise
        assert bash.returncode == 0, f"{script}\n{out[-3000:]}\n{error[-5000:]}"
        return out

    @contextmanager
    def offline(self):
        """Send every request to a proxy that hangs up. Yields the list of what was asked of it."""
        asked, before = [], self.variables

        class HangUp(socketserver.StreamRequestHandler):
            def handle(self):
                asked.append(self.rfile.readline().decode().strip())

        with socketserver.TCPServer(("127.0.0.1", 0), HangUp) as proxy:
            threading.Thread(target=proxy.serve_forever, daemon=True).start()
            address = f"http://127.0.0.1:{proxy.server_address[1]}"
            self.variables = {k: v for k, v in before.items() if not k.lower().endswith("_proxy")}
            self.variables |= {"http_proxy": address, "https_proxy": address}
            try:
                yield asked
            finally:
                self.variables = before
                proxy.shutdown()
