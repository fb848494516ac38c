"""Event captions from a person's archive, by the committed narrator."""

from collections.abc import Mapping
from pathlib import Path

from richcap.cian.narration.pipeline import Pipeline
from richcap.cian.narration.saved import FILE, SavedNarrator
from richcap.cian.narration.settings import CaptionSettings
from richcap.data import DataError
from richcap.data.records import some
from richcap.describe.captions import Captioned
from richcap.describe.photos import unopenable
from richcap.describe.voices import committed


def event_captions(
    photos: Mapping[str, Path], archive: Path, precision: str
) -> dict[str, Captioned]:
    """The photos that match an article. One whose article has no text gets no caption."""
    narrator = SavedNarrator(committed(FILE))
    settings = CaptionSettings.create(
        preset="small", data=archive, precision=precision, **narrator.about["settings"]
    )
    pipeline = Pipeline(settings, narrator)
    missing = pipeline.archive.problems.get("missing image files")
    lacks = f"The archive names photos that are not in its folder: {some(missing or [], 5)}."
    if not pipeline.archive.image_paths:
        raise DataError(
            f"{archive} has no photos, and an article is found by its photos. "
            + (lacks if missing else "Name each article's under `images`.")
        )
    if missing:
        print(lacks)

    causes = unopenable(photos.values())
    names = [name for name, path in photos.items() if path not in causes]
    paths = [photos[name] for name in names]
    cases = pipeline.cases_from(paths, settings.retrieve(pipeline.archive, paths)) if paths else []
    matched = {name: case for name, case in zip(names, cases, strict=True) if case.article}
    told = {name: case for name, case in matched.items() if not pipeline.problem(case)}
    stories = dict(zip(told, pipeline.narrate(list(told.values())), strict=True))
    pipeline.writer.unload()
    return {
        name: Captioned(name, case.path, stories[name].text, "event", article=case.article)
        if name in stories
        else Captioned(name, case.path, article=case.article)
        for name, case in matched.items()
    }
