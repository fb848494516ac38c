"""The three objectives. With z the logits at a position, y its label and S the caption's tokens:

    loss = lam * logsumexp(z) + (1 - lam) * logsumexp(z[S]) - z[y]

MLE (lam = 1) makes the label compete with every word. SMILE (lam = 0) makes it compete only with
the words of its own caption, so a wish to add a word from outside the caption costs nothing.

Logits are (batch, time, vocab), already aligned with labels (batch, time), one caption a row.
"""

from collections.abc import Callable

import torch
from torch import Tensor

IGNORE = -100  # the label of a position that is not scored: prompt, image or padding

# Given labels and some token ids: which of the ids compete at each scored position?
Subset = Callable[[Tensor, Tensor], Tensor]


def own_tokens(labels: Tensor, ids: Tensor) -> Tensor:
    """SMILE's subset S: the tokens of the position's own caption, its end token included."""
    in_caption = (labels[:, :, None] == ids).any(dim=1)  # (batch, ids)
    caption, _ = torch.where(labels != IGNORE)
    return in_caption[caption]  # (scored, ids)


def mle_share(labels: Tensor, lam: float, first_token_mle: bool = True) -> Tensor:
    """MLE's weight at each scored position: lam, but 1 at a caption's first token.

    Without that rule nothing holds the first word in place, and captions start with anything.
    """
    if not 0 <= lam <= 1:
        raise ValueError(f"lam must be between 0 (SMILE) and 1 (MLE), not {lam}")
    scored = labels != IGNORE
    is_first = scored.cumsum(dim=1)[scored] == 1
    return torch.where(is_first & first_token_mle, 1.0, float(lam))  # (scored,)


def mix(whole: Tensor, within: Tensor, target: Tensor, share: Tensor) -> Tensor:
    """The formula above, averaged over all scored tokens."""
    per_token = share * whole + (1 - share) * within - target
    return per_token.sum() / max(len(per_token), 1)


def hybrid_loss(
    logits: Tensor,
    labels: Tensor,
    lam: float,
    subset: Subset = own_tokens,
    first_token_mle: bool = True,
) -> Tensor:
    """lam * MLE + (1 - lam) * SMILE."""
    if logits.dim() != 3 or logits.shape[:2] != labels.shape:
        raise ValueError(f"logits {list(logits.shape)} do not match labels {list(labels.shape)}")
    scored = labels != IGNORE
    z, y = logits[scored].float(), labels[scored]  # (scored, vocab), (scored,)
    competes = subset(labels, torch.arange(z.shape[1], device=z.device))
    whole = z.logsumexp(dim=1)
    within = z.masked_fill(~competes, -torch.inf).logsumexp(dim=1)
    target = z.gather(1, y[:, None])[:, 0]
    return mix(whole, within, target, mle_share(labels, lam, first_token_mle))


def mle_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Ordinary cross-entropy."""
    return hybrid_loss(logits, labels, lam=1)


def smile_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Cross-entropy within each caption's own tokens."""
    return hybrid_loss(logits, labels, lam=0)


def reverse_subset(labels: Tensor, ids: Tensor) -> Tensor:
    """An ablation: the label competes with every token that its caption lacks."""
    is_label = labels[labels != IGNORE][:, None] == ids
    return is_label | ~own_tokens(labels, ids)


def random_subset(labels: Tensor, ids: Tensor, size: int = 10) -> Tensor:
    """An ablation: the label competes with a few random tokens, drawn anew at each position."""
    is_label = labels[labels != IGNORE][:, None] == ids
    drawn = torch.randint(len(ids), (len(is_label), size), device=ids.device)
    return is_label.scatter(1, drawn, True)
