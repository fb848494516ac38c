"""From the name in a caption file to the photo on disk."""

import os
import posixpath
import re
import unicodedata
from collections import defaultdict
from functools import cache
from pathlib import Path

from richcap.data.confine import inside, relative_name
from richcap.data.formats.entry import SPLIT_WORDS, Entry
from richcap.data.images import IMAGE_SUFFIXES
from richcap.data.layouts import is_photo_folder
from richcap.data.records import DataError, some

SEARCH_DEPTH = 2  # folders below the root, as in images/val2014
_COCO_STEM = re.compile(r"(?:coco_[a-z]+\d{4}_)?(\d{12})")

Ranks = dict[str, tuple]  # a folder -> how well it fits; the greatest is the best


def locate(entries: list[Entry], home: Path, root: Path) -> list[Path]:
    """Each entry's photo, or where it should be. `home` is the caption file's folder in `root`.

    A path that exists as written is taken. COCO and Flickr give bare file names, and people
    rename folders, so the others are looked for in the folders below the root.
    """
    base = home.relative_to(root).as_posix()
    names = [_below_root(entry, base, root) for entry in entries]
    listing = _Listing(root, set(names))
    wanted = defaultdict(set)
    for entry, name in zip(entries, names, strict=True):
        folder, _, file = name.rpartition("/")
        wanted[folder, entry.split].add(_fold(file))

    @cache
    def ranks(folder: str, split: str) -> Ranks:
        return listing.rank(folder, split, wanted[folder, split])

    @cache
    def find(name: str, split: str) -> Path:
        folder, _, file = name.rpartition("/")
        if (folder, file) in listing.is_link:
            return listing.path(folder, file)
        return listing.search(name, ranks(folder, split))

    paths = []
    for entry, name in zip(entries, names, strict=True):
        try:
            paths.append(find(name, entry.split))
        except DataError as error:
            raise DataError(f"{entry.where}: {error}") from None
    return paths


def _below_root(entry: Entry, base: str, root: Path) -> str:
    if not entry.name:  # only an id, which may be a file's name, with or without its extension
        try:
            return relative_name(root, entry.id)
        except DataError:
            return "no file name"
    name = entry.name.replace("\\", "/")
    to_photos = name.startswith("../") and is_photo_folder(name.split("/")[1])
    if to_photos or (base.lower() in SPLIT_WORDS and ".." not in name.split("/")):
        name = posixpath.join(base, name.removeprefix(f"{base}/"))
    return relative_name(root, name, entry.where)


def _fold(name: str) -> str:
    # Windows and macOS ignore case, and macOS stores "é" as two characters.
    return unicodedata.normalize("NFC", name).casefold()


class _Listing:
    """The images in the folders under a root. Listing them once beats a look-up per name."""

    def __init__(self, root: Path, names: set[str]) -> None:
        self.root = root
        self.is_link: dict[tuple[str, str], bool] = {}  # by folder and file name
        self.called: dict[str, list[tuple[str, str]]] = defaultdict(list)  # by any name for it
        self.ending_in: dict[str, set[str]] = defaultdict(set)  # val2014 -> images/val2014
        self.named = {_fold(posixpath.dirname(name)) for name in names}
        self.on_the_way = {up.as_posix() for name in self.named for up in Path(name, "x").parents}
        # With cats/1.jpg and dogs/1.jpg, a file's name alone does not say which photo it is.
        self.names_suffice = len({posixpath.basename(name) for name in names}) == len(names)
        self._scan("", 0)

    def _scan(self, folder: str, depth: int) -> None:
        parts = _fold(folder).split("/")
        for start in range(len(parts)):
            self.ending_in["/".join(parts[start:])].add(folder)
        try:
            items = list(os.scandir(self.root / folder))
        except OSError:  # not a folder after all, or not ours to read
            return
        for item in items:
            stem, dot, suffix = _fold(item.name).rpartition(".")
            if dot + suffix in IMAGE_SUFFIXES:
                self.is_link[folder, item.name] = item.is_symlink()
                coco_id = [str(int(match[1]))] if (match := _COCO_STEM.fullmatch(stem)) else []
                for key in {stem + dot + suffix, stem, *coco_id}:
                    self.called[key].append((folder, item.name))
            elif item.is_symlink() or item.is_dir():
                below = posixpath.join(folder, item.name)
                # People link the standard folders (val2014) to another disk. No other link leaves.
                is_plain = not item.is_symlink() or is_photo_folder(item.name)
                if _fold(below) in self.on_the_way:
                    if not is_plain:
                        inside(self.root, below)
                    self._scan(below, depth + 1)
                elif is_plain and depth < SEARCH_DEPTH and not item.name.startswith((".", "__")):
                    self._scan(below, depth + 1)

    def path(self, folder: str, file: str) -> Path:
        path = self.root / folder / file
        if not self.is_link[folder, file]:
            return path
        is_in_root = Path(os.path.realpath(path)).is_relative_to(os.path.realpath(self.root))
        return path if is_in_root else inside(path.parent, file)

    def rank(self, folder: str, split: str, wanted: set[str]) -> Ranks:
        """The folders on disk that the caption file could mean by `folder`."""
        held: dict[str, set[str]] = defaultdict(set)
        for name in wanted:
            for place, _ in self.called.get(name, []):
                held[place].add(name)
        places = set(held)
        if folder and _fold(folder) in self.ending_in:
            places &= self.ending_in[_fold(folder)]
        elif folder:
            places = {p for p in places if self.names_suffice and _fold(p) not in self.named}
        ranks = {
            place: (
                _fold(place) == _fold(folder),
                SPLIT_WORDS.get(posixpath.basename(place).lower()) == split,
                is_photo_folder(posixpath.basename(place)),
                len(held[place]),
                -place.count("/"),
            )
            for place in places
        }
        # A folder that repeats the best one's names holds other versions, such as masks.
        # It must not fill the best one's gaps.
        best = max(sorted(ranks), key=ranks.__getitem__, default="")
        return {
            place: rank
            for place, rank in ranks.items()
            if rank == ranks[best] or 2 * len(held[place] & held[best]) < len(held[place])
        }

    def search(self, name: str, ranks: Ranks) -> Path:
        file = posixpath.basename(name)
        found = [item for item in self.called.get(_fold(file), []) if item[0] in ranks]
        scores = {(place, real): (ranks[place], real == file) for place, real in found}
        top = max(scores.values(), default=None)
        best = [item for item in found if scores[item] == top]
        if len(best) > 1:
            choices = some(sorted(posixpath.join(*item) for item in best))
            raise DataError(f"{name!r} could be any of {choices}. Give its whole path.")
        if best:
            return self.path(*best[0])
        if os.path.lexists(self.root / name):  # with an extension that we do not know
            return inside(self.root, name)
        return self.root / name
