"""PEFT's LoRA layer, with the scaling done on the narrow side and the sum inside the product."""

from peft.tuners import lora
from torch import Tensor
from torch.nn.functional import linear


class ShortLora(lora.Linear):
    """For the one plain adapter, with no dropout, that `add_adapter` makes."""

    def forward(self, x: Tensor) -> Tensor:
        if self.disable_adapters or self.merged:
            return super().forward(x)
        a, b = self.lora_A["default"].weight, self.lora_B["default"].weight
        rows = x.flatten(0, -2)
        narrow, frozen = linear(rows, a) * self.scaling["default"], self.base_layer(rows)
        return frozen.addmm_(narrow, b.T.to(narrow.dtype)).unflatten(0, x.shape[:-1])
