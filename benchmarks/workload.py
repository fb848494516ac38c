"""Photos and captions to time things on, and a cache that starts empty."""

import os
import random
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

from richcap.data import Record, read_captions

VOCABULARY = """a the two man woman dog child people is are in on with of and at near red blue white
black small young ball water grass street table shirt sitting standing running holding playing"""
WORDS = VOCABULARY.split()


def data_name() -> str:
    return "COCO" if os.environ.get("RICHCAP_TEST_DATA") else "generated"


@contextmanager
def workload(count: int) -> Iterator[list[Record]]:
    """`count` photos with five captions each: real ones if RICHCAP_TEST_DATA names them."""
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RICHCAP_CACHE"] = scratch
        if data_name() == "COCO":
            yield read_captions(Path(os.environ["RICHCAP_TEST_DATA"]) / "coco")[:count]
        else:
            yield [_generated(Path(scratch), number) for number in range(count)]


def _generated(folder: Path, number: int) -> Record:
    """COCO's sizes: 640 x 480 pixels, and captions of 10.5 words give or take 2.5."""
    path, chance = folder / f"{number}.jpg", random.Random(number)
    blocks = np.random.default_rng(number).integers(256, size=(60, 80, 3), dtype=np.uint8)
    Image.fromarray(blocks).resize((640, 480)).save(path, quality=90)
    lengths = [8 + round(chance.expovariate(1 / 2.5)) for _ in range(5)]
    return Record(path.stem, path, [" ".join(chance.choices(WORDS, k=n)) for n in lengths], "train")
