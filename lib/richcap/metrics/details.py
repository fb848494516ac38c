"""How many of the things that captions mention are really there."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from richcap.files import digest
from richcap.metrics import formulas
from richcap.metrics.checks import align, check_candidates, check_collections
from richcap.metrics.scores import Score, Scores


@dataclass(frozen=True)
class Mentions:
    """Counts per image. A thing that a caption says twice is two mentions."""

    made: np.ndarray
    false: np.ndarray
    found: np.ndarray  # true things mentioned at least once
    true: np.ndarray
    settings: str


def count_mentions(
    candidates: Mapping[Any, str],
    truth: Mapping[Any, Collection[Hashable]],
    find: Callable[[str], Iterable[Hashable]],
) -> Mentions:
    captions = check_candidates(candidates)
    check_collections(truth, "true details")
    truths = [set(things) for things in align(candidates, truth, "caption", "truth")]
    rows = []
    for caption, true in zip(captions, truths, strict=True):
        said = list(find(caption))
        false = sum(thing not in true for thing in said)
        rows.append((len(said), false, len(true.intersection(said)), len(true)))
    content = {str(id): sorted(map(str, set(things))) for id, things in truth.items()}
    made, false_made, found, true_counts = np.array(rows).T
    return Mentions(made, false_made, found, true_counts, f"truth:#{digest(content)[:8]}")


def score_details(
    candidates: Mapping[Any, str],
    truth: Mapping[Any, Collection[Hashable]],
    find_details: Callable[[str], Iterable[Hashable]],
) -> Scores:
    """`false_details` (false mentions over all mentions) and `details` (mentions a caption).

    `find_details` lists what a caption claims, in the same terms as `truth`.
    """
    mentions = count_mentions(candidates, truth, find_details)
    false = Score.of(mentions.settings, formulas.ratio, mentions.false, mentions.made)
    details = Score.mean(mentions.settings, mentions.made)
    return Scores(candidates, {"false_details": false, "details": details})
