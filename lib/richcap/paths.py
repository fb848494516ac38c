"""Where things are kept, whichever folder a notebook was started from."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
CHECKOUT = None if (PACKAGE / "shipped").is_dir() else PACKAGE.parents[1]
SHIPPED = CHECKOUT or PACKAGE / "shipped"  # holds notebooks/, docs/ and outputs/reference/
MARK = ".richcap"  # the file that `richcap notebooks` leaves at a project's root


def project_root() -> Path:
    """The project that the caller is in, or else our checkout, or else the caller's folder."""
    here = Path.cwd()
    for folder in (here, *here.parents):
        if folder == CHECKOUT or (folder / MARK).is_file():
            return folder
    if CHECKOUT:
        return CHECKOUT
    return here.parent if here.name == "notebooks" else here


def data_dir() -> Path:
    """Downloaded data sets."""
    return project_root() / "data"


def outputs_dir() -> Path:
    """Runs, unless a notebook is given another `output_dir`."""
    return project_root() / "outputs"


def reference_dir() -> Path:
    """Where reference tables and adapters are written. Read them through `or_shipped`."""
    return outputs_dir() / "reference"


def or_shipped(path: Path) -> Path:
    """A file of the project or, until the project has its own, the one that came with richcap."""
    return path if path.exists() else SHIPPED / shown(path)


def cache_dir() -> Path:
    """Whatever can be rebuilt, and so is safe to delete: features, the toy, CoreNLP."""
    return Path(os.environ.get("RICHCAP_CACHE") or "~/.cache/richcap").expanduser()


def shown(path: Path) -> Path:
    """For printing: a path inside the project is given from the project's root."""
    return path.relative_to(project_root()) if path.is_relative_to(project_root()) else path


def located(path: Path | str) -> Path:
    """A path as the caller gives it or, for one of our runs, as `shown` printed it."""
    path = Path(path).expanduser()
    is_shown = path.parts[:1] == ("outputs",) and not path.exists()
    return project_root() / path if is_shown else path.absolute()
