"""A BLIP-2 put together from parts: any frozen image encoder, any frozen language model, and a
Q-Former between them. Its folder holds only the Q-Former, and the names of the two frozen parts.
"""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file, save_file

from richcap.files import atomic, read_json, write_json
from richcap.models import attention
from richcap.models.blip2 import Blip2Captioner
from richcap.models.devices import pick_device, pick_dtype
from richcap.models.hub import ModelFiles, find_model, load_weights, quietly
from richcap.models.quick import quicken

PLAN, WEIGHTS = "bridge.json", "bridge.safetensors"


@dataclass(frozen=True)
class Bridge:
    vision: str  # SigLIP, or a BLIP-2 checkpoint for its ViT
    language: str  # a causal language model, or a BLIP-2 checkpoint for its OPT
    queries: int
    qformer: dict[str, Any]  # arguments of Blip2QFormerConfig

    def revisions(self) -> list[str]:
        return [find_model(name).revision for name in (self.vision, self.language)]


class BridgedCaptioner(Blip2Captioner):
    def __init__(self, model: Any, processor: Any, files: ModelFiles, bridge: Bridge) -> None:
        self.bridge = bridge
        super().__init__(model, processor, files)

    @property
    def identity(self) -> dict[str, Any]:
        # Every Q-Former on this image encoder reads the same cached features.
        return super().identity | {"revision": self.bridge.revisions()[0]}

    def bridge_weights(self) -> dict[str, torch.nn.Parameter]:
        weights = self.model.named_parameters()
        return {name: weight for name, weight in weights if name.startswith(self.fully_trained)}


def assemble(bridge: Bridge, precision: str, files: ModelFiles | None = None) -> BridgedCaptioner:
    """The frozen parts, joined by a Q-Former with random weights."""
    device = pick_device()
    options = {"dtype": pick_dtype(device, precision), "attn_implementation": attention.NAME}
    vision, image_processor = _vision(find_model(bridge.vision), options)
    language, tokenizer = _language(find_model(bridge.language), options)
    processor = transformers.Blip2Processor(image_processor, tokenizer, bridge.queries)
    # The class insists on building a ViT and a language model, so let it build empty ones.
    config = transformers.Blip2Config(
        vision_config={"hidden_size": vision.config.hidden_size, "num_attention_heads": 1},
        qformer_config=bridge.qformer,
        text_config=language.config.to_dict(),
        num_query_tokens=bridge.queries,
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
    )
    with torch.device("meta"):
        model = transformers.Blip2ForConditionalGeneration._from_config(
            config, attn_implementation=attention.NAME
        )
    width = config.qformer_config.hidden_size
    model.vision_model, model.language_model = vision, language
    model.query_tokens = torch.nn.Parameter(torch.randn(1, bridge.queries, width))
    model.qformer = transformers.Blip2QFormerModel(config.qformer_config)
    model.language_projection = torch.nn.Linear(
        width, language.get_input_embeddings().embedding_dim
    )
    files = files or ModelFiles("BLIP-2 from parts", Path(), revision="untrained")
    model = quicken(model.to(device).requires_grad_(False))
    return BridgedCaptioner(model, processor, files, bridge).eval()


def save_bridge(captioner: BridgedCaptioner, folder: Path) -> None:
    weights = {name: weight.detach().cpu() for name, weight in captioner.bridge_weights().items()}
    with atomic(folder / WEIGHTS) as scratch:
        save_file(weights, scratch)
    bridge = captioner.bridge
    write_json(folder / PLAN, {"bridge": asdict(bridge), "revisions": bridge.revisions()})


def load_bridge(files: ModelFiles, precision: str) -> BridgedCaptioner:
    plan = read_json(files.folder / PLAN)
    bridge = Bridge(**plan["bridge"])
    if bridge.revisions() != plan["revisions"]:
        raise OSError(
            f"Cannot load the model '{files.name}': it was trained between other revisions of "
            f"{bridge.vision} and {bridge.language} ({' and '.join(plan['revisions'])})"
        )
    captioner = assemble(bridge, precision, files)
    with quietly(files):
        weights = load_file(files.folder / WEIGHTS)
        for name, weight in captioner.bridge_weights().items():
            weight.detach().copy_(weights[name])
    return captioner


def _vision(files: ModelFiles, options: dict[str, Any]) -> tuple[Any, Any]:
    with quietly(files):
        config = files.load(transformers.AutoConfig)
        if (kind := config.model_type) not in ("siglip", "blip-2"):
            raise ValueError(f"it is a {kind} model; the image encoder must be SigLIP or BLIP-2's")
        processor = files.load(transformers.AutoImageProcessor)
    if kind == "blip-2":
        return _whole_blip2(files, options).vision_model, processor
    config.vision_config.vision_use_head = False  # we want the patches, not their pooled vector
    options = options | {"config": config.vision_config}
    return load_weights(transformers.SiglipVisionModel, files, **options), processor


def _language(files: ModelFiles, options: dict[str, Any]) -> tuple[Any, Any]:
    with quietly(files):
        kind = files.load(transformers.AutoConfig).model_type
        tokenizer = files.load(transformers.AutoTokenizer)
    if kind == "blip-2":
        return _whole_blip2(files, options).language_model, tokenizer
    return load_weights(transformers.AutoModelForCausalLM, files, **options), tokenizer


def _whole_blip2(files: ModelFiles, options: dict[str, Any]) -> Any:
    return load_weights(transformers.Blip2ForConditionalGeneration, files, **options)
