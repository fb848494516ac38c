"""Finding the same photo under several names."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path

from PIL import Image

from richcap.data.images import MAX_IMAGE_BYTES, open_image, upright_rgb
from richcap.files import file_digest

SIDE = 16  # of a thumbnail
# How far the thumbnails of one photo, saved twice, may differ, in levels out of 255.
MOST_ON_AVERAGE = 2.5
MOST_ANYWHERE = 16


def identical_files(paths: Sequence[Path]) -> list[list[int]]:
    """Groups of positions in `paths` whose files have the same bytes."""
    # Each test costs more than the one before, and few files are left for it.
    groups = [list(range(len(paths)))]
    for test in (_size, _opening, file_digest):
        groups = [found for group in groups for found in _alike(group, paths, test)]
    return groups


def thumbnail(path: Path) -> bytes:
    """A few hundred bytes that survive re-saving and resizing. Making them tests the whole file."""
    with open_image(path) as image:
        image.draft("RGB", (4 * SIDE, 4 * SIDE))  # a JPEG can be decoded small, in far less time
        return upright_rgb(image).resize((SIDE, SIDE), Image.Resampling.BILINEAR).tobytes()


def similar_pairs(thumbnails: Sequence[bytes]) -> list[tuple[int, int]]:
    """Pairs of positions whose thumbnails are all but equal. Crops and edits are not found."""
    import numpy as np
    from scipy.spatial import KDTree

    if len(thumbnails) < 2:
        return []
    pixels = np.frombuffer(b"".join(thumbnails), np.uint8).reshape(len(thumbnails), -1)
    # A tree over the colours of the four quarters finds candidates without trying every pair.
    quarters = pixels.reshape(-1, 2, SIDE // 2, 2, SIDE // 2, 3).mean((2, 4)).reshape(-1, 12)
    _, nearest = KDTree(quarters).query(quarters, k=6, distance_upper_bound=12)
    pairs = set()
    for one, column in np.argwhere(nearest < len(pixels)).tolist():
        other = int(nearest[one, column])
        gap = np.abs(pixels[one].astype(int) - pixels[other])
        if one != other and gap.mean() <= MOST_ON_AVERAGE and gap.max() <= MOST_ANYWHERE:
            pairs.add((min(one, other), max(one, other)))
    return sorted(pairs)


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
