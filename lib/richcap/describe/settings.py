"""The parameters of notebook 12, which `caption_photos` checks too."""

from typing import Literal, Self

from pydantic import Field, model_validator

from richcap.parameters import Existing, Parameters


class DescribeSettings(Parameters):
    """docs/your_photos.md explains each one."""

    photos: Existing | None = None
    richness: float = Field(1.0, ge=0, le=1)
    archive: Existing | None = None
    run: Existing | None = None
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    @model_validator(mode="after")
    def _a_run_has_no_dial(self) -> Self:
        if self.run and self.richness != 1:
            raise ValueError("A `run` takes the place of the dial, so leave `richness` out")
        return self
