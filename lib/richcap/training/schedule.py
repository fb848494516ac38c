"""How long to train, how fast, and on which examples at each step."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np


@dataclass(frozen=True)
class Schedule:
    epochs: int
    batch_size: int  # images in one optimizer step, over all processes
    lr: float
    micro_batch: int | None = None  # images in memory at once; gradients add up to the batch's
    warmup: float = 0.05  # share of the steps
    decay_per_epoch: float | None = None  # in place of the cosine
    weight_decay: float = 0.05
    clip: float = 1.0
    lora_b_ratio: float = 1.0  # LoRA+: the B matrices learn this many times as fast
    validations: int = 4  # evenly spaced, the last at the end; one more comes before step 1
    seed: int = 0

    def steps_per_epoch(self, examples: int) -> int:
        return math.ceil(examples / self.batch_size)

    def steps(self, examples: int) -> int:
        return self.epochs * self.steps_per_epoch(examples)

    def batch_at(self, step: int, examples: int) -> list[int]:
        """Which examples step `step` (from 0) takes. Nothing but the seed decides it."""
        epoch, within = divmod(step, self.steps_per_epoch(examples))
        start = within * self.batch_size
        return _shuffled(examples, self.seed, epoch)[start : start + self.batch_size].tolist()

    def lr_at(self, step: int, examples: int) -> float:
        steps = self.steps(examples)
        warmup_steps = math.ceil(self.warmup * steps)
        if step < warmup_steps:
            return self.lr * (step + 1) / warmup_steps
        if self.decay_per_epoch is not None:
            return self.lr * self.decay_per_epoch ** (step // self.steps_per_epoch(examples))
        return (
            self.lr * (1 + math.cos(math.pi * (step - warmup_steps) / (steps - warmup_steps))) / 2
        )

    def validation_steps(self, examples: int) -> set[int]:
        """After how many steps to validate."""
        if not self.validations:
            return set()
        return {self.steps(examples) * k // self.validations for k in range(self.validations + 1)}


@lru_cache(maxsize=1)
def _shuffled(examples: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(examples)
