"""From a photo to its article.

The paper: the nearest database images by SigLIP, then their articles re-ranked by title and body.
Ours: the nearest by two encoders at once, then a check that the photo really is a copy. A query
whose nearest images fail that check is doubtful. The rest of its shortlist is checked, and then
the images that its keypoints vote for, and those nearest to a cleaned version of it.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import torch
from PIL.Image import Image
from torch import Tensor
from torch.nn.functional import pad

from richcap.cian.alignment import MATCH, Landmarks, find_landmarks
from richcap.cian.article_vectors import article_vector, text_vectors
from richcap.cian.checking import Check
from richcap.cian.index import ImageIndex, file_key
from richcap.cian.keypoints import MOST_IMAGES, KeypointVote
from richcap.cian.narration.memory import remembered
from richcap.cian.records import Archive
from richcap.cian.scoring import RANKS
from richcap.cian.search import VectorSearch
from richcap.data import UnreadableImage, load_image
from richcap.data.images import LOADER_VERSION
from richcap.files import digest, file_digest
from richcap.models.encoders import Encoder

NEAREST = 200  # images fetched to fill them; one article can have 192
SHORTLIST = 25  # images checked for a doubtful query
SECOND_LOOK = 10  # and then from the keypoints' vote, and for each cleaned view
LIKELY = 0.4  # the agreement that earns the first rank, though it is too low for a match
BATCH = 32
CHECKING_CODE = ("alignment.py", "checking.py", "keypoints.py", "retrieval.py")

Hidden = Sequence[Collection[str]] | None  # for each query, images to treat as not in the archive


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
        self._landmarks = lru_cache(maxsize=1024)(self._read_landmarks)  # 250 MB when full

    def search(self, paths: Sequence[Path], hidden: Hidden = None) -> list[Retrieved]:
        """Rank by image alone."""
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

    def verify(
        self, paths: Sequence[Path], results: Sequence[Retrieved], hidden: Hidden = None
    ) -> list[Retrieved]:
        """Put first the image that each query is a copy of, or say that there is none."""
        asked = {
            place: (
                paths[place],
                [image for image, _ in result.nearest[:SHORTLIST]],
                sorted(hidden[place]) if hidden else [],
            )
            for place, result in enumerate(results)
            if result.nearest
        }
        agreements = remembered(
            "Checking batches of queries",
            self._identity,
            list(asked.values()),
            self._check,
            BATCH,
            key=lambda query: digest([file_digest(query[0]), query[1:]]),
        )
        verified = list(results)
        for place, found in zip(asked, agreements, strict=True):
            verified[place] = self._verdict(results[place], found)
        return verified

    def _check(self, queries: list[tuple[Path, list[str], list[str]]]) -> list[dict[str, float]]:
        """For each (photo, shortlist, hidden images), its agreement with every image tried."""
        checks = [Check(path, self._landmarks, hidden) for path, _, hidden in queries]
        for check, (_, shortlist, _) in zip(checks, queries, strict=True):
            check.try_images(shortlist)
        doubtful = [check for check in checks if check.doubtful]
        if doubtful and len(self.image_ids) <= MOST_IMAGES:
            voted = self._keypoints.top([check.views for check in doubtful], SECOND_LOOK)
            for check, rows in zip(doubtful, voted, strict=True):
                check.try_images(self.image_ids[row] for row in rows)
        views = [(c, view) for c in checks if c.doubtful for view in c.cleaned()]
        found = self._second_look([view for _, view in views])
        for (check, _), images in zip(views, found, strict=True):
            check.try_images(images)
        return [check.agreements for check in checks]

    @cached_property
    def _identity(self) -> list[object]:
        """All that decides a check, other than its query."""
        images = {image: file_key(self.archive.image_paths[image]) for image in self.image_ids}
        code = [file_digest(Path(__file__).with_name(name)) for name in CHECKING_CODE]
        encoders = [encoder.identity for encoder in self.encoders]
        return ["agreements", digest(images), code, encoders, cv2.__version__, LOADER_VERSION]

    @cached_property
    def _keypoints(self) -> KeypointVote:
        return KeypointVote([self.archive.image_paths[image] for image in self.image_ids])

    def _second_look(self, views: list[Image]) -> list[list[str]]:
        """The nearest images by the last encoder alone, which is the quick one."""
        with TemporaryDirectory() as folder:
            files = [Path(folder, f"{number}.bmp") for number in range(len(views))]
            for view, file in zip(views, files, strict=True):
                view.save(file)
            vectors = self.encoders[-1].embed_images(files)
        others = sum(encoder.width for encoder in self.encoders[:-1])
        _, rows = self.vectors.top(pad(vectors, (others, 0)), SECOND_LOOK)
        return [[self.image_ids[row] for row in line] for line in rows.tolist()]

    def _verdict(self, result: Retrieved, agreements: dict[str, float]) -> Retrieved:
        best = max(agreements, key=agreements.__getitem__)
        first = self.archive.articles_of[best] if agreements[best] >= LIKELY else []
        articles = _first_distinct(first + result.article_ids)
        matched = best if agreements[best] >= MATCH else None
        return Retrieved(articles, matched, agreements[best], result.nearest)

    def _ranked(self, nearest: list[tuple[str, float]]) -> Retrieved:
        owners = self.archive.articles_of
        articles = _first_distinct([article for image, _ in nearest for article in owners[image]])
        image_id, cosine = nearest[0] if nearest else (None, 0.0)
        return Retrieved(articles, image_id, cosine, nearest)

    def _read_landmarks(self, image: str) -> Landmarks:
        return find_landmarks(load_image(self.archive.image_paths[image]))

    def _skip(self, path: Path, error: UnreadableImage) -> None:
        self.unreadable[path] = error.cause


def _fuse(vectors: list[Tensor]) -> Tensor:
    """Side by side, and scaled so that an inner product is the mean of the cosines."""
    return vectors[0] if len(vectors) == 1 else torch.cat(vectors, dim=1).div_(len(vectors) ** 0.5)


def _first_distinct(articles: list[str]) -> list[str]:
    return list(dict.fromkeys(articles))[:RANKS]
