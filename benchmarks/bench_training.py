"""Training SmolVLM-256M at lam 0.5, beside the standard recipe. Both use one 512 px tile."""

import math
import random
from collections.abc import Callable
from functools import partial

import torch
from torch.utils.data import DataLoader

from arithmetic import operations, share
from harness import Row, isolated, timed
from richcap.losses import hybrid_loss, mle_loss
from richcap.models.adapters import add_adapter
from richcap.models.captioner import Captioner
from richcap.models.loading import load_captioner
from richcap.settings import PRESETS
from richcap.training.loop import train
from richcap.training.objective import CaptionObjective, Example, examples_of
from richcap.training.schedule import Schedule
from standard import (
    SMOLVLM,
    CachedCollate,
    Collate,
    StandardRecipe,
    choose_attention,
    plain_smolvlm,
)
from workload import data_name, forget_features, photos

SIZES = (16, 160)  # photos
RANK, BATCH = 16, PRESETS["small"]["batch_size"]
# The peer's time a caption does not depend on how many there are. With pixels, a batch of more
# than 4 slows it on a CPU.
PEER_BATCH, PEER_STEPS = 4, 10
WORKS = {"first": "first epoch with encoding", "warm": "cache warm"}

Build = Callable[[], Captioner]
Found = dict[str, float]


def ours(build: Build, count: int, batch: int, micro_batch: int | None = None) -> Found:
    """Seconds a caption in a first epoch and in a later one, and the untrained loss on a photo."""
    forget_features()
    captioner = build()
    add_adapter(captioner, RANK)
    examples = examples_of(photos(count + batch), captioner.default_prompt)
    examples, spare = examples[:count], examples[count:]
    with torch.no_grad():
        found = {"check": CaptionObjective(captioner, mle_loss).eval()(examples[:1]).item()}
    forget_features()
    objective = CaptionObjective(captioner, partial(hybrid_loss, lam=0.5))

    def encode(part: list[Example]) -> None:
        captioner.features.fill([example.path for example in part])

    def epoch(part: list[Example]) -> None:
        encode(part)
        train(objective, part, Schedule(1, batch, 1e-4, micro_batch))

    # Other photos, to count the arithmetic and to warm up the kernels as the peer does.
    encoding, training = (operations(work, spare) * count / batch for work in (encode, epoch))
    captions = sum(len(example.captions) for example in examples)
    for work, done in [("first", encoding + training), ("warm", training)]:
        seconds = timed(epoch, examples)[1]
        found |= {work: seconds / captions, f"{work}_share": share(done, seconds)}
    return found


def peer(
    build: Build, count: int, steps: int, batch: int, workers: int = 0, cached: bool = False
) -> Found:
    """Seconds a caption, which is the same in every epoch, and the untrained loss on a photo."""
    captioner = build()
    examples = examples_of(photos(count), captioner.default_prompt)
    collate = CachedCollate(captioner) if cached else Collate(captioner)
    pairs = [(example.path, caption) for example in examples for caption in example.captions]
    recipe = StandardRecipe(captioner, RANK)
    with torch.no_grad():
        recipe.model.eval()
        check = recipe.loss(collate(pairs[: len(examples[0].captions)])).item()
    random.Random(0).shuffle(pairs)
    choose_attention(captioner.model, lambda: recipe.step(collate(pairs[-batch:])))
    batches = iter(DataLoader(pairs, batch, collate_fn=collate, num_workers=workers))
    if workers:
        recipe.step(next(batches))  # they take a while to start
    _, seconds = timed(lambda: [recipe.step(next(batches)) for _ in range(steps)])
    return {"any": seconds / (steps * batch), "check": check, "cached": cached}


def row(
    model: str, work: str, size: str, mine: Found, theirs: Found, peak_mb: float, target: float
) -> Row:
    """Seconds are for 1,000 captions."""
    losses = f"losses {mine['check']:.3f} and {theirs['check']:.3f}"
    if not math.isclose(mine["check"], theirs["check"], rel_tol=0.02):
        raise AssertionError(f"The two sides disagree: {losses}")
    return Row(
        f"training {model}, {WORKS[work]}",
        "transformers + PEFT" + (", from cached features" if theirs["cached"] else ""),
        size,
        theirs["any"] / mine[work],
        target,
        peak_mb,
        1000 * mine[work],
        1000 * theirs["any"],
        mine[f"{work}_share"],
        losses,
    )


def run() -> list[Row]:
    rows = []
    for count in SIZES:
        mine, peak_mb = isolated(ours, partial(load_captioner, SMOLVLM), count, BATCH)
        usual, _ = isolated(peer, plain_smolvlm, count, PEER_STEPS, PEER_BATCH)
        cached, _ = isolated(peer, plain_smolvlm, count, PEER_STEPS, 2 * PEER_BATCH, 0, True)
        size = f"{count} {data_name()} photos"
        for work, theirs, target in [("warm", usual, 25), ("warm", cached, 3), ("first", usual, 5)]:
            rows.append(row("SmolVLM-256M", work, size, mine, theirs, peak_mb, target))
    return rows
