"""A captioner small enough to read in a minute and to train in seconds, from pixels alone."""

import torch
from torch import Tensor, nn

from richcap.data.scenes import DETAIL_WORDS, OTHER_WORDS
from richcap.lesson.words import END, earlier

VOCABULARY = [*DETAIL_WORDS, *OTHER_WORDS, END]
START = len(VOCABULARY)  # read before the first word, and never written
WIDTH = 96
MAX_WORDS = 16  # the fullest true caption has 11


class PocketCaptioner(nn.Module):
    """The eye turns a picture into one vector. The next word follows from it and the last two."""

    def __init__(self) -> None:
        super().__init__()
        self.eye = nn.Sequential(
            *_halving(3, 16, size=4),  # 64 pixels a side become 32
            nn.MaxPool2d(2),
            *_halving(16, 32),
            *_halving(32, 32),
            nn.Flatten(),
            nn.Linear(32 * 4 * 4, WIDTH),
        )
        self.last_word = nn.Embedding(START + 1, WIDTH)
        self.word_before = nn.Embedding(START + 1, WIDTH)
        self.head = nn.Sequential(nn.ReLU(), nn.Linear(WIDTH, len(VOCABULARY)))

    def forward(self, seen: Tensor, labels: Tensor) -> Tensor:
        """Logits aligned with `labels`. `seen` is the eye's vector for each caption's picture."""
        last, before = earlier(labels, START, by=1), earlier(labels, START, by=2)
        hidden = seen[:, None] + self.last_word(last) + self.word_before(before)
        return self.head(hidden)  # (captions, time, vocab)

    @torch.no_grad()
    def write(self, seen: Tensor) -> list[str]:
        """A caption for each picture, taking the likeliest word every time."""
        ids = torch.zeros(len(seen), MAX_WORDS, dtype=torch.long)
        for position in range(MAX_WORDS):
            ids[:, position] = self(seen, ids[:, : position + 1])[:, -1].argmax(dim=1)
        texts = (" ".join(VOCABULARY[id] for id in row) for row in ids.tolist())
        return [text.partition(END)[0].strip() for text in texts]


def _halving(inputs: int, outputs: int, size: int = 3) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, size, 2, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]
