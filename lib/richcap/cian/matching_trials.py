"""Tests of the dataset enhancement, made from pairs that are known to be right."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from random import Random

import pandas as pd

from richcap.cian import edits
from richcap.cian.enhancement import POOR_FIT, article_fit, match_captions, match_pictures
from richcap.cian.galleries import MARKER, gallery_captions
from richcap.cian.records import Archive, Example, Slide
from richcap.cian.trials import edited_copy
from richcap.models.encoders import Encoder
from richcap.progress import track


def parsing_outcomes(archive: Archive, crawled: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """For each crawled caption that is also a slide in the text: does the parser give it?"""
    rows = []
    for name in sorted(crawled.keys() & archive.articles.keys()):
        content = archive.articles[name].content
        text, parsed = _squeeze(content), set(map(_squeeze, gallery_captions(content)))
        for caption in filter(None, map(_squeeze, crawled[name])):
            if caption + "HideCaption" in text:
                rows.append(("gallery_captions", name, caption in parsed))
    return pd.DataFrame(rows, columns=["method", "article", "exact"])


def caption_outcomes(
    archive: Archive, examples: Sequence[Example], encoder: Encoder, thresholds: Sequence[float]
) -> pd.DataFrame:
    """Shuffle each article's captions, and match them back: by content, and by position."""
    rows = []
    for article, images, slides in _galleries(archive, examples):
        texts = list(slides.values())
        by_position = dict(zip(images, texts, strict=False))
        rows += _judge("by position", article, images, by_position, slides)
        for threshold in thresholds:
            found = match_captions(images, texts, encoder, threshold)
            judged = _judge("by caption", article, images, found, slides)
            rows += [row | {"threshold": threshold} for row in judged]
    return pd.DataFrame(rows, columns=["method", "threshold", "article", "precision", "recall"])


def picture_outcomes(
    archive: Archive, examples: Sequence[Example], encoder: Encoder
) -> pd.DataFrame:
    """The same, with a picture on each slide. A web page's is cropped and compressed anew."""
    rows = []
    for article, images, slides in _galleries(archive, examples):
        shown = [
            Slide(text, edited_copy(archive.image_paths[image], [edits.crop, edits.compress], 0))
            for image, text in slides.items()
        ]
        rows += _judge(
            "by picture", article, images, match_pictures(images, shown, encoder), slides
        )
    return pd.DataFrame(rows, columns=["method", "article", "precision", "recall"])


def swap_outcomes(archive: Archive, examples: Sequence[Example], encoder: Encoder) -> pd.DataFrame:
    """How well each image fits its own article, and one of the others drawn at random.

    Articles with a gallery are left out: their pictures are told of in the slides.
    """
    examples = [e for e in examples if not MARKER.search(archive.articles[e.article_id].content)]
    rng, articles = Random(0), sorted({example.article_id for example in examples})
    rows, places = [], {article: place for place, article in enumerate(articles)}
    for image, own in ((e.image_id, e.article_id) for e in examples):
        if image in archive.image_paths and len(articles) > 1:
            drawn = rng.randrange(len(articles) - 1)
            other = articles[drawn + (drawn >= places[own])]
            rows += [("own article", image, own), ("another article", image, other)]
    table = pd.DataFrame(rows, columns=["pair", "image", "article"])
    table["fit"] = article_fit(archive, [row[1:] for row in rows], encoder)
    return table.assign(flagged=table["fit"] < POOR_FIT)


def _galleries(
    archive: Archive, examples: Sequence[Example]
) -> Iterator[tuple[str, dict[str, Path], dict[str, str]]]:
    """Each article's images, and its slides by image id. As in real galleries, some images have
    no slide and some slides no image: a fifth of each."""
    captions: dict[str, dict[str, str]] = {}
    for example in examples:
        if example.captions and example.image_id in archive.image_paths:
            captions.setdefault(example.article_id, {})[example.image_id] = example.captions[0]
    for article, texts in track(captions.items(), "Matching"):
        if len(set(texts.values())) > 1:
            rng = Random(article)
            lots = {image: rng.random() for image in texts}
            images = {image: archive.image_paths[image] for image in texts if lots[image] > 0.2}
            slides = [(image, text) for image, text in texts.items() if lots[image] < 0.8]
            yield article, images, dict(rng.sample(slides, len(slides)))


def _judge(
    method: str,
    article: str,
    images: Mapping[str, Path],
    found: Mapping[str, str],
    truth: Mapping[str, str],
) -> list[dict]:
    """Precision counts the images that were given a caption, and recall those that have one."""
    return [
        {
            "method": method,
            "article": article,
            "precision": float(found[image] == truth.get(image)) if image in found else None,
            "recall": float(found.get(image) == truth[image]) if image in truth else None,
        }
        for image in images
    ]


def _squeeze(text: str) -> str:
    return "".join(text.split())
