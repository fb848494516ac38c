"""Notebooks that share a cache, an MLE run or a reference table."""

import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
import torch
from filelock import FileLock

from richcap import reference
from richcap.experiment import Experiment
from richcap.losses import hybrid_loss
from richcap.settings import Settings
from support.faults import assert_same_run

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "04_hybrid.ipynb"
LAMS = [0.5, 0.1]


@pytest.fixture
def one_thread(monkeypatch):
    """Here and in the notebooks, since the number of threads decides a sum's last digits."""
    before = torch.get_num_threads()
    for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS"):
        monkeypatch.setenv(name, "1")
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(before)


@pytest.mark.slow
def test_two_notebooks_build_their_mle_run_once_and_finish_as_they_would_alone(
    tiny_settings, tmp_path, monkeypatch, one_thread
):
    monkeypatch.setenv("RICHCAP_CACHE", str(tmp_path / "own cache"))
    alone = Experiment(Settings.create(**tiny_settings | {"output_dir": tmp_path / "alone"}))
    expected = [alone.mle(), *(alone.train(partial(hybrid_loss, lam=lam)) for lam in LAMS)]
    monkeypatch.setenv("RICHCAP_CACHE", str(tmp_path / "shared cache"))
    runs, logs = tiny_settings["output_dir"], [tmp_path / f"{lam}.log" for lam in LAMS]
    mle = runs / expected[0].folder.name
    mle.mkdir(parents=True)

    def start(lam, log):
        command = [sys.executable, "-m", "papermill", NOTEBOOK, f"{lam}.ipynb", "--log-output"]
        for name, value in (tiny_settings | {"lam": lam}).items():
            command += ["-p", name, str(value)]
        with log.open("w") as file:
            return subprocess.Popen(command, cwd=tmp_path, stdout=file, stderr=file)

    # The lock is held until both want the MLE run, so that they do meet.
    with ExitStack() as running, FileLock(mle / ".lock"):
        notebooks = [running.enter_context(start(*each)) for each in zip(LAMS, logs, strict=True)]
        while all(notebook.poll() is None for notebook in notebooks):
            if all("Waiting for it" in log.read_text() for log in logs):
                break
            time.sleep(0.1)
    shown = "".join(log.read_text() for log in logs)
    assert [notebook.returncode for notebook in notebooks] == [0, 0], shown
    assert shown.count(f"building {mle.name}. Waiting") == 2
    assert shown.count(f"Building {mle.name}") == 1
    assert len(list(runs.iterdir())) == 3
    for run in expected:
        assert_same_run(runs / run.folder.name, run.folder)


def test_rows_that_are_saved_at_once_are_all_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(reference, "reference_dir", lambda: tmp_path)
    read = reference.read_reference

    def slowly(name):
        table = read(name)
        time.sleep(0.02)  # time enough for the others to read the same rows
        return table

    def save(seed):
        reference.save_reference("trial", pd.DataFrame({"seed": [seed]}), ["seed"])

    monkeypatch.setattr(reference, "read_reference", slowly)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(save, range(4)))
    assert sorted(read("trial").seed) == [0, 1, 2, 3]
