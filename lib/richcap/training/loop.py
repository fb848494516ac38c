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
from accelerate.utils import DistributedDataParallelKwargs
from torch import nn

from richcap.models.adapters import trained_weights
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
) -> History:
    """Minimise `objective`, and return each step's loss with any validation scores.

    `objective` is a module such as `CaptionObjective`: called on a list of examples it gives a
    mean loss, and its `count` says how many things that mean is over. `validate` is given the
    number of steps taken so far.
    """
    if not examples:
        raise ValueError("There is nothing to train on")
    options = DistributedDataParallelKwargs(broadcast_buffers=False)
    accelerator = Accelerator(mixed_precision="no", kwargs_handlers=[options])  # models autocast
    model = accelerator.prepare_model(objective)
    optimizer = _optimizer(objective, schedule)
    validate_at = schedule.validation_steps(len(examples))

    def scores_after(steps: int) -> dict[str, float]:
        objective.eval()
        return validate(steps) if validate and steps in validate_at else {}

    history = restore_checkpoint(checkpoint, objective, optimizer) if checkpoint else []
    history = history or [{"step": 0, **scores_after(0)}]
    saved_at = time.monotonic()
    for step in track(range(len(history) - 1, schedule.steps(len(examples))), "Training steps"):
        objective.train()
        torch.manual_seed(hash((schedule.seed, step, accelerator.process_index)))
        batch = [examples[index] for index in schedule.batch_at(step, len(examples))]
        loss = _add_up_gradients(accelerator, model, batch, schedule.micro_batch or len(batch))
        norm = float(accelerator.clip_grad_norm_(objective.parameters(), schedule.clip))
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
    accelerator: Accelerator, model: Any, batch: list[Any], at_once: int
) -> float:
    """Leave the gradient of the whole batch's mean loss on the weights, and return that loss.

    A part counts by its share of the batch's tokens. Averaging the parts' means instead would
    favour short captions, and make the result depend on how the batch was split.
    """
    count = accelerator.unwrap_model(model).count
    total, mean = count(batch), torch.zeros((), device=accelerator.device)
    mine = batch[accelerator.process_index :: accelerator.num_processes]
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
