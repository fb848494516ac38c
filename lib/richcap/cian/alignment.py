"""Is this photo a copy of that one? Lay one over the other, and see how much of it agrees.

A cosine says that two photos look alike, and what counts as high depends on the archive. The share
of two aligned photos that agrees means the same everywhere, so one threshold serves for all.
Keypoints only propose the alignment: counting them would be fooled by a shared logo or headline.
"""

import cmath
import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

SIDE = 288  # photos are compared at the area of a square with this side
KEYPOINTS = 600
PAIRS = 150
SHRINK = 3  # agreement is judged at a third of that size, where blur and noise matter little
WINDOW = (13, 13)
MATCH = 0.55  # the agreement at which a photo counts as a copy


@dataclass(frozen=True)
class Landmarks:
    grey: np.ndarray  # (height, width)
    points: np.ndarray  # (n,), x + iy
    arrows: np.ndarray  # (n,), each keypoint's size and direction as one complex number
    descriptors: np.ndarray  # (n, 128)


def find_landmarks(image: Image.Image) -> Landmarks:
    """SIFT keypoints, with the picture that they were found in."""
    scale = SIDE / (image.width * image.height) ** 0.5
    width, height = (int(np.clip(side * scale, 8 * SHRINK, 4 * SIDE)) for side in image.size)
    grey = np.asarray(image.convert("L").resize((width, height), Image.Resampling.BICUBIC))
    # A low contrast threshold leaves some keypoints in dark and hazy photos. We keep the large and
    # strong ones, or noise and lettering would take every place.
    sift = cv2.SIFT.create(contrastThreshold=0.01)
    found, counts = sift.detectAndCompute(cv2.GaussianBlur(grey, (0, 0), 1), None)
    kept = sorted(range(len(found)), key=lambda i: -found[i].size * found[i].response)[:KEYPOINTS]
    counts = counts[kept] if kept else np.zeros((0, 128))
    roots = np.sqrt(counts / counts.sum(axis=1, keepdims=True).clip(1))  # RootSIFT: unit length
    points = [complex(*found[i].pt) for i in kept]
    arrows = [cmath.rect(found[i].size, math.radians(found[i].angle)) for i in kept]
    return Landmarks(grey, np.array(points), np.array(arrows), roots.astype("float16"))


def agreement(query: Landmarks, original: Landmarks) -> float:
    """From 0 to 1: the share of detail that agrees, under the best alignment that we find."""
    return max(_agreement(query.grey, original.grey, warp) for warp in _alignments(query, original))


def _alignments(query: Landmarks, original: Landmarks) -> Iterator[np.ndarray]:
    """3 x 3 maps from the original's pixels to the query's."""
    (height, width), (old_height, old_width) = query.grey.shape, original.grey.shape
    yield np.diag([width / old_width, height / old_height, 1])  # needs no keypoints
    if min(len(query.points), len(original.points)) < 3:
        return
    old, new = _pairs(original.descriptors, query.descriptors)
    source, target = original.points[old], query.points[new]
    votes = _consistent(source, target, query.arrows[new] / original.arrows[old])
    if votes.sum() < 3:
        return
    ends = _xy(source[votes]), _xy(target[votes])
    affine, _ = cv2.estimateAffine2D(*ends, ransacReprojThreshold=4, maxIters=500)
    if affine is not None:
        yield np.vstack([affine, [0, 0, 1]])
    if votes.sum() >= 8:
        homography, _ = cv2.findHomography(_xy(source), _xy(target), cv2.USAC_DEFAULT, 4)
        if homography is not None:
            yield homography


def _pairs(one: np.ndarray, other: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The numbers of descriptors that are each other's nearest, the least ambiguous first."""
    cosines = one.astype("float32") @ other.astype("float32").T
    rows, nearest = np.arange(len(cosines)), cosines.argmax(axis=1)
    best = cosines[rows, nearest]
    mutual = rows[best >= cosines.max(axis=0)[nearest]]
    cosines[rows, nearest] = 0
    ambiguity = (1 - best) / (1 - cosines.max(axis=1)).clip(1e-3)  # Lowe's ratio, squared
    chosen = mutual[np.argsort(ambiguity[mutual])[:PAIRS]]
    return chosen, nearest[chosen]


def _consistent(source: np.ndarray, target: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """The largest set of pairs that tell one story, though most pairs may be wrong.

    A single pair says how the photo was turned and scaled, and so where the others should land.
    """
    expected = (source - source[:, None]) * turns[:, None]  # (pairs, pairs)
    lands = abs(target - target[:, None] - expected) < 0.35 * abs(expected) + 4
    agrees = lands & (abs(turns / turns[:, None] - 1) < 0.5)
    return agrees[agrees.sum(axis=1).argmax()]


def _xy(points: np.ndarray) -> np.ndarray:
    return np.column_stack([points.real, points.imag]).astype("float32")


def _agreement(query: np.ndarray, original: np.ndarray, warp: np.ndarray) -> float:
    size = query.shape[::-1]
    larger, smaller = np.linalg.svd(
        np.nan_to_num(warp[:2, :2], posinf=0, neginf=0), compute_uv=False
    )
    if smaller < 0.15 or larger > 6 or larger > 4 * smaller:  # no edit does this
        return 0.0
    covered = cv2.warpPerspective(np.ones_like(original), warp, size, flags=cv2.INTER_NEAREST)
    of_query, of_original = covered.mean(), covered.sum() / (larger * smaller * original.size)
    if of_query < 0.1 or max(of_query, of_original) < 0.5:  # one must lie mostly inside the other
        return 0.0
    laid_over = cv2.warpPerspective(original, warp, size, borderMode=cv2.BORDER_REPLICATE)
    inside = _shrink(covered) > 0.99
    a, b = _detail(query), _detail(laid_over)
    power_a, power_b = cv2.blur(a * a, WINDOW), cv2.blur(b * b, WINDOW)
    correlation = cv2.blur(a * b, WINDOW) / np.sqrt((power_a * power_b).clip(1e-4))
    # Two blank skies are no evidence, for or against.
    textured = inside & (_textured(power_a, inside) | _textured(power_b, inside))
    return float((correlation[textured] > 0.4).mean()) if textured.any() else 0.0


def _shrink(picture: np.ndarray) -> np.ndarray:
    size = picture.shape[1] // SHRINK, picture.shape[0] // SHRINK
    return cv2.resize(picture.astype("float32"), size, interpolation=cv2.INTER_AREA)


def _detail(grey: np.ndarray) -> np.ndarray:
    """Edges and texture, without the broad light and shade that any two landscapes share."""
    small = _shrink(grey)
    return cv2.GaussianBlur(small, (0, 0), 0.8) - cv2.GaussianBlur(small, (0, 0), 2)


def _textured(power: np.ndarray, inside: np.ndarray) -> np.ndarray:
    return power > max(0.1, 0.02 * power[inside].mean()) if inside.any() else inside
