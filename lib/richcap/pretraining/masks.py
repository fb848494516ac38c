"""The Q-Former reads its queries and then a text. What may attend to what sets its job.

Each mask is (queries + text, queries + text). True means that the row may attend to the column.
"""

from collections.abc import Callable

import torch
from torch import Tensor

Mask = Callable[[int, int], Tensor]


def contrast_mask(queries: int, text: int) -> Tensor:
    """Image and text each keep to themselves. If either could peek, agreeing would be no feat."""
    is_text = torch.arange(queries + text) >= queries
    return is_text[:, None] == is_text


def matching_mask(queries: int, text: int) -> Tensor:
    """Everything sees everything, so that each word can be checked against the image."""
    return torch.ones(queries + text, queries + text, dtype=torch.bool)


def generation_mask(queries: int, text: int) -> Tensor:
    """A word sees the queries and the words before it. The queries see no word at all."""
    visible = matching_mask(queries, text).tril()
    visible[:, :queries] = True
    return visible
