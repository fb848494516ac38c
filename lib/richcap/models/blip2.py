"""BLIP-2: a Q-Former reads the frozen ViT's features, and its queries become the prefix."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from richcap.models.captioner import Captioner, Prefix
from richcap.models.hub import ModelFiles


class Blip2Captioner(Captioner):
    default_prompt = "a photo of"
    fully_trained = ("query_tokens", "qformer", "language_projection")

    def __init__(self, model: Any, processor: Any, files: ModelFiles) -> None:
        if not model.config.use_decoder_only_language_model:
            raise ValueError(f"{files.name} has a T5 language model; use a BLIP-2 with OPT")
        super().__init__(model, processor, files)
        self.end_id = self.text_ids("\n")[-1]  # BLIP-2 learned to end a caption with a newline
        self.start_ids = self.tokenizer("").input_ids

    @property
    def decoder(self) -> Any:
        return self.model.language_model.get_decoder()

    def encode(self, prepared: list[Any]) -> Tensor:
        pixels = torch.cat([image["pixel_values"] for image in prepared])
        return self.model.vision_model(pixels.to(self.device, self.dtype)).last_hidden_state

    def build_prefixes(self, features: list[Tensor], prompts: Sequence[str]) -> list[Prefix]:
        queries = self.model.qformer(
            query_embeds=self.model.query_tokens.expand(len(features), -1, -1),
            encoder_hidden_states=torch.stack(features),  # (batch, patches, width)
        ).last_hidden_state
        images = self.model.language_projection(queries).to(self.dtype)  # (batch, queries, width)
        prefixes = []
        for image, prompt in zip(images, prompts, strict=True):
            embeddings = torch.cat([image, self.embed(self.start_ids + self.text_ids(prompt))])
            positions = torch.arange(len(embeddings))[:, None]
            prefixes.append(Prefix(embeddings, positions, range(len(image))))
        return prefixes

    def starts_with_space(self, prompt: str) -> bool:
        return bool(prompt)
