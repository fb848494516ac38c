"""`hybrid_loss` from hidden states, computing only the logits that it reads.

The output layer is a fifth of a small language model. The plain loss needs it for every token at
every position; this one needs the batch's own tokens, and the rest only where MLE has weight.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from richcap import losses
from richcap.losses import IGNORE, Subset, mix, mle_share, own_tokens

Loss = Callable[[Tensor, Tensor], Tensor]  # (logits, labels) -> the mean over scored tokens
ROWS = 128  # positions whose logits exist at one time


def loss_from_hidden(loss: Loss, hidden: Tensor, head: nn.Linear, labels: Tensor) -> Tensor:
    """`loss(head(hidden), labels)`, by the short cut if `loss` is one of ours."""
    arguments = hybrid_arguments(loss)
    if arguments is not None and not head.weight.requires_grad:
        return fast_hybrid_loss(hidden, head, labels, **arguments)
    logits = head(hidden).float()
    with torch.autocast(hidden.device.type, enabled=False):
        return loss(logits, labels)


def hybrid_arguments(loss: Loss) -> dict[str, Any] | None:
    """What `hybrid_loss` needs in order to be `loss`, or None if `loss` is something else."""
    if loss is losses.mle_loss:
        return {"lam": 1.0}
    if loss is losses.smile_loss:
        return {"lam": 0.0}
    if isinstance(loss, partial) and loss.func is losses.hybrid_loss:
        return loss.keywords | {"lam": float(loss.keywords["lam"])}
    return None


def fast_hybrid_loss(
    hidden: Tensor,  # (batch, time, width)
    head: nn.Linear,
    labels: Tensor,  # (batch, time)
    lam: float,
    subset: Subset = own_tokens,
    first_token_mle: bool = True,
) -> Tensor:
    scored = labels != IGNORE
    hidden, y = hidden[scored], labels[scored]  # (scored, width), (scored,)
    share = mle_share(labels, lam, first_token_mle)

    # SMILE's subsets hold only tokens that the batch uses. An ablation's may hold any.
    ids = y.unique() if subset is own_tokens else torch.arange(head.out_features, device=y.device)
    bias = None if head.bias is None else head.bias[ids]
    z = functional.linear(hidden, head.weight[ids], bias).float()  # (scored, ids)
    within = z.masked_fill(~subset(labels, ids), -torch.inf).logsumexp(dim=1)
    target = z.gather(1, torch.searchsorted(ids, y)[:, None])[:, 0]

    needs_whole = share > 0  # under pure SMILE, only each caption's first token
    whole = torch.zeros_like(within)
    whole[needs_whole] = torch.cat([_whole(part, head) for part in hidden[needs_whole].split(ROWS)])
    return mix(whole, within, target, share)


def _whole(hidden: Tensor, head: nn.Linear) -> Tensor:
    """`head(hidden).logsumexp(1)` for a frozen head, keeping no logits for the backward pass.

    Its gradient is the mean of the head's rows under the softmax, so we work that out at once.
    """
    with torch.enable_grad():
        start = hidden.detach().requires_grad_()
        z = head(start)
    log_probs = z.detach().log_softmax(dim=1, dtype=torch.float32)
    value = z.detach()[:, 0].float() - log_probs[:, 0]
    (gradient,) = torch.autograd.grad(z, start, log_probs.exp_().to(z.dtype))
    return value + ((hidden - hidden.detach()) * gradient).sum(dim=1)  # adds 0, with that gradient
