"""The errors of descriptive captions, and the details that each system adds to the first's."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache, reduce
from operator import and_
from pathlib import Path

import numpy as np

from richcap.analysis import truth
from richcap.analysis.attributes import Statement
from richcap.analysis.findings import (
    FALSE_ATTRIBUTE,
    FALSE_OBJECT,
    GENERIC,
    Analysis,
    Mark,
    Photo,
    Status,
    System,
    Verdict,
)
from richcap.analysis.systems import FORM_METHODS, form_errors, shared_ids
from richcap.analysis.words import Word, WordReader
from richcap.data import DataError, Record, scenes
from richcap.data.records import some
from richcap.metrics import tokenize
from richcap.metrics.checks import check_collections, check_references
from richcap.progress import track

FEWEST_PHOTOS = 50  # among fewer, even a bland caption fits no other

# By what is known of the photos: how generic captions, false objects and attributes are found.
MANY, SEVERAL = f"(takes {FEWEST_PHOTOS} photos)", f"(takes {truth.FEWEST_REFERENCES} references)"
FITS = f"all that it says is in the references of other photos too {MANY}"
CONTRADICTED = f"a colour or number that the references contradict {SEVERAL}"
METHODS = {
    "scenes": (
        f"all that it says is true of other scenes too {MANY}",
        "a shape, figure or ground that was not drawn",
        "a size, pattern, colour or shade that was not drawn",
    ),
    "labels": (FITS, "one of CHAIR's objects that no label or reference has", CONTRADICTED),
    "references": (FITS, f"a prominent object that no reference names {SEVERAL}", CONTRADICTED),
    "nothing": ("cannot be told without references",) * 3,
}


# What is known of one photo: the words that are true of it, and a check of a caption's words.
Known = tuple[Sequence[Word], Callable[[Sequence[Word]], truth.Checked]]


class Lookalikes:
    """Tells whether a caption would do for other photos: two, and one in a thousand."""

    def __init__(self, having: Mapping[str, Sequence[int]], photos: int) -> None:
        """`having` gives, for each stem, the numbers of the photos that it is true of."""
        self.having, self.photos, self.enough = having, photos, max(2, photos // 1000)
        self._bits = lru_cache(maxsize=2048)(self._as_bits)

    def fits_others(self, photo: int, stems: Iterable[str]) -> bool:
        others = (1 << self.photos) - 1 - (1 << photo)
        return reduce(and_, map(self._bits, stems), others).bit_count() >= self.enough

    def _as_bits(self, stem: str) -> int:
        """A bit for each photo. As sets, the photos of "man" take far longer to intersect."""
        flags = np.zeros(self.photos, bool)
        flags[self.having.get(stem, [])] = True
        return int.from_bytes(np.packbits(flags, bitorder="little").tobytes(), "little")


def analyse_scenes(systems: Mapping[str, System], records: Sequence[Record]) -> Analysis:
    """Captions of the toy's drawn scenes, against their every detail."""
    photos, read = _captioned(systems, records), WordReader()

    def known(photo: Photo) -> Known:
        details = read(" ".join(scenes.true_details(photo.id)))
        return details, lambda words: truth.against_scene(words, photo.id)

    return _analyse("Drawn scenes", "scenes", systems, photos, read, known)


def analyse_captions(
    systems: Mapping[str, System],
    records: Sequence[Record],
    objects: Mapping[str, Collection[str]] | None = None,
    synonyms: Path | str | None = None,
) -> Analysis:
    """Captions against references and, if given, labelled `objects`. It opens no photo."""
    photos, read = _captioned(systems, records), WordReader(synonyms)
    check_references({photo.id: photo.references for photo in photos})
    labels = {} if objects is None else _labels(objects, photos, read.classes)

    def known(photo: Photo) -> Known:
        references = [Statement(read(text)) for text in photo.references]
        said = [word for reference in references for word in reference.words]
        return said, lambda words: truth.against_references(words, references, labels.get(photo.id))

    basis = "labels" if labels else "references"
    return _analyse("Photos with references", basis, systems, photos, read, known)


