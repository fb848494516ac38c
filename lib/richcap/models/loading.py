"""From a hub name or a folder to the right kind of captioner."""

from pathlib import Path

import transformers

from richcap.models import attention, bridge
from richcap.models.blip2 import Blip2Captioner
from richcap.models.captioner import Captioner
from richcap.models.chat import ChatCaptioner, QwenCaptioner
from richcap.models.devices import pick_device, pick_dtype
from richcap.models.hub import find_model, load_weights, quietly


def load_captioner(name: str | Path, precision: str = "auto") -> Captioner:
    """The model with all its weights frozen, on the best device there is."""
    files, device = find_model(name), pick_device()
    if (files.folder / bridge.PLAN).exists():
        return bridge.load_bridge(files, precision)
    with quietly(files):
        config = transformers.AutoConfig.from_pretrained(files.folder)
        kind = _kind(config.model_type)
        processor = transformers.AutoProcessor.from_pretrained(files.folder)
    model = load_weights(
        transformers.AutoModelForImageTextToText,
        files,
        dtype=pick_dtype(device, precision),
        attn_implementation=attention.NAME,
    )
    return kind(model.to(device).requires_grad_(False), processor, files).eval()


def _kind(model_type: str) -> type[Blip2Captioner | ChatCaptioner]:
    if model_type == "blip-2":
        return Blip2Captioner
    if model_type in ("idefics3", "smolvlm"):
        return ChatCaptioner
    if model_type == "qwen2_5_vl":
        return QwenCaptioner
    raise ValueError(f"it is a {model_type} model, not a BLIP-2, SmolVLM or Qwen2.5-VL")
