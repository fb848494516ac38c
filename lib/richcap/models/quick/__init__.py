"""The same arithmetic as transformers and PEFT do, arranged to suit a CPU. See docs/speed.md.

Each layer here is a subclass of the one that it stands in for, and has the same weights.
"""

import ctypes
import platform
from typing import TypeVar

import torch
from torch import Tensor, nn

Model = TypeVar("Model", bound=nn.Module)

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # see `man mallopt`


def quicken(model: Model) -> Model:
    """Change the frozen layers of a model that is on a CPU. On a GPU, leave it as it is."""
    from richcap.models.quick.linear import pack_linear_layers  # transformers is slow to import
    from richcap.models.quick.norm import shorten_norms

    if next(model.parameters()).is_cpu:
        _keep_freed_memory()
        shorten_norms(model)
        _order_patches(model)
        if has_onednn() and is_small(model):
            pack_linear_layers(model)
    return model


def padded_length(tokens: int) -> int:
    """A softmax is twice as quick over a whole number of the processor's vectors."""
    return tokens + -tokens % 32


def is_small(model: nn.Module) -> bool:
    """Whether a laptop has room for a second copy of its weights."""
    return sum(weight.nbytes for weight in model.parameters()) <= 2 * 2**30


def has_onednn() -> bool:
    is_x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return is_x86 and torch.backends.mkldnn.is_available()


def multiply(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`linear`, by oneDNN. On AMD's processors, PyTorch's usual float32 library is half as fast."""
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def _order_patches(model: nn.Module) -> None:
    """An image's patches start out transposed in memory, and every later sum would inherit that."""
    for layer in model.modules():
        if type(layer).__name__.endswith("VisionEmbeddings"):
            layer.register_forward_hook(lambda _layer, _inputs, patches: patches.contiguous())


def _keep_freed_memory() -> None:
    """Linux would take back a step's activations, and clear them page by page for the next."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(M_MMAP_THRESHOLD, 2**25)  # the most that it allows
        ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
