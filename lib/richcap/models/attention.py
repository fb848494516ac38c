"""Attention as plain matrix products, for processors on which PyTorch's fused kernel is slow.

Without Intel's AMX, that kernel makes no use of bfloat16 instructions, and then takes half the
time of a whole image encoder. Where it is quick, this file hands over to it.
"""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface

NAME = "richcap"  # for `from_pretrained(..., attn_implementation=NAME)`
SCORES_AT_ONCE = 2**20  # so that they stay in the processor's cache

fused_attention = AttentionInterface()["sdpa"]


@dataclass(frozen=True)
class Layout:
    """How one line of tokens stands in rows: see quick/unpadded.py."""

    token_at: Tensor  # (rows, time)
    places: Tensor  # (tokens,): each token's place in the flattened rows

    def in_rows(self, line: Tensor) -> Tensor:
        """(1, heads, tokens, width) to (rows, heads, time, width)."""
        picked = line[0].transpose(0, 1).index_select(0, self.token_at.flatten())
        return picked.unflatten(0, self.token_at.shape).transpose(1, 2)


def attention(
    module: Any,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attention_mask: Tensor | None,
    layout: Layout | None = None,
    **options: Any,
) -> tuple[Tensor, None]:
    if layout:
        query, key, value = map(layout.in_rows, (query, key, value))
        rows, _ = attention(module, query, key, value, attention_mask, **options)
        return rows.flatten(0, 1).index_select(0, layout.places)[None], None
    if attention_mask is None:
        causal = options.get("is_causal")
        simple = not (module.is_causal if causal is None else causal)
    else:
        simple = attention_mask.is_floating_point()
    if not simple or options.get("dropout") or not _products_are_faster(query, value):
        return fused_attention(module, query, key, value, attention_mask, **options)
    query = query * (options.get("scaling") or query.shape[-1] ** -0.5)
    return attend_by_products(query, key, value, attention_mask).transpose(1, 2).contiguous(), None


def _products_are_faster(query: Tensor, value: Tensor) -> bool:
    kernel_is_slow = value.dtype == torch.bfloat16 and not torch.cpu._is_amx_tile_supported()
    # For a step of a search, transformers spends longer copying shared keys than attending to them.
    is_one_step = query.shape[2] <= 16 and query.shape[1] > value.shape[1]
    return value.is_cpu and (kernel_is_slow or is_one_step)


def attend_by_products(
    query: Tensor,  # (batch, heads, time, width), already scaled
    key: Tensor,  # (batch, groups, seen, width); the heads of a group share keys and values
    value: Tensor,
    mask: Tensor | None,  # (batch, 1, time, seen), added to the scores
) -> Tensor:
    (batch, heads, time, width), (_, groups, seen, _) = query.shape, key.shape
    # Stacking a group's heads as extra rows saves copying its keys for each of them.
    rows = query.reshape(batch * groups, -1, width)
    size = max(1, SCORES_AT_ONCE // (rows.shape[1] * seen))
    tensors = [rows, key.flatten(0, 1), value.flatten(0, 1)]
    if mask is not None:
        tensors.append(mask.to(rows.dtype).expand(batch, groups, time, seen).flatten(0, 1))
    if size >= len(rows):
        return _attend(*tensors).view(batch, heads, time, width)
    parts = zip(*(tensor.split(size) for tensor in tensors), strict=True)
    return torch.cat([_attend(*part) for part in parts]).view(batch, heads, time, width)


def _attend(rows: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None = None) -> Tensor:
    scores = rows.bmm(keys.mT)
    if mask is not None:  # (batch * groups, time, seen), the same for each of a group's heads
        scores = (scores.unflatten(1, (-1, mask.shape[1])) + mask[:, None]).flatten(1, 2)
    return scores.softmax(dim=-1).bmm(values)


AttentionInterface.register(NAME, attention)
AttentionMaskInterface.register(NAME, AttentionMaskInterface()["sdpa"])
