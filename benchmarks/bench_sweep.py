"""The nine runs of 05_tradeoff from nothing, beside the standard recipe and pycocoevalcap.

Ours is timed whole, with its model loads, validation, self-retrieval and perplexity. The peer
trains, captions the validation and test photos once, and scores; a slice is timed and scaled.
"""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import bench_metrics
import bench_training
from arithmetic import operations, share
from harness import Row, isolated, timed
from richcap.data import Record, write_csv
from richcap.models.loading import borrow_captioner
from richcap.runs import open_run
from richcap.study.settings import LAMS, StudySettings
from richcap.study.study import Study
from standard import SMOLVLM, choose_attention, from_pixels, generate, plain_smolvlm
from workload import data_name, forget_features, photos

SIZES = ((8, 2, 8), (80, 8, 80))  # training, validation and test photos, as 1,000 : 100 : 1,000
SLICE = 8  # photos that the peer captions


def save_data(folder: Path, counts: tuple[int, int, int]) -> list[Record]:
    """A data set as a user would give it. Returns its test photos."""
    records = photos(sum(counts))
    splits = np.repeat(["train", "val", "test"], counts)
    rows = []
    for record, split in zip(records, splits, strict=True):
        (folder / record.path.name).write_bytes(record.path.read_bytes())
        rows += [[record.path.name, caption, split] for caption in record.captions]
    write_csv(folder / "metadata.csv", ["file_name", "text", "split"], rows)
    return records[-counts[2] :]


def ours(data: Path, output_dir: Path) -> tuple[list[Path], bench_metrics.Captions, float, float]:
    """The runs' folders, the MLE run's captions, the seconds, and the share of the rate."""

    def sweep() -> tuple[Study, list[Path]]:
        study = Study(StudySettings.create(preset="small", data=data, output_dir=output_dir))
        return study, [study.at(lam).folder for lam in LAMS]

    forget_features()
    (study, folders), seconds = timed(sweep)
    captioner, count = borrow_captioner(SMOLVLM), sum(map(len, study.experiment.splits.values()))
    one_photo = operations(captioner.encode, [captioner.prepare(Image.new("RGB", (64, 64)))])
    reached = share(one_photo * count + operations(study.at, 0.6) * len(LAMS), seconds)
    return folders, (study.at(1).captions, study.test.references), seconds, reached


def peer_captioning(paths: list[Path], adapter: Path) -> float:
    """Seconds a photo."""
    captioner = plain_smolvlm(adapter=adapter)

    def write(batch: list[Path], tokens: int) -> None:
        inputs = from_pixels(captioner, batch, captioner.default_prompt)
        generate(captioner, inputs, num_beams=3, max_new_tokens=tokens)

    choose_attention(captioner.model, lambda: write(paths[:1], 8))
    return timed(write, paths, 75)[1] / len(paths)


def compare(counts: tuple[int, int, int], training: float) -> Row:
    with tempfile.TemporaryDirectory() as data, tempfile.TemporaryDirectory() as output_dir:
        test = save_data(Path(data), counts)
        (folders, captions, seconds, reached), peak_mb = isolated(
            ours, Path(data), Path(output_dir)
        )
        mle, middle = open_run(folders[0]), open_run(folders[LAMS.index(0.5)])
        captioning, _ = isolated(peer_captioning, [r.path for r in test[:SLICE]], middle.adapter)
        (scores, scoring), _ = isolated(timed, bench_metrics.theirs, *captions)
        np.testing.assert_allclose([mle.metrics[n] for n in bench_metrics.NAMES], scores, atol=1e-5)
    training *= sum(len(record.captions) for record in photos(counts[0]))
    peer_seconds = len(LAMS) * (training + captioning * sum(counts[1:]) + scoring)
    size = "{} + {} + {} {} photos".format(*counts, data_name())
    names = "a sweep of nine lams", "transformers + PEFT, pycocoevalcap", size
    agreement = "the same BLEU, ROUGE-L and CIDEr"
    return Row(
        *names, peer_seconds / seconds, 12, peak_mb, seconds, peer_seconds, reached, agreement
    )


def run() -> list[Row]:
    steps = bench_training.PEER_STEPS, bench_training.PEER_BATCH
    training, _ = isolated(bench_training.peer, plain_smolvlm, max(SIZES)[0], *steps)
    return [compare(counts, training["any"]) for counts in SIZES]
