"""The guard that keeps a path from an annotation file or archive inside its folder."""

import os
import posixpath
import re
from pathlib import Path

from richcap.data.records import DataError


def inside(folder: Path, name: str, where: str = "") -> Path:
    """`folder / name`, unless `..`, an absolute path or a link takes it out of the folder.

    `where` opens the error's message: the file and line that `name` came from.
    """
    path = folder / relative_name(folder, name, where)
    if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
        raise _refusal(where, name, f"is a link that leads outside {folder}")
    return path


def relative_name(folder: Path, name: str, where: str = "") -> str:
    """The part of `inside` that needs no disk: `name` as a plain path below `folder`."""
    if "\0" in name or len(name) > 1024:
        raise _refusal(where, name, "is not a possible file name")
    if "://" in name:
        raise _refusal(where, name, "is an address. Download the photo and give its file name")
    plain = posixpath.normpath(name.replace("\\", "/"))
    if plain.startswith("/") or re.match(r"[A-Za-z]:", plain):
        for base in (folder.absolute(), folder.resolve()):
            if Path(plain).is_relative_to(base):
                return Path(plain).relative_to(base).as_posix()
    elif plain.partition("/")[0] != "..":
        return plain
    raise _refusal(where, name, f"leads outside {folder}. Give a path within that folder")


def _refusal(where: str, name: str, cause: str) -> DataError:
    return DataError(f"{where}{': ' if where else ''}the path {name[:200]!r} {cause}.")
