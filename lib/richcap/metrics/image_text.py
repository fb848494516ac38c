"""Scores that look at the image: self-retrieval, CLIPScore and RefCLIPScore."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from richcap.files import digest
from richcap.metrics.checks import align, check_candidates, check_references
from richcap.metrics.pools import BLOCK, Pool, files_digest
from richcap.metrics.scores import Score, Scores
from richcap.metrics.words import split_words

if TYPE_CHECKING:
    from richcap.models.encoders import Encoder

CLIP_PREFIX = "A photo depicts "
WEIGHT = 2.5  # stretches CLIP's cosines to about 0..1 (Hessel et al. 2021)
TIE = 1e-6  # two cosines this close differ only by rounding


def score_images(
    candidates: Mapping[Any, str],
    images: Mapping[Any, Path],
    encoder: "Encoder",
    references: Mapping[Any, Collection[str]] | None = None,
    pool: Pool | None = None,
) -> Scores:
    """`recall_1`, `recall_5`, `clip_score` and, given references, `ref_clip_score`.

    Retrieval is among `images` and the pool's. With any encoder but OpenAI's CLIP ViT-B/32 the
    last two are named `image_text_score` and `ref_image_text_score`, and use no prefix.
    """
    captions = check_candidates(candidates)
    paths = [Path(path) for path in align(candidates, images, "caption", "picture")]
    if references is not None:
        check_references(references)
        groups = align(candidates, references, "caption", "reference")
    ids = [str(id) for id in candidates]
    has_words = np.array([bool(split_words(caption)) for caption in captions])
    pictures = encoder.embed_images(paths).numpy()
    rivals = pool.rivals(ids, pictures, encoder) if pool else pictures[:0]

    content = files_digest(dict(zip(ids, paths, strict=True)))
    settings = f"encoder:{encoder.name}@{encoder.revision[:8]}|files:#{content}"
    pool_name = pool.settings if pool else "scored"
    retrieval = f"{settings}|pool:{pool_name}|pool_size:{len(pictures) + len(rivals)}"
    texts = _embed(encoder, captions)
    ranks = _ranks(texts, np.concatenate([pictures, rivals]))
    found = {f"recall_{k}": Score.mean(retrieval, has_words & (ranks <= k)) for k in (1, 5)}

    name, prefix = "image_text_score", ""
    if encoder.is_openai_clip_b32:
        name, prefix = "clip_score", CLIP_PREFIX
        texts = _embed(encoder, captions, prefix)
    fit = WEIGHT * (texts * pictures).sum(axis=1, dtype=float).clip(0) * has_words
    found[name] = Score.mean(settings, fit)
    if references is not None:
        best = _best_cosines(texts, groups, encoder, prefix).clip(0)
        content = digest(dict(zip(ids, map(sorted, groups), strict=True)))[:8]
        harmonic_mean = 2 * fit * best / np.maximum(fit + best, 1e-12)
        found[f"ref_{name}"] = Score.mean(f"{settings}|refs:#{content}", harmonic_mean)
    return Scores(candidates, found)


def _embed(encoder: "Encoder", texts: list[str], prefix: str = "") -> np.ndarray:
    return encoder.embed_texts([prefix + " ".join(text.split()) for text in texts]).numpy()


def _ranks(texts: np.ndarray, pictures: np.ndarray) -> np.ndarray:
    """Where picture i comes for text i, from 1. It comes after every picture that it ties with."""
    if not (np.isfinite(texts).all() and np.isfinite(pictures).all()):
        raise ValueError("The encoder gave features that are NaN or infinite")
    ranks = []
    for at in range(0, len(texts), BLOCK):
        cosines = texts[at : at + BLOCK] @ pictures.T
        ranks.append((cosines >= cosines.diagonal(at)[:, None] - TIE).sum(axis=1))
    return np.concatenate(ranks)


def _best_cosines(
    texts: np.ndarray, groups: list[Collection[str]], encoder: "Encoder", prefix: str
) -> np.ndarray:
    sizes = np.array([len(group) for group in groups])
    features = _embed(encoder, [text for group in groups for text in group], prefix)
    cosines = (features * texts.repeat(sizes, axis=0)).sum(axis=1, dtype=float)
    return np.maximum.reduceat(cosines, np.cumsum(sizes) - sizes)
