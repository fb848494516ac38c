"""Which photos a preset works on, and the captions as a model is taught them."""

import math
import re
from dataclasses import replace
from pathlib import Path

from richcap.data.captions import read_captions
from richcap.data.checks import usable
from richcap.data.records import SPLITS, DataError, Record
from richcap.data.scenes import scene_records
from richcap.files import digest, file_digest, is_whole
from richcap.paths import data_dir
from richcap.processes import say

MAX_WORDS = 30


def load_records(preset: str, data: Path | None, counts: dict[str, int]) -> list[Record]:
    """All of `data` if it is given; else the drawn scenes or COCO, `counts` photos a split."""
    if data is not None:
        # Not the run's seed: every run on this data must be tested on the same photos.
        return read_captions(data, seed=0)
    if preset == "toy":
        return _whole_scenes(counts)

    from richcap.data import download_coco, download_coco_subset

    if preset == "small":
        train, val, test = (counts[split] for split in SPLITS)
        return read_captions(download_coco_subset(data_dir() / "coco", train, val, test))
    return read_captions(download_coco(data_dir() / "coco"))


def _whole_scenes(counts: dict[str, int]) -> list[Record]:
    """A picture that was cut short in the cache is drawn again, and not left out of the run."""
    records = scene_records(**counts)
    cut = [record.path for record in records if not is_whole(record.path)]
    for path in cut:
        path.unlink(missing_ok=True)
    return scene_records(**counts) if cut else records


def load_splits(preset: str, data: Path | None, counts: dict[str, int]) -> dict[str, list[Record]]:
    """The photos of a run."""
    return choose_splits(load_usable(preset, data, counts), counts)


def load_usable(preset: str, data: Path | None, counts: dict[str, int]) -> list[Record]:
    """As `load_records`, without the unreadable photos and those that leak between splits."""
    records, problems = usable(load_records(preset, data, counts))
    if len(problems):
        kinds = ", ".join(f"{n} {kind}" for kind, n in problems.problem.value_counts().items())
        say(f"Photos left out ({kinds}); 01_data.ipynb lists them.")
    return records


def choose_splits(records: list[Record], counts: dict[str, int]) -> dict[str, list[Record]]:
    """At most `counts` photos of each split: a fixed sample, which a larger count only adds to."""
    shuffled = sorted(records, key=lambda record: digest(record.id))
    splits = {name: [r for r in shuffled if r.split == name][: counts[name]] for name in SPLITS}
    for name, least in {"train": 1, "val": 2, "test": 2}.items():
        if len(splits[name]) < least:
            raise DataError(
                f"A run needs at least {least} usable {name} photos, and has {len(splits[name])}. "
                "01_data.ipynb shows what is in the data and what is wrong with it."
            )
    return splits


def longest_captions(records: list[Record], share: float) -> list[Record]:
    """The photos that have one of the longest `share` of all captions, with only those captions."""
    lengths = {text: len(training_text(text).split()) for r in records for text in r.captions}
    ranked = sorted((lengths[text] for r in records for text in r.captions), reverse=True)
    least = ranked[math.ceil(share * len(ranked)) - 1]  # those that tie with the last are kept
    kept = [replace(r, captions=[t for t in r.captions if lengths[t] >= least]) for r in records]
    return [record for record in kept if record.captions]


def fingerprint(records: list[Record]) -> str:
    """Changes when any id, caption or photo does, and not when the folder is moved."""
    return digest([[record.id, record.captions, file_digest(record.path)] for record in records])


def training_text(caption: str) -> str:
    """As in SMILE's recipe: lower case, no sentence marks, at most 30 words.

    Otherwise "A" and "a" would be different members of a caption's subset.
    """
    words = re.sub(r'[!"()*#;~]|[.:](?!\d)', " ", caption.lower()).split()
    return re.sub(r" (,|'s\b)", r"\1", " ".join(words[:MAX_WORDS]))
