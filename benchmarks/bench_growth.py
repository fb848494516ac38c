"""Time and memory at ten times the photos or articles, through the functions that users call.

The models are small and random, so that what is measured is the plumbing around them. The peer
is an allowance: 11 times the small size's processor seconds, and 1.25 times its peak memory.
"""

import gc
import json
import os
import random
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from io import StringIO
from pathlib import Path

import numpy as np
from PIL import Image

from harness import Row, isolated
from richcap.data import audit, read_captions, write_csv
from workload import WORDS

MOST_TIME, MOST_MEMORY = 11, 1.25
WARM_UP = 20  # photos
SPLITS = ["train"] * 7 + ["val"] + ["test"] * 2

Door = Callable[[Path, Path, int], None]  # given the data's folder, the models', and the size


def generate(folder: Path, count: int) -> None:
    """`count` photos, each with five captions, an article, and two systems' captions."""
    folder.mkdir()
    chance, names = random.Random(count), [f"{number}.jpg" for number in range(count)]

    def text(words: int) -> str:
        return " ".join(chance.choices(WORDS, k=words))

    for number, name in enumerate(names):
        _photo([count, number]).save(folder / name)
    rows = [[name, text(10), SPLITS[n % 10]] for n, name in enumerate(names) for _ in range(5)]
    write_csv(folder / "metadata.csv", ["file_name", "text", "split"], rows)
    articles = {name: {"title": text(8), "content": text(600), "images": [name]} for name in names}
    (folder / "database.json").write_text(json.dumps(articles))
    for system, words in {"short": 4, "long": 14}.items():
        write_csv(folder / f"{system}.csv", ["id", "caption"], [[n, text(words)] for n in names])


def _photo(seed: list[int]) -> Image.Image:
    blocks = np.random.default_rng(seed).integers(256, size=(9, 12, 3), dtype=np.uint8)
    return Image.fromarray(blocks).resize((320, 240))


def save_models(folder: Path) -> None:
    sys.path.append(str(Path(__file__).parents[1] / "tests"))
    from transformers.utils import logging

    from support.tiny_models import save_tiny_model

    logging.disable_progress_bar()
    logging.set_verbosity_error()
    for kind in ("smolvlm", "siglip", "gpt2"):
        save_tiny_model(kind, folder / kind)


def experiment(data: Path, models: Path, count: int) -> None:
    from richcap.experiment import Experiment
    from richcap.settings import ALL, Settings

    kinds = {"model": "smolvlm", "scorer": "siglip", "language_model": "gpt2"}
    settings = Settings.create(
        **{name: str(models / kind) for name, kind in kinds.items()},
        **{f"{split}_photos": ALL for split in set(SPLITS)},
        preset="small",
        data=data / "metadata.csv",
        output_dir=tempfile.mkdtemp(prefix=f"runs-{count}-", dir=models),
        max_tokens=8,
        precision="float32",
    )
    assert len(Experiment(settings).mle().captions) == count // 5


def captioning(data: Path, models: Path, count: int) -> None:
    """With the adapter of the warm-up's experiment."""
    from richcap.describe import caption_photos

    run = min(models.glob(f"runs-{WARM_UP}-*/mle-*"))
    captions = caption_photos(data, run=run, precision="float32")
    assert len(captions.rows) == count and not captions.skipped


def data_audit(data: Path, models: Path, count: int) -> None:
    records = read_captions(data / "metadata.csv")
    assert len(records) == count and audit(records).empty


def retrieval(data: Path, models: Path, count: int, strangers: int = 0) -> None:
    """Read and index the archive. Ask for one photo in 50 by both methods."""
    from richcap.cian.settings import CianSettings

    siglip = str(models / "siglip")
    settings = CianSettings.create(
        data=data / "database.json", encoder=siglip, second_encoder=siglip, precision="float32"
    )
    archive = settings.load_archive()
    names = list(archive.articles)[::50]
    paths = [archive.image_paths[name] for name in names]
    for number in range(strangers):
        paths.append(models / f"stranger-{count}-{number}.jpg")
        _photo([0, number]).save(paths[-1])
    assert len(settings.retrieve(archive, paths, "paper")) == len(paths)
    found = [result.article_id for result in settings.retrieve(archive, paths)]
    assert found == names + [None] * strangers


def doubtful_retrieval(data: Path, models: Path, count: int) -> None:
    """A photo that is not in the archive is held against the keypoints of every image."""
    retrieval(data, models, count, strangers=1)


def error_analysis(data: Path, models: Path, count: int) -> None:
    from richcap.analysis import analyse_captions, read_system, write_cases
    from richcap.plots.error_report import save_report

    systems = {name: read_system(data / f"{name}.csv") for name in ("short", "long")}
    analysis = analyse_captions(systems, read_captions(data / "metadata.csv"))
    save_report(models / "report.html", [analysis], photos=count // 10)
    write_cases(models / "cases.csv", [analysis])
    assert len(analysis.photos) == count


DOORS: dict[str, tuple[Door, int, str]] = {  # with the small size, and what it counts
    "an experiment": (experiment, 100, "photos"),
    "captioning a folder": (captioning, 100, "photos"),
    "the data audit": (data_audit, 400, "photos"),
    "archive, index and retrieval": (retrieval, 400, "articles"),
    "retrieval by keypoints": (doubtful_retrieval, 40, "articles"),
    "error analysis": (error_analysis, 400, "photos"),
}


def cost(door: Door, folder: Path, count: int) -> float:
    """Processor seconds from an empty cache, once the imports and first calls are over."""
    os.environ["RICHCAP_CACHE"] = tempfile.mkdtemp(dir=folder)
    with redirect_stdout(StringIO()):
        door(folder / str(WARM_UP), folder / "models", WARM_UP)
        gc.collect()
        gc.freeze()  # or only the large size would pay for sweeping the imported libraries
        start = time.process_time()
        door(folder / str(count), folder / "models", count)
        return time.process_time() - start


def run() -> list[Row]:
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for count in {WARM_UP, *(n * small for _, small, _ in DOORS.values() for n in (1, 10))}:
            generate(folder / str(count), count)
        isolated(save_models, folder / "models")
        for name, (door, small, things) in DOORS.items():
            small_seconds, small_mb = isolated(cost, door, folder, small)
            seconds, mb = isolated(cost, door, folder, 10 * small)
            size, allowed = f"{10 * small:,} {things}, generated", MOST_TIME * small_seconds
            for kind, most, ratio in [
                ("time", MOST_TIME, allowed / seconds),
                ("memory", MOST_MEMORY, MOST_MEMORY * small_mb / mb),
            ]:
                work, peer = f"{name}, {kind} growth", f"{most} x ours at {small:,}"
                rows.append(Row(work, peer, size, ratio, 1, mb, seconds, allowed))
    return rows
