"""METEOR 1.5 (Denkowski and Lavie 2014). Its own program aligns the words; we add up the counts."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from richcap.metrics import java

# Its English settings: what an exact, stem, synonym and paraphrase match are worth,
MATCH_WEIGHTS = np.array([1.0, 0.6, 0.8, 0.6])
# and what a content word and a function word are.
WORD_WEIGHTS = np.array([0.75, 0.25])
START_SECONDS = 600
SECONDS_A_WORD = 0.02


def meteor_counts(captions: list[str], references: list[tuple[str, ...]]) -> np.ndarray:
    """For tokenized captions, the columns that `formulas.meteor` takes."""
    lines = [
        " ||| ".join(["SCORE", *(line.replace("|||", "") for line in [*others, caption])]) + " \n"
        for caption, others in zip(captions, references, strict=True)
    ]
    jar = java.pycocoevalcap_file("meteor", "meteor-1.5.jar")
    paraphrases = java.pycocoevalcap_file("meteor", "data", "paraphrase-en.gz")
    command = [java.find_java("METEOR"), "-Xmx2G", *java.PLAIN_LOCALE, "-jar", str(jar)]
    # Left to find its paraphrases itself, it fails if their path has a space in it.
    command += ["-", "-", "-stdio", "-l", "en", "-norm", "-a", str(paraphrases)]
    seconds = START_SECONDS + SECONDS_A_WORD * sum(line.count(" ") for line in lines)
    with TemporaryDirectory() as folder:
        output = java.run("METEOR", command, Path(folder), seconds, "".join(lines))
    rows = [row for line in output.splitlines() if len(row := line.split()) == 23]
    if len(rows) != len(captions):
        raise java.JavaError(f"METEOR scored {len(rows):,} of {len(captions):,} captions")
    return _weigh(np.array(rows, dtype=float))


def _weigh(statistics: np.ndarray) -> np.ndarray:
    # Every pair of columns is (caption, reference).
    lengths, function_words = statistics[:, 0:2], statistics[:, 2:4]
    matches = statistics[:, 4:20].reshape(-1, 4, 2, 2)  # (images, kind of match, of word, pair)
    chunks, matched = statistics[:, 20], statistics[:, 21:23]
    gained = np.einsum("imwp,m,w->ip", matches, MATCH_WEIGHTS, WORD_WEIGHTS)
    possible = WORD_WEIGHTS[0] * (lengths - function_words) + WORD_WEIGHTS[1] * function_words
    is_whole = (matched == lengths).all(axis=1) & (chunks == 1)  # and so not fragmented at all
    sides = [gained[:, 0], possible[:, 0], gained[:, 1], possible[:, 1]]
    return np.column_stack([*sides, np.where(is_whole, 0, chunks), matched.mean(axis=1)])
