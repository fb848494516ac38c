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
        return _product(x, self, False) if _can_pack(self, x) else super().forward(x)


class PackedConv1D(Conv1D):
    """GPT-2's linear layer, which keeps its weights transposed."""

    def forward(self, x: Tensor) -> Tensor:
        return _product(x, self, True) if _can_pack(self, x) else super().forward(x)


def pack_linear_layers(model: Any) -> None:
    """Freeze the model's large linear layers. Each packs its weights when it is first used."""
    packed_kinds = {nn.Linear: PackedLinear, Conv1D: PackedConv1D}
    for layer in model.modules():
        if type(layer) in packed_kinds and layer.weight.numel() >= SMALLEST:
            layer.requires_grad_(False).__class__ = packed_kinds[type(layer)]


def _can_pack(layer: Any, x: Tensor) -> bool:
    weight = layer.weight
    is_trained = weight.requires_grad or getattr(layer.bias, "requires_grad", False)
    is_usual = weight.dtype in (torch.bfloat16, torch.float32) and not weight.is_inference()
    return not is_trained and is_usual and x.is_cpu and x.numel() > 0


def _product(x: Tensor, layer: Any, transposed: bool) -> Tensor:
    """Autograd's bookkeeping is left out where no gradient is wanted, as in a search."""
    return (_Product.apply if x.requires_grad else _forward)(x, layer, transposed)


def _forward(x: Tensor, layer: Any, transposed: bool) -> Tensor:
    return multiply(x.to(layer.weight.dtype), _packed(layer.weight, transposed), layer.bias)


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, layer: Any, transposed: bool) -> Tensor:
        context.weight, context.transposed = layer.weight, transposed
        return _forward(x, layer, transposed)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return multiply(gradient, _packed(context.weight, not context.transposed)), None, None


# Kept beside the weights, because packed tensors can be neither copied nor saved.
_PACKED = WeakIdKeyDictionary()


def _packed(weight: Tensor, transposed: bool) -> Tensor:
    """The weights in blocks, packed again when they have changed.

    torch counts changes, but not those made through `.data`, as PEFT's merging is. They show in
    the first row.
    """
    known = _PACKED.setdefault(weight, {})
    stamp = weight._version, weight.data_ptr(), weight.dtype
    if transposed in known:
        old_stamp, first_row, blocks = known[transposed]
        if stamp == old_stamp and weight[0].equal(first_row):
            return blocks
    matrix = (weight.T if transposed else weight).contiguous()
    blocks = torch.ops.mkldnn._reorder_linear_weight(matrix, 256)  # a typical number of rows
    known[transposed] = stamp, weight[0].clone(), blocks
    return blocks
