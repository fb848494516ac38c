"""Training the papers' two models on a GPU, beside the standard recipe. Without one, no rows."""

import math
import os
from collections.abc import Callable
from typing import Any

import torch

from bench_training import ours, peer, row
from full_size import blip2_opt, qwen_vl
from harness import Row, isolated

NONE = math.nan  # no target
STEPS = 20

# The model, the peer's batch of captions, and our settings: photos a step, photos at once, and the
# target with the cache warm. Each model's last setting is the one meant for a 16 GB card.
PLAN = [
    ("BLIP-2 2.7B", blip2_opt, 128, [(64, 64, 4), (16, 16, NONE), (16, 4, NONE)]),
    ("Qwen2.5-VL-3B", qwen_vl, 16, [(16, 16, NONE), (4, 1, NONE)]),
]


def with_gpu_peak(side: Callable[..., Any], *arguments: Any) -> tuple[dict[str, float], float]:
    os.environ.pop("RICHCAP_TEST_DATA", None)  # the random models know only the generated words
    return side(*arguments), torch.cuda.max_memory_reserved() / 2**20


def run() -> list[Row]:
    if not torch.cuda.is_available():
        return []
    found, workers = [], min(12, os.cpu_count() or 1)
    for name, build, peer_batch, settings in PLAN:
        work = peer, build, STEPS * peer_batch // 4, STEPS, peer_batch, workers
        (theirs, _), _ = isolated(with_gpu_peak, *work)
        for batch, at_once, target in settings:
            work = ours, build, STEPS * batch, batch, at_once
            (mine, peak_mb), _ = isolated(with_gpu_peak, *work)
            size = f"{batch} photos a step, {at_once} at once"
            found.append(row(name, "first", size, mine, theirs, peak_mb, NONE))
            found.append(row(name, "warm", size, mine, theirs, peak_mb, target))
    return found
