"""The richness dial: from the MLE captioner at 0 to the faithful one at 1, with no training."""

from dataclasses import replace
from pathlib import Path

import torch

from richcap.models.adapters import load_adapter, trained_weights
from richcap.models.captioner import Captioner
from richcap.models.decoding import Decoding

NO_REPEAT = 4  # tokens. Long captions are prone to saying their subject over again.


def mix_adapters(captioner: Captioner, plain: Path, rich: Path, richness: float) -> None:
    """Give the captioner weights that lie `richness` of the way from one adapter to the other.

    That makes sense because `rich` was trained on from `plain`, and has stayed close to it.
    """
    if not 0 <= richness <= 1:
        raise ValueError(f"richness must be between 0 and 1, not {richness}")
    load_adapter(captioner, rich)
    far = {name: weight.detach().clone() for name, weight in trained_weights(captioner).items()}
    load_adapter(captioner, plain)
    with torch.no_grad():
        for name, weight in trained_weights(captioner).items():
            weight.lerp_(far[name], richness)


def guided(decoding: Decoding, guidance: float, richness: float = 1.0) -> Decoding:
    """The faithful method's search. With no guidance or no richness it is `decoding` itself."""
    if not richness * guidance:
        return decoding
    return replace(decoding, guidance=richness * guidance, no_repeat=NO_REPEAT)
