"""What a format's reader returns, and the fields that several formats share."""

import unicodedata
from dataclasses import dataclass
from typing import Any

from richcap.data.records import DataError
from richcap.data.tables import header_key

SPLIT_WORDS = {
    **dict.fromkeys(["train", "training", "restval"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}


@dataclass(slots=True)
class Entry:
    """What one row of a file says about an image. An image can have several."""

    where: str  # the file and line, for messages
    id: str
    name: str  # the image's path as the file gives it, or "" if it gives none
    captions: list[str]
    split: str = ""


def fields(value: object, where: str, *required: str) -> dict[str, Any]:
    """A JSON object, with keys that match whatever their case and underscores."""
    if not isinstance(value, dict):
        raise DataError(f"{where}: expected an object with named fields, not {value!r:.60}.")
    found = {header_key(key): item for key, item in value.items() if item is not None}
    for name in required:
        if header_key(name) not in found:
            raise DataError(f"{where}: {name!r} is missing or null.")
    return found


def list_of(value: object, where: str, what: str) -> list:
    if not isinstance(value, list):
        raise DataError(f"{where}: {what!r} must be a list, not {value!r:.60}.")
    return value


def text_of(value: object, where: str, what: str) -> str:
    if not isinstance(value, str):
        raise DataError(f"{where}: {what} must be text, not {value!r:.60}.")
    return value.strip()


def captions_of(value: object, where: str) -> list[str]:
    """One caption or a list of them, without the blank ones."""
    values = value if isinstance(value, list) else [value]
    texts = (tidy(text_of(item, where, "a caption")) for item in values if item is not None)
    return [text for text in texts if text]


def tidy(caption: str) -> str:
    """Captions that look the same should be the same: one form of "é", and plain spaces."""
    return unicodedata.normalize("NFC", caption).replace("\N{NO-BREAK SPACE}", " ").strip()


def split_of(value: object, where: str) -> str:
    word = text_of(value, where, "the split").casefold()
    if word and word not in SPLIT_WORDS:
        raise DataError(f"{where}: unknown split {value!r:.60}. Use train, val or test.")
    return SPLIT_WORDS.get(word, "")
