"""How near a job comes to the rate at which this machine multiplies matrices."""

import time
from collections.abc import Callable
from functools import cache
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from richcap.models.devices import pick_device, pick_dtype
from richcap.models.quick import quicken

SIDE = 2048
# Each kind of matrix product, and which of its arguments is the left matrix.
LEFT = dict.fromkeys(["mm", "bmm", "matmul", "linear", "_linear_pointwise"], 0)
LEFT |= dict.fromkeys(["addmm", "addmm_", "baddbmm"], 1)


class Counter(TorchDispatchMode):
    operations = 0

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        result, name = function(*arguments, **options or {}), function.overloadpacket.__name__
        if name in LEFT:
            self.operations += 2 * result.numel() * arguments[LEFT[name]].shape[-1]
        elif "scaled_dot_product" in name and "backward" not in name:
            self.operations += 4 * arguments[0].numel() * arguments[1].shape[-2]
        return result


def operations(function: Callable[..., Any], *arguments: Any) -> int:
    """The multiplications and additions in a call's matrix products. Counting slows the call."""
    with Counter() as counter:
        function(*arguments)
    return counter.operations


@cache
def machine_rate(precision: str = "auto") -> float:
    """Operations a second in the quickest of many large products, plain or packed."""
    device = pick_device()
    options = {"dtype": pick_dtype(device, precision), "device": device}
    x, seconds = torch.randn(SIDE, SIDE, **options), []
    plain, packed = (torch.nn.Linear(SIDE, SIDE, bias=False, **options) for _ in range(2))
    for layer in [plain.requires_grad_(False), quicken(packed)] * 15:
        start = time.perf_counter()
        layer(x)[0, 0].item()
        seconds.append(time.perf_counter() - start)
    return 2 * SIDE**3 / min(seconds)


def share(count: float, seconds: float, precision: str = "auto") -> float:
    return count / seconds / machine_rate(precision)
