"""BART's beams read one copy of their article.

`generate` gives every beam its own keys and values for the whole article, and reshuffles them at
every step. They are the same for all of an article's beams, and larger than the model itself.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from richcap.models.attention import attend_by_products


@contextmanager
def shared_by_beams(model: Any, read: Tensor, is_token: Tensor) -> Iterator[None]:
    """For one call of `generate`, on the encoder's output `read` (articles, time, width)."""
    mask = torch.where(is_token, 0.0, -torch.inf).to(read.dtype)[:, None, None]
    layers = [layer for layer in model.modules() if _is_like_bart(layer)]
    for layer in layers:
        layer.encoder_attn = SharedAttention(layer.encoder_attn, read, mask)
    try:
        yield
    finally:
        for layer in layers:
            layer.encoder_attn = layer.encoder_attn.plain


def _is_like_bart(layer: nn.Module) -> bool:
    kinds = ("BartDecoderLayer", "MBartDecoderLayer", "PegasusDecoderLayer")
    return type(layer).__name__ in kinds


class SharedAttention(nn.Module):
    def __init__(self, plain: Any, read: Tensor, mask: Tensor) -> None:
        super().__init__()
        self.plain, self.mask = plain, mask
        self.keys = self._by_head(plain.k_proj(read)).contiguous()
        self.values = self._by_head(plain.v_proj(read)).contiguous()

    def forward(self, hidden_states: Tensor, **_: Any) -> tuple[Tensor, None]:
        beams = hidden_states.view(len(self.keys), -1, hidden_states.shape[-1])  # by article
        queries = self._by_head(self.plain.q_proj(beams) * self.plain.scaling)
        found = attend_by_products(queries, self.keys, self.values, self.mask)
        return self.plain.out_proj(found.transpose(1, 2).reshape(hidden_states.shape)), None

    def _by_head(self, states: Tensor) -> Tensor:
        return states.unflatten(2, (self.plain.num_heads, -1)).transpose(1, 2)
