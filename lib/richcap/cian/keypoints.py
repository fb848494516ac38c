"""Candidates for a doubtful query that owe nothing to an encoder: its keypoints vote for them.

An encoder sees the whole picture, so enough edits at once can put the source a thousand places
down. A few of its keypoints still survive.
"""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor

from richcap.cian import alignment
from richcap.cian.alignment import Landmarks, find_landmarks
from richcap.cian.search import VectorSearch
from richcap.models.cache import FeatureCache

PER_IMAGE = 128  # the largest and strongest keypoints
NEIGHBOURS = 6
MOST_IMAGES = 20_000  # every descriptor is searched, which in a larger archive takes too long
IMAGES_AT_ONCE = 64  # so that memory does not grow with the archive


class _Descriptors:
    """SIFT, in the form that the feature cache takes."""

    identity = {"sift": cv2.__version__, "side": alignment.SIDE, "keypoints": PER_IMAGE}

    def prepare(self, image: Image) -> Tensor:
        return torch.from_numpy(find_landmarks(image).descriptors[:PER_IMAGE].copy())

    def encode(self, prepared: list[Tensor]) -> list[Tensor]:
        return prepared


class KeypointVote:
    def __init__(self, paths: Sequence[Path]) -> None:
        self.paths, self.cache = paths, FeatureCache(_Descriptors())
        self.cache.fill(paths)

    def top(self, queries: Sequence[Sequence[Landmarks]], k: int) -> list[list[int]]:
        """For each query's views, the positions in `paths` of the images with most votes."""
        asking = [np.concatenate([v.descriptors[:PER_IMAGE] for v in views]) for views in queries]
        cosines, images = self._neighbours(torch.from_numpy(np.concatenate(asking)).float())
        # A keypoint that is about as near to many others, as lettering is, has little say.
        distances = (1 - cosines).clamp(min=1e-3)
        weights = (1 - distances / distances[:, -1:]).square()
        sizes, tops = list(map(len, asking)), []
        for chosen, says in zip(images.split(sizes), weights.split(sizes), strict=True):
            votes = torch.zeros(len(self.paths)).index_add_(0, chosen.flatten(), says.flatten())
            tops.append(votes.topk(min(k, len(votes))).indices.tolist())
        return tops

    def _neighbours(self, descriptors: Tensor) -> tuple[Tensor, Tensor]:
        """Each one's nearest descriptors in the archive: their cosines, and whose they are."""
        cosines = torch.zeros(len(descriptors), 0)
        images = cosines.long()
        for start in range(0, len(self.paths), IMAGES_AT_ONCE):
            each = self.cache.batch(self.paths[start : start + IMAGES_AT_ONCE])
            image_of = start + torch.repeat_interleave(torch.tensor(list(map(len, each))))
            found, rows = VectorSearch(torch.cat(each).float()).top(descriptors, NEIGHBOURS)
            cosines = torch.cat([cosines, found], dim=1)
            cosines, order = cosines.topk(min(NEIGHBOURS, cosines.shape[1]))
            images = torch.cat([images, image_of[rows]], dim=1).gather(1, order)
        return cosines, images
