"""The caption-writing half of CIAN, one file for each stage. docs/cian_captions.md is the map."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from richcap.cian.narration.pipeline import Pipeline


def load_pipeline(data: Path | str, preset: str = "small", **settings: Any) -> "Pipeline":
    """A captioner for the archive at `data`. `settings` are notebook 10's parameters."""
    from richcap.cian.narration.settings import CaptionSettings

    checked = CaptionSettings.create(data=data, preset=preset, **settings)

    from richcap.cian.narration.pipeline import Pipeline  # torch is slow to import

    return Pipeline(checked)
