"""CHAIR (Rohrbach et al. 2018): how often captions name objects that the image does not have."""

import re
from collections.abc import Collection, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from richcap.data import DataError, read_text
from richcap.data.records import some
from richcap.files import digest
from richcap.metrics import formulas
from richcap.metrics.checks import align, check_collections, check_references
from richcap.metrics.details import count_mentions
from richcap.metrics.scores import Score, Scores
from richcap.metrics.tokenizer import tokenize

OUR_SYNONYMS = Path(__file__).with_name("coco_words.txt")

ANIMALS = "animal bear bird cat cow cub dog elephant giraffe horse sheep zebra"
# CHAIR reads each of these as one of its words, or as no object. A baby elephant is no person.
PHRASES = {f"{age} {animal}": animal for age in ("baby", "adult") for animal in ANIMALS.split()}
PHRASES |= {"passenger jet": "jet", "passenger train": "train", "train track": "", "home plate": ""}
ENDINGS = [("$", "s"), ("(?<=[sxz])$|(?<=[cs]h)$|(?<=o)$", "es"), ("y$", "ies"), ("fe?$", "ves")]
ENDINGS += [("man$", "men"), ("child$", "children"), ("goose$", "geese"), ("mouse$", "mice")]
ENDINGS += [("^ox$", "oxen")]


class ObjectFinder:
    """Lists the object classes that a caption names, once for each mention."""

    def __init__(self, synonyms: str | Path | None = None) -> None:
        classes = _read_synonyms(Path(synonyms).expanduser() if synonyms else OUR_SYNONYMS)
        self.settings = f"synonyms:{'given' if synonyms else 'richcap'}#{digest(classes)[:8]}"
        self.classes = set(classes.values())
        known = {phrase: classes.get(word) for phrase, word in PHRASES.items()} | classes
        plurals = {
            re.sub(singular, plural, term): name
            for term, name in known.items()
            for singular, plural in ENDINGS
        }
        self._terms = plurals | known
        self._longest = max(term.count(" ") for term in known) + 1

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ObjectFinder) and self.settings == other.settings

    def __hash__(self) -> int:
        return hash(self.settings)

    def __call__(self, caption: str) -> list[str]:
        words = tokenize(caption).split()
        if {"toilet", "toilets"} & set(words):  # its seat is no chair
            words = [word for word in words if word not in ("seat", "seats")]
        found, at = [], 0
        while at < len(words):
            # The longest term first, so that a hot dog is no dog.
            for size in range(self._longest, 0, -1):
                if (term := " ".join(words[at : at + size])) in self._terms:
                    found.append(self._terms[term])
                    break
            at += size
        return [name for name in found if name]


def _read_synonyms(path: Path) -> dict[str, str]:
    """{word: its class}, from a line per class: its name, then the other words for it."""
    classes: dict[str, str] = {}
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        terms = [term for cell in re.split("[,;\t]", line) if (term := tokenize(cell))]
        for term in terms:
            if classes.setdefault(term, terms[0]) != terms[0]:
                raise DataError(f"{path}, line {number}: '{term}' already means {classes[term]}.")
    if not classes:
        raise DataError(f"{path} lists no objects.")
    return classes


@lru_cache(maxsize=20_000)
def _named_in(references: tuple[str, ...], find: ObjectFinder) -> frozenset[str]:
    """Remembered, since every system of a study is held against the same references."""
    return frozenset(name for reference in references for name in find(reference))


def score_objects(
    candidates: Mapping[Any, str],
    objects: Mapping[Any, Collection[str]],
    references: Mapping[Any, Collection[str]],
    synonyms: str | Path | None = None,
) -> Scores:
    """`chair_i`, `chair_s` and `object_recall`.

    An image truly has its labelled `objects` and any that its references name. To compare with
    papers, pass CHAIR's own synonyms.txt; the default is our list for COCO's 80 classes.
    """
    find = ObjectFinder(synonyms)
    check_collections(objects, "objects")
    check_references(references)
    labels = align(candidates, objects, "caption", "list of objects")
    groups = align(candidates, references, "caption", "reference")
    names = {label: tokenize(str(label)) for group in labels for label in group}
    if unknown := [label for label, name in names.items() if name not in find.classes]:
        raise ValueError(f"No line of the synonym list starts with these objects: {some(unknown)}")
    truth = {
        id: {names[label] for label in labelled} | _named_in(tuple(group), find)
        for id, labelled, group in zip(candidates, labels, groups, strict=True)
    }
    mentions = count_mentions(candidates, truth, find)
    settings = f"{find.settings}|{mentions.settings}"
    found = {
        "chair_i": Score.of(settings, formulas.ratio, mentions.false, mentions.made),
        "chair_s": Score.mean(settings, mentions.false > 0),
        "object_recall": Score.of(settings, formulas.ratio, mentions.found, mentions.true),
    }
    return Scores(candidates, found)
