"""The peer: a processor, PEFT and `model(**batch).loss`, with one caption a row.

It borrows a loaded captioner's model and processor, so both sides have the same weights, number
type and image size. It uses none of our packing, caching or attention.
"""

from pathlib import Path
from typing import Any

import torch
from peft import get_peft_model

from richcap.data import load_image
from richcap.models.adapters import USUAL_LAYERS, lora_config
from richcap.models.captioner import Captioner
from richcap.models.chat import ChatCaptioner, chat_text

Pair = tuple[Path, str]  # a photo and one of its captions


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
        images = [load_image(path) for path, _ in pairs]
        batch = self.processor(
            text=[self.prompt + reply for reply in replies],
            images=[[image] for image in images] if self.is_chat else images,
            padding=True,
            padding_side="right",
            return_tensors="pt",
        )
        labels = torch.full_like(batch.input_ids, -100)
        reply_ids = self.processor.tokenizer(replies, add_special_tokens=False).input_ids
        for row, (ids, end) in enumerate(zip(reply_ids, batch.attention_mask.sum(1), strict=True)):
            labels[row, end - len(ids) : end] = torch.tensor(ids)
        return {**batch, "labels": labels}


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
