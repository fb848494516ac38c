"""The parameters of notebook 11."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from richcap.analysis.systems import system_name
from richcap.parameters import Existing, Parameters
from richcap.paths import located

MOST_SYSTEMS = 12


def named_paths(value: Any) -> dict[str, Path]:
    """From "first.json, rich=second.json", or a list of such, to each system's name and path."""
    if not isinstance(value, list | dict):
        value = [value] if located(str(value)).exists() else str(value).split(",")
    found: dict[str, Path] = {}
    for name, place in value.items() if isinstance(value, dict) else map(_split, value):
        if not str(place):
            continue
        if not (path := located(place)).exists():
            raise ValueError(f"{path} does not exist")
        if (name := name or system_name(path)) in found:
            raise ValueError(f"Two systems are called '{name}'. Name them, as in new={place}")
        found[name] = path
    if len(found) > MOST_SYSTEMS:
        raise ValueError(f"At most {MOST_SYSTEMS} systems fit side by side")
    return found


def _split(entry: object) -> tuple[str, str]:
    text = str(entry).strip()
    name, sign, place = text.partition("=")
    return (name.strip(), place.strip()) if sign and not located(text).exists() else ("", text)


Systems = Annotated[dict[str, Path], BeforeValidator(named_paths)]


class AnalysisSettings(Parameters):
    """docs/error_analysis.md explains each one."""

    results: Systems = {}
    objects: Existing | None = None
    synonyms: Existing | None = None
    photos: Existing | None = None
    photo_results: Systems = {}
    archive: Existing | None = None
    event_results: Systems = {}
    shown: int = Field(4, ge=1, le=100)
    report_photos: int = Field(500, ge=1)
    reference: bool = False

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        faults = {
            "`photo_results` needs `photos`, the folder that they describe": (
                self.photo_results and not self.photos
            ),
            "`objects` and `synonyms` need `data`, the references of the same photos": (
                (self.objects or self.synonyms) and not self.data
            ),
            "The toy knows only what it drew. Give `results` with your `data` and `event_results` "
            "with your `archive`, or use `-p preset small` to train on them": self.preset == "toy"
            and ((self.data and not self.results) or (self.archive and not self.event_results)),
            "The committed table is for real data: give `data` or `archive`": (
                self.reference and not (self.data or self.archive)
            ),
        }
        if fault := next((fault for fault, found in faults.items() if found), None):
            raise ValueError(fault)
        return self

    @property
    def is_tour(self) -> bool:
        """With no input of the caller's, the notebook shows what its preset can."""
        return not (self.data or self.results or self.photos or self.archive or self.event_results)

    @property
    def shared(self) -> dict[str, Any]:
        """What the settings of the notebooks that build runs are given."""
        return {"preset": self.preset, "seed": self.seed, "output_dir": self.output_dir}
