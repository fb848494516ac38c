"""The one training loop.

A step's examples, learning rate and random numbers follow from its number alone. So a checkpoint
needs only the weights and the optimizer for a resumed run to equal an unbroken one.
"""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator
from torch import nn

from richcap.models.adapters import trained_weights
from richcap.models.devices import pick_device
from richcap.processes import my_share
from richcap.progress import track
from richcap.training.checkpoint import History, restore_checkpoint, save_checkpoint
from richcap.training.schedule import Schedule


def train(
    objective: Any,
    examples: Sequence[Any],
    schedule: Schedule,
    validate: Callable[[int], dict[str, float]] | None = None,
    checkpoint: Path | None = None,
    checkpoint_seconds: float = 60.0,
    expect: Callable[[Sequence[Any]], None] | None = None,
) -> History:
    """Minimise `objective`, and return each step's loss with any validation scores.

    `objective` is a module such as `CaptionObjective`: called on a list of examples it gives a
    mean loss, and its `count` says how many things that mean is over. `validate` is given the
    number of steps taken so far. `expect` is told of examples a step before they are needed.
    """
    if not examples:
        raise ValueError("There is nothing to train on")
    on_cpu = pick_device().type == "cpu"
    # No mixed precision here: each model chooses its number type by device, and autocasts itself.
    accelerator = Accelerator(cpu=on_cpu, mixed_precision="no")
    model = accelerator.prepare_model(objective)
    optimizer, weights = _optimizer(objective, schedule), list(trained_weights(objective).values())
    steps, validate_at = schedule.steps(len(examples)), schedule.validation_steps(len(examples))

    def scores_after(taken: int) -> dict[str, float]:
        if validate is None or taken not in validate_at:
            return {}
        objective.eval()
        scores = validate(taken)
        objective.train()
        return scores

    def batch_at(step: int) -> list[Any]:
        return [examples[index] for index in schedule.batch_at(step, len(examples))]

    history = restore_checkpoint(checkpoint, objective, optimizer) if checkpoint else []
    history = history or [{"step": 0, **scores_after(0)}]
    saved_at = time.monotonic()
    objective.train()
    for step in track(range(len(history) - 1, steps), "Training steps"):
        if expect and step + 1 < steps:
            expect(my_share(batch_at(step + 1)))
        torch.manual_seed(hash((schedule.seed, step, accelerator.process_index)))
        batch = batch_at(step)
        loss = _add_up_gradients(accelerator, model, objective.count, batch, schedule.micro_batch)
        norm = float(accelerator.clip_grad_norm_(weights, schedule.clip))
        if not math.isfinite(loss + norm):
            raise FloatingPointError(
                f"Training stopped at step {step + 1}: the loss ({loss}) or its gradient ({norm}) "
                f"is not finite. Lower the learning rate ({schedule.lr}), or check the loss."
            )
        for group in optimizer.param_groups:
            group["lr"] = group["lr_ratio"] * schedule.lr_at(step, len(examples))
        optimizer.step()
        optimizer.zero_grad()
        history.append({"step": step + 1, "loss": loss, **scores_after(step + 1)})

        due = time.monotonic() - saved_at >= checkpoint_seconds
        if checkpoint and due and accelerator.is_main_process:
            save_checkpoint(checkpoint, objective, optimizer, history)
            saved_at = time.monotonic()
    objective.eval()
    return history


def _add_up_gradients(
    accelerator: Accelerator,
    model: Any,
    count: Callable[[Sequence[Any]], int],
    batch: list[Any],
    at_once: int | None,
) -> float:
    """Leave the gradient of the whole batch's mean loss on the weights, and return that loss.

    A part counts by its share of the batch's tokens. Averaging the parts' means instead would
    favour short captions, and make the result depend on how the batch was split.
    """
    total, mean = count(batch), torch.zeros((), device=accelerator.device)
    mine, at_once = my_share(batch), at_once or len(batch)
    parts = [mine[start : start + at_once] for start in range(0, len(mine), at_once)]
    # A process with no share of a short last batch must still join in, with no weight.
    weighted = [(part, count(part) / total) for part in parts] or [(batch[:1], 0.0)]
    for number, (part, weight) in enumerate(weighted, start=1):
        with nullcontext() if number == len(weighted) else accelerator.no_sync(model):
            loss = model(part) * weight
            accelerator.backward(loss * accelerator.num_processes)  # which averages over them
        mean += loss.detach()
    return float(accelerator.reduce(mean, "sum"))


def _optimizer(model: nn.Module, schedule: Schedule) -> torch.optim.AdamW:
    groups: dict[tuple[float, float], list[torch.Tensor]] = {}
    for name, weight in trained_weights(model).items():
        ratio = schedule.lora_b_ratio if "lora_B" in name else 1.0
        decay = schedule.weight_decay if weight.dim() > 1 else 0.0  # not on biases and norms
        groups.setdefault((ratio, decay), []).append(weight)
    return torch.optim.AdamW(
        [
            {"params": weights, "lr_ratio": ratio, "weight_decay": decay}
            for (ratio, decay), weights in groups.items()
        ],
        fused=True,
    )
