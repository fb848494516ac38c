"""RMSNorm with its gradient worked out by hand: five passes over the activations, not fifteen."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.models.llama.modeling_llama import LlamaRMSNorm


class ShortNorm(LlamaRMSNorm):
    def forward(self, x: Tensor) -> Tensor:
        if self.weight.requires_grad or x.dtype != self.weight.dtype:
            return super().forward(x)
        return _Norm.apply(x, self.weight, self.variance_epsilon)


def shorten_norms(model: nn.Module) -> None:
    for layer in model.modules():
        if type(layer) is LlamaRMSNorm:
            layer.__class__ = ShortNorm


class _Norm(torch.autograd.Function):
    """y = weight * x * scale, where scale = 1 / sqrt(mean(x^2) + epsilon)."""

    @staticmethod
    def forward(context: Any, x: Tensor, weight: Tensor, epsilon: float) -> Tensor:
        context.save_for_backward(x, weight)
        context.epsilon = epsilon
        return functional.rms_norm(x, weight.shape, weight, epsilon)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (x, weight), width = context.saved_tensors, gradient.shape[-1]
        length = torch.linalg.vector_norm(x, dim=-1, keepdim=True, dtype=torch.float32)
        scale = (length**2 / width + context.epsilon).rsqrt()
        gradient = gradient * weight
        # Moving along x itself changes nothing, so that part of the gradient is taken out.
        along = (gradient * x).sum(dim=-1, keepdim=True) * scale**2 / width
        return gradient.addcmul_(x, -along.to(x.dtype)).mul_(scale.to(x.dtype)), None, None
