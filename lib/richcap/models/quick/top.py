"""The best few of 50,000 scores, without ranking the rest."""

import torch
from torch import Tensor

BLOCK = 64


def top_tokens(scores: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """`scores.topk(k)`. The best k lie in the k blocks with the highest peaks."""
    if scores.shape[-1] % BLOCK or scores.shape[-1] < k * BLOCK:
        return scores.topk(k)
    blocks = scores.unflatten(-1, (-1, BLOCK)).amax(dim=-1).topk(k).indices
    ids = (BLOCK * blocks[..., None] + torch.arange(BLOCK, device=scores.device)).flatten(-2)
    best, chosen = scores.gather(-1, ids).topk(k)
    return best, ids.gather(-1, chosen)
