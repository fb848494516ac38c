"""transformers' Q-Former with its text branch switched on, and the three heads that train it."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from richcap.losses import IGNORE
from richcap.pretraining.masks import Mask, contrast_mask, generation_mask, matching_mask

MAX_TOKENS = 30
SHARED_WIDTH = 256  # of the space in which images and texts are compared


class QFormer(nn.Module):
    """Texts are (batch, time) token ids that end in `end_id`, padded with IGNORE."""

    def __init__(self, config: Any, queries: int, tokenizer: Any) -> None:
        super().__init__()
        self.tokenizer, width = tokenizer, config.hidden_size
        # Three tokens of our own. The first of a text says whether to read it or to write it.
        self.read_id, self.write_id, self.end_id = range(len(tokenizer), len(tokenizer) + 3)
        self.words = nn.Embedding(len(tokenizer) + 3, width)
        self.positions = nn.Embedding(MAX_TOKENS + 2, width)
        for table in (self.words, self.positions):
            nn.init.normal_(table.weight, std=config.initializer_range)
        self.query_tokens = nn.Parameter(torch.randn(1, queries, width))
        with_text = config.to_dict() | {"use_qformer_text_input": True}
        self.qformer = transformers.Blip2QFormerModel._from_config(
            type(config)(**with_text), attn_implementation=config._attn_implementation
        )
        self.image_head = nn.Linear(width, SHARED_WIDTH)
        self.text_head = nn.Linear(width, SHARED_WIDTH)
        self.match_head = nn.Linear(width, 2)
        self.word_head = nn.Sequential(nn.Linear(width, width), nn.GELU(), nn.LayerNorm(width))

    def token_ids(self, texts: Sequence[str]) -> Tensor:
        rows = self.tokenizer(list(texts), add_special_tokens=False, split_special_tokens=True)
        rows = [torch.tensor([*ids[:MAX_TOKENS], self.end_id]) for ids in rows.input_ids]
        padded = pad_sequence(rows, batch_first=True, padding_value=IGNORE)
        return padded.to(self.query_tokens.device)

    def read(
        self, features: Tensor | None, texts: Tensor | None, mask: Mask, first_id: int | None = None
    ) -> tuple[Tensor, Tensor]:
        """The queries' and the text's hidden states. Leave out either side by passing None."""
        parts, queries, present = [], 0, None
        if features is not None:
            parts.append(self.query_tokens.expand(len(features), -1, -1))
            queries = parts[0].shape[1]
        if texts is not None:
            ids = functional.pad(texts, (1, 0), value=first_id or self.read_id)
            parts.append(self.words(ids.clamp(min=0)) + self.positions.weight[: ids.shape[1]])
            present = functional.pad(ids != IGNORE, (queries, 0), value=True)
        inputs = torch.cat(parts, dim=1)
        visible = mask(queries, inputs.shape[1] - queries).to(inputs.device)[None, None]
        if present is not None:
            visible = visible & present[:, None, None]
        hidden = self.qformer(
            query_embeds=inputs,
            query_length=queries,  # only these go on to cross-attend to the image
            attention_mask=torch.where(visible, 0.0, -torch.inf).expand(len(inputs), -1, -1, -1),
            encoder_hidden_states=features,
        ).last_hidden_state
        return hidden[:, :queries], hidden[:, queries:]

    def similarity(self, features: Tensor, texts: Tensor) -> Tensor:
        """(images, texts): the cosine between each text and each image's nearest query."""
        return best_cosine(self.image_vectors(features), self.text_vectors(texts))

    # Under the contrast mask the two sides never meet, so each is read once, by itself.

    def image_vectors(self, features: Tensor) -> Tensor:
        queries, _ = self.read(features, None, contrast_mask)
        return functional.normalize(self.image_head(queries).float(), dim=-1)

    def text_vectors(self, texts: Tensor) -> Tensor:
        _, text = self.read(None, texts, contrast_mask)
        # BLIP-2 takes the first token's state. In a few layers that hardly depends on the text yet,
        # and contrast would stall, so we take the mean over the words.
        present = (texts != IGNORE)[:, :, None]
        mean = (text[:, 1:] * present).sum(dim=1) / present.sum(dim=1)
        return functional.normalize(self.text_head(mean).float(), dim=-1)

    def match_logits(self, features: Tensor, texts: Tensor) -> Tensor:
        """(batch, 2): do this image and this text go together? Every query votes."""
        queries, _ = self.read(features, texts, matching_mask)
        return self.match_head(queries).float().mean(dim=1)

    def word_logits(self, features: Tensor, texts: Tensor) -> Tensor:
        """(batch, time, vocab), aligned with `texts`: each token from the ones before it."""
        _, text = self.read(features, texts[:, :-1], generation_mask, self.write_id)
        return functional.linear(self.word_head(text), self.words.weight)


def best_cosine(images: Tensor, texts: Tensor) -> Tensor:
    with torch.autocast(images.device.type, enabled=False):  # the temperature magnifies rounding
        return (images @ texts.T).amax(dim=1)  # (images, queries, texts) -> (images, texts)
