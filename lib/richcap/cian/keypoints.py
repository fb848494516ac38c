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
MOST_IMAGES = 20_000  # every descriptor is searched, and this many take 2 GB


class _Descriptors:
    """SIFT, in the form that the feature cache takes."""

    identity = {"sift": cv2.__version__, "side": alignment.SIDE, "keypoints": PER_IMAGE}

    def prepare(self, image: Image) -> Tensor:
        return torch.from_numpy(find_landmarks(image).descriptors[:PER_IMAGE].copy())

    def encode(self, prepared: list[Tensor]) -> list[Tensor]:
        return prepared


class KeypointVote:
    def __init__(self, paths: Sequence[Path]) -> None:
        cache = FeatureCache(_Descriptors())
        cache.fill(paths)
        each = [cache[path].clone() for path in paths]
        self.image_of = torch.repeat_interleave(torch.tensor([len(found) for found in each]))
        self.search, self.images = VectorSearch(torch.cat(each).float()), len(paths)

    def top(self, views: Sequence[Landmarks], k: int) -> list[int]:
        """The positions in `paths` of the images with most votes."""
        descriptors = np.concatenate([view.descriptors[:PER_IMAGE] for view in views])
        cosines, rows = self.search.top(torch.from_numpy(descriptors).float(), NEIGHBOURS)
        # A keypoint that is about as near to many others, as lettering is, has little say.
        distances = (1 - cosines).clamp(min=1e-3)
        weights = 1 - distances / distances[:, -1:]
        votes = torch.zeros(self.images)
        votes.index_add_(0, self.image_of[rows].flatten(), weights.square().flatten())
        return votes.topk(min(k, self.images)).indices.tolist()
