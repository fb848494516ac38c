"""A frozen linear layer whose weights are packed once.

Before a matrix product, the library copies one side into blocks that fit the processor's cache.
PyTorch has it do so at every call, though a frozen layer's weights never change.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary
from transformers.pytorch_utils import Conv1D

from richcap.models.quick import multiply

SMALLEST = 2**16  # weights; in a smaller layer there is nothing to gain


class PackedLinear(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        is_trained = self.weight.requires_grad or getattr(self.bias, "requires_grad", False)
        if is_trained or not x.is_cpu or not x.numel():
            return super().forward(x)
        return _Product.apply(x.to(self.weight.dtype), self)


def pack_linear_layers(model: Any) -> None:
    """Freeze the model's large linear layers. Each packs its weights when it is first used."""
    for layer in model.modules():
        if type(layer) in (nn.Linear, Conv1D) and layer.weight.numel() >= SMALLEST:
            if type(layer) is Conv1D:  # GPT-2's linear layer, which keeps its weights transposed
                layer.weight.data = layer.weight.data.T
                layer.out_features, layer.in_features = layer.weight.shape
            layer.requires_grad_(False).__class__ = PackedLinear


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, layer: PackedLinear) -> Tensor:
        context.layer = layer
        return multiply(x, _packed(layer.weight, transposed=False), layer.bias)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return multiply(gradient, _packed(context.layer.weight, transposed=True)), None


# Kept beside the weights, because packed tensors can be neither copied nor saved.
_PACKED = WeakIdKeyDictionary()


def _packed(weight: Tensor, transposed: bool) -> Tensor:
    """The weights in blocks. They are packed again if they were replaced or changed."""
    known = _PACKED.setdefault(weight, {})
    source, version, _ = known.get(transposed, (None, None, None))
    if source is None or not source.is_set_to(weight) or version != weight._version:
        matrix = (weight.T if transposed else weight).contiguous()
        blocks = torch.ops.mkldnn._reorder_linear_weight(matrix, 256)  # a typical number of rows
        known[transposed] = weight.detach(), weight._version, blocks
    return known[transposed][2]
