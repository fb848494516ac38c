"""How much captions say: their length, their vocabulary, and how many ran out of room."""

import re
from collections import Counter
from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np

from richcap.data.records import some
from richcap.metrics import formulas
from richcap.metrics.checks import by_id, check_candidates
from richcap.metrics.scores import Score, Scores

# From the first to the last letter or digit between two spaces, so a lone "." is no word.
WORD = re.compile(r"[^\W_](?:\S*[^\W_])?")
STUTTER = re.compile(r"(?<!\S)(?:((?:\S+ ){2,4})\1|(\S+ )\2\2)")


def split_words(caption: str) -> list[str]:
    """Lower-cased words, with the punctuation around them stripped."""
    return WORD.findall(caption.lower())


def length(captions: list[str]) -> Score:
    # Papers count what lies between spaces. Only a closing full stop set apart, as Flickr8k's
    # captions have it, is left out.
    lengths = [len(caption.rstrip().rstrip(".!?").split()) for caption in captions]
    return Score.mean("words:spaces", lengths)


def distinct_words(captions: list[str]) -> Score:
    # A resample repeats some images and lacks a third of them, so counting its words would put
    # the whole interval below the score. Instead an image is credited with the words that would
    # go if it went, plus an even share of the rest. The credits add up to the score, and
    # resampling them gives the jackknife's spread for another set of this size.
    used = [set(split_words(caption)) for caption in captions]
    users = Counter(chain.from_iterable(used))
    rare = {word for word, count in users.items() if count == 1}
    credit = np.array([len(words & rare) for words in used]) + (len(users) - len(rare)) / len(used)
    per_image = np.array([len(words) for words in used], dtype=float)
    return Score("words:stripped", formulas.total, credit[:, None], per_image)


def score_cut_off(was_cut: Mapping[Any, bool]) -> Scores:
    """`cut_off`: the share of captions that reached the length limit before they ended."""
    if odd := [id for id, cut in by_id(was_cut, "flag").items() if cut not in (True, False)]:
        raise TypeError(f"Whether a caption was cut must be True or False. See ids {some(odd)}")
    return Scores(was_cut, {"cut_off": Score.mean("limit:reached", list(was_cut.values()))})


def loops(caption: str) -> bool:
    """Whether it says the same few words twice in a row, or one run of five words twice at all.

    Shorter runs recur in good captions: "a boy in a red shirt and a girl in a red shirt".
    """
    words = split_words(caption)
    runs = [tuple(words[at : at + 5]) for at in range(len(words) - 4)]
    # "... down the street. The street is empty" is no stutter.
    clauses = [" ".join(split_words(part)) + " " for part in re.split(r"[.!?;,] ", caption)]
    return len(set(runs)) < len(runs) or any(map(STUTTER.search, clauses))


def score_loops(candidates: Mapping[Any, str]) -> Scores:
    """`looping`: the share of captions that repeat themselves, as `loops` defines it."""
    looping = [loops(caption) for caption in check_candidates(candidates)]
    return Scores(candidates, {"looping": Score.mean("repeat:5", looping)})
