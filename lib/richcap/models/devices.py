"""Where a model runs, and in which number type."""

import torch

from richcap import processes


def pick_device() -> torch.device:
    """CUDA, MPS or the CPU, as accelerate chooses. ACCELERATE_USE_CPU=true forces the CPU."""
    return processes.state().device


def pick_dtype(device: torch.device, precision: str = "auto") -> torch.dtype:
    """bfloat16 where the hardware multiplies in it, else float32: emulating it is far slower.

    Never float16, in which the Q-Former and Qwen2.5-VL overflow.
    """
    if precision != "auto":
        return {"float32": torch.float32, "bfloat16": torch.bfloat16}[precision]
    return torch.bfloat16 if _multiplies_bfloat16(device) else torch.float32


def _multiplies_bfloat16(device: torch.device) -> bool:
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
