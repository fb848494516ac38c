"""Prefer the words that the photo calls for to those that the model would write with its eyes shut.

The same captioner reads each unfinished caption twice, with the image and without. A token scores

    log p(token | image) + guidance * min(log p(token | image) - log p(token | no image), CAP)

So "on a sunny day", which fits any caption, gains nothing, and "with a tire" gains.
"""

from typing import Any

from torch import Tensor

from richcap.models.branches import Branches
from richcap.models.captioner import Captioner, Prefix

# Any rare word is unthinkable without the image, so with no cap a wild guess would gain the most.
CAP = 2.0


def guide(seeing: Tensor, blind: Tensor, guidance: float) -> Tensor:
    """Scores from two sets of log-probabilities.

    They are not normalised again: a step at which every token is a guess should cost its beam.
    """
    return (seeing - blind).clamp_(max=CAP).mul_(guidance).add_(seeing)


class GuidedBranches(Branches):
    """`Branches` whose `log_probs` are guided scores."""

    def __init__(self, captioner: Captioner, prefixes: list[Prefix], guidance: float) -> None:
        self.blind = Branches(captioner, [prefix.without_image() for prefix in prefixes])
        self.guidance = guidance
        super().__init__(captioner, prefixes)

    def grow(self, parents: Tensor, tokens: Tensor) -> None:
        self.blind.grow(parents, tokens)
        super().grow(parents, tokens)

    def keep(self, images: Any) -> None:
        self.blind.keep(images)
        super().keep(images)

    def _predict(self, hidden: Tensor) -> None:
        super()._predict(hidden)
        self.log_probs = guide(self.log_probs, self.blind.log_probs, self.guidance)
