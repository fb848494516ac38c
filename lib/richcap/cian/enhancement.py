"""Dataset enhancement: which words of an article belong to which of its pictures.

A gallery rarely has as many slides as its article has images, so they are paired by content.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from random import Random

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from richcap.cian import alignment
from richcap.cian.alignment import MATCH, agreement, find_landmarks
from richcap.cian.article_vectors import text_vectors
from richcap.cian.galleries import gallery_captions
from richcap.cian.index import file_key
from richcap.cian.narration.memory import remembered
from richcap.cian.records import Archive, Slide
from richcap.data import load_image
from richcap.data.images import LOADER_VERSION
from richcap.files import digest, file_digest
from richcap.models.encoders import Encoder

# Cosines on SigLIP's scale.
CAPTION_THRESHOLD = 0.06
IMAGE_THRESHOLD = 0.3  # low, because a pair must also be shown to be a copy
RIVALS = 50  # other articles that an image's own is compared with
POOR_FIT = 0.5  # an image is flagged when most of them describe it better

Gallery = tuple[Mapping[str, Path], Sequence[Slide]]  # an article's images by id, and its slides


def enhance(
    archive: Archive,
    encoder: Encoder,
    article_ids: Iterable[str] | None = None,
    crawled: Mapping[str, Sequence[Slide]] | None = None,
    threshold: float = CAPTION_THRESHOLD,
) -> dict[str, str]:
    """The gallery caption of each database image that has one. `encoder` should be SigLIP.

    An article's slides are the `crawled` ones where there are any, else those in its text.
    """
    names = archive.articles if article_ids is None else dict.fromkeys(article_ids)
    galleries: list[Gallery] = []
    for name in names:
        article = archive.articles[name]
        images = {i: archive.image_paths[i] for i in article.images if i in archive.image_paths}
        slides = (crawled or {}).get(name) or list(map(Slide, gallery_captions(article.content)))
        if images and slides:
            galleries.append((images, slides))

    def match(images: Mapping[str, Path], slides: Sequence[Slide]) -> dict[str, str]:
        found = match_pictures(images, slides, encoder)
        # A slide whose picture is known, and is none of these, must not get in by its words.
        texts = [slide.caption for slide in slides if slide.path is None]
        rest = {image: path for image, path in images.items() if image not in found}
        return found | match_captions(rest, texts, encoder, threshold)

    code = [file_digest(Path(file)) for file in (__file__, alignment.__file__)]
    matched = remembered(
        "Matching galleries",
        ["galleries", encoder.identity, threshold, code, LOADER_VERSION],
        galleries,
        lambda batch: [match(*gallery) for gallery in batch],
        batch_size=1,
        key=_gallery_key,
    )
    return {image: caption for found in matched for image, caption in found.items()}


def _gallery_key(gallery: Gallery) -> str:
    images, slides = gallery
    shown = [(slide.caption, slide.path and file_key(slide.path)) for slide in slides]
    return digest([[(image, file_key(path)) for image, path in images.items()], shown])


def match_captions(
    images: Mapping[str, Path],
    captions: Sequence[str],
    encoder: Encoder,
    threshold: float = CAPTION_THRESHOLD,
) -> dict[str, str]:
    """By image id, the caption that describes it. A caption goes to one image at most."""
    if not images or not captions:
        return {}
    cosines = _embed(images.values(), encoder) @ encoder.embed_texts(captions).T
    return {list(images)[row]: captions[column] for row, column in _pair(cosines, threshold)}


def match_pictures(
    images: Mapping[str, Path], slides: Sequence[Slide], encoder: Encoder
) -> dict[str, str]:
    """By image id, the caption of the slide that shows the same picture."""
    shown = [(slide.path, slide.caption) for slide in slides if slide.path]
    if not images or not shown:
        return {}
    cosines = _embed(images.values(), encoder) @ _embed((path for path, _ in shown), encoder).T
    found = {}
    for row, column in _pair(cosines, IMAGE_THRESHOLD):
        image, (path, caption) = list(images)[row], shown[column]
        # The paper stops at the cosine, but two photos of one event score high as well.
        if agreement(*(find_landmarks(load_image(p)) for p in (path, images[image]))) >= MATCH:
            found[image] = caption
    return found


def article_fit(
    archive: Archive, pairs: Sequence[tuple[str, str]], encoder: Encoder, seed: int = 0
) -> list[float]:
    """For each (image id, article id), the share of other articles that describe it less well.

    This needs no marker in the text. A pair below `POOR_FIT` may be a mismatch.
    """
    if not pairs:
        return []
    rivals = Random(seed).sample(list(archive.articles), min(RIVALS, len(archive.articles)))
    names = dict.fromkeys([*rivals, *(article for _, article in pairs)])
    texts = text_vectors([archive.articles[name] for name in names], encoder)
    vectors = _embed((archive.image_paths[image] for image, _ in pairs), encoder)
    fits = []
    for vector, (image, article) in zip(vectors, pairs, strict=True):
        owners = {article, *archive.articles_of[image]}
        own = (texts[article] @ vector).max()
        beaten = [bool((texts[name] @ vector).max() < own) for name in rivals if name not in owners]
        fits.append(sum(beaten) / len(beaten) if beaten and vector.any() else float("nan"))
    return fits


def _embed(paths: Iterable[Path], encoder: Encoder) -> Tensor:
    return encoder.embed_images(list(paths), lambda path, error: None)  # zeros match nothing


def _pair(cosines: Tensor, threshold: float) -> list[tuple[int, int]]:
    """The one-to-one pairs with the most cosine above the threshold, in all."""
    gains = torch.relu(cosines - threshold).numpy()
    pairs = zip(*linear_sum_assignment(gains, maximize=True), strict=True)
    return [(row, column) for row, column in pairs if gains[row, column] > 0]
