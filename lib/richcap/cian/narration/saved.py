"""A tuned narrator as one small file, which captions any archive with no training."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import safe_open
from safetensors.torch import load_file, save_file

from richcap.files import atomic
from richcap.runs import Run

FILE = "cian.safetensors"  # the committed one, in outputs/reference/adapters


@dataclass(frozen=True)
class SavedNarrator:
    """Stands in for the run that tuned the model to read passages."""

    adapter: Path

    @property
    def about(self) -> dict[str, Any]:
        with safe_open(self.adapter, framework="pt") as file:
            return json.loads(file.metadata()["richcap"])

    @property
    def metrics(self) -> dict[str, float]:
        return self.about["metrics"]


def save_narrator(run: Run, words: int, path: Path) -> None:
    """The run's adapter in 16 bits, with the numbers that it needs and no text of its archive."""
    tuned_with = run.manifest["settings"]
    settings = {name: tuned_with[name] for name in ("model", "passages", "passage_words")}
    about = SavedNarrator(run.adapter).about | {
        "run": run.folder.name,
        "metrics": run.metrics,
        "settings": settings | {"words": words},
    }
    weights = {name: weight.half() for name, weight in load_file(run.adapter).items()}
    with atomic(path) as scratch:
        save_file(weights, scratch, metadata={"richcap": json.dumps(about)})
