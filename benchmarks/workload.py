"""Things to time on: real ones if RICHCAP_TEST_DATA names them, and otherwise generated ones."""

import os
import random
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

from richcap.cian.archive import read_archive
from richcap.cian.records import Article
from richcap.data import Record, read_captions
from richcap.paths import cache_dir

SCRATCH = "richcap-bench-"
VOCABULARY = """a the two man woman dog child people is are in on with of and at near red blue white
black small young ball water grass street table shirt sitting standing running holding playing"""
WORDS = VOCABULARY.split()


def data_name() -> str:
    return "COCO" if os.environ.get("RICHCAP_TEST_DATA") else "generated"


def photos(count: int, skip: int = 0) -> list[Record]:
    """Photos with five captions each."""
    if data_name() == "COCO":
        return read_captions(Path(os.environ["RICHCAP_TEST_DATA"]) / "coco")[skip : skip + count]
    return [_generated(number) for number in range(skip, skip + count)]


def articles(count: int, skip: int = 0) -> list[Article]:
    """OpenEvents' news, at its own mix of lengths. Without it, stretches of these docs."""
    chance = random.Random(0)
    if folder := os.environ.get("RICHCAP_TEST_DATA"):
        found = [*read_archive(Path(folder, "openevents")).articles.values()]
        chance.shuffle(found)
        return [article for article in found if len(article.body.split()) > 120][skip:][:count]
    pages = sorted(Path(__file__).parents[1].glob("docs/*.md"))
    lines = [line for page in pages for line in page.read_text(encoding="utf-8").splitlines()]
    words = " ".join(line for line in lines if line[:1].isalpha()).split()
    spans = [(chance.randrange(len(words) - 1500), chance.randint(150, 1500)) for _ in range(999)]
    texts = [" ".join(words[start : start + length]) for start, length in spans[skip:][:count]]
    return [Article(str(number), "Captioning", text) for number, text in enumerate(texts)]


def forget_features() -> None:
    """run.py gives the benchmarks a cache of their own. This makes the next encoding a cold one."""
    if not cache_dir().name.startswith(SCRATCH):
        raise RuntimeError("Start benchmarks with run.py, which keeps them out of your own cache")
    shutil.rmtree(cache_dir() / "features", ignore_errors=True)


def _generated(number: int) -> Record:
    """COCO's sizes: 640 x 480 pixels, and captions of 10.5 words give or take 2.5."""
    path, chance = cache_dir() / f"{number}.jpg", random.Random(number)
    blocks = np.random.default_rng(number).integers(256, size=(60, 80, 3), dtype=np.uint8)
    Image.fromarray(blocks).resize((640, 480)).save(path, quality=90)
    lengths = [8 + round(chance.expovariate(1 / 2.5)) for _ in range(5)]
    return Record(path.stem, path, [" ".join(chance.choices(WORDS, k=n)) for n in lengths], "train")
