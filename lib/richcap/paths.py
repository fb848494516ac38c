"""Where things are kept, whichever folder a notebook was started from."""

import os
from pathlib import Path


def project_root() -> Path:
    """The checkout that holds this package or, for an installed copy, the caller's project."""
    checkout = Path(__file__).resolve().parents[2]
    if (checkout / "notebooks").is_dir():
        return checkout
    here = Path.cwd()
    return here.parent if here.name == "notebooks" else here


def data_dir() -> Path:
    """Downloaded data sets."""
    return project_root() / "data"


def outputs_dir() -> Path:
    """Runs, unless a notebook is given another `output_dir`."""
    return project_root() / "outputs"


def reference_dir() -> Path:
    """The committed tables."""
    return outputs_dir() / "reference"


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
