"""Finding the same photo under several names."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path

from richcap.data.images import MAX_IMAGE_BYTES
from richcap.files import file_digest


def identical_files(paths: Sequence[Path]) -> list[list[int]]:
    """Groups of positions in `paths` whose files have the same bytes."""
    # Each test costs more than the one before, and few files are left for it.
    groups = [list(range(len(paths)))]
    for test in (_size, _opening, file_digest):
        groups = [found for group in groups for found in _alike(group, paths, test)]
    return groups


def _alike(
    group: Iterable[int], paths: Sequence[Path], test: Callable[[Path], Hashable]
) -> list[list[int]]:
    by_result = defaultdict(list)
    for position in group:
        try:
            by_result[test(paths[position])].append(position)
        except OSError:  # a missing file is a copy of nothing
            continue
    return [same for result, same in by_result.items() if len(same) > 1 and result is not None]


def _size(path: Path) -> int | None:
    size = path.stat().st_size
    return size if 0 < size <= MAX_IMAGE_BYTES else None


def _opening(path: Path) -> int:
    with path.open("rb") as file:
        return zlib.crc32(file.read(4096))
