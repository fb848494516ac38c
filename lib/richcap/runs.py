"""Run folders. A folder is named after everything that decides its contents, so a finished run is
found again, a changed setting or file gets a new folder, and no run overwrites another.

    hybrid-0.5-<key>/
        manifest.json         format, recipe, settings, package versions, commit
        adapter.safetensors   the trained weights
        trained_on.json       fingerprints of its training photos
        history.json          the loss at each step, and the validation scores
        captions.json         the test captions, in COCO's results format
        scores.json           scores by image, with signatures
        metrics.json          name -> number; written last, so it marks the run as finished
"""

import platform
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from richcap.files import (
    RUN_FORMAT,
    clear_scratch,
    digest,
    flush_to_disk,
    is_whole,
    naming_a_full_disk,
    read_json,
    refuse_newer_run,
    write_json,
)
from richcap.paths import located
from richcap.processes import from_all, is_main, say, taking_turns, wait_for_all

FORMAT = RUN_FORMAT
FILES = ["manifest.json", "trained_on.json", "history.json", "captions.json", "scores.json"]
FILES += ["metrics.json", "adapter.safetensors"]
FILES += ["bridge.json", "bridge.safetensors", "projection_history.json"]  # in a run of phase 1
FILES += ["vectors.safetensors"]  # CapEnrich's prompts
PACKAGES = ("richcap", "torch", "transformers", "peft", "accelerate", "pillow")


@dataclass(frozen=True)
class Run:
    folder: Path

    @property
    def adapter(self) -> Path:
        return self.folder / "adapter.safetensors"

    @property
    def finished(self) -> bool:
        return (self.folder / "metrics.json").exists()

    @property
    def damaged(self) -> list[str]:
        """The names of files that were cut short, as by a copy that was broken off."""
        return [path.name for path in self._files() if not is_whole(path)]

    @property
    def manifest(self) -> dict[str, Any]:
        return read_json(self.folder / "manifest.json")

    @property
    def label(self) -> str:
        """Such as "hybrid 0.5"."""
        return self.manifest["name"].replace("-", " ", 1)

    @property
    def guidance(self) -> float:
        """Of the search that wrote its captions: see models/guidance.py."""
        return self.manifest["recipe"].get("faithful", {}).get("guidance", 0.0)

    @property
    def metrics(self) -> dict[str, float]:
        return read_json(self.folder / "metrics.json")

    @property
    def history(self) -> list[dict[str, float]]:
        return read_json(self.folder / "history.json")

    @property
    def captions(self) -> dict[str, str]:
        rows = read_json(self.folder / "captions.json")
        return {str(row["image_id"]): row["caption"] for row in rows}

    def save_captions(self, captions: dict[str, str]) -> None:
        rows = [{"image_id": _coco_id(name), "caption": text} for name, text in captions.items()]
        write_json(self.folder / "captions.json", rows)

    def finish(self, metrics: dict[str, float]) -> None:
        for path in self._files():
            flush_to_disk(path)
        # JSON has no NaN. A score that is undefined for these captions is left out.
        write_json(self.folder / "metrics.json", {k: v for k, v in metrics.items() if v == v})
        flush_to_disk(self.folder / "metrics.json")
        self.drop_checkpoints()

    def drop_checkpoints(self) -> None:
        for leftover in self.folder.glob("unfinished-*"):
            leftover.unlink(missing_ok=True)

    def _files(self) -> list[Path]:
        return [self.folder / name for name in FILES if (self.folder / name).exists()]


def open_run(folder: Path | str) -> Run:
    """A finished run, from its folder."""
    run = Run(located(folder))
    if not (run.folder / "manifest.json").is_file():
        raise FileNotFoundError(f"{folder} is not a run's folder: it has no manifest.json")
    refuse_newer_run(run.folder)
    if damaged := run.damaged:
        raise ValueError(
            f"The run {folder} has a damaged {' and '.join(damaged)}. Copy it again, or run its "
            "notebook again to rebuild it"
        )
    if not run.finished:
        raise ValueError(f"The run {folder} is unfinished. Run its notebook again to resume it")
    return run


@contextmanager
def claim_run(
    output_dir: Path, name: str, recipe: dict[str, Any], settings: dict[str, Any]
) -> Iterator[Run]:
    """The run with this recipe, finished or not. Until the block ends, others wait for it."""
    run = Run(output_dir / f"{name}-{digest([FORMAT, recipe])[:10]}")
    refuse_newer_run(run.folder)
    if all(from_all([run.finished and not run.damaged])):  # no lock: a read-only folder will do
        with suppress(OSError):
            run.drop_checkpoints()  # left by a kill in its last moment
        yield run
        return
    with naming_a_full_disk(run.folder):
        run.folder.mkdir(parents=True, exist_ok=True)
    waiting = f"Another notebook is building {run.folder.name}. Waiting for it."
    with taking_turns(run.folder / ".lock", waiting):
        if is_main() and (damaged := run.damaged):
            say(f"{run.folder.name} has a damaged {' and '.join(damaged)}, so it is built again.")
            (run.folder / "metrics.json").unlink(missing_ok=True)
        if is_main() and not run.finished:
            clear_scratch(run.folder)
            about = {"format": FORMAT, "name": name, "recipe": recipe, "settings": settings}
            write_json(run.folder / "manifest.json", about | _environment())
        wait_for_all()
        yield run


def _environment() -> dict[str, Any]:
    commit = None  # an installed copy has none
    package = Path(__file__).parent
    if (package.parents[1] / ".git").exists():
        with suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
            commit = subprocess.check_output(command, cwd=package, text=True).strip()
    packages = {"python": platform.python_version()} | {name: version(name) for name in PACKAGES}
    return {"packages": packages, "commit": commit}


def _coco_id(name: str) -> int | str:
    """COCO's tools want numbers, but 007 must not become 7."""
    return int(name) if name.isdecimal() and str(int(name)) == name else name
