"""All of an image's captions in one row, behind one copy of the image and the prompt.

    captions   "a dog runs", "a brown dog"
    row        [image, prompt]  a   dog  runs  brown  dog
    positions   0 ... 79        80  81   82    81     82

A token sees the prefix and the earlier tokens of its own caption, and has the position that it
would have alone. So each caption is scored exactly as if it had the row to itself, while the
prefix, most of the work, is computed once in place of five times. Captions that begin alike share
those words too, as these two share "a".
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from richcap.losses import IGNORE
from richcap.models.captioner import Captioner, Prefix


@dataclass(frozen=True)
class Packed:
    embeddings: Tensor  # (images, time, width)
    positions: Tensor  # (images, time, axes)
    visible: Tensor  # (images, time, time): may the first token attend to the second?
    same_as: Tensor  # (images, time): a place in the flattened rows that has this one's result
    labels: Tensor  # (captions, length)
    predicted_at: Tensor  # (captions, length): each label's place in the flattened rows


@dataclass(frozen=True)
class Row:
    embeddings: Tensor
    positions: Tensor
    paths: list[Tensor]  # for each caption, the places that predict its tokens


def pack(captioner: Captioner, prefixes: list[Prefix], captions: list[list[list[int]]]) -> Packed:
    """Pack each image's prefix with its captions, given as token ids that end in the end token."""
    rows = [_row(captioner, *image) for image in zip(prefixes, captions, strict=True)]
    time = max(len(row.positions) for row in rows)
    visible = torch.zeros(len(rows), time, time, dtype=torch.bool)
    same_as = torch.arange(len(rows) * time).view(len(rows), time)
    places = []
    for number, (prefix, row) in enumerate(zip(prefixes, rows, strict=True)):
        visible[number, :, : len(prefix)] = True
        for path in row.paths:
            visible[number, path[:, None], path] = True
            places.append(number * time + path)
        same_as[number, len(row.positions) :] = 0  # padding, which nothing reads
        opening = _shared_opening(prefix, prefixes[0])
        same_as[number, :opening] = torch.arange(opening)

    labels = [torch.tensor(ids) for own in captions for ids in own]
    return Packed(
        embeddings=pad_sequence([row.embeddings for row in rows], batch_first=True),
        positions=pad_sequence([row.positions for row in rows], batch_first=True),
        visible=visible.to(captioner.device).tril(),
        same_as=same_as,
        labels=pad_sequence(labels, batch_first=True, padding_value=IGNORE).to(captioner.device),
        predicted_at=pad_sequence(places, batch_first=True).to(captioner.device),
    )


def _row(captioner: Captioner, prefix: Prefix, captions: list[list[int]]) -> Row:
    captioner.check_length(prefix, max(map(len, captions)))
    place_of: dict[tuple[int, int], int] = {}  # (the place before, a token) -> the token's place
    steps: dict[int, int] = {}  # a place -> how many tokens of its caption come before it
    paths = []
    for ids in captions:
        path = [len(prefix) - 1]  # it predicts the first token of every caption
        for step, token in enumerate(ids[:-1]):  # the end token is predicted but never read
            path.append(place_of.setdefault((path[-1], token), len(prefix) + len(place_of)))
            steps[path[-1]] = step
        paths.append(torch.tensor(path))
    after = prefix.positions[-1] + 1 + torch.tensor([*steps.values()], dtype=torch.long)[:, None]
    tokens = captioner.embed([token for _, token in place_of])
    return Row(torch.cat([prefix.embeddings, tokens]), torch.cat([prefix.positions, after]), paths)


def _shared_opening(prefix: Prefix, other: Prefix) -> int:
    """How many tokens, such as "User:", two prefixes have in common before their images."""
    count = min(prefix.image.start, other.image.start)
    same_places = prefix.positions[:count].equal(other.positions[:count])
    return count if same_places and prefix.embeddings[:count].equal(other.embeddings[:count]) else 0
