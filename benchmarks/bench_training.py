"""Training SmolVLM-256M at lam 0.5, beside the standard recipe. Both use one 512 px tile."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch.utils.data import DataLoader

from harness import Row, isolated, timed
from richcap.losses import hybrid_loss, mle_loss
from richcap.models.adapters import add_adapter
from richcap.models.captioner import Captioner
from richcap.models.loading import load_captioner
from richcap.settings import PRESETS
from richcap.training.loop import train
from richcap.training.objective import CaptionObjective, Example, examples_of
from richcap.training.schedule import Schedule
from standard import Collate, StandardRecipe
from workload import data_name, workload

RANK = 16
Build = Callable[[], Captioner]


def ours(build: Build, photos: int, batch: int, micro_batch: int | None = None) -> dict[str, float]:
    """Seconds a caption in a first epoch and in a later one, and the untrained loss on a photo."""
    with workload(batch + photos) as records:
        captioner = build()
        add_adapter(captioner, RANK)
        examples = examples_of(records, captioner.default_prompt)
        with torch.no_grad():
            check = CaptionObjective(captioner, mle_loss).eval()(examples[:1]).item()
        objective = CaptionObjective(captioner, partial(hybrid_loss, lam=0.5))

        def epoch(part: list[Example]) -> None:
            captioner.features.fill([example.path for example in part])
            train(objective, part, Schedule(1, batch, 1e-4, micro_batch))

        epoch(examples[:batch])  # other photos, to warm up the kernels as the peer does
        captions = sum(len(example.captions) for example in examples[batch:])
        first, warm = (timed(epoch, examples[batch:])[1] / captions for _ in range(2))
        return {"first": first, "warm": warm, "check": check}


def peer(build: Build, steps: int, batch: int, workers: int = 0) -> dict[str, float]:
    """Seconds a caption, which is the same in every epoch, and the untrained loss on a photo."""
    with workload(math.ceil((1 + steps) * batch / 5)) as records:
        captioner = build()
        collate, examples = Collate(captioner), examples_of(records, captioner.default_prompt)
        pairs = [(example.path, caption) for example in examples for caption in example.captions]
        recipe = StandardRecipe(captioner, RANK)
        with torch.no_grad():
            recipe.model.eval()
            check = recipe.loss(collate(pairs[: len(examples[0].captions)])).item()
        torch.manual_seed(0)
        batches = iter(DataLoader(pairs, batch, True, collate_fn=collate, num_workers=workers))
        recipe.step(next(batches))
        _, seconds = timed(lambda: [recipe.step(next(batches)) for _ in range(steps)])
        return {"any": seconds / (steps * batch), "check": check}


def rows(
    model: str,
    size: str,
    mine: dict[str, float],
    theirs: dict[str, float],
    peak_mb: float,
    targets: tuple[float, float],
) -> list[Row]:
    """Seconds are for 1,000 captions."""
    if not math.isclose(mine["check"], theirs["check"], rel_tol=0.02):
        raise AssertionError(f"The losses differ: {mine['check']} and {theirs['check']}")
    works = {"first": "first epoch with encoding", "warm": "cache warm"}
    return [
        Row(
            f"training {model}, {work}",
            "transformers + PEFT",
            size,
            theirs["any"] / mine[key],
            target,
            peak_mb,
            1000 * mine[key],
            1000 * theirs["any"],
        )
        for (key, work), target in zip(works.items(), targets, strict=True)
    ]


def run() -> list[Row]:
    build = partial(load_captioner, PRESETS["small"]["model"])
    mine, peak_mb = isolated(ours, build, 48, PRESETS["small"]["batch_size"])
    theirs, _ = isolated(peer, build, 5, 8)
    return rows("SmolVLM-256M", f"48 {data_name()} photos", mine, theirs, peak_mb, (4, 15))
