"""COCO with Karpathy's splits: a few photos one by one, or all of them from the archives."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import quote

from richcap.data.captions import full_path
from richcap.data.confine import inside
from richcap.data.download import download, download_checked, extract, one_writer
from richcap.data.formats.rows import json_entries
from richcap.data.images import MAX_IMAGE_BYTES, load_image
from richcap.data.records import SPLITS, DataError
from richcap.data.text import read_json
from richcap.files import digest, write_json
from richcap.progress import track

PHOTO_ARCHIVES = ("zips/train2014.zip", "zips/val2014.zip")
INSTANCES_ARCHIVE = "annotations/annotations_trainval2014.zip"
CONNECTIONS = 8
MD5 = {
    "coco_karpathy_train.json": "aa31ac474cf6250ebb81d18348a07ed8",
    "coco_karpathy_val.json": "b273847456ef5580e33713b1f7de52a0",
    "coco_karpathy_test.json": "3ff34b0ef2db02d01c37399f6a2a6cd1",
    "train2014.zip": "0da8c0bd3d6becc4dcb32757491aca88",
    "val2014.zip": "a3d79f5ed8d289b7a7554ce06a5782b3",
    "annotations_trainval2014.zip": "0a379cfc70b0e71301e0f377548639bd",
}


@dataclass(frozen=True)
class CocoSource:
    """Where COCO is published. Change the addresses to use a mirror."""

    captions: str = "https://storage.googleapis.com/sfr-vision-language-research/datasets"
    images: str = "http://images.cocodataset.org"
    md5: Mapping[str, str] = field(default_factory=MD5.copy)


PUBLISHED = CocoSource()


def download_coco(folder: Path | str, source: CocoSource = PUBLISHED) -> Path:
    """All 123,287 photos, their captions and their masks. Returns a folder for `read_captions`."""
    folder = full_path(folder)
    with one_writer(folder):
        for split in SPLITS:
            _caption_file(folder, split, source)
        for archive in (INSTANCES_ARCHIVE, *PHOTO_ARCHIVES):
            _unpack(folder, archive, source)
    return folder


def download_coco_subset(
    folder: Path | str,
    train: int,
    val: int,
    test: int,
    instances: bool = False,
    source: CocoSource = PUBLISHED,
) -> Path:
    """So many photos from each of Karpathy's splits. Returns a file for `read_captions`.

    The choice is the same for everyone, and a larger subset contains the smaller ones.
    `instances` adds the archive of masks and object labels.
    """
    if min(train, val, test) < 1:
        raise ValueError(f"Each split needs at least one photo, not {train}, {val} and {test}.")
    folder = full_path(folder)
    subset = folder / f"subset_{train}_{val}_{test}.json"
    with one_writer(folder):
        if subset.exists():
            rows = read_json(subset)
        else:
            counts = zip(SPLITS, (train, val, test), strict=True)
            rows = [row for split, count in counts for row in _choose(folder, split, count, source)]
        _fetch_photos(folder, [row["image"] for row in rows], source)
        if instances:
            _unpack(folder, INSTANCES_ARCHIVE, source)
        if not subset.exists():  # last, so that it stands for a finished download
            write_json(subset, rows)
    return subset


def _caption_file(folder: Path, split: str, source: CocoSource) -> Path:
    name = f"coco_karpathy_{split}.json"
    url = f"{source.captions}/{name}"
    return download_checked(url, folder / "annotations" / name, source.md5[name])


def _choose(folder: Path, split: str, count: int, source: CocoSource) -> list[dict]:
    file = _caption_file(folder, split, source)
    rows: dict[str, dict] = {}
    for entry in json_entries(read_json(file), file):
        new = {"image_id": entry.id, "image": entry.name, "split": split, "caption": []}
        rows.setdefault(entry.id, new)["caption"] += entry.captions
    if count > len(rows):
        raise DataError(f"COCO's {split} split has {len(rows):,} photos, not {count:,}.")
    # The files' own order groups similar scenes, so the first rows would be a poor sample.
    return [rows[image_id] for image_id in sorted(rows, key=digest)[:count]]


def _fetch_photos(folder: Path, names: list[str], source: CocoSource) -> None:
    def fetch(name: str) -> Path:
        # Single photos have no published checksum. Decoding one shows that it arrived whole.
        return download(
            f"{source.images}/{quote(name)}", targets[name], load_image, MAX_IMAGE_BYTES
        )

    targets = {name: inside(folder, name, "COCO's captions") for name in names}
    lacking = [name for name, target in targets.items() if not target.exists()]
    with ThreadPoolExecutor(CONNECTIONS) as pool:
        try:
            list(track(pool.map(fetch, lacking), "Downloading photos", len(lacking)))
        finally:
            pool.shutdown(cancel_futures=True)


def _unpack(folder: Path, address: str, source: CocoSource) -> None:
    name = address.rpartition("/")[2]
    done = folder / "zips" / f"{name}.unpacked"  # lets people delete the archive afterwards
    if not done.exists():
        url = f"{source.images}/{address}"
        extract(download_checked(url, folder / "zips" / name, source.md5[name]), folder)
        done.touch()
