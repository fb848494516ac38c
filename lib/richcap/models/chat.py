"""Chat models: the image's features stand in a user's message, and the reply is the caption."""

from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from richcap.models.captioner import Captioner, Prefix
from richcap.models.hub import ModelFiles


def chat_text(processor: Any, prompt: str) -> str:
    """The model's own template around one image and a prompt, up to where the reply starts."""
    content = [{"type": "image"}, {"type": "text", "text": prompt}]
    messages = [{"role": "user", "content": content}]
    return processor.apply_chat_template(messages, add_generation_prompt=True)


class ChatCaptioner(Captioner):
    """SmolVLM, and any chat model whose image is one run of tokens with ordinary positions."""

    default_prompt = "Describe the image."
    # One tile of 512 px. The processor's default is 17 tiles, and below 512 px the captions
    # still read well but stop describing the photo.
    preprocessing: dict[str, Any] = {"do_image_splitting": False, "do_resize": False}
    end_token = "<end_of_utterance>"

    def __init__(self, model: Any, processor: Any, files: ModelFiles) -> None:
        for name, value in self.preprocessing.items():
            setattr(processor.image_processor, name, value)
        super().__init__(model, processor, files)
        self.end_id = self.tokenizer.get_vocab()[self.end_token]

        # Let the processor lay out one message, and keep the tokens around its image and prompt.
        opening, self.closing = chat_text(processor, "PROMPT").split("PROMPT")
        ids = list(processor(text=[opening], images=[Image.new("RGB", (64, 64))]).input_ids[0])
        image_at = [at for at, token in enumerate(ids) if token == model.config.image_token_id]
        self.before_image, self.after_image = ids[: image_at[0]], ids[image_at[-1] + 1 :]
        self.after_prompt = self.tokenizer(self.closing, add_special_tokens=False).input_ids

    @property
    def decoder(self) -> Any:
        return self.model.model.text_model

    def encode(self, prepared: list[Any]) -> Sequence[Tensor] | Tensor:
        pixels = torch.cat([image["pixel_values"] for image in prepared]).to(self.device)
        return self.model.model.get_image_features(pixels, return_dict=True).pooler_output

    def build_prefixes(self, features: list[Tensor], prompts: Sequence[str]) -> list[Prefix]:
        return [self._prefix(*pair) for pair in zip(features, prompts, strict=True)]

    def _prefix(self, image: Tensor, prompt: str) -> Prefix:
        after = self.after_image + self.text_ids(prompt) + self.after_prompt
        parts = [self.embed(self.before_image), image.flatten(0, -2), self.embed(after)]
        image_rows = range(len(parts[0]), len(parts[0]) + len(parts[1]))
        return Prefix(torch.cat(parts), self.positions(image, len(after)), image_rows)

    def positions(self, image: Tensor, tokens_after: int) -> Tensor:
        return torch.arange(len(self.before_image) + len(image) + tokens_after)[:, None]

    def starts_with_space(self, prompt: str) -> bool:
        return not self.closing[-1].isspace()


class QwenCaptioner(ChatCaptioner):
    """Qwen2.5-VL keeps an image's shape: its features are a grid, with positions to match."""

    end_token = "<|im_end|>"

    def __init__(self, model: Any, processor: Any, files: ModelFiles) -> None:
        # Despite its name this is an area, 256 tokens' worth. The default allows 16,384.
        size = processor.image_processor.size
        self.preprocessing = {"size": type(size)(shortest_edge=56 * 56, longest_edge=448 * 448)}
        super().__init__(model, processor, files)

    @property
    def decoder(self) -> Any:
        return self.model.model.language_model

    def encode(self, prepared: list[Any]) -> list[Tensor]:
        pixels = torch.cat([image["pixel_values"] for image in prepared]).to(self.device)
        grids = torch.cat([image["image_grid_thw"] for image in prepared]).to(self.device)
        images = self.model.model.get_image_features(pixels, grids, return_dict=True).pooler_output
        shapes = (grids[:, 1:] // self.model.config.vision_config.spatial_merge_size).tolist()
        return [image.unflatten(0, shape) for image, shape in zip(images, shapes, strict=True)]

    def positions(self, image: Tensor, tokens_after: int) -> Tensor:
        """(frame, row, column) for the image's tokens; the same count three times for text."""
        start, (rows, columns, _) = len(self.before_image), image.shape
        grid = torch.cartesian_prod(torch.arange(1), torch.arange(rows), torch.arange(columns))
        before = torch.arange(start)
        after = start + max(rows, columns) + torch.arange(tokens_after)
        return torch.cat(
            [before[:, None].expand(-1, 3), start + grid, after[:, None].expand(-1, 3)]
        )
