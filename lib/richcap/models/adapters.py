"""What training changes: a LoRA on the language model and, in BLIP-2, the Q-Former."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from richcap.files import atomic
from richcap.models.captioner import Captioner
from richcap.models.quick.lora import ShortLora

FORMAT = 1

# Attention's query, value and output, and the second feed-forward layer, as Llama and OPT say.
USUAL_LAYERS = ("q_proj", "v_proj", "o_proj", "out_proj", "down_proj", "fc2")


def lora_config(captioner: Captioner, rank: int, layers: Sequence[str] | None) -> LoraConfig:
    """A LoRA on the language model's linear layers with these names, or on all of them."""
    inside = set(captioner.decoder.modules())
    targets = [
        name
        for name, module in captioner.model.named_modules()
        if module in inside and isinstance(module, nn.Linear)
        if layers is None or name.split(".")[-1] in layers
    ]
    return LoraConfig(r=rank, lora_alpha=2 * rank, target_modules=targets)


def add_adapter(
    captioner: Captioner, rank: int, layers: Sequence[str] | None = USUAL_LAYERS, seed: int = 0
) -> None:
    """Make the captioner trainable. Until it is trained, its outputs stay as they were."""
    if _lora_layers(captioner):
        raise ValueError("This captioner already has an adapter; load a fresh one")
    torch.manual_seed(seed)
    inject_adapter_in_model(lora_config(captioner, rank, layers), captioner.model)
    for name, weight in captioner.model.named_parameters():
        weight.requires_grad = "lora_" in name or name.startswith(captioner.fully_trained)
        if weight.requires_grad:
            weight.data = weight.data.float()  # small updates vanish in bfloat16
    for layer in _lora_layers(captioner).values():
        layer.__class__ = ShortLora


def trained_weights(model: nn.Module) -> dict[str, Tensor]:
    return {name: weight for name, weight in model.named_parameters() if weight.requires_grad}


def save_adapter(captioner: Captioner, path: Path, dtype: torch.dtype = torch.float32) -> None:
    """One safetensors file, which also says how to rebuild the LoRA and on which model."""
    layers = _lora_layers(captioner)
    about = {
        "format": FORMAT,
        "model": captioner.files.name,
        "revision": captioner.files.revision,
        "rank": next(iter(layers.values())).r["default"],
        "layers": sorted({name.split(".")[-1] for name in layers}),
    }
    weights = trained_weights(captioner.model)
    weights = {name: weight.detach().to("cpu", dtype) for name, weight in weights.items()}
    with atomic(path) as scratch:
        save_file(weights, scratch, metadata={"richcap": json.dumps(about)})


def load_adapter(captioner: Captioner, path: Path) -> None:
    """Give the captioner a saved adapter, ready to caption or to train further."""
    try:
        with safe_open(path, framework="pt") as file:
            about = json.loads(file.metadata()["richcap"])
            weights = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (SafetensorError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged, or is not a richcap adapter ({error})") from error
    if about["format"] > FORMAT:
        raise ValueError(f"{path} has format {about['format']}; upgrade richcap to read it")
    if not _lora_layers(captioner):
        add_adapter(captioner, about["rank"], about["layers"])
    shapes = {name: weight.shape for name, weight in trained_weights(captioner.model).items()}
    if shapes != {name: weight.shape for name, weight in weights.items()}:
        raise ValueError(
            f"{path} is a rank {about['rank']} adapter for {about['model']}, and does not fit "
            f"this {captioner.files.name}"
        )
    captioner.model.load_state_dict(weights, strict=False)


def merge_adapter(captioner: Captioner) -> None:
    """Fold the LoRA into the frozen weights, for good: captioning is quicker, training is over."""
    layers = _lora_layers(captioner)
    if not layers:
        raise ValueError("This captioner has no adapter to merge")
    for name, layer in layers.items():
        plain = layer.get_base_layer()
        merged = plain.weight.float() + layer.get_delta_weight("default")
        plain.weight = nn.Parameter(merged.to(plain.weight.dtype))  # the old one may be on loan
        captioner.model.set_submodule(name, plain)
    del captioner.model.peft_config
    captioner.requires_grad_(False)


def _lora_layers(captioner: Captioner) -> dict[str, LoraLayer]:
    modules = captioner.model.named_modules()
    return {name: module for name, module in modules if isinstance(module, LoraLayer)}
