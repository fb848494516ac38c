"""The one interface that training and decoding know.

Every captioner is three parts: a frozen image encoder, whose features are cached; something that
turns features and a prompt into a prefix of embeddings; and a language model that continues it.
"""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn

from richcap.models.cache import FeatureCache
from richcap.models.hub import ModelFiles


@dataclass(frozen=True)
class Prefix:
    """All that the language model reads before a caption: the image and the prompt."""

    embeddings: Tensor  # (time, width)
    positions: Tensor  # (time, axes), on the CPU; Qwen2.5-VL has three axes, the others one
    image: range = range(0)  # the rows that come from the image

    def __len__(self) -> int:
        return len(self.embeddings)

    def without_image(self) -> "Prefix":
        """The prompt alone, at the positions that it had."""
        if not self.image:
            raise ValueError("This captioner's prefixes do not say which rows are the image")
        rows = [row for row in range(len(self)) if row not in self.image]
        return Prefix(self.embeddings[rows], self.positions[rows])

    def followed_by(self, embeddings: Tensor) -> "Prefix":
        """As if the reply had begun with these."""
        positions = self.positions[-1] + 1 + torch.arange(len(embeddings))[:, None]
        embeddings = torch.cat([self.embeddings, embeddings.to(self.embeddings.dtype)])
        return Prefix(embeddings, torch.cat([self.positions, positions]), self.image)


class Captioner(nn.Module, ABC):
    """A transformers model with its processor. `load_captioner` picks the subclass."""

    default_prompt: str
    end_id: int  # the token that ends a caption
    fully_trained: tuple[str, ...] = ()  # modules that train whole, beside the LoRA

    def __init__(self, model: Any, processor: Any, files: ModelFiles) -> None:
        super().__init__()
        self.model, self.processor, self.files = model, processor, files
        self.tokenizer = processor.tokenizer
        # One image at a time is quickest on a CPU, whose cache it fits.
        self.features = FeatureCache(self, batch_size=1 if self.device.type == "cpu" else 32)

    @abstractmethod
    def encode(self, prepared: list[Any]) -> Sequence[Tensor] | Tensor:
        """The frozen features of each prepared image."""

    @abstractmethod
    def build_prefixes(self, features: list[Tensor], prompts: Sequence[str]) -> list[Prefix]:
        """Each image's features and prompt, as the language model expects them."""

    @abstractmethod
    def starts_with_space(self, prompt: str) -> bool:
        """Whether a space comes between this prompt and its caption."""

    @property
    @abstractmethod
    def decoder(self) -> Any:
        """The language model, without its output layer."""

    @property
    def head(self) -> nn.Linear:
        return self.model.get_output_embeddings()

    @property
    def device(self) -> torch.device:
        return self.head.weight.device

    @property
    def dtype(self) -> torch.dtype:
        return self.head.weight.dtype

    def autocast(self) -> AbstractContextManager[Any]:
        """Trained weights stay float32, and are multiplied in the frozen weights' type."""
        return torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16)

    def checkpoint_gradients(self) -> None:
        """Recompute the language model's activations in the backward pass, to save memory."""
        # transformers renamed this method within the range of versions that we support.
        enable = getattr(self.decoder, "activation_checkpointing_enable", None)
        (enable or self.decoder.gradient_checkpointing_enable)({"use_reentrant": False})

    @property
    def identity(self) -> dict[str, Any]:
        return {
            "role": "captioner",
            "revision": self.files.revision,
            "preprocessing": self.processor.image_processor.to_json_string(),
            "dtype": str(self.dtype),
        }

    def prepare(self, image: Image.Image) -> Any:
        return self.processor.image_processor([image], return_tensors="pt")

    def prefixes(self, paths: Sequence[Path], prompts: Sequence[str]) -> list[Prefix]:
        features = [image.to(self.device) for image in self.features.batch(paths)]
        return self.build_prefixes(features, prompts)

    def text_ids(self, text: str) -> list[int]:
        """Token ids of a person's text, in which "<image>" is seven ordinary characters."""
        return self.tokenizer(text, add_special_tokens=False, split_special_tokens=True).input_ids

    def caption_ids(self, caption: str, prompt: str) -> list[int]:
        space = " " if self.starts_with_space(prompt) else ""
        return [*self.text_ids(space + " ".join(caption.split())), self.end_id]

    def caption_text(self, ids: Sequence[int]) -> str:
        words = [token for token in ids if token != self.end_id]
        return " ".join(self.tokenizer.decode(words, skip_special_tokens=True).split())

    def embed(self, ids: Sequence[int] | Tensor) -> Tensor:
        ids = torch.as_tensor(ids, dtype=torch.long, device=self.device)
        return self.decoder.get_input_embeddings()(ids)

    def check_length(self, prefix: Prefix, caption_tokens: int) -> None:
        limit = self.decoder.config.max_position_embeddings
        if len(prefix) + caption_tokens > limit:
            raise ValueError(
                f"The image and prompt take {len(prefix)} tokens and the caption {caption_tokens}, "
                f"but {self.files.name} reads at most {limit}"
            )

    def read(
        self,
        embeddings: Tensor,  # (batch, time, width)
        positions: Tensor,  # (batch, time, axes)
        visible: Tensor,  # (batch, time, past + time): may the first token attend to the second?
        cache: Any = None,
        **for_attention: Any,
    ) -> Tensor:
        """The language model's last hidden states, under a mask and positions of our choosing."""
        mask = torch.where(visible, 0.0, -torch.inf).to(self.dtype)  # it is added to the scores
        return self.decoder(
            inputs_embeds=embeddings,
            position_ids=positions.to(self.device).permute(2, 0, 1).squeeze(0),
            attention_mask=mask[:, None],
            use_cache=cache is not None,
            **{self._cache_argument: cache},
            **for_attention,
        ).last_hidden_state

    @cached_property
    def _cache_argument(self) -> str:
        # transformers renamed this argument within the range of versions that we support.
        accepted = inspect.signature(self.decoder.forward).parameters
        return "cache" if "cache" in accepted else "past_key_values"
