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
