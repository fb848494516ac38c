"""The settings of notebooks 05 and 06, and what each preset fills in."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from richcap.parameters import Existing
from richcap.settings import PRESETS, Count, Rate, Settings

LAMS = (1, 0.75, 0.5, 0.25, 0.1, 0.05, 0.02, 0.01, 0)  # the paper's, with 0.02 and 0.01


def _as_list(value: Any) -> Any:
    """papermill's `-p` gives one number or one text, such as "0.5, 0.1"."""
    if isinstance(value, str):
        return value.replace(",", " ").split()
    return [value] if isinstance(value, int | float) else value


Lams = Annotated[tuple[Annotated[float, Field(ge=0, le=1)], ...], BeforeValidator(_as_list)]
JavaScores = Annotated[tuple[Literal["meteor", "spice"], ...], BeforeValidator(_as_list)]


class StudySettings(Settings):
    """docs/study.md explains those that docs/training.md does not."""

    lams: Lams = LAMS
    seeds: Count = Field(1, le=20)
    validations: Count = 1
    tuning_photos: Count
    ablations: bool = True
    java_scores: JavaScores = ()

    object_photos: Existing | None = None
    objects: Existing | None = None
    synonyms: Existing | None = None

    prompt_lr: Rate = 1e-2
    longest: Rate
    guidance: float = Field(gt=0, le=10)

    @field_validator("lams")
    @classmethod
    def _from_mle_to_smile(cls, lams: tuple[float, ...]) -> tuple[float, ...]:
        if not any(0 < lam < 1 for lam in lams):
            raise ValueError("the sweep needs at least one lam between 0 and 1")
        return tuple(sorted({1.0, *lams, 0.0}, reverse=True))

    @model_validator(mode="after")
    def _fits_together(self) -> Self:
        if self.object_photos and not self.objects:
            raise ValueError("`object_photos` needs `objects`, the labels of each photo's objects")
        if self.is_toy_data and (self.objects or self.reference):
            raise ValueError("`objects` and `reference` are for real photos, not for the toy")
        return self

    @classmethod
    def preset_values(cls, preset: str) -> dict[str, Any]:
        return PRESETS.get(preset, {}) | STUDY_PRESETS.get(preset, {})


STUDY_PRESETS: dict[str, dict[str, Any]] = {
    "toy": {"tuning_photos": 150, "longest": 0.5, "guidance": 1.0},
    "small": {"tuning_photos": 200, "longest": 0.04, "guidance": 0.25},
    "paper": {"tuning_photos": 5000, "longest": 0.04, "guidance": 0.25, "validations": 4},
}
