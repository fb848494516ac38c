"""The errors of descriptive captions, and the details that each system adds to the first's."""

from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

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


class Lookalikes:
    """Tells whether a caption would do for other photos: two, and one in a thousand."""

    def __init__(self, stems: Mapping[str, Collection[str]]) -> None:
        self.ids, self.enough = set(stems), max(2, len(stems) // 1000)
        self.having: dict[str, set[str]] = defaultdict(set)
        for id, known in stems.items():
            for stem in known:
                self.having[stem].add(id)

    def fits_others(self, id: str, words: Collection[Word]) -> bool:
        groups = sorted((self.having[word.stem] for word in words), key=len) or [self.ids]
        fitting = groups[0].intersection(*groups[1:])
        return len(fitting) - (id in fitting) >= self.enough


def analyse_scenes(systems: Mapping[str, System], records: Sequence[Record]) -> Analysis:
    """Captions of the toy's drawn scenes, against their every detail."""
    photos, read = _captioned(systems, records), WordReader()
    known = {p.id: read(" ".join(scenes.true_details(p.id))) for p in photos}

    def check(photo: Photo, words: Sequence[Word]) -> truth.Checked:
        return truth.against_scene(words, photo.id)

    return _analyse("Drawn scenes", "scenes", systems, photos, read, check, known)


def analyse_captions(
    systems: Mapping[str, System],
    records: Sequence[Record],
    objects: Mapping[str, Collection[str]] | None = None,
    synonyms: Path | str | None = None,
) -> Analysis:
    """Captions against references and, if given, labelled `objects`. It opens no photo."""
    photos, read = _captioned(systems, records), WordReader(synonyms)
    check_references({photo.id: photo.references for photo in photos})
    references = {p.id: [Statement(read(text)) for text in p.references] for p in photos}
    labels = {} if objects is None else _labels(objects, photos, read.classes)

    def check(photo: Photo, words: Sequence[Word]) -> truth.Checked:
        return truth.against_references(words, references[photo.id], labels.get(photo.id))

    known = {id: [w for text in texts for w in text.words] for id, texts in references.items()}
    basis = "labels" if labels else "references"
    return _analyse("Photos with references", basis, systems, photos, read, check, known)


def analyse_unreferenced(systems: Mapping[str, System], paths: Mapping[str, Path]) -> Analysis:
    """Captions of images that nobody has described. Only their form can be judged."""
    ids = shared_ids(systems)
    if unknown := [id for id in ids if id not in paths]:
        raise DataError(
            f"No photo goes by these ids: {some(unknown)}. Ids are like {some(paths, 2)}"
        )
    photos = [Photo(id, paths[id]) for id in ids]

    def check(_: Photo, words: Sequence[Word]) -> truth.Checked:
        return truth.against_nothing(words)

    title = "Images with no references"
    return _analyse(title, "nothing", systems, photos, WordReader(), check, {})


def _analyse(
    title: str,
    basis: str,
    systems: Mapping[str, System],
    photos: list[Photo],
    read: WordReader,
    check: Callable[[Photo, Sequence[Word]], truth.Checked],
    known: Mapping[str, Sequence[Word]],
) -> Analysis:
    lookalikes = Lookalikes({id: {word.stem for word in words} for id, words in known.items()})
    verdicts: dict[str, dict[str, Verdict]] = {name: {} for name in systems}
    for photo in track(photos, "Judging photos"):
        said_first: set[str] | None = None
        for name, system in systems.items():
            caption = system.captions[photo.id]
            words = read(caption)
            checked = check(photo, words)
            said_first = {word.stem for word in words} if said_first is None else said_first
            kinds = {mark.kind for mark in checked.marks.values()}
            errors = {kind: kind in kinds for kind in checked.judged}
            if len(known) >= FEWEST_PHOTOS:
                errors = {GENERIC: lookalikes.fits_others(photo.id, checked.marks)} | errors
            marks = _worth_showing(checked.marks, said_first)
            verdicts[name][photo.id] = Verdict(
                caption, errors | form_errors(system, photo.id), marks
            )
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
