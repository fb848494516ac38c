"""Ways to break a run, and to tell whether it came out the same."""

import os
import resource
import signal
import sys
from collections import Counter
from contextlib import contextmanager, redirect_stdout
from functools import partial, wraps
from pathlib import Path

import pytest
import torch

from richcap import files
from richcap.experiment import Experiment, building
from richcap.files import read_json, write_json
from richcap.losses import hybrid_loss
from richcap.models.cache import FeatureCache
from richcap.runs import Run
from richcap.settings import Settings
from richcap.training import loop

STAGES = ["encoding", "training", "captioning", "saving", "half saved"]


def train_hybrid(parameters):
    """One run that goes through every stage, and saves weights to choose among."""
    settings = Settings.create(**parameters | {"start": "pretrained", "keep": "cider"})
    return Experiment(settings).train(partial(hybrid_loss, lam=0.5))


def checkpoint_every_step(patch):
    patch.setattr(building, "train", partial(loop.train, checkpoint_seconds=0))


def assert_same_run(folder, expected):
    """The same files and no others. Only the scorer's vectors may differ, in their last digits."""
    assert folder.name == expected.name
    names = {path.name for path in folder.iterdir()} - {".lock"}
    assert names == {path.name for path in expected.glob("[!.]*")}
    for name in ("adapter.safetensors", "captions.json", "history.json", "trained_on.json"):
        assert (folder / name).read_bytes() == (expected / name).read_bytes(), name
    metrics = read_json(expected / "metrics.json")
    assert read_json(folder / "metrics.json") == pytest.approx(metrics, rel=1e-6, abs=1e-5)


def cut_short(path, share=0.5):
    os.truncate(path, int(share * path.stat().st_size))


@contextmanager
def files_limited_to(size):
    """The kernel refuses to let any file grow past `size`, as it would on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


class Killer:
    """Counts the library's lines as they run, by stage, and sends SIGKILL at the chosen one."""

    def __init__(self, moment):
        self.moment, self.lines, self.stages = moment, Counter(), []

    def watch(self, patch):
        for owner, name, stage in [
            (FeatureCache, "fill", "encoding"),
            (building, "train", "training"),
            (building, "write_captions", "captioning"),
            (loop, "save_checkpoint", "saving"),
            (building, "save_adapter", "saving"),
            (building, "write_json", "saving"),
            (Run, "save_captions", "saving"),
            (Run, "finish", "saving"),
        ]:
            patch.setattr(owner, name, self._as_stage(stage, getattr(owner, name)))
        sys.settrace(self._on_call)

    def _as_stage(self, stage, function):
        @wraps(function)
        def staged(*arguments, **options):
            self.stages.append(stage)
            try:
                return function(*arguments, **options)
            finally:
                self.stages.pop()

        return staged

    def _on_call(self, frame, _event, _argument):
        module, name = frame.f_globals.get("__name__", ""), frame.f_code.co_name
        if not self.stages or not module.startswith("richcap."):
            return None
        if self.stages[-1] == "saving":
            counts = name in ("atomic", "finish")
        else:  # which lines of these run depends on the clock
            counts = module not in (files.__name__, "richcap.progress", "richcap.paths")
        return self._on_line if counts else None

    def _on_line(self, frame, event, _argument):
        if event == "line" and self.stages:
            scratch = frame.f_locals.get("scratch") if frame.f_code.co_name == "atomic" else None
            stage = "half saved" if scratch and scratch.exists() else self.stages[-1]
            if (stage, self.lines[stage]) == self.moment:
                print(f"Killed while {stage}.", flush=True)
                os.kill(os.getpid(), signal.SIGKILL)
            self.lines[stage] += 1
        return self._on_line


def run_in_child(parameters, folder, moment=None, counting=False):
    """A process of its own, with its cache, its runs and its log in `folder`."""
    folder, patch, killer = Path(folder), pytest.MonkeyPatch(), Killer(moment)
    folder.mkdir(exist_ok=True)
    torch.set_num_threads(1)  # a pool of threads does not survive a fork
    patch.setenv("RICHCAP_CACHE", str(folder / "cache"))
    checkpoint_every_step(patch)
    if moment or counting:
        killer.watch(patch)
    with (folder / "log.txt").open("a") as log, redirect_stdout(log):
        train_hybrid(parameters | {"output_dir": folder / "runs"})
    write_json(folder / "lines.json", killer.lines)
