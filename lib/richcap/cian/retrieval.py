"""From a photo to its article.

The paper: the nearest database images by SigLIP, then their articles re-ranked by title and body.
Ours: the nearest by two encoders at once, then a check that the photo really is a copy. A query
whose nearest image fails that check is doubtful, and the rest of its shortlist is checked too.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import torch
from PIL import ImageOps
from torch import Tensor

from richcap.cian.alignment import MATCH, Landmarks, agreement, find_landmarks
from richcap.cian.article_vectors import article_vector, text_vectors
from richcap.cian.index import ImageIndex
from richcap.cian.records import Archive
from richcap.cian.scoring import RANKS
from richcap.cian.search import VectorSearch
from richcap.data import UnreadableImage, load_image
from richcap.models.encoders import Encoder
from richcap.progress import track

NEAREST = 200  # images fetched to fill them; one article can have 192
SHORTLIST = 30  # images checked for a doubtful query
LIKELY = 0.4  # the agreement that earns the first rank, though it is too low for a match
RIVALS = 5  # images checked at least, since shots of one burst can all pass for the query
CLEAR = 0.7  # the agreement that ends the doubt, once they are
SURE = 0.99  # the agreement at which no other image is checked


@dataclass(frozen=True)
class Retrieved:
    article_ids: list[str]  # distinct, best first; given even when there is no match
    image_id: str | None  # the database image that the query is taken for; None is "no match"
    score: float  # the cosine to it or, after `verify`, the agreement with it
    nearest: list[tuple[str, float]]  # database images and their cosines, best first

    @property
    def article_id(self) -> str | None:
        """The article to narrate. With None, describe only what is visible."""
        return self.article_ids[0] if self.image_id is not None else None


class Retriever:
    """Searches an archive by the mean of the encoders' cosines."""

    def __init__(self, archive: Archive, encoders: Sequence[Encoder]) -> None:
        self.archive, self.encoders = archive, encoders
        self.unreadable: dict[Path, str] = {}  # database images and queries, with the cause
        self.image_ids = list(archive.image_paths)
        paths = list(archive.image_paths.values())
        vectors = _fuse([ImageIndex(encoder).vectors(paths, self._skip) for encoder in encoders])
        if self.unreadable:
            rows = [row for row, path in enumerate(paths) if path not in self.unreadable]
            self.image_ids, vectors = [self.image_ids[row] for row in rows], vectors[rows]
        self.vectors = VectorSearch(vectors)
        self._landmarks = lru_cache(maxsize=2048)(self._read_landmarks)

    def search(
        self, paths: Sequence[Path], hidden: Sequence[Collection[str]] | None = None
    ) -> list[Retrieved]:
        """Rank by image alone. Each query's `hidden` images are treated as not in the archive."""
        queries = _fuse([encoder.embed_images(paths, self._skip) for encoder in self.encoders])
        scores, rows = self.vectors.top(queries, NEAREST)
        results = []
        for place, path in enumerate(paths):
            images = [self.image_ids[row] for row in rows[place].tolist()]
            nearest = list(zip(images, scores[place].tolist(), strict=True))
            nearest = [pair for pair in nearest if not hidden or pair[0] not in hidden[place]]
            results.append(self._ranked([] if path in self.unreadable else nearest))
        return results

    def rerank_by_text(
        self,
        paths: Sequence[Path],
        results: Sequence[Retrieved],
        top_k: int,
        title_weight: float,
        text_weight: float = 1.0,
    ) -> list[Retrieved]:
        """Reorder the articles of the top k images. The paper goes by their text alone."""
        encoder, owners = self.encoders[0], self.archive.articles_of
        needed = {a for r in results for image, _ in r.nearest[:top_k] for a in owners[image]}
        texts = text_vectors([self.archive.articles[name] for name in sorted(needed)], encoder)
        vectors = {name: article_vector(texts[name], title_weight) for name in texts}
        reranked = []
        for query, result in zip(encoder.embed_images(paths, self._skip), results, strict=True):
            scored = [
                ((1 - text_weight) * cosine + text_weight * float(query @ vectors[a]), a, image)
                for image, cosine in result.nearest[:top_k]
                for a in owners[image]
            ]
            scored.sort(key=lambda item: -item[0])
            if scored:
                articles = _first_distinct([a for _, a, _ in scored] + result.article_ids)
                image = scored[0][2]
                result = Retrieved(articles, image, dict(result.nearest)[image], result.nearest)
            reranked.append(result)
        return reranked

    def verify(self, paths: Sequence[Path], results: Sequence[Retrieved]) -> list[Retrieved]:
        """Put first the image that each query is a copy of, or say that there is none."""
        pairs = list(zip(paths, results, strict=True))
        return [self._verify(*pair) for pair in track(pairs, "Checking matches")]

    def _verify(self, path: Path, result: Retrieved) -> Retrieved:
        if not result.nearest:
            return result
        photo = load_image(path)
        views = find_landmarks(photo), find_landmarks(ImageOps.mirror(photo))
        agreements = {}
        for image, _ in result.nearest[:SHORTLIST]:
            agreements[image] = max(agreement(view, self._landmarks(image)) for view in views)
            if max(agreements.values()) >= (SURE if len(agreements) < RIVALS else CLEAR):
                break
        best = max(agreements, key=agreements.__getitem__)
        first = self.archive.articles_of[best] if agreements[best] >= LIKELY else []
        articles = _first_distinct(first + result.article_ids)
        matched = best if agreements[best] >= MATCH else None
        return Retrieved(articles, matched, agreements[best], result.nearest)

    def _ranked(self, nearest: list[tuple[str, float]]) -> Retrieved:
        owners = self.archive.articles_of
        articles = _first_distinct([article for image, _ in nearest for article in owners[image]])
        return Retrieved(articles, *(nearest[0] if nearest else (None, 0.0)), nearest)

    def _read_landmarks(self, image: str) -> Landmarks:
        return find_landmarks(load_image(self.archive.image_paths[image]))

    def _skip(self, path: Path, error: UnreadableImage) -> None:
        self.unreadable[path] = error.cause


def _fuse(vectors: list[Tensor]) -> Tensor:
    """Side by side, and scaled so that an inner product is the mean of the cosines."""
    return vectors[0] if len(vectors) == 1 else torch.cat(vectors, dim=1).div_(len(vectors) ** 0.5)


def _first_distinct(articles: list[str]) -> list[str]:
    return list(dict.fromkeys(articles))[:RANKS]
