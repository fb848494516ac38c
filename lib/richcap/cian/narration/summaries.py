"""An article in a few sentences, by BART."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence

from richcap.cian.narration.memory import remembered
from richcap.cian.narration.sentences import closed, opening, whole_sentences
from richcap.cian.narration.settings import BART, LEAD
from richcap.cian.records import Article
from richcap.models.devices import pick_device, pick_dtype
from richcap.models.hub import find_model, load_weights, quietly
from richcap.models.quick import quicken


def summarise(
    articles: Sequence[Article],
    model: str = BART,
    tokens: int = 142,
    beams: int = 4,
    windows: int = 3,
    precision: str = "auto",
) -> list[str]:
    """Each article's own text, without its galleries, in up to `tokens` tokens a window.

    BART reads 1,024 tokens. A longer article is read in up to `windows` pieces, whose summaries
    are joined. An article that is already short enough is its own summary.
    """
    bodies, words = [article.body for article in articles], tokens * 3 // 4
    long = [body for body in dict.fromkeys(bodies) if len(body.split()) > words]
    summaries = {}
    if long and model != LEAD:
        summaries = Summariser(model, tokens, beams, precision).summarise(long, windows)
    return [summaries.get(body) or opening(body, words) for body in bodies]


def spread_windows(ids: list[int], size: int, most: int) -> list[list[int]]:
    """Equal pieces that cover `ids` or, if `most` cannot, are evenly spread from its start."""
    count = min(most, math.ceil(len(ids) / size))
    step = math.ceil(len(ids) / count)
    return [ids[start : start + min(step, size)] for start in range(0, len(ids), step)]


class Summariser:
    """Its weights are loaded only if some summary is not on disk yet."""

    def __init__(self, name: str, tokens: int, beams: int, precision: str) -> None:
        from transformers import AutoConfig, AutoTokenizer  # transformers is slow to import

        self.files, self.device = find_model(name), pick_device()
        self.dtype = pick_dtype(self.device, precision)
        self.options = {
            "max_length": tokens,
            "min_length": tokens * 2 // 5,  # as BART's own 56 is to its 142
            "num_beams": beams,
            "no_repeat_ngram_size": 3,
        }
        with quietly(self.files):
            self.tokenizer = self.files.load(AutoTokenizer)
            config = self.files.load(AutoConfig)
            self.window = config.max_position_embeddings - 2  # its start and end tokens

    def summarise(self, texts: list[str], windows: int) -> dict[str, str]:
        pieces = [spread_windows(self._ids(text), self.window, windows) for text in texts]
        flat = [piece for own in pieces for piece in own]
        writer = ["summary", self.files.revision, str(self.dtype), self.options]
        batch_size = max(1, 24 // self.options["num_beams"])
        written = iter(remembered("Summarising batches", writer, flat, self._write, batch_size))
        summaries = {}
        for text, own in zip(texts, pieces, strict=True):
            sentences = [s for _ in own for s in whole_sentences(next(written), cut_off=True)]
            summaries[text] = " ".join(map(closed, dict.fromkeys(sentences)))
        return summaries

    def _ids(self, text: str) -> list[int]:
        options = {"add_special_tokens": False, "split_special_tokens": True, "verbose": False}
        return self.tokenizer(" ".join(text.split()), **options).input_ids

    @cached_property
    def _model(self) -> Any:
        from transformers import AutoModelForSeq2SeqLM

        model = load_weights(AutoModelForSeq2SeqLM, self.files, dtype=self.dtype)
        if self.options["num_beams"] == 1:  # or `generate` warns that these two go unused
            model.generation_config.update(length_penalty=1.0, early_stopping=False)
        return quicken(model.to(self.device).requires_grad_(False).eval())

    @torch.no_grad()
    def _write(self, pieces: list[list[int]]) -> list[str]:
        from transformers.modeling_outputs import BaseModelOutput

        from richcap.models import attention
        from richcap.models.quick.cross_attention import shared_by_beams

        model, ends = self._model, (self.tokenizer.bos_token_id, self.tokenizer.eos_token_id)
        rows = [torch.tensor([ends[0], *piece, ends[1]], device=self.device) for piece in pieces]
        # Reading is quickest one at a time, with no padding. Writing is quickest in a batch and,
        # since a step has one token, with attention as plain products.
        model.set_attn_implementation(attention.NAME)
        each = [model.get_encoder()(row[None]).last_hidden_state[0] for row in rows]
        read = pad_sequence(each, batch_first=True)
        mask = pad_sequence(list(map(torch.ones_like, rows)), batch_first=True)
        model.set_attn_implementation("eager")
        with shared_by_beams(model, read, mask.bool()):
            written = model.generate(
                encoder_outputs=BaseModelOutput(read),
                attention_mask=mask,
                do_sample=False,
                **self.options,
            )
        return self.tokenizer.batch_decode(written, skip_special_tokens=True)
