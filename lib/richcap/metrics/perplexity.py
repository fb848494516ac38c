"""Fluency: how surprised a language model is by each caption."""

from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from richcap.data.records import some
from richcap.metrics.checks import check_candidates
from richcap.metrics.scores import Score, Scores
from richcap.progress import track

if TYPE_CHECKING:
    from richcap.models.hub import ModelFiles

GPT2 = "openai-community/gpt2"
BATCH_TOKENS = 512  # their logits take 100 MB with GPT-2


def score_perplexity(candidates: Mapping[Any, str], model: str | Path = GPT2) -> Scores:
    """`perplexity`: the mean of each caption's, after a start token and with no end token.

    An empty caption has no perplexity, and is left out of the mean.
    """
    from richcap.models.hub import find_model

    texts = [" ".join(caption.split()) for caption in check_candidates(candidates)]
    files = find_model(model)
    tokenizer, network = _load(files)
    distinct = sorted(set(texts))
    encoded = tokenizer(
        distinct, add_special_tokens=False, split_special_tokens=True, verbose=False
    )
    tokens = {text: ids for text, ids in zip(distinct, encoded["input_ids"], strict=True) if ids}
    start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
    limit = network.config.max_position_embeddings
    pairs = zip(candidates, texts, strict=True)
    if long := [id for id, text in pairs if len(tokens.get(text, ())) > limit]:
        raise ValueError(f"{files.name} reads {limit:,} tokens at most. Too long: ids {some(long)}")

    found: dict[str, float] = {}
    for batch in track(list(_batches(tokens)), "Perplexity"):
        values = _perplexities(network, start, [tokens[text] for text in batch])
        found.update(zip(batch, values, strict=True))
    settings = f"model:{files.name}@{files.revision[:8]}"
    score = Score.mean(settings, [found.get(text, np.nan) for text in texts])
    return Scores(candidates, {"perplexity": score})


@cache
def _load(files: "ModelFiles") -> tuple[Any, Any]:
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    from richcap.models.devices import pick_device
    from richcap.models.hub import load_weights, quietly
    from richcap.models.quick import quicken

    # Always float32: in bfloat16 the figure would depend on the processor.
    network = load_weights(AutoModelForCausalLM, files, dtype=torch.float32)
    with quietly(files):
        tokenizer = files.load(AutoTokenizer)
    return tokenizer, quicken(network.to(pick_device()).requires_grad_(False).eval())


def _batches(tokens: dict[str, list[int]]) -> Iterator[list[str]]:
    """Captions of about one length together, so that little of a batch is padding."""
    batch: list[str] = []
    for text in sorted(tokens, key=lambda text: len(tokens[text])):
        if batch and (len(batch) + 1) * len(tokens[text]) > BATCH_TOKENS:
            yield batch
            batch = []
        batch.append(text)
    if batch:
        yield batch


def _perplexities(network: Any, start: int, captions: list[list[int]]) -> list[float]:
    import torch

    rows = [torch.tensor(caption) for caption in captions]
    labels = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1)
    labels = labels.to(network.device)  # (captions, time)
    scored = labels >= 0
    inputs = torch.nn.functional.pad(labels[:, :-1].clamp(min=0), (1, 0), value=start)
    with torch.inference_mode():
        states = network.base_model(inputs, attention_mask=scored.long(), use_cache=False)[0]
        logits = network.get_output_embeddings()(states[scored])  # (scored tokens, vocab)
        losses = torch.nn.functional.cross_entropy(logits, labels[scored], reduction="none")
    parts = losses.cpu().double().split([len(caption) for caption in captions])
    return [part.mean().exp().item() for part in parts]
