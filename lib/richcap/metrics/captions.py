"""Scores that need only text: captions and their references."""

from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from richcap.metrics import formulas, words
from richcap.metrics.bleu import bleu
from richcap.metrics.checks import align, check_candidates
from richcap.metrics.cider import check_corpus, cider
from richcap.metrics.java import find_java
from richcap.metrics.meteor import meteor_counts
from richcap.metrics.ngrams import count_ngrams
from richcap.metrics.references import References, prepare_references
from richcap.metrics.rouge import rouge_l
from richcap.metrics.scores import Score, Scores
from richcap.metrics.spice import SPICE_JAVA, find_corenlp, spice
from richcap.metrics.tokenizer import tokenize

BLEU = ("bleu1", "bleu2", "bleu3", "bleu4")
DEFAULT = (*BLEU, "rouge_l", "cider", "length", "distinct_words")
TEXT_METRICS = (*DEFAULT, "meteor", "spice")


def score_captions(
    candidates: Mapping[Any, str],
    references: Mapping[Any, Collection[str]],
    metrics: Iterable[str] = DEFAULT,
    corenlp: str | Path | None = None,
) -> Scores:
    """Score {id: caption} against {id: [captions]}, or against `prepare_references` of that.

    `meteor` and `spice` need Java. `corenlp` is a folder with the CoreNLP 3.6.0 jars for SPICE,
    which Maven fetches otherwise.
    """
    names = check_names(metrics, TEXT_METRICS)
    check_candidates(candidates)
    if "meteor" in names:
        find_java("METEOR")
    if "spice" in names:
        find_java("SPICE", SPICE_JAVA)
    prepared = prepare_references(references)
    captions = align(prepared, candidates, "reference", "caption")
    if "cider" in names:
        check_corpus(prepared)
    jars = find_corenlp(corenlp) if "spice" in names else []
    lines = [tokenize(caption) for caption in captions]
    found = _overlap_scores(lines, prepared, names)
    if "length" in names:
        found["length"] = words.length(captions)
    if "distinct_words" in names:
        found["distinct_words"] = words.distinct_words(captions)
    if "meteor" in names:
        counts = meteor_counts(lines, prepared.tokenized)
        found["meteor"] = Score.of(f"v:1.5|{prepared.settings}", formulas.meteor, *counts.T)
    if "spice" in names:
        found["spice"] = Score.mean(f"v:1.0|{prepared.settings}", spice(lines, prepared, jars))
    return Scores(prepared, {name: found[name] for name in names}).in_order(candidates)


def check_names(metrics: Iterable[str], known: Collection[str]) -> list[str]:
    names = [metrics] if isinstance(metrics, str) else list(dict.fromkeys(metrics))
    if not names:
        raise ValueError(f"Name at least one metric of: {', '.join(known)}")
    for name in names:
        if name not in known:
            nearest = get_close_matches(str(name).lower(), known, n=1)
            hint = f" Did you mean {nearest[0]}?" if nearest else ""
            raise ValueError(f"Unknown metric {name!r}.{hint} The names are: {', '.join(known)}")
    return names


def _overlap_scores(lines: list[str], references: References, names: list[str]) -> dict[str, Score]:
    found: dict[str, Score] = {}
    if {*BLEU, "cider"} & set(names):
        ngrams = count_ngrams(lines, references.ngrams.columns)
        found |= bleu(ngrams, references)
        if "cider" in names:
            found["cider"] = Score.mean(references.settings, cider(ngrams, references))
    if "rouge_l" in names:
        values = np.fromiter(map(rouge_l, lines, references.tokenized), float)
        found["rouge_l"] = Score.mean(references.settings, values)
    return found
