"""PEFT's LoRA layer, with the scaling done on the narrow side and the sum inside the product."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from peft.tuners import lora
from torch import Tensor, nn
from torch.nn.functional import linear


class ShortLora(lora.Linear):
    """For the one plain adapter, with no dropout, that `add_adapter` makes."""

    held: tuple[Tensor, Tensor] | None = None  # see `adapter_held`

    def forward(self, x: Tensor) -> Tensor:
        if self.disable_adapters or self.merged:
            return super().forward(x)
        a, b = self.held or self.factors()
        rows = x.flatten(0, -2)
        narrow, frozen = linear(rows, a), self.base_layer(rows)
        return frozen.addmm_(narrow, b.to(narrow.dtype)).unflatten(0, x.shape[:-1])

    def factors(self) -> tuple[Tensor, Tensor]:
        """The scaled A and the transposed B, in the frozen weights' number type."""
        a, b = self.lora_A["default"].weight, self.lora_B["default"].weight
        dtype = self.base_layer.weight.dtype
        return (a * self.scaling["default"]).to(dtype), b.T.to(dtype)


@contextmanager
def adapter_held(model: nn.Module) -> Iterator[None]:
    """While the adapter does not change, convert its weights once, not for every token written.

    Merging it would be quicker still, but in bfloat16 that rounds away its smallest changes.
    """
    layers = [layer for layer in model.modules() if isinstance(layer, ShortLora)]
    try:
        with torch.no_grad():
            for layer in layers:
                layer.held = layer.factors()
        yield
    finally:
        for layer in layers:
            layer.held = None
