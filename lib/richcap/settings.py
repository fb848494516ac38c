"""The settings of notebooks 01 to 04, and what each preset fills in."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from richcap.parameters import Parameters, as_text

Count = Annotated[int, Field(ge=1)]
Rate = Annotated[float, Field(gt=0, le=1)]
Name = Annotated[str, BeforeValidator(as_text)]

TOY_MODEL = "toy"  # the tiny BLIP-2 that is trained on the spot
ALL = 10**9  # photos


class PhotoSettings(Parameters):
    """What every notebook that trains on captioned photos takes."""

    train_photos: Count
    val_photos: Count
    test_photos: Count
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    micro_batch: Count = 32
    checkpointing: bool = False
    reference: bool = False

    @property
    def is_toy_data(self) -> bool:
        return self.preset == "toy" and self.data is None

    @property
    def data_name(self) -> str:
        return self.data.stem if self.data else "coco"

    @property
    def counts(self) -> dict[str, int]:
        return {"train": self.train_photos, "val": self.val_photos, "test": self.test_photos}


class Settings(PhotoSettings):
    """docs/training.md explains each one."""

    lam: float = Field(0.5, ge=0, le=1)
    start: Name = "mle"  # or "pretrained", "paper", or the folder of a finished run

    model: Name
    scorer: Name = "google/siglip-base-patch16-224"
    language_model: Name = "openai-community/gpt2"

    # The MLE run has settings of its own, so that one of them serves every lam.
    mle_epochs: Count
    mle_lr: Rate
    # Going on from a run takes the `further_` values, and a new start the MLE run's. These two,
    # if given, replace either.
    epochs: Count | None = None
    lr: Rate | None = None
    further_epochs: Count
    further_lr: Rate
    batch_size: Count
    warmup: float = Field(0.05, ge=0, lt=1)
    rank: Count = 16
    validations: Count = 4  # during a run, after the one at its start
    keep: Literal["last", "recall_1", "cider"] = "last"

    beams: Count = Field(3, le=10)
    max_tokens: Count = 75

    untuned: bool = False

    @model_validator(mode="after")
    def _toy_stays_a_toy(self) -> Self:
        if self.reference and self.model == TOY_MODEL:
            raise ValueError("`reference` is for real photos, not for the toy")
        return self

    @classmethod
    def preset_values(cls, preset: str) -> dict[str, Any]:
        return PRESETS.get(preset, {})


PRESETS: dict[str, dict[str, Any]] = {
    "toy": {
        "model": TOY_MODEL,
        "train_photos": 800,
        "val_photos": 50,
        "test_photos": 150,
        "mle_epochs": 10,
        "mle_lr": 3e-3,
        "further_epochs": 2,
        "further_lr": 5e-4,
        "batch_size": 16,
        "rank": 8,
        "max_tokens": 24,
    },
    "small": {
        "model": "HuggingFaceTB/SmolVLM-256M-Instruct",
        "train_photos": 1000,
        "val_photos": 100,
        "test_photos": 1000,
        "mle_epochs": 1,
        "mle_lr": 5e-4,
        "further_epochs": 1,
        "further_lr": 3e-4,
        "batch_size": 8,
    },
    "paper": {
        "model": "Salesforce/blip2-opt-2.7b",
        "scorer": "open_clip:ViT-B-32-quickgelu/openai",
        "train_photos": ALL,
        "val_photos": 5000,
        "test_photos": ALL,
        "mle_epochs": 5,
        "mle_lr": 1e-5,
        "further_epochs": 5,
        "further_lr": 1e-5,
        "batch_size": 16,
        "warmup": 0.03,  # 1,000 steps
        "start": "paper",
        "keep": "recall_1",
        "untuned": True,
    },
}

# To encode, to train on once, and to caption and score, with each preset's own model on 2 cores.
SECONDS_PER_PHOTO = {"toy": (0.01, 0.002, 0.05), "small": (0.42, 0.21, 0.15)}
