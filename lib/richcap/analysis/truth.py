"""What is known of a photo: all of a drawn scene, what its references say, or nothing."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from richcap.analysis.attributes import Statement, judge_attributes
from richcap.analysis.findings import FALSE_ATTRIBUTE, FALSE_OBJECT, Mark
from richcap.analysis.words import Word, stem
from richcap.data import scenes

SCENE_OBJECTS = ("shape", "behind", "ground")  # a scene's other details are attributes
ASPECT_OF = {word: aspect for aspect, words in scenes.WORDS.items() for word in words}

FEWEST_REFERENCES = 3  # for their silence or their disagreement to count
UNLABELLED = {"dining table"}  # "table" stands for it, but COCO labels no other table
# People seldom mention these when they are there, so only labels can show that they are not.
BACKGROUND = {"backpack", "bed", "bench", "book", "bottle", "car", "chair", "couch", "cup"}
BACKGROUND |= {"dining table", "handbag", "potted plant", "truck", "tv", "umbrella"}
# A surfer has a surfboard, though no reference says so.
IMPLIED = {
    "surfboard": ("surf",),
    "snowboard": ("snowboard",),
    "skateboard": ("skate",),
    "skis": ("skier", "skiing"),
    "bicycle": ("cycl", "bicycl", "biker", "biking", "bmx"),
    "motorcycle": ("motorcycl", "motocross", "biker"),
    "tennis racket": ("tennis",),
    "sports ball": ("basketball", "football", "soccer", "volleyball", "baseball", "softball"),
}


@dataclass(frozen=True)
class Checked:
    marks: dict[Word, Mark]  # one for each word that makes a claim
    judged: tuple[str, ...]  # the kinds of error that could have been found


def against_nothing(words: Sequence[Word]) -> Checked:
    return Checked({w: Mark(w.start, w.end, "unchecked") for w in words if w.has_content}, ())


def against_scene(words: Sequence[Word], name: str) -> Checked:
    """Exact: the scene was drawn from its list of details."""
    scene, marks = scenes.make_scene(name), {}
    for word in words:
        if aspect := ASPECT_OF.get(word.text):
            kind = FALSE_OBJECT if aspect in SCENE_OBJECTS else FALSE_ATTRIBUTE
            false = Mark(word.start, word.end, "false", kind, f"{scene[aspect]}, not {word.text}")
            marks[word] = _true(word) if scene[aspect] == word.text else false
    return Checked(marks, (FALSE_OBJECT, FALSE_ATTRIBUTE))


def against_references(
    words: Sequence[Word], references: Sequence[Statement], labels: Collection[str] | None
) -> Checked:
    """`labels` are the photo's objects, where people have listed them all."""
    told = [word for reference in references for word in reference.words]
    stems = {word.stem for word in told}
    objects = {word.object for word in told if word.object}.union(labels or ())
    has_enough = len(references) >= FEWEST_REFERENCES
    marks = against_nothing(words).marks
    for word in marks:
        if word.object and word.object not in objects:
            if labels is not None and word.object not in UNLABELLED:
                marks[word] = _false_object(word, f"no {word.object} among the labels")
            elif labels is None and has_enough and _would_be_mentioned(word.object, told):
                marks[word] = _false_object(word, f"no {word.object} in any reference")
        # The label "person" does not make "woman" true, but it does make "people" so.
        elif word.stem in stems or word.stem in map(stem, word.object.split()):
            marks[word] = _true(word)
    for word, mark in judge_attributes(Statement(words), references).items():
        if has_enough or mark.status != "false":
            marks[word] = mark
    can_judge = {FALSE_OBJECT: has_enough or labels is not None, FALSE_ATTRIBUTE: has_enough}
    return Checked(marks, tuple(kind for kind, can in can_judge.items() if can))


def _would_be_mentioned(name: str, told: Sequence[Word]) -> bool:
    is_implied = any(word.text.startswith(IMPLIED.get(name, ())) for word in told)
    return name not in BACKGROUND and not is_implied


def _true(word: Word) -> Mark:
    return Mark(word.start, word.end, "true")


def _false_object(word: Word, why: str) -> Mark:
    return Mark(word.start, word.end, "false", FALSE_OBJECT, why)
