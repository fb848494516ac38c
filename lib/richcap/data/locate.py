"""From the name in a caption file to the photo on disk."""

import os
import posixpath
import unicodedata
from collections import Counter, defaultdict
from pathlib import Path

from richcap.data.confine import inside, relative_name
from richcap.data.formats.entry import SPLIT_WORDS, Entry
from richcap.data.images import IMAGE_SUFFIXES
from richcap.data.layouts import is_photo_folder
from richcap.data.records import DataError, some

SEARCH_DEPTH = 2  # folders below the root, as in images/val2014


def locate(entries: list[Entry], home: Path, root: Path) -> list[Path]:
    """Each entry's photo, or where it should be. `home` is the caption file's folder in `root`."""
    base = home.relative_to(root).as_posix()
    names = [_below_root(entry, base, root) for entry in entries]
    shelves = _Shelves(root, {posixpath.dirname(name) for name in names})
    groups: dict[tuple[str, str], set[str]] = defaultdict(set)
    for entry, name in zip(entries, names, strict=True):
        groups[posixpath.dirname(name), entry.split].add(_fold(posixpath.basename(name)))
    # With cats/1.jpg and dogs/1.jpg, the folders matter. Otherwise the photos may have been moved.
    may_move = len({posixpath.basename(name) for name in names}) == len(set(names))
    ranks = {key: shelves.rank(*key, wanted, base, may_move) for key, wanted in groups.items()}
    return [
        shelves.pick(name, ranks[posixpath.dirname(name), entry.split], entry.where)
        for entry, name in zip(entries, names, strict=True)
    ]


def _below_root(entry: Entry, base: str, root: Path) -> str:
    if not entry.name:  # only an id, which may be a file's name, with or without its extension
        try:
            entry = Entry(entry.where, entry.id, relative_name(root, entry.id), [])
        except DataError:
            return "no-file-name"
    name = entry.name.replace("\\", "/")
    if SPLIT_WORDS.get(base.lower()) or name.startswith("../"):
        name = posixpath.join(base, name)
    return relative_name(root, name, entry.where)


def _fold(name: str) -> str:
    # Windows and macOS ignore case, and macOS stores "é" as two characters.
    return unicodedata.normalize("NFC", name).casefold()


class _Shelves:
    """The folders under a root, and the images in each. Listing once beats a look-up per name."""

    def __init__(self, root: Path, named_folders: set[str]) -> None:
        self.root = root
        self.paths: dict[str, Path] = {}
        # folded file name -> the folder it is in, its real name, and whether it is a link
        self.files: dict[str, list[tuple[str, str, bool]]] = defaultdict(list)
        self.endings: dict[str, set[str]] = defaultdict(set)
        self.named = {_fold(folder) for folder in named_folders}
        self.on_the_way = {str(up) for name in self.named for up in Path(name, "x").parents}
        self._scan("", 0)

    def _scan(self, folder: str, depth: int) -> None:
        self.paths[folder] = self.root / folder
        parts = _fold(folder).split("/")
        for start in range(len(parts)):
            self.endings["/".join(parts[start:])].add(folder)
        try:
            items = list(os.scandir(self.root / folder))
        except OSError:  # a neighbouring folder that is not ours to read
            return
        for item in items:
            stem, dot, suffix = _fold(item.name).rpartition(".")
            if dot + suffix in IMAGE_SUFFIXES:
                for key in (stem + dot + suffix, stem):
                    self.files[key].append((folder, item.name, item.is_symlink()))
            elif os.path.isdir(item):  # noqa: PTH112
                below = posixpath.join(folder, item.name)
                is_named = _fold(below) in self.on_the_way
                # People link the standard folders (val2014) to another disk. No other link leaves.
                if item.is_symlink() and not is_photo_folder(item.name):
                    if not is_named:
                        continue
                    inside(self.root, below)
                if is_named or (depth < SEARCH_DEPTH and not item.name.startswith((".", "__"))):
                    self._scan(below, depth + 1)

    def rank(
        self, folder: str, split: str, wanted: set[str], base: str, may_move: bool
    ) -> dict[str, tuple]:
        """The folders that could be meant by `folder`, each with how likely it is."""
        held = Counter(place for name in wanted for place, _, _ in self.files.get(name, []))
        same_ending = held.keys() & self.endings.get(_fold(folder), set()) if folder else set()
        places = same_ending or (held.keys() if may_move or not folder else set())
        return {
            place: (
                _fold(place) == _fold(posixpath.normpath(posixpath.join(base, folder))),
                _fold(place) == _fold(folder),
                SPLIT_WORDS.get(posixpath.basename(place).lower()) == split,
                is_photo_folder(posixpath.basename(place)),
                held[place],
                -place.count("/"),
            )
            for place in places
        }

    def pick(self, name: str, ranks: dict[str, tuple], where: str) -> Path:
        file = posixpath.basename(name)
        found = [item for item in self.files.get(_fold(file), []) if item[0] in ranks]
        if not found:
            return self._unlisted(name, ranks, where)
        scores = [(ranks[place], real == file) for place, real, _ in found]
        best = [item for item, score in zip(found, scores, strict=True) if score == max(scores)]
        if len(best) > 1:
            choices = some(sorted(posixpath.join(place, real) for place, real, _ in best))
            raise DataError(f"{where}: {name!r} could be any of {choices}. Give its whole path.")
        place, real, is_link = best[0]
        if is_link and not (self.paths[place] / real).resolve().is_relative_to(self.root.resolve()):
            return inside(self.paths[place], real, where)
        return self.paths[place] / real

    def _unlisted(self, name: str, ranks: dict[str, tuple], where: str) -> Path:
        """A photo that is missing, or has an extension that we do not know."""
        path = self.root / name
        if os.path.lexists(path):
            return inside(self.root, name, where)
        if ranks:  # beside the others is where a person would look for it
            return self.paths[max(ranks, key=ranks.__getitem__)] / posixpath.basename(name)
        return path
