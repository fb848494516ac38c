"""The parts of an article that are about this photo. A summary is the same for all its photos."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from richcap.cian.narration.memory import remembered
from richcap.cian.narration.sentences import closed, opening, split_sentences
from richcap.files import file_digest
from richcap.models.encoders import Encoder

SHORTEST, LONGEST = 8, 45  # words; SigLIP reads 64 tokens


def split_passages(body: str, most: int) -> list[str]:
    """Sentences, with a short one, such as a heading, joined to the next.

    A long article is cut into `most` stretches, and each is stood for by its opening.
    """
    sentences: list[str] = []
    for sentence in map(closed, split_sentences(body)):
        if sentences and len(sentences[-1].split()) < SHORTEST:
            sentence = f"{sentences.pop()} {sentence}"
        sentences.append(sentence)
    count = min(len(sentences), most)
    starts = [n * len(sentences) // count for n in range(count)] + [len(sentences)]
    return [opening(" ".join(sentences[start:end]), LONGEST) for start, end in pairwise(starts)]


def rank_passages(
    paths: Sequence[Path], passages: Sequence[list[str]], encoder: Encoder
) -> list[list[str]]:
    """For each photo its article's passages, the most like the photo first."""

    def cosines(batch: list[tuple[Path, list[str]]]) -> list[list[float]]:
        photos = encoder.embed_images([path for path, _ in batch])
        return [
            (encoder.embed_texts(texts) @ photo).tolist()
            for (_, texts), photo in zip(batch, photos, strict=True)
        ]

    items = list(zip(paths, passages, strict=True))
    found = remembered(
        "Matching passages, in batches",
        ["passages", encoder.identity],
        items,
        cosines,
        batch_size=8,
        key=lambda item: [file_digest(item[0]), item[1]],
    )
    return [
        [text for _, text in sorted(zip(scores, texts, strict=True), reverse=True)]
        for scores, (_, texts) in zip(found, items, strict=True)
    ]


def choose_passages(in_order: Sequence[str], ranked: Sequence[str], words: int) -> str:
    """The best passages that fit in `words`, and the first, which says what the event is."""
    chosen: set[str] = set()
    for passage in dict.fromkeys([*ranked[:1], *in_order[:1], *ranked[1:4]]):
        if not chosen or len(passage.split()) <= words:
            chosen.add(passage)
            words -= len(passage.split())
    return " ".join(passage for passage in dict.fromkeys(in_order) if passage in chosen)
