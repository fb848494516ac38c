"""From a hub name or a folder to the right kind of captioner."""

from collections.abc import Callable
from copy import deepcopy
from pathlib import Path
from typing import Any

import transformers

from richcap.models import attention, bridge
from richcap.models.blip2 import Blip2Captioner
from richcap.models.captioner import Captioner
from richcap.models.chat import ChatCaptioner, QwenCaptioner
from richcap.models.devices import pick_device, pick_dtype
from richcap.models.hub import find_model, load_weights, quietly
from richcap.models.quick import is_small, quicken
from richcap.paths import cache_dir

# By the `model_type` in a model's config.json. docs/adding_a_model.md adds one.
KINDS: dict[str, Callable[..., Captioner]] = {
    "blip-2": Blip2Captioner,
    "idefics3": ChatCaptioner,
    "smolvlm": ChatCaptioner,
    "qwen2_5_vl": QwenCaptioner,
}


def load_captioner(name: str | Path, precision: str = "auto") -> Captioner:
    """The model with all its weights frozen, on the best device there is."""
    files, device = find_model(name), pick_device()
    if (files.folder / bridge.PLAN).exists():
        return bridge.load_bridge(files, precision)
    with quietly(files):
        config = files.load(transformers.AutoConfig)
        if config.model_type not in KINDS:
            raise ValueError(f"it is a {config.model_type} model, not one of {', '.join(KINDS)}")
        processor = files.load(transformers.AutoProcessor)
    model = load_weights(
        transformers.AutoModelForImageTextToText,
        files,
        dtype=pick_dtype(device, precision),
        attn_implementation=attention.NAME,
    )
    model = quicken(model.to(device).requires_grad_(False))
    return KINDS[config.model_type](model, processor, files).eval()


_LENDER: dict[Any, Captioner] = {}  # the last small model that was borrowed


def borrow_captioner(name: str | Path, precision: str = "auto") -> Captioner:
    """`load_captioner` for a sweep: a small model is read and packed once for all of its runs.

    Each captioner is new, and takes an adapter of its own. Its frozen weights are shared.
    """
    key = find_model(name), pick_dtype(pick_device(), precision), cache_dir()
    if key not in _LENDER:
        _LENDER.clear()
        captioner = load_captioner(name, precision)
        if not is_small(captioner):
            return captioner
        _LENDER[key] = captioner
    lender = _LENDER[key]
    weights = lender.model.named_parameters()
    frozen = [weight for at, weight in weights if not at.startswith(lender.fully_trained)]
    return deepcopy(lender, {id(x): x for x in (*frozen, lender.processor, lender.tokenizer)})
