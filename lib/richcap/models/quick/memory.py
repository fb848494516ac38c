"""A key-value cache with room to spare, so that neither a step nor an ended caption copies it."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad
from transformers.cache_utils import Cache, DynamicLayer

from richcap.models.quick import padded_length


def roomy_cache() -> Cache:
    """Attention gets `padded_length(tokens so far)` keys. The mask must hide the spare ones."""
    return Cache(layer_class_to_replicate=RoomyLayer)


class RoomyLayer(DynamicLayer):
    keys: Tensor  # (images, heads, room, width)
    values: Tensor
    used = 0

    def update(self, keys: Tensor, values: Tensor, *_: Any, **__: Any) -> tuple[Tensor, Tensor]:
        start, self.used = self.used, self.used + keys.shape[2]
        if not start:
            self.lazy_initialization(keys, values)
            self.keys, self.values = keys[:, :, :0], values[:, :, :0]
        if more := padded_length(self.used) - self.keys.shape[2]:
            self.keys, self.values = (pad(old, (0, 0, 0, more)) for old in (self.keys, self.values))
        self.keys[:, :, start : self.used], self.values[:, :, start : self.used] = keys, values
        return self.keys, self.values

    def get_seq_length(self) -> int:
        return self.used

    def batch_select_indices(self, images: Tensor) -> None:
        moved = (images != torch.arange(len(images), device=images.device)).nonzero()[:, 0]
        for stored in (self.keys, self.values):
            stored[moved] = stored[images[moved]]
        self.keys, self.values = self.keys[: len(images)], self.values[: len(images)]
