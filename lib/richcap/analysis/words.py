"""A caption's words, each with its place in the text and the thing that it stands for."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from richcap.cian.narration.lexicon import SMALL_WORDS
from richcap.metrics import ObjectFinder

WORD = re.compile(r"(?<!\w['’])[^\W_]+")  # not the s of "dog's"
PLACES = (
    "about above across against along among around atop away back behind below beneath beside "
    "between close down front inside near next off onto out outside over past side there through "
    "together top toward towards under underneath up where within"
)
FILLERS = (
    "all also another both can each has have having him just like no not one other others so some "
    "someone something them very what image photo photograph picture view"
)
NO_CONTENT = SMALL_WORDS.union(PLACES.split(), FILLERS.split())
DESCRIBING = {"adult", "baby", "female", "male", "mother", "passenger", "pedestrian"}
IRREGULAR = {"men": "man", "women": "woman", "children": "child", "people": "person"}
IRREGULAR |= {"feet": "foot", "teeth": "tooth", "leaves": "leaf", "knives": "knife"}


@dataclass(frozen=True, slots=True)
class Word:
    text: str  # in lower case; a term such as "hot dog" is one word
    start: int
    end: int
    object: str  # its class in CHAIR's list, or ""
    stem: str
    opens: bool  # it follows a sentence mark, so it goes with nothing before it

    @property
    def thing(self) -> str:
        """What "puppy" and "dogs" have in common, or "waves" and "wave"."""
        return self.object or self.stem

    @property
    def has_content(self) -> bool:
        return self.text not in NO_CONTENT

    @property
    def is_plural(self) -> bool:
        return self.text in IRREGULAR or (self.text.endswith("s") and self.text[-2:-1] not in "su")


class WordReader:
    """Splits captions into words. `synonyms` is a list of objects, as for `score_objects`."""

    def __init__(self, synonyms: Path | str | None = None) -> None:
        finder = ObjectFinder(synonyms)
        self.classes, self._find = finder.classes, lru_cache(maxsize=200_000)(finder)

    def __call__(self, caption: str) -> list[Word]:
        found = list(WORD.finditer(caption))
        texts = [match[0].lower() for match in found]
        words, at, end, has_toilet = [], 0, 0, "toilet" in texts
        while at < len(found):
            size = 2 if self._is_term(texts[at : at + 2]) else 1
            text, start = " ".join(texts[at : at + size]), found[at].start()
            objects = [] if _is_no_object(text, texts, at, has_toilet) else self._find(text)
            opens = not set(caption[end:start]).isdisjoint(".;:!?")
            end = found[at + size - 1].end()
            words.append(Word(text, start, end, objects[0] if objects else "", stem(text), opens))
            at += size
        return words

    def _is_term(self, pair: list[str]) -> bool:
        """Two words are one term if they name something else together than apart."""
        return len(pair) == 2 and self._find(" ".join(pair)) != sum(map(self._find, pair), [])


def _is_no_object(text: str, texts: list[str], at: int, has_toilet: bool) -> bool:
    """CHAIR finds a fruit in "an orange cat", a person in "adult zebras", a bowl in a toilet."""
    if text in DESCRIBING:
        return at + 1 < len(texts) and texts[at + 1] not in NO_CONTENT
    return text == "orange" or (has_toilet and text in ("bowl", "bowls", "seat", "seats"))


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    """Rough, but the same for "ride", "rides" and "riding", and for "run" and "running"."""
    word = IRREGULAR.get(word, word).replace("gray", "grey")
    word = re.sub(r"(?<=..)ies$", "y", word)
    word = re.sub(r"(?<=..[^su])s$", "", word)
    word = re.sub(r"(?<=...)(?:ing|ed|e)$", "", word)
    return re.sub(r"(?<=.{2})(.)\1$", r"\1", word)
