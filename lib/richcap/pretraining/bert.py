"""Start the Q-Former from BERT, so that it knows words before it sees an image."""

from typing import Any

import torch

from richcap.pretraining.qformer import QFormer


@torch.no_grad()
def start_from_bert(model: QFormer, bert: Any) -> None:
    """Copy BERT's lowest layers. Cross-attention, which BERT lacks, stays random."""
    tokenizer, embeddings = model.tokenizer, bert.embeddings
    first, end = tokenizer.cls_token_id, tokenizer.sep_token_id
    model.words.weight.copy_(
        embeddings.word_embeddings.weight[[*range(len(tokenizer)), first, first, end]]
    )
    positions = embeddings.position_embeddings.weight[: model.positions.num_embeddings]
    model.positions.weight.copy_(positions + embeddings.token_type_embeddings.weight[0])
    model.qformer.layernorm.load_state_dict(embeddings.LayerNorm.state_dict())

    layers = model.qformer.encoder.layer
    if len(layers) > len(bert.encoder.layer):
        raise ValueError(
            f"{len(layers)} layers cannot start from a BERT of {len(bert.encoder.layer)}"
        )
    for ours, theirs in zip(layers, bert.encoder.layer, strict=False):
        for target, source in [
            (ours.attention.attention, theirs.attention.self),
            (ours.attention.output, theirs.attention.output),
            (ours.intermediate, theirs.intermediate),  # the text's feed-forward layers
            (ours.output, theirs.output),
            (ours.intermediate_query, theirs.intermediate),  # and the queries' own
            (ours.output_query, theirs.output),
        ]:
            target.load_state_dict(source.state_dict())
