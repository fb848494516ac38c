"""A room of the library imports only from floors below it."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import richcap

FLOORS = [
    ["paths"],
    ["files", "processes"],
    ["parameters", "progress", "layout"],
    ["losses", "data", "settings"],
    ["models", "runs", "reference"],
    ["training", "metrics"],
    ["toy"],
    ["experiment", "pretraining", "cian", "lesson", "capenrich"],
    ["describe", "study"],
    ["analysis"],
    ["plots", "cli", "launch"],
]
FLOOR_OF = {room: number for number, rooms in enumerate(FLOORS) for room in rooms}
PACKAGE = Path(richcap.__file__).parent


def rooms_imported_by(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            assert not getattr(node, "level", 0), f"{path} has a relative import"
            parent = [node.module] if isinstance(node, ast.ImportFrom) else []
            names = [".".join([*parent, alias.name]).split(".") for alias in node.names]
            yield from (name[1] for name in names if name[0] == "richcap")


def test_imports_only_go_down():
    upward = []
    for path in PACKAGE.rglob("*.py"):
        room = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        others = set(rooms_imported_by(path)) - {room}
        upward += [(path.name, other) for other in others if FLOOR_OF[other] >= FLOOR_OF[room]]
    assert not upward


@pytest.mark.parametrize(
    ("modules", "heavy"),
    [
        ("richcap.losses, richcap.experiment", "transformers"),
        ("richcap.settings, richcap.data, richcap.metrics", "torch"),
    ],
)
@pytest.mark.whole
def test_light_imports_stay_light(modules, heavy):
    code = f"import sys, {modules}; sys.exit({heavy!r} in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
