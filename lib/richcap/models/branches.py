"""Several continuations of each image's prefix, which all share one copy of it.

`generate` repeats the prefix for every beam, and reshuffles its key-value cache at every step.
Here an image keeps a single row. Each step appends one token for each branch, and a mask records
which earlier tokens are that branch's own. Choosing other parents only reshuffles the mask.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence

from richcap.models.captioner import Captioner, Prefix
from richcap.models.quick import padded_length


class Branches:
    """`log_probs` is (images, branches, vocab), and the next step writes over it.

    At the start an image has one, empty, branch.
    """

    def __init__(self, captioner: Captioner, prefixes: list[Prefix]) -> None:
        from richcap.models.quick.memory import roomy_cache  # transformers is slow to import

        self.captioner, self.cache = captioner, roomy_cache()
        self._scores = torch.empty(0, dtype=torch.float32, device=captioner.device)
        embeddings = pad_sequence([prefix.embeddings for prefix in prefixes], batch_first=True)
        positions = pad_sequence([prefix.positions for prefix in prefixes], batch_first=True)
        images, time, _ = embeddings.shape
        causal = torch.ones(images, time, time, dtype=torch.bool, device=captioner.device).tril()
        hidden = self._read(embeddings, positions, causal)

        last = torch.arange(images), torch.tensor([len(prefix) - 1 for prefix in prefixes])
        self.visible = causal[last][:, None]  # (images, branches, tokens so far)
        self.position = positions[last][:, None].to(captioner.device)  # (images, 1, axes)
        self.tokens = self.position.new_zeros(images, 1, 0)  # (images, branches, steps)
        self._predict(hidden[last][:, None])

    def grow(self, parents: Tensor, tokens: Tensor) -> None:
        """Replace the branches: new branch b is branch `parents[:, b]` plus `tokens[:, b]`."""
        images, branches = tokens.shape
        rows = torch.arange(images, device=tokens.device)[:, None]
        itself = torch.eye(branches, dtype=torch.bool, device=tokens.device).expand(images, -1, -1)
        self.visible = torch.cat([self.visible[rows, parents], itself], dim=2)
        self.tokens = torch.cat([self.tokens[rows, parents], tokens[:, :, None]], dim=2)
        self.position = self.position + 1
        embeddings, positions = self.captioner.embed(tokens), self.position.expand(-1, branches, -1)
        self._predict(self._read(embeddings, positions, self.visible))

    def keep(self, images: Any) -> None:
        """Drop the other images, whose captions are finished."""
        if len(images) < len(self.tokens):
            images = torch.as_tensor(images, device=self.tokens.device)
            self.cache.batch_select_indices(images)
            self.visible, self.tokens = self.visible[images], self.tokens[images]
            self.position = self.position[images]

    def _read(self, embeddings: Tensor, positions: Tensor, visible: Tensor) -> Tensor:
        spare = padded_length(visible.shape[2]) - visible.shape[2]
        return self.captioner.read(embeddings, positions, pad(visible, (0, spare)), self.cache)

    def _predict(self, hidden: Tensor) -> None:
        logits = self.captioner.head(hidden).detach()
        # A batch's scores take 60 MB. New memory for them would cost a tenth of every step.
        self.log_probs = self._scores.resize_(logits.shape)
        for part, out in zip(logits.split(16), self.log_probs.split(16), strict=True):
            torch.log_softmax(part, dim=-1, dtype=torch.float32, out=out)
