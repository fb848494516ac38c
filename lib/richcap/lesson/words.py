"""The lesson's eight words, and the smallest model that can learn from them: a table."""

from collections.abc import Callable, Sequence

import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from richcap.losses import IGNORE

Loss = Callable[[Tensor, Tensor], Tensor]

END = "<end>"
# "red" has id 0 on purpose: code that treats 0 as padding goes wrong on the word that matters.
WORDS = ["red", "blue", "circle", "square", "a", "on", "sand", END]


def system_at(lam: float) -> str:
    return {1.0: "MLE", 0.0: "SMILE"}.get(lam, "hybrid")


def encode(captions: Sequence[str], words: Sequence[str] = WORDS) -> Tensor:
    """Labels, (captions, time): each caption's token ids, its end token, then padding."""
    rows = [[*caption.split(), END] for caption in captions]
    if unknown := {word for row in rows for word in row}.difference(words):
        raise ValueError(f"{sorted(unknown)} is not among the words: {', '.join(words)}")
    ids = [torch.tensor([words.index(word) for word in row]) for row in rows]
    return pad_sequence(ids, batch_first=True, padding_value=IGNORE)


def earlier(labels: Tensor, start: int, by: int = 1) -> Tensor:
    """The token `by` places before each position, or `start` where there is none."""
    shifted = pad(labels, (by, 0), value=start)[:, :-by]
    return shifted.masked_fill(shifted == IGNORE, start)


def fit_table(captions: Sequence[str], loss: Loss, steps: int = 300) -> pd.DataFrame:
    """Train one free logit for each pair of words, and return P(column comes next | row).

    A table has no limits of its own, so what it learns is what the loss asks for.
    """
    labels = encode(captions)
    previous = earlier(labels, start=len(WORDS))
    table = torch.zeros(len(WORDS) + 1, len(WORDS), requires_grad=True)
    optimizer = torch.optim.Adam([table], lr=0.2, betas=(0.9, 0.99))
    for _ in range(steps):
        optimizer.zero_grad()
        loss(table[previous], labels).backward()
        optimizer.step()
    chances = table.detach().softmax(dim=1).double().numpy()
    return pd.DataFrame(chances, index=[*WORDS, "<start>"], columns=WORDS)
