"""From a hub name or a folder to the right kind of captioner."""

from collections.abc import Callable
from pathlib import Path

import transformers

from richcap.models import attention, bridge
from richcap.models.blip2 import Blip2Captioner
from richcap.models.captioner import Captioner
from richcap.models.chat import ChatCaptioner, QwenCaptioner
from richcap.models.devices import pick_device, pick_dtype
from richcap.models.hub import find_model, load_weights, quietly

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
        config = transformers.AutoConfig.from_pretrained(files.folder)
        if config.model_type not in KINDS:
            raise ValueError(f"it is a {config.model_type} model, not one of {', '.join(KINDS)}")
        processor = transformers.AutoProcessor.from_pretrained(files.folder)
    model = load_weights(
        transformers.AutoModelForImageTextToText,
        files,
        dtype=pick_dtype(device, precision),
        attn_implementation=attention.NAME,
    )
    kind = KINDS[config.model_type]
    return kind(model.to(device).requires_grad_(False), processor, files).eval()
