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
    return [
        [text for _, text in sorted(zip(scores, texts, strict=True), reverse=True)]
        for scores, texts in zip(photo_cosines(paths, passages, encoder), passages, strict=True)
    ]


def photo_cosines(
    paths: Sequence[Path], texts: Sequence[list[str]], encoder: Encoder
) -> list[list[float]]:
    """For each photo, its cosine with each of its texts."""

    def cosines(batch: list[tuple[Path, list[str]]]) -> list[list[float]]:
        photos = encoder.embed_images([path for path, _ in batch])
        return [
            (encoder.embed_texts(own) @ photo).tolist()
            for (_, own), photo in zip(batch, photos, strict=True)
        ]

    return remembered(
        "Matching texts to photos, in batches",
        ["passages", encoder.identity],
        list(zip(paths, texts, strict=True)),
        cosines,
        batch_size=8,
        key=lambda item: [file_digest(item[0]), item[1]],
    )


def choose_passages(in_order: Sequence[str], ranked: Sequence[str], words: int) -> str:
    """What fits in `words`: the two best passages, the first, which names the event, and more."""
    chosen: set[str] = set()
    for passage in dict.fromkeys([*ranked[:2], *in_order[:1], *ranked[2:4]]):
        if not chosen or len(passage.split()) <= words:
            chosen.add(passage)
            words -= len(passage.split())
    return " ".join(passage for passage in dict.fromkeys(in_order) if passage in chosen)
