"""Follow a page of the docs as a reader would, in a miniature project.

bash reads the commands, and papermill's own parser their options. To save a kernel's start for
each, the notebooks' cells then run in this process, where small random models stand in for the hub.
"""

import os
import re
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import nbformat
import papermill.cli
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook

from richcap import cli, launch

CHECKOUT = Path(__file__).parents[2]
ANY_RUN = re.compile(r"outputs/([\w.-]+)-1a2b3c4d5e")  # how the docs write a run's folder
PROGRAMS = ["papermill", "richcap", "accelerate", "block"]
RECORDING = r"""record() { printf '%s\0' "$PWD" "$@" >&3; echo >&3; }; exec 3>&1;""" + "".join(
    f'{name}() {{ record {name} "$@"; }};' for name in PROGRAMS
)
# `make demo` is followed. Other targets would run these very tests, so they need only exist.
MAKE = f"""make() {{
    recipe=$(command make -s -n -C "{CHECKOUT}" -o .venv/.ready BIN=. VENV=.venv "$@")
    if [ "$1" = demo ]; then eval "${{recipe//.\\/papermill/papermill}}" > /dev/null; fi
}};"""
PIP = "pip() { :; };"  # test_install.py installs for real


def blocks_of(page):
    """The (language, code) of each command or snippet."""
    text = (CHECKOUT / page).read_text(encoding="utf-8")
    return re.findall(r"^```(sh|python)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def follow(page, root, monkeypatch):
    """Run the page's blocks in order, each from `root`. Returns what its Python defined."""
    monkeypatch.setattr(papermill.cli, "execute_notebook", run_notebook)
    monkeypatch.setattr(papermill.cli, "INPUT_PIPED", False)
    monkeypatch.setattr(papermill.cli, "OUTPUT_PIPED", True)
    blocks, names = blocks_of(page), {"__name__": "__main__"}
    steps = [code if kind == "sh" else f"block {at}" for at, (kind, code) in enumerate(blocks)]
    script = RECORDING + MAKE + PIP + "\n".join(f'cd "{root}"\n{step}' for step in steps)
    environment = os.environ | {"HOME": str(root), "MAKEFLAGS": ""}
    recorded = subprocess.check_output(["bash", "-ec", script], env=environment, text=True)

    def newest_run(match):
        return str(max(root.glob(f"outputs/{match[1]}-*"), key=lambda run: run.stat().st_mtime))

    for line in recorded.splitlines():
        folder, program, *arguments = ANY_RUN.sub(newest_run, line).split("\0")[:-1]
        with chdir(folder):
            if program == "block":
                exec(ANY_RUN.sub(newest_run, blocks[int(arguments[0])][1]), names)
            elif program == "papermill":
                papermill.cli.papermill.main(arguments, standalone_mode=False)
            elif program == "richcap":
                assert cli.main(arguments) == 0
            else:  # one process here; test_at_scale.py starts two
                monkeypatch.setattr(sys, "argv", arguments[arguments.index("richcap.launch") :])
                launch.main()
    return names


def run_notebook(input_path, parameters, **_options):
    notebook = parameterize_notebook(load_notebook_node(str(input_path)), parameters)
    names = {"__name__": "__main__", "In": [], "display": repr}
    for cell in nbformat.from_dict(notebook).cells:
        if cell.cell_type == "code":
            names["In"].append(cell.source)
            exec(cell.source, names)
    return names
