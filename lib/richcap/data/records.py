"""The record that every reader returns, and the error that every reader raises."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Record:
    """One image and its reference captions."""

    id: str
    path: Path  # need not exist: references can be scored against without their photos
    captions: list[str]
    split: str  # one of SPLITS
    also_in: tuple[str, ...] = ()  # other splits that the files list it in: a leak, for the audit


class DataError(ValueError):
    """A file that cannot be used as it is. The message names the file, the place and the cause."""


def some(names: Iterable[object], limit: int = 8) -> str:
    """The first few names, for a message."""
    texts = [str(name)[:80] for name in names]
    more = f" and {len(texts) - limit:,} more" if len(texts) > limit else ""
    return ", ".join(texts[:limit]) + more
