"""The parameters of notebook 12, which `caption_photos` checks too."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from richcap.parameters import Folder, Parameters
from richcap.paths import located


class DescribeSettings(Parameters):
    """docs/your_photos.md explains each one."""

    photos: Folder | None = None
    richness: float = Field(1.0, ge=0, le=1)
    archive: Folder | None = None
    run: Folder | None = None
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    @field_validator("photos", "archive", "run")
    @classmethod
    def _existing_path(cls, path: Path | None) -> Path | None:
        if path and not located(path).exists():
            raise ValueError(f"{path} does not exist")
        return path and located(path)

    @model_validator(mode="after")
    def _a_run_has_no_dial(self) -> Self:
        if self.run and self.richness != 1:
            raise ValueError("A `run` takes the place of the dial, so leave `richness` out")
        return self
