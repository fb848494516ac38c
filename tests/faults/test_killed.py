"""A run that is killed goes on to the result of an unbroken one."""

import multiprocessing
import signal
import sys
from random import Random

import pytest
import torch

from richcap.data import write_csv
from richcap.files import read_json
from richcap.models.cache import FeatureCache
from richcap.training import room
from support.faults import STAGES, assert_same_run, cut_short, run_in_child, train_hybrid
from support.tiny_models import save_noise_photos


@pytest.fixture
def parameters(tiny_settings, tmp_path):
    """Enough photos for three batches of encoding, and six steps."""
    paths = save_noise_photos(tmp_path / "more photos", 20)
    splits = ["train"] * 12 + ["val"] * 3 + ["test"] * 5
    rows = [
        [path.name, f"{start} photo {path.stem}", split]
        for path, split in zip(paths, splits, strict=True)
        for start in ("a", "the best")
    ]
    write_csv(paths[0].with_name("metadata.csv"), ["file_name", "text", "split"], rows)
    return tiny_settings | {"data": paths[0].parent, "validations": 2}


@pytest.mark.slow
def test_a_run_killed_at_twenty_moments_resumes_to_the_unbroken_result(parameters, tmp_path):
    before = set(sys.modules)
    train_hybrid(parameters)  # to learn what a run imports, which the 41 processes then share
    context = multiprocessing.get_context("forkserver")
    ours = [name for name in before if name.startswith(("richcap.", "transformers.models."))]
    context.set_forkserver_preload(["pytest", *sorted({*ours, *set(sys.modules) - before})])

    def exit_code(folder, **options):
        child = context.Process(target=run_in_child, args=(parameters, folder), kwargs=options)
        child.start()
        child.join()
        return child.exitcode

    assert exit_code(tmp_path / "unbroken", counting=True) == 0
    (expected,) = (tmp_path / "unbroken" / "runs").iterdir()
    lines, chance, logs = read_json(tmp_path / "unbroken" / "lines.json"), Random(0), {}
    for stage in STAGES:
        for quarter in range(4):  # one random moment in each quarter of the stage
            moment = stage, int((quarter + chance.random()) / 4 * lines[stage])
            folder = tmp_path / f"{stage} {quarter}"
            assert exit_code(folder, moment=moment) == -signal.SIGKILL, moment
            scratch = list(folder.glob("runs/*/.????????.*"))
            assert bool(scratch) == (stage == "half saved")
            for path in scratch:
                cut_short(path)

            assert exit_code(folder) == 0, moment
            assert_same_run(folder / "runs" / expected.name, expected)
            logs[stage, quarter] = (folder / "log.txt").read_text()
            assert f"Killed while {stage}." in logs[stage, quarter]
    assert all("Resuming" in logs["training", quarter] for quarter in (1, 2, 3))
    assert not any("damaged" in log for log in logs.values())


class ByBatch:
    """Features that show which batch they were encoded in, as real ones do in their last digits."""

    identity = {"features": "by batch"}

    def prepare(self, image):
        return float(sum(image.getpixel((0, 0))))

    def encode(self, prepared):
        return torch.tensor([[own, sum(prepared)] for own in prepared])


def test_a_kill_within_a_batch_changes_no_photos_features(photos, tmp_path, monkeypatch):
    monkeypatch.setenv("RICHCAP_CACHE", str(tmp_path))
    monkeypatch.setattr(room, "SPARE_DISK", 0)
    cache = FeatureCache(ByBatch(), batch_size=4)
    room.cache_if_it_fits(cache, photos)
    expected = torch.stack(cache.batch(photos))
    for saved in range(len(photos)):
        for photo in photos[saved:]:
            cache._file(photo).unlink()
        room.cache_if_it_fits(cache, photos)
        assert torch.stack(cache.batch(photos)).equal(expected)
