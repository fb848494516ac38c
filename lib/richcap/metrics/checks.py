"""Checks of a scorer's input. Captions meet their images by id, never by position."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

from richcap.data.records import some

Value = TypeVar("Value")

MAX_CHARACTERS = 20_000  # in one caption


def by_id(values: Mapping[Any, Value], what: str) -> dict[str, Value]:
    """`values` with ids as text, since results files write one id as 42 and as "42"."""
    if not isinstance(values, Mapping):
        raise TypeError(f"Give each {what} by image id in a dict, not a {type(values).__name__}")
    if not values:
        raise ValueError(f"There is no {what} to score with")
    found = {str(id): value for id, value in values.items()}
    if len(found) < len(values):
        twice = [id for id, count in Counter(map(str, values)).items() if count > 1]
        raise ValueError(f"Duplicate ids, each with more than one {what}: {some(twice)}")
    return found


def align(ids: Iterable[Any], values: Mapping[Any, Value], have: str, want: str) -> list[Value]:
    """The value for each id, in order. An id on one side only is an error."""
    found, wanted = by_id(values, want), dict.fromkeys(map(str, ids))
    if found.keys() != wanted.keys():
        problems = [
            f"ids with a {present} but no {absent}: {some(odd)}"
            for present, absent, odd in [
                (have, want, [id for id in wanted if id not in found]),
                (want, have, [id for id in found if id not in wanted]),
            ]
            if odd
        ]
        raise ValueError("The ids do not match. There are " + "; and ".join(problems))
    return [found[id] for id in wanted]


def check_text(text: Any, what: str) -> None:
    if not isinstance(text, str):
        raise TypeError(f"{what} must be a string, not {text!r:.60}")
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"{what} has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}")


def check_candidates(candidates: Mapping[Any, str]) -> list[str]:
    """The captions, in order."""
    for id, caption in by_id(candidates, "caption").items():
        check_text(caption, f"The caption of image {id}")
    return list(candidates.values())


def check_collections(values: Mapping[Any, Collection[Value]], what: str) -> None:
    # A bare string would pass for a list of one-letter entries.
    bare = [
        id
        for id, value in by_id(values, f"list of {what}").items()
        if isinstance(value, str | bytes | Mapping) or not isinstance(value, Collection)
    ]
    if bare:
        raise TypeError(
            f"An image's {what} must be a list, not a bare string or other value. "
            f"See ids {some(bare)}"
        )


def check_references(references: Mapping[Any, Collection[str]]) -> None:
    check_collections(references, "references")
    if empty := [id for id, captions in references.items() if len(captions) == 0]:
        raise ValueError(f"These ids have no references: {some(empty)}")
    for id, captions in references.items():
        for caption in captions:
            check_text(caption, f"A reference of image {id}")
