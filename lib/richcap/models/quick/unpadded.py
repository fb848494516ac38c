"""A batch as one line of tokens, with no padding and no token twice.

Only attention needs to know which row a token is in. So the language model is given the line, and
attention.py lays it out in rows for just that step. With two rows that begin alike:

    rows       User: cat sits     User: dog (pad)
    same_as    0     1   2        0     4   0       the place that has this one's result
    line       User: cat sits dog                   from places 0, 1, 2 and 4
    token_at   0     1   2        0     3   0       where in the line each place's result is
"""

import torch
from torch import Tensor
from torch.nn.functional import pad

from richcap.models.attention import NAME, Layout
from richcap.models.captioner import Captioner
from richcap.models.quick import padded_length


def read_unpadded(
    captioner: Captioner, embeddings: Tensor, positions: Tensor, visible: Tensor, same_as: Tensor
) -> Tensor:
    """`captioner.read`, computing only the places that `same_as` names: see training/packing.py."""
    decoder = captioner.decoder
    passes_layout_on = (
        decoder.is_backend_compatible() and decoder.config._attn_implementation == NAME
    )
    if not (embeddings.is_cpu and passes_layout_on):
        return captioner.read(embeddings, positions, visible)
    places, token_at = same_as.unique(return_inverse=True)  # (tokens,), (rows, time)
    places = pad(places, (0, -len(places) % 16))  # a kernel is compiled for every new size
    time = same_as.shape[1]
    more = padded_length(time) - time
    visible = pad(visible, (0, more, 0, more))
    visible[:, time:, 0] = True  # a softmax over nothing would be NaN
    row, column = places // time, places % time
    hidden = captioner.read(
        embeddings.flatten(0, 1)[places][None],
        positions.flatten(0, 1)[places][None],
        visible,
        layout=Layout(pad(token_at, (0, more)), row * (time + more) + column),
    )
    return torch.index_select(hidden[0], 0, token_at.flatten()).view(*same_as.shape, -1)
