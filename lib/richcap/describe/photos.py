"""Which photos are meant, and the name that each has in the results."""

import os
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

from richcap.data import DataError, UnreadableImage, list_images
from richcap.data.images import IMAGE_SUFFIXES, open_image
from richcap.data.records import some
from richcap.paths import located

# A folder, one file or several files. None is the samples.
Photos = Path | str | Iterable[Path | str] | None

# These come inside scikit-image's wheel, so nothing is downloaded.
SAMPLES = {
    "astronaut.png": "NASA, public domain",
    "chelsea.png": "Stefan van der Walt, CC0",
    "coffee.png": "Rachel Michetti, CC0",
    "rocket.jpg": "SpaceX, public domain",
}


def find_photos(photos: Photos) -> dict[str, Path]:
    """Each photo by its path below the folder, so that two IMG_0001.jpg stay apart."""
    if photos is None:
        return {name: Path(str(files("skimage")), "data", name) for name in SAMPLES}
    if isinstance(photos, Path | str):
        if not located(photos).is_file():
            return _in_folder(located(photos))
        photos = [photos]
    paths = [Path(os.path.normpath(located(photo))) for photo in photos]
    if not paths:
        raise DataError("The list of photos is empty.")
    return _named(paths, Path(os.path.commonpath([path.parent for path in paths])))


def other_files(photos: Photos) -> list[str]:
    """A folder's files that are not taken for photos, such as videos and a camera's raw files."""
    if not (isinstance(photos, Path | str) and (folder := located(photos)).is_dir()):
        return []
    others = (p for p in folder.rglob("*") if p.suffix.lower() not in IMAGE_SUFFIXES)
    names = _named(sorted(path for path in others if path.is_file()), folder)
    return [name for name in names if "/." not in f"/{name}"]


def unopenable(paths: Iterable[Path]) -> dict[Path, str]:
    """The cause, for each file that fails at its header. Damage further in shows on decoding."""
    causes = {}
    for path in paths:
        try:
            with open_image(path):
                pass
        except UnreadableImage as error:
            causes[path] = error.cause
    return causes


def _in_folder(folder: Path) -> dict[str, Path]:
    if paths := list_images(folder):
        return _named(paths, folder)
    others = other_files(folder)
    raise DataError(
        f"There are no photos in {folder} or the folders below it"
        + (f", only {some(others, 3)}" if others else "")
        + f". A photo's name ends in {', '.join(sorted(IMAGE_SUFFIXES))}."
    )


def _named(paths: list[Path], folder: Path) -> dict[str, Path]:
    # A name from an old disk may not be UTF-8, and could then be neither printed nor saved.
    names = (os.fsencode(path.relative_to(folder).as_posix()) for path in paths)
    return dict(zip((name.decode(errors="backslashreplace") for name in names), paths, strict=True))
