"""How well the Q-Former's own vectors find a photo from a person's caption of it."""

import torch

from richcap.data import Record
from richcap.data.datasets import training_text
from richcap.models.cache import FeatureCache
from richcap.pretraining.qformer import QFormer, best_cosine

BATCH = 64


@torch.no_grad()
def text_to_image_recall(
    model: QFormer, features: FeatureCache, records: list[Record]
) -> dict[str, float]:
    """Every caption is a query, and all of `records` are the candidates. A tie counts against."""
    model.eval()
    device = model.query_tokens.device
    batches = [records[start : start + BATCH] for start in range(0, len(records), BATCH)]
    vectors = []
    for batch in batches:
        patches = torch.stack(features.batch([record.path for record in batch]))
        vectors.append(model.image_vectors(patches.to(device, torch.float32)))
    images, ranks = torch.cat(vectors), []  # (images, queries, width)
    for number, batch in enumerate(batches):
        texts = model.token_ids([training_text(text) for r in batch for text in r.captions])
        owners = [number * BATCH + place for place, r in enumerate(batch) for _ in r.captions]
        scores = best_cosine(images, model.text_vectors(texts))  # (images, texts)
        ranks.append((~(scores < scores[owners, range(len(owners))])).sum(dim=0))
    return {f"recall_{k}": (torch.cat(ranks) <= k).float().mean().item() for k in (1, 5)}
