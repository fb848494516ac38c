"""The settings of notebook 07, and what each preset fills in."""

from typing import Any

from pydantic import Field

from richcap.settings import ALL, PRESETS, TOY_MODEL, Count, Name, PhotoSettings, Rate


class PretrainingSettings(PhotoSettings):
    """docs/blip2.md explains each one."""

    vision: Name
    language: Name
    bert: Name  # what the Q-Former starts from; "none" for random weights
    layers: Count
    queries: Count

    alpha: float = Field(0.4, ge=0, le=1)
    momentum: float = Field(ge=0, le=1)
    epochs: int = Field(ge=0)  # of the three objectives
    lr: Rate
    batch_size: Count

    projection_epochs: int = Field(ge=0)  # of writing captions through the frozen language model
    projection_lr: Rate
    projection_batch_size: Count

    @classmethod
    def preset_values(cls, preset: str) -> dict[str, Any]:
        return PRETRAINING_PRESETS.get(preset, {})


PRETRAINING_PRESETS: dict[str, dict[str, Any]] = {
    "toy": {
        **{name: PRESETS["toy"][name] for name in ("train_photos", "val_photos", "test_photos")},
        "vision": TOY_MODEL,
        "language": TOY_MODEL,
        "bert": "none",
        "layers": 2,
        "queries": 7,
        "momentum": 0.9,
        "epochs": 10,
        "lr": 2e-3,
        "batch_size": 32,
        "projection_epochs": 4,
        "projection_lr": 3e-3,
        "projection_batch_size": 16,
    },
    "small": {
        "train_photos": 2500,
        "val_photos": 100,
        "test_photos": 1000,
        "vision": "google/siglip-base-patch16-224",
        "language": "HuggingFaceTB/SmolLM2-135M",
        "bert": "sentence-transformers/all-MiniLM-L6-v2",
        "layers": 2,
        "queries": 8,
        "momentum": 0.9,
        "epochs": 3,
        "lr": 3e-4,
        "batch_size": 32,
        "projection_epochs": 1,
        "projection_lr": 5e-4,
        "projection_batch_size": 8,
    },
    "paper": {
        "train_photos": ALL,
        "val_photos": 5000,
        "test_photos": ALL,
        "vision": PRESETS["paper"]["model"],
        "language": PRESETS["paper"]["model"],
        "bert": "google-bert/bert-base-uncased",
        "layers": 12,
        "queries": 32,
        "momentum": 0.995,
        "epochs": 20,
        "lr": 3e-4,
        "batch_size": 16,
        "projection_epochs": 3,
        "projection_lr": 1e-4,
        "projection_batch_size": 16,
    },
}
