"""The peer: a processor, PEFT, `model(**batch).loss` with one caption a row, and `generate`.

A captioner only holds its model and processor, so that both sides have the same prompt and image
size. The model is as transformers loads it, with none of our packing, layers or attention.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from peft import get_peft_model
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file

from harness import timed
from richcap.data import load_image
from richcap.models.adapters import USUAL_LAYERS, lora_config
from richcap.models.captioner import Captioner
from richcap.models.chat import ChatCaptioner, chat_text
from richcap.models.devices import pick_device, pick_dtype
from richcap.models.hub import find_model, load_weights
from richcap.settings import PRESETS

SMOLVLM = PRESETS["small"]["model"]
PADDED = {"padding": True, "padding_side": "right", "return_tensors": "pt"}
Pair = tuple[Path, str]  # a photo and one of its captions


def plain_model(kind: Any, name: str, precision: str = "auto") -> Any:
    device = pick_device()
    return load_weights(kind, find_model(name), dtype=pick_dtype(device, precision)).to(device)


def plain_smolvlm(precision: str = "auto", adapter: Path | None = None) -> Captioner:
    """An adapter is merged by PEFT, which is its quickest way to caption."""
    files = find_model(SMOLVLM)
    model = plain_model(transformers.AutoModelForImageTextToText, SMOLVLM, precision)
    captioner = ChatCaptioner(model, files.load(transformers.AutoProcessor), files)
    if adapter:
        with safe_open(adapter, framework="pt") as file:
            about = json.loads(file.metadata()["richcap"])
        tuned = get_peft_model(model, lora_config(captioner, about["rank"], about["layers"]))
        assert not model.load_state_dict(load_file(adapter), strict=False).unexpected_keys
        tuned.merge_and_unload()
    return captioner.eval()


def choose_attention(model: Any, trial: Callable[[], Any]) -> None:
    """Warm up, and leave the model with the quicker of transformers' two kinds of attention."""
    seconds = {}
    for kind in ("sdpa", "eager", "sdpa"):
        model.set_attn_implementation(kind)
        seconds[kind] = timed(trial)[1]
    model.set_attn_implementation(min(seconds, key=seconds.__getitem__))


def generate(captioner: Captioner, inputs: dict[str, Any], **search: Any) -> list[str]:
    ends = {"eos_token_id": captioner.end_id, "pad_token_id": captioner.tokenizer.pad_token_id}
    inputs = {name: value.to(captioner.device) for name, value in inputs.items()}
    ids = captioner.model.generate(**inputs, do_sample=False, **ends, **search)
    start = inputs["input_ids"].shape[1] if "input_ids" in inputs else 0
    return [captioner.caption_text(row[start:].tolist()) for row in ids]


def from_pixels(captioner: Captioner, paths: list[Path], prompt: str) -> dict[str, Any]:
    texts, images = [chat_text(captioner.processor, prompt)] * len(paths), map(load_image, paths)
    return captioner.processor(text=texts, images=[[each] for each in images], return_tensors="pt")


def prompt_text(captioner: Captioner) -> str:
    prompt = captioner.default_prompt
    return (
        chat_text(captioner.processor, prompt) if isinstance(captioner, ChatCaptioner) else prompt
    )


class Collate:
    """Pairs to a batch whose labels are the captions alone."""

    def __init__(self, captioner: Captioner) -> None:
        self.processor, self.is_chat = captioner.processor, isinstance(captioner, ChatCaptioner)
        self.space = " " if captioner.starts_with_space(captioner.default_prompt) else ""
        self.prompt, self.end = prompt_text(captioner), captioner.tokenizer.decode(captioner.end_id)

    def __call__(self, pairs: list[Pair]) -> dict[str, torch.Tensor]:
        replies = [self.space + caption + self.end for _, caption in pairs]
        batch = self.inputs([path for path, _ in pairs], replies)
        labels = torch.full_like(batch["attention_mask"], -100)
        reply_ids = self.processor.tokenizer(replies, add_special_tokens=False).input_ids
        ends = batch["attention_mask"].sum(dim=1)
        for row, (ids, end) in enumerate(zip(reply_ids, ends, strict=True)):
            labels[row, end - len(ids) : end] = torch.tensor(ids)
        return {**batch, "labels": labels}

    def inputs(self, paths: list[Path], replies: list[str]) -> Any:
        images = [load_image(path) for path in paths]
        return self.processor(
            text=[self.prompt + reply for reply in replies],
            images=[[image] for image in images] if self.is_chat else images,
            **PADDED,
        )


class CachedCollate(Collate):
    """The same batch with SmolVLM's cached features in place of pixels."""

    def __init__(self, captioner: Captioner) -> None:
        super().__init__(captioner)
        blank = self.processor(text=[self.prompt], images=[Image.new("RGB", (64, 64))])
        self.prompt, self.captioner = self.processor.decode(blank.input_ids[0]), captioner

    def inputs(self, paths: list[Path], replies: list[str]) -> Any:
        texts = [self.prompt + reply for reply in replies]
        batch = self.processor.tokenizer(texts, add_special_tokens=False, **PADDED)
        embeddings = self.captioner.embed(batch.input_ids)
        features = torch.cat(self.captioner.features.batch(paths)).to(embeddings.device)
        embeddings[batch.input_ids == self.processor.image_token_id] = features
        return {"inputs_embeds": embeddings, "attention_mask": batch.attention_mask}


class StandardRecipe:
    def __init__(self, captioner: Captioner, rank: int) -> None:
        self.captioner = captioner
        captioner.model.set_attn_implementation("sdpa")
        self.model = get_peft_model(captioner.model, lora_config(captioner, rank, USUAL_LAYERS))
        for name, weight in captioner.model.named_parameters():
            if name.startswith(captioner.fully_trained):
                weight.data, weight.requires_grad = weight.data.float(), True
        self.weights = [weight for weight in self.model.parameters() if weight.requires_grad]
        self.optimizer = torch.optim.AdamW(self.weights, lr=1e-4, fused=True)

    def loss(self, batch: dict[str, Any]) -> torch.Tensor:
        batch = {name: value.to(self.captioner.device) for name, value in batch.items()}
        with self.captioner.autocast():
            return self.model(**batch, use_cache=False).loss

    def step(self, batch: dict[str, Any]) -> float:
        self.model.train()
        loss = self.loss(batch)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.weights, 1.0)
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.item()
