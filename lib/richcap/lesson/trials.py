"""Train the pocket captioner on the drawn scenes, and mark its captions. Nothing is saved."""

import random
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from richcap.data import scenes as drawn
from richcap.lesson.pocket import VOCABULARY, PocketCaptioner
from richcap.lesson.words import Loss, encode
from richcap.losses import IGNORE, mle_loss, smile_loss
from richcap.metrics.details import score_details
from richcap.training.loop import train
from richcap.training.schedule import Schedule

REFERENCES = 5  # for each picture
IN_PLAIN_SIGHT = ["shape", "colour", "size", "ground"]
CAN_BE_HIDDEN = ["pattern", "behind", "shade"]


@dataclass(frozen=True)
class Scenes:
    names: list[str]
    pixels: Tensor  # (pictures, 3, side, side)
    labels: Tensor  # (pictures, references, time)


def draw_scenes(names: Sequence[str]) -> Scenes:
    """The pictures with these names, each with five true captions."""
    captions = []
    for name in names:
        scene, chance = drawn.make_scene(name), random.Random(f"captions {name}")
        captions += [drawn.describe(scene, chance) for _ in range(REFERENCES)]
    pixels = torch.from_numpy(np.stack([np.asarray(drawn.draw_scene(name)) for name in names]))
    labels = encode(captions, VOCABULARY).unflatten(0, (len(names), REFERENCES))
    return Scenes(list(names), pixels.permute(0, 3, 1, 2) / 255 - 0.5, labels)


def train_from_scratch(scenes: Scenes, loss: Loss, seed: int) -> PocketCaptioner:
    """A new captioner, which learns both to see and to write."""
    torch.manual_seed(seed)
    model = PocketCaptioner()
    objective = _Objective(model, model.eye, scenes.pixels, scenes.labels, loss)
    train(
        objective, range(len(scenes.names)), Schedule(epochs=8, batch_size=32, lr=1e-2, seed=seed)
    )
    return model.cpu()


def train_further(start: PocketCaptioner, scenes: Scenes, loss: Loss, seed: int) -> PocketCaptioner:
    """A copy of `start` with more training. The eye is frozen, so it looks at each picture once."""
    model = deepcopy(start)
    model.eye.requires_grad_(False)
    objective = _Objective(model, nn.Identity(), model.eye(scenes.pixels), scenes.labels, loss)
    train(
        objective, range(len(scenes.names)), Schedule(epochs=3, batch_size=32, lr=3e-3, seed=seed)
    )
    return model.cpu()


class _Objective(nn.Module):
    """What the training loop minimises. An example is the number of a picture."""

    def __init__(
        self, model: PocketCaptioner, look: nn.Module, inputs: Tensor, labels: Tensor, loss: Loss
    ) -> None:
        super().__init__()
        self.model, self.look, self.loss = model, look, loss
        self.inputs, self.labels = nn.Buffer(inputs), nn.Buffer(labels)  # they follow it to a GPU

    def count(self, batch: list[int]) -> int:
        return int((self.labels[batch] != IGNORE).sum())

    def forward(self, batch: list[int]) -> Tensor:
        seen = self.look(self.inputs[batch])
        return self.loss(*_read_references(self.model, seen, self.labels[batch]))


def _read_references(model: PocketCaptioner, seen: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Logits and labels with one caption a row, which is how a loss knows each one's own words."""
    labels = labels.flatten(0, 1)
    return model(seen.repeat_interleave(REFERENCES, dim=0), labels), labels


@torch.no_grad()
def write_captions(model: PocketCaptioner, scenes: Scenes) -> dict[str, str]:
    return dict(zip(scenes.names, model.write(model.eye(scenes.pixels)), strict=True))


@torch.no_grad()
def score(model: PocketCaptioner, scenes: Scenes) -> dict[str, float]:
    """Words and details a caption, the share of details that are false, and both losses."""
    captions = write_captions(model, scenes)
    truth = {name: drawn.true_details(name) for name in captions}
    details = score_details(captions, truth, drawn.find_details).corpus
    logits, labels = _read_references(model, model.eye(scenes.pixels), scenes.labels)
    return {
        "length": float(np.mean([len(caption.split()) for caption in captions.values()])),
        "details": details["details"],
        "false_details": details["false_details"],
        "mle_loss": float(mle_loss(logits, labels)),
        "smile_loss": float(smile_loss(logits, labels)),
    }


def by_kind(captions: dict[str, str]) -> pd.DataFrame:
    """For each kind of detail, the shares of captions that mention it and that get it wrong."""
    shares = {}
    for kind in IN_PLAIN_SIGHT + CAN_BE_HIDDEN:
        said = {name: set(text.split()) & set(drawn.WORDS[kind]) for name, text in captions.items()}
        wrong = [bool(words - drawn.true_details(name)) for name, words in said.items()]
        shares[kind] = {"said": np.mean([*map(bool, said.values())]), "wrong": np.mean(wrong)}
    return pd.DataFrame(shares).T
