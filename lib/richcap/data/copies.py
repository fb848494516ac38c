"""Finding the same photo under several names."""

import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from pathlib import Path

from PIL import Image

from richcap.data.images import MAX_IMAGE_BYTES, open_image, upright_rgb
from richcap.files import file_digest

THUMBNAIL_VERSION = 1  # thumbnails are cached: raise it when `thumbnail` changes
SIDE = 16  # of a thumbnail
# How far the thumbnails of one photo, saved twice, may differ, in levels out of 255.
MOST_ON_AVERAGE = 2.5
MOST_ANYWHERE = 16
LEAST_CONTRAST = 3 * MOST_ANYWHERE
LEAST_SIDE = 100  # pixels


def identical_files(paths: Sequence[Path]) -> list[list[int]]:
    """Groups of positions in `paths` whose files have the same bytes."""
    # Each test costs more than the one before, and few files are left for it.
    groups = [list(range(len(paths)))]
    for test in (_size, _opening, file_digest):
        groups = [found for group in groups for found in _alike(group, paths, test)]
    return groups


def thumbnail(path: Path) -> bytes:
    """A few hundred bytes that survive re-saving and resizing. Making them tests the whole file.

    Empty for a picture so small or so flat that others would match it by chance.
    """
    with open_image(path) as image:
        is_small = max(image.size) < LEAST_SIDE
        image.draft("RGB", (4 * SIDE, 4 * SIDE))  # a JPEG can be decoded small, in far less time
        small = upright_rgb(image).resize((SIDE, SIDE), Image.Resampling.BILINEAR)
    grey = small.convert("L").tobytes()
    return b"" if is_small or max(grey) - min(grey) < LEAST_CONTRAST else small.tobytes()


def similar_pictures(thumbnails: Sequence[bytes]) -> list[list[int]]:
    """Groups of positions whose thumbnails are all but equal. Crops and edits are not found."""
    positions = [position for position, small in enumerate(thumbnails) if small]
    if len(positions) < 2:
        return []

    import numpy as np
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    count = len(positions)
    pixels = np.frombuffer(b"".join(thumbnails), np.uint8).reshape(count, -1)
    # A tree over the colours of the four quarters finds candidates without trying every pair.
    quarters = pixels.reshape(-1, 2, SIDE // 2, 2, SIDE // 2, 3).mean((2, 4)).reshape(-1, 12)
    _, nearest = KDTree(quarters).query(quarters, k=6, distance_upper_bound=12)
    pairs = []
    for one, column in np.argwhere((nearest < count) & (nearest != np.arange(count)[:, None])):
        gap = np.abs(pixels[one].astype(int) - pixels[nearest[one, column]])
        if gap.mean() <= MOST_ON_AVERAGE and gap.max() <= MOST_ANYWHERE:
            pairs.append((one, nearest[one, column]))
    if not pairs:
        return []
    links = coo_array((np.ones(len(pairs)), tuple(np.transpose(pairs))), shape=(count, count))
    groups = defaultdict(list)
    for position, label in zip(positions, connected_components(links)[1], strict=True):
        groups[label].append(position)
    return [group for group in groups.values() if len(group) > 1]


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
