"""A seeded split, by image, for data that lacks one."""

from dataclasses import replace

from richcap.data.copies import identical_files
from richcap.data.records import Record
from richcap.files import digest

HELD_OUT_SHARE = 0.1
MOST_HELD_OUT = 5000  # as in Karpathy's split of COCO


def held_out_size(images: int) -> int:
    """A tenth, but more of a small set: CIDEr and retrieval need at least two images."""
    least = max(min(10, images // 5), min(2, images // 3))
    return min(MOST_HELD_OUT, max(least, round(images * HELD_OUT_SHARE)))


def fill_splits(records: list[Record], seed: int) -> list[Record]:
    """Take whichever of val and test is missing out of train.

    The choice depends on the seed and the ids, not on their order. Copies of a photo move together.
    """
    present = {record.split for record in records}
    missing = [split for split in ("test", "val") if split not in present]
    if not missing or "train" not in present:
        return records

    copies = identical_files([record.path for record in records])
    copied = {position for group in copies for position in group}
    photos = copies + [[position] for position in range(len(records)) if position not in copied]
    photos = [group for group in photos if all(records[i].split == "train" for i in group)]
    photos.sort(key=lambda group: min(digest([seed, records[i].id]) for i in group))

    size, filled = held_out_size(len(photos)), list(records)
    for turn, split in enumerate(missing):
        for group in photos[turn * size : (turn + 1) * size]:
            for position in group:
                filled[position] = replace(records[position], split=split)
    return filled
