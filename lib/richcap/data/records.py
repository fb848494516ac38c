"""The record that every reader returns."""

from dataclasses import dataclass
from pathlib import Path

SPLITS = ("train", "val", "test")


@dataclass(frozen=True)
class Record:
    """One image and its reference captions."""

    id: str
    path: Path
    captions: list[str]
    split: str  # one of SPLITS
