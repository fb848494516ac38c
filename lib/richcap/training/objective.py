"""A captioner and a loss, joined into the one thing that the training loop minimises."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from torch import Tensor, nn

from richcap.data import Record
from richcap.data.datasets import training_text
from richcap.models.captioner import Captioner, Prefix
from richcap.training.fast_loss import Loss, loss_from_hidden
from richcap.training.packing import pack


@dataclass(frozen=True)
class Example:
    """One image, what the model is asked about it, and every answer that it should learn."""

    path: Path
    prompt: str
    captions: Sequence[str]


def examples_of(records: Sequence[Record], prompt: str) -> list[Example]:
    return [Example(r.path, prompt, [*map(training_text, r.captions)]) for r in records]


class CaptionObjective(nn.Module):
    def __init__(self, captioner: Captioner, loss: Loss) -> None:
        super().__init__()
        self.captioner, self.loss = captioner, loss
        self._caption_ids = lru_cache(maxsize=4096)(captioner.caption_ids)  # a step asks thrice

    def count(self, batch: Sequence[Example]) -> int:
        """How many tokens `forward` averages over."""
        return sum(len(ids) for example in batch for ids in self._token_ids(example))

    def expect(self, batch: Sequence[Example]) -> None:
        self.captioner.features.expect([example.path for example in batch])

    def prefixes(self, batch: Sequence[Example]) -> list[Prefix]:
        return self.captioner.prefixes([e.path for e in batch], [e.prompt for e in batch])

    def forward(self, batch: Sequence[Example]) -> Tensor:
        from richcap.models.quick.unpadded import read_unpadded  # transformers is slow to import

        captioner = self.captioner
        with captioner.autocast():
            packed = pack(captioner, self.prefixes(batch), [*map(self._token_ids, batch)])
            hidden = read_unpadded(
                captioner, packed.embeddings, packed.positions, packed.visible, packed.same_as
            )
            # Back to one caption a row, which is how a loss knows each caption's own tokens.
            hidden = hidden.flatten(0, 1).index_select(0, packed.predicted_at.flatten())
            hidden = hidden.unflatten(0, packed.labels.shape)
            return loss_from_hidden(self.loss, hidden, captioner.head, packed.labels)

    def _token_ids(self, example: Example) -> list[list[int]]:
        if not example.captions:
            raise ValueError(f"{example.path} has no caption to train on")
        return [self._caption_ids(text, example.prompt) for text in example.captions]
