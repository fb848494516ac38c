"""Train the toy's two frozen parts, each by itself, as the real BLIP-2's were.

The image encoder learns to recognise details, and the language model to describe a scene that it
is told about in words. Neither meets the other: connecting them is the job of the MLE run.
"""

import random
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.utils import logging

from richcap.data import scenes
from richcap.files import atomic
from richcap.losses import IGNORE, mle_loss
from richcap.models.blip2 import Blip2Captioner
from richcap.processes import is_main
from richcap.toy.tiny_blip2 import tiny_blip2
from richcap.training.loop import train
from richcap.training.schedule import Schedule

NAMES = [f"pretraining-{number}" for number in range(4000)]  # none is in the toy data set
PROMPT = Blip2Captioner.default_prompt


def pretrain(folder: Path) -> None:
    torch.manual_seed(0)
    words = [*PROMPT.split(), *scenes.OTHER_WORDS, *scenes.DETAIL_WORDS]
    model, processor = tiny_blip2(words, scenes.SIDE, queries=len(scenes.WORDS))
    numbers = range(len(NAMES))
    seeing = Recognise(model.vision_model, processor.image_processor)
    train(seeing, numbers, Schedule(epochs=12, batch_size=64, lr=4e-3))
    writing = Describe(model.language_model, processor.tokenizer)
    train(writing, numbers, Schedule(epochs=3, batch_size=48, lr=3e-3))
    logging.disable_progress_bar()
    if is_main():
        with atomic(folder) as scratch:
            model.save_pretrained(scratch)
            processor.save_pretrained(scratch)


class Recognise(nn.Module):
    """Which detail words are true of this picture? The layer that answers is thrown away."""

    count = staticmethod(len)

    def __init__(self, encoder: Any, image_processor: Any) -> None:
        super().__init__()
        self.encoder = encoder
        self.answer = nn.Linear(encoder.config.hidden_size, len(scenes.DETAIL_WORDS))
        pictures = [scenes.draw_scene(name) for name in NAMES]
        self.pixels = image_processor(pictures, return_tensors="pt").pixel_values
        truths = map(scenes.true_details, NAMES)
        self.truth = torch.tensor([[word in t for word in scenes.DETAIL_WORDS] for t in truths])

    def forward(self, batch: list[int]) -> Tensor:
        device = self.encoder.device
        features = self.encoder(self.pixels[batch].to(device)).last_hidden_state
        logits = self.answer(features.mean(dim=1))
        return functional.binary_cross_entropy_with_logits(logits, self.truth[batch].to(logits))


class Describe(nn.Module):
    """Write a caption after reading the scene's details, which stand where the queries will."""

    def __init__(self, language_model: Any, tokenizer: Any) -> None:
        super().__init__()
        self.language_model = language_model
        chance, made = random.Random(0), [scenes.make_scene(name) for name in NAMES]
        openings = [f"{' '.join(scene.values())} <s> {PROMPT} " for scene in made]
        texts = [o + scenes.describe(s, chance) + "\n" for o, s in zip(openings, made, strict=True)]
        self.ids = tokenizer(texts, add_special_tokens=False, padding=True, return_tensors="pt")[
            "input_ids"
        ]
        self.labels = self.ids.masked_fill(self.ids == tokenizer.pad_token_id, IGNORE)
        self.labels[:, : len(openings[0].split())] = IGNORE

    def count(self, batch: list[int]) -> int:
        return int((self.labels[batch] != IGNORE).sum())

    def forward(self, batch: list[int]) -> Tensor:
        device = self.language_model.device
        logits = self.language_model(self.ids[batch, :-1].to(device), use_cache=False).logits
        return mle_loss(logits, self.labels[batch, 1:].to(device))
