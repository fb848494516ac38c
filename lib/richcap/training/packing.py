"""All of an image's captions in one row, behind one copy of the image and the prompt.

    row        [image, prompt]  [a dog runs]  [a brown dog]
    positions   0 ... 79         80 81 82      80 81 82

Each caption sees the prefix and itself, and its positions restart. So it is scored exactly as if
it had the row to itself, while the prefix, most of the work, is computed once in place of five.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from richcap.losses import IGNORE
from richcap.models.captioner import Captioner, Prefix

PREFIX, PADDING = 0, -1  # a token's segment; captions count from 1


@dataclass(frozen=True)
class Packed:
    embeddings: Tensor  # (images, time, width)
    positions: Tensor  # (images, time, axes)
    visible: Tensor  # (images, time, time): may the first token attend to the second?
    labels: Tensor  # (captions, length)
    predicted_at: Tensor  # (captions, length): each label's place in the flattened rows


def pack(captioner: Captioner, prefixes: list[Prefix], captions: list[list[list[int]]]) -> Packed:
    """Pack each image's prefix with its captions, given as token ids that end in the end token."""
    rows = [_row(captioner, *image) for image in zip(prefixes, captions, strict=True)]
    embeddings, positions, segments = map(list, zip(*rows, strict=True))
    segment = pad_sequence(segments, batch_first=True, padding_value=PADDING).to(captioner.device)
    key, query = segment[:, None, :], segment[:, :, None]

    labels, places = [], []
    for row, (prefix, own) in enumerate(zip(prefixes, captions, strict=True)):
        start = row * segment.shape[1] + len(prefix)
        last_of_prefix = start - 1  # it predicts the first token of every caption
        for ids in own:
            labels.append(torch.tensor(ids))
            places.append(torch.tensor([last_of_prefix, *range(start, start + len(ids) - 1)]))
            start += len(ids) - 1

    return Packed(
        embeddings=pad_sequence(embeddings, batch_first=True),
        positions=pad_sequence(positions, batch_first=True),
        visible=((key == PREFIX) | (key == query)).tril(),
        labels=pad_sequence(labels, batch_first=True, padding_value=IGNORE).to(captioner.device),
        predicted_at=pad_sequence(places, batch_first=True).to(captioner.device),
    )


def _row(
    captioner: Captioner, prefix: Prefix, captions: list[list[int]]
) -> tuple[Tensor, Tensor, Tensor]:
    captioner.check_length(prefix, max(map(len, captions)))
    inputs = [ids[:-1] for ids in captions]  # the end token is predicted but never read
    steps = torch.tensor([step for ids in inputs for step in range(len(ids))], dtype=torch.long)
    segments = [number for number, ids in enumerate(inputs, start=1) for _ in ids]
    return (
        torch.cat([prefix.embeddings, captioner.embed(sum(inputs, []))]),
        torch.cat([prefix.positions, prefix.positions[-1] + 1 + steps[:, None]]),
        torch.tensor([PREFIX] * len(prefix) + segments),
    )
