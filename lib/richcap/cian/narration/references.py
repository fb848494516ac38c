"""Which photos can teach or test a captioner, and with which captions."""

import re
from collections import Counter
from dataclasses import replace

from richcap.cian.records import Archive, Example
from richcap.metrics import split_words

FEWEST_WORDS = 4  # "map" and "Group Picture" are labels, not captions
COPIED = 0.8  # of a caption's runs of three words: with this many in its article, it is a leak

# A credit cannot be told from the photo, and a model that learns credits invents them.
CREDIT = re.compile(
    r"(?:\bCC[- ]?(?:BY|0)\b|[©Ⓒ]|\(c\)|\b(?:credits?|source|copyright)\s*:"
    r"|(?:^|(?<=[.,;(|!-]))\s*(?:photo|image|picture)s?\s*(?::|credits?\b|courtesy\b|by\b))"
    r"(?=\S*(?:\s+\S+){0,14}\s*$)",
    re.IGNORECASE,
)


def without_credit(caption: str) -> str:
    """ "A clinic in Lofa, CC-BY Red Cross" is "A clinic in Lofa"."""
    credit = CREDIT.search(caption)
    return " ".join(caption[: credit.start() if credit else None].split()).rstrip(" ,;:(|-–—")


def usable_examples(archive: Archive) -> tuple[list[Example], dict[str, int]]:
    """Photos with their real captions, and how many examples were left out for each reason.

    Some articles repeat their photos' captions. Copying would score perfectly there, and show
    nothing, so such a caption is no reference.
    """
    kept, left_out = [], Counter[str]()
    for example in archive.examples:
        article = archive.articles[example.article_id]
        captions = list(dict.fromkeys(map(without_credit, example.captions)))
        captions = [text for text in captions if len(split_words(text)) >= FEWEST_WORDS]
        told = _triples(f"{article.title}\n{article.content}")
        unseen = [t for t in captions if len(_triples(t) & told) < COPIED * len(_triples(t))]
        if not example.is_photo:
            left_out["not a photo"] += 1
        elif not captions:
            left_out["only a label or a credit"] += 1
        elif not unseen:
            left_out["caption stands in the article"] += 1
        else:
            kept.append(replace(example, captions=unseen))
    return kept, dict(left_out)


def _triples(text: str) -> set[tuple[str, ...]]:
    words = split_words(text)
    return set(zip(words, words[1:], words[2:], strict=False))
