"""A folder of someone's own images, with captions from their files or from our adapters."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from richcap.analysis.descriptions import analyse_unreferenced
from richcap.analysis.findings import Analysis, System
from richcap.analysis.systems import shared_ids
from richcap.cian.narration.material import is_readable
from richcap.data import DataError
from richcap.data.ids import text_id
from richcap.data.records import some
from richcap.describe import caption_systems
from richcap.describe.photos import find_photos


def analyse_folder(folder: Path, systems: Mapping[str, System] | None = None) -> Analysis:
    """With no `systems`, the committed MLE, SMILE and faithful adapters write the captions."""
    paths = _by_id(find_photos(folder))
    systems = systems or {
        name: System(
            {text_id(photo.file_name): photo.caption for photo in captions},
            {text_id(photo.file_name): photo.cut_off for photo in captions},
        )
        for name, captions in caption_systems(folder).items()
    }
    # A file that cannot be read gets an empty caption, which is no fault of the system's.
    ids = shared_ids(systems)
    blank = [id for id in ids if not any(system.captions[id] for system in systems.values())]
    if skipped := {id for id in blank if id in paths and not is_readable(paths[id])}:
        if len(skipped) == len(ids):
            raise DataError(f"None of the images in {folder} can be read.")
        print(f"Left out, since they cannot be read: {some(sorted(skipped))}.")
    kept = [id for id in ids if id not in skipped]
    systems = {
        name: replace(system, captions={id: system.captions[id] for id in kept})
        for name, system in systems.items()
    }
    return analyse_unreferenced(systems, paths)


def _by_id(named: Mapping[str, Path]) -> dict[str, Path]:
    """A photo goes by its path or, where no other shares it, by its name or its stem."""
    owners: dict[str, set[Path]] = {}
    for path in named.values():
        for name in (path.name, path.stem, str(path)):
            owners.setdefault(text_id(name), set()).add(path)
    exact = {text_id(name): path for name, path in named.items()}
    short = {name: paths.pop() for name, paths in owners.items() if len(paths) == 1}
    return exact | short | exact  # listed first, for messages, and never overruled