def analyse_unreferenced(systems: Mapping[str, System], paths: Mapping[str, Path]) -> Analysis:
    """Captions of images that nobody has described. Only their form can be judged."""
    ids = shared_ids(systems)
    if unknown := [id for id in ids if id not in paths]:
        raise DataError(
            f"No photo goes by these ids: {some(unknown)}. Ids are like {some(paths, 2)}"
        )
    photos = [Photo(id, paths[id]) for id in ids]
    title = "Images with no references"
    return _analyse(
        title, "nothing", systems, photos, WordReader(), lambda _: ([], truth.against_nothing)
    )


def _analyse(
    title: str,
    basis: str,
    systems: Mapping[str, System],
    photos: list[Photo],
    read: WordReader,
    known: Callable[[Photo], Known],
) -> Analysis:
    verdicts: dict[str, dict[str, Verdict]] = {name: {} for name in systems}
    having: dict[str, list[int]] = defaultdict(list)
    claims = []  # each caption's stems, to be held against the other photos once all are read
    for number, photo in enumerate(track(photos, "Judging photos")):
        true_words, check = known(photo)
        for stem in {word.stem for word in true_words}:
            having[stem].append(number)
        said_first: set[str] | None = None
        for name, system in systems.items():
            caption = system.captions[photo.id]
            words = read(caption)
            checked = check(words)
            said_first = {word.stem for word in words} if said_first is None else said_first
            kinds = {mark.kind for mark in checked.marks.values()}
            errors = {kind: kind in kinds for kind in checked.judged}
            errors |= form_errors(system, photo.id)
            if basis != "nothing" and len(photos) >= FEWEST_PHOTOS:
                errors = {GENERIC: False} | errors
                claims.append((errors, number, [word.stem for word in checked.marks]))
            marks = _worth_showing(checked.marks, said_first)
            verdicts[name][photo.id] = Verdict(caption, errors, marks)
    lookalikes = Lookalikes(having, len(photos))
    for errors, number, stems in claims:
        errors[GENERIC] = lookalikes.fits_others(number, stems)
    methods = dict(zip((GENERIC, FALSE_OBJECT, FALSE_ATTRIBUTE), METHODS[basis], strict=True))
    legend = _legend(basis, list(systems))
    return Analysis(title, basis, methods | FORM_METHODS, legend, photos, systems, verdicts)


def _worth_showing(marks: Mapping[Word, Mark], said_first: Collection[str]) -> list[Mark]:
    """Whatever is false, and whatever the first system did not say."""
    return sorted(m for w, m in marks.items() if m.status == "false" or w.stem not in said_first)


def _legend(basis: str, names: Sequence[str]) -> dict[Status, str]:
    added = f"added to what {names[0]} says"
    legend: dict[Status, str] = {}
    if len(names) > 1 and basis != "nothing":
        legend["true"] = f"{added}, and {'true' if basis == 'scenes' else 'people saw it too'}"
    if basis != "nothing":
        legend["false"] = "invented" if basis == "scenes" else "probably invented"
    if len(names) > 1 and basis != "scenes":
        legend["unchecked"] = f"{added}; only the image can tell whether it is true"
    return legend


def _captioned(systems: Mapping[str, System], records: Sequence[Record]) -> list[Photo]:
    ids, known = shared_ids(systems), {record.id: record for record in records if record.captions}
    if unknown := [id for id in ids if id not in known]:
        raise DataError(
            f"These captioned photos have no references: {some(unknown)}. Ids in the data are like "
            f"{some(known, 2)}. Give their references as `data`, or their folder as `photos`."
        )
    return [Photo(id, known[id].path, known[id].captions) for id in ids]


def _labels(
    objects: Mapping[str, Collection[str]], photos: Sequence[Photo], classes: Collection[str]
) -> dict[str, set[str]]:
    check_collections(objects, "objects")
    if missing := [photo.id for photo in photos if photo.id not in objects]:
        raise DataError(f"These photos have no list of objects: {some(missing)}")
    labels = {p.id: {tokenize(str(label)) for label in objects[p.id]} for p in photos}
    if unknown := set().union(*labels.values()).difference(classes):
        raise DataError(f"No line of the synonym list starts with: {some(sorted(unknown))}")
    return labels
