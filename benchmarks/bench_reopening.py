"""Reopening finished runs in their notebook, through papermill, against a limit of 15 seconds."""

import json
import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from bench_growth import save_models
from harness import Row, isolated, timed
from richcap.settings import PRESETS

NOTEBOOKS = Path(__file__).parents[1] / "notebooks"
LIMIT = 15  # seconds
TOY = {name: PRESETS["toy"][name] for name in ("train_photos", "val_photos", "test_photos")}
BRIEFLY = {"mle_epochs": 1, "epochs": 1, "batch_size": 64, "micro_batch": 64, "validations": 1}


def execute(name: str, folder: Path, parameters: dict[str, object]) -> tuple[list, float, float]:
    """The notebook's outputs, the seconds from command to exit, and the kernel's peak MB."""
    executed = folder / "executed.ipynb"
    command = [sys.executable, "-m", "papermill", NOTEBOOKS / f"{name}.ipynb", executed]
    for parameter, value in (parameters | {"output_dir": folder / "runs"}).items():
        command += ["-p", parameter, str(value)]
    environment = os.environ | {"RICHCAP_CACHE": str(folder / "cache")}
    done, seconds = timed(
        lambda: subprocess.run(command, env=environment, capture_output=True, text=True)
    )
    assert done.returncode == 0, done.stderr[-3000:]
    cells = json.loads(executed.read_text(encoding="utf-8"))["cells"]
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss  # of the largest: the kernel
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    return outputs, seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def stamps(folder: Path) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def shown(outputs: list) -> list:
    """The tables, figures and galleries. What is printed includes the progress of a build."""
    return [output["data"] for output in outputs if "data" in output]


def reopening(name: str, size: str, folder: Path, parameters: dict[str, object]) -> Row:
    built, _, _ = execute(name, folder, parameters)
    before = stamps(folder / "runs")
    (reopened, seconds, peak), _ = isolated(execute, name, folder, parameters)
    assert before and stamps(folder / "runs") == before, "something was built again"
    assert shown(built) and shown(reopened) == shown(built), "the results differ"
    peer = f"a limit of {LIMIT} s"
    return Row(f"reopening {name}", peer, size, LIMIT / seconds, 1, peak, seconds, LIMIT)


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, photos = Path(scratch), sum(TOY.values())
        # Reopening loads no scorer. Small random ones only make the large runs quick to build.
        isolated(save_models, folder / "models")
        large = {name: 10 * count for name, count in TOY.items()} | BRIEFLY
        large |= {"scorer": folder / "models/siglip", "language_model": folder / "models/gpt2"}
        return [
            reopening("04_hybrid", f"{photos:,} photos, toy", folder, {}),
            reopening("04_hybrid", f"{10 * photos:,} photos, toy", folder, large),
        ]
