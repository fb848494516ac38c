"""Tokenizing, BLEU, ROUGE-L and CIDEr beside pycocoevalcap, and their growth to 50,000 images."""

import os
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pandas  # noqa: F401 (no import is timed, on either side)
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

from harness import Row, isolated, timed
from richcap.data import read_captions, read_results
from richcap.metrics import prepare_references, score_captions

NAMES = ["bleu1", "bleu2", "bleu3", "bleu4", "rouge_l", "cider"]
SMALL, LARGE, MOST_GROWTH = 5_000, 50_000, 12
COMMON = "a a a on of the in with and is to at man woman sitting standing white two next"

Captions = tuple[dict[str, str], dict[str, list[str]]]


def generated(images: int) -> Captions:
    """Captions shaped like COCO's: an image's share a few words, and most words are rare."""
    random, common = np.random.default_rng(0), COMMON.split()
    syllables = [consonant + vowel for consonant in "bdfgklmnprst" for vowel in "aeiou"]
    rare = ["".join(word) for word in random.choice(syllables, (30_000, 3))]
    rare[150::100] = [f"{word}'s" for word in rare[150::100]]
    rare[175::100] = [f"{word}-like" for word in rare[175::100]]
    topics = (len(rare) ** random.random((images, 12))).astype(int) - 1  # Zipf's law
    candidates, references = {}, {}
    for image, topic in enumerate(topics.tolist()):
        words = common + [rare[rank] for rank in topic] * 2
        lengths = [20, *random.integers(8, 14, size=5)]
        draws = random.integers(len(words), size=(6, 20)).tolist()
        lines = [" ".join(words[i] for i in row[:n]) for row, n in zip(draws, lengths, strict=True)]
        candidates[str(image)] = lines[0]
        references[str(image)] = [f"{line.capitalize()}." for line in lines[1:]]
    return candidates, references


def karpathy_test(folder: Path) -> Captions:
    records = read_captions(folder / "coco_karpathy_test_gt.json")
    return read_results(folder / "smile_results.json"), {r.id: r.captions for r in records}


def theirs(candidates: dict[str, str], references: dict[str, list[str]]) -> list[float]:
    tokenize = PTBTokenizer().tokenize
    truth = tokenize({id: [{"caption": line} for line in references[id]] for id in references})
    found = tokenize({id: [{"caption": candidates[id]}] for id in references})
    bleu = Bleu().compute_score(truth, found, verbose=0)[0]
    return [*bleu, Rouge().compute_score(truth, found)[0], Cider().compute_score(truth, found)[0]]


def ours(candidates, references) -> list[float]:
    scores = score_captions(candidates, references, NAMES)
    assert len(scores.per_image) == len(candidates) and scores.signature
    return list(scores.corpus.values())


def ours_prepared(candidates, references) -> tuple[list[float], float]:
    prepared = prepare_references(references)
    assert prepared.settings
    return timed(ours, candidates, prepared)


def cost(images: int) -> tuple[float, float]:
    """Processor seconds and the MB allocated at the peak, neither counting start-up."""
    captions = generated(images)
    seconds = []
    for _ in range(3):
        start = time.process_time()
        ours(*captions)
        seconds.append(time.process_time() - start)
    tracemalloc.start()
    ours(*captions)
    return min(seconds), tracemalloc.get_traced_memory()[1] / 2**20


def run() -> list[Row]:
    if folder := os.environ.get("RICHCAP_TEST_DATA"):
        captions, source = karpathy_test(Path(folder, "karpathy_test")), "Karpathy test"
    else:
        captions, source = generated(SMALL), "generated"
    size = f"{len(captions[0]):,} images, {source}"
    (expected, peer_seconds), _ = isolated(timed, theirs, *captions)
    rows = []
    for work, target, call in [("cold", 5, (timed, ours)), ("prepared", 20, (ours_prepared,))]:
        (values, seconds), peak = isolated(*call, *captions)
        np.testing.assert_allclose(values, expected, rtol=0, atol=1e-5)
        work, ratio = f"caption scores, {work}", peer_seconds / seconds
        rows.append(Row(work, "pycocoevalcap", size, ratio, target, peak, seconds, peer_seconds))

    # Here the peer is an allowance, 12 times our own cost at 5,000. Growth is 12 / ratio.
    (small_seconds, small_mb), _ = isolated(cost, SMALL)
    (seconds, mb), _ = isolated(cost, LARGE)
    peer, size = f"{MOST_GROWTH} x ours at {SMALL:,}", f"{LARGE:,} images, generated"
    allowed = MOST_GROWTH * small_seconds
    for work, ratio in [("time", allowed / seconds), ("memory", MOST_GROWTH * small_mb / mb)]:
        rows.append(
            Row(f"caption scores, {work} growth", peer, size, ratio, 1, mb, seconds, allowed)
        )
    return rows
