"""Details worded as clauses, such as "the dog is brown" or "the dog runs through the grass".

CapEnrich finds them with a scene-graph parser. Captions are simple enough for a few rules to do.
"""

from collections import Counter
from collections.abc import Sequence
from typing import Protocol

from richcap.data import Record
from richcap.data.datasets import training_text
from richcap.metrics import split_words

ARTICLES = {"a", "an", "the", "his", "her", "its", "their", "two", "three", "four", "some"}
BEING = {"is", "are"}
PLACING = """in on at with by near under over behind beside through into onto across along down up
off from of inside outside around against"""
PREPOSITIONS = set(PLACING.split())
LONGEST_RELATION = 7  # words


class Wording(Protocol):
    joiner: str  # comes between the caption and its new clause

    def clauses(self, generic: str, other: str) -> list[str]:
        """What `other` says about the objects of `generic`, and `generic` does not."""

    def templates(self, caption: str) -> list[str]:
        """Openings of clauses, for the captioner to finish."""


class English:
    joiner = ","

    def __init__(self, records: Sequence[Record]) -> None:
        # A word is a noun if it often stands alone after an article: "a dog is", "in the grass".
        alone, seen = Counter[str](), Counter[str]()
        for words in (split_words(text) for record in records for text in record.captions):
            for before, word, after in zip(words, words[1:], [*words[2:], "is"], strict=False):
                seen[word] += before in ARTICLES
                alone[word] += before in ARTICLES and after in BEING | PREPOSITIONS
        self.nouns = {word for word, count in alone.items() if count and count >= seen[word] / 5}

    def clauses(self, generic: str, other: str) -> list[str]:
        known, words, found = set(split_words(generic)), split_words(other), []
        for at, noun in enumerate(words):
            if noun not in self.nouns & known:
                continue
            for said in (self._attribute(words[:at]), self._relation(words[at + 1 :])):
                if set(said) - known - ARTICLES - PREPOSITIONS - BEING:
                    found.append(" ".join(["the", noun, *said]))
        return found

    def _attribute(self, before: list[str]) -> list[str]:
        """From "a small brown" (dog), "is small brown"."""
        for size in range(1, min(4, len(before))):
            describing = before[-size:]
            if set(describing) & (self.nouns | PREPOSITIONS | ARTICLES | BEING):
                break
            if before[-size - 1] in ARTICLES:
                return ["is", *describing]
        return []

    def _relation(self, after: list[str]) -> list[str]:
        """From (dog) "in the tall grass by a fence", "is in the tall grass"."""
        ends = [at for at, word in enumerate(after[:LONGEST_RELATION]) if word in self.nouns]
        if not ends or ends[0] == 0 or after[0] in ARTICLES | {"and", "of", "while", "as"}:
            return []
        needs_verb = after[0] in PREPOSITIONS or after[0].endswith("ing")
        return ["is"] * needs_verb + after[: ends[0] + 1]

    def templates(self, caption: str) -> list[str]:
        nouns = [word for word in split_words(caption) if word in self.nouns] or ["picture"]
        first, last = nouns[0], nouns[-1]
        is_person = first in ("man", "woman", "boy", "girl", "child", "person")
        having = f"the {first} wears" if is_person else f"the {first} has"
        return [f"the color of the {last} is", f"the {first} is", having, "there is", "it is"]


class Scenes:
    """The toy's captioner knows two dozen words, and neither "the" nor "is"."""

    joiner = ""

    def clauses(self, generic: str, other: str) -> list[str]:
        parts = other.replace(" over ", "|over ").replace(" on ", "|on ").split("|")
        return [part for part in parts[1:] if part not in generic]

    def templates(self, caption: str) -> list[str]:
        return ["on", "over a"]


def training_pairs(record: Record, wording: Wording) -> tuple[str, list[str]]:
    """A photo's shortest caption, and the clauses that its other captions add to it."""
    generic, *others = sorted(map(training_text, record.captions), key=lambda c: len(c.split()))
    clauses = (clause for other in others for clause in wording.clauses(generic, other))
    return generic, list(dict.fromkeys(clauses))
