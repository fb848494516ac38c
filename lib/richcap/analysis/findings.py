"""What an analysis finds: marks on a caption's words, and the kinds of error that it has."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from random import Random
from typing import Literal

GENERIC, FALSE_OBJECT, FALSE_ATTRIBUTE = "generic", "false object", "false attribute"
WRONG_ARTICLE, UNSUPPORTED_NAME = "wrong article", "unsupported name"
CONTEXT_NOT_USED, REPETITION, CUT_OFF = "context not used", "repetition", "cut off"
NOT_JUDGED = "not judged"

Status = Literal["true", "false", "unchecked"]


@dataclass(frozen=True)
class Photo:
    id: str
    path: Path  # need not exist
    references: list[str] = field(default_factory=list)
    article: str = ""  # the title of its true article


@dataclass(frozen=True)
class System:
    """A system's captions, with whatever its files say about how they were written."""

    captions: Mapping[str, str]  # by photo id
    was_cut: Mapping[str, bool] = field(default_factory=dict)  # by the length limit
    found_article: Mapping[str, bool] = field(default_factory=dict)  # empty unless it retrieved


@dataclass(frozen=True, order=True, slots=True)
class Mark:
    """A verdict on `caption[start:end]`."""

    start: int
    end: int
    status: Status
    kind: str = ""  # of error, if it is false
    why: str = ""


@dataclass(frozen=True, slots=True)
class Verdict:
    """One caption. A kind that could not be judged is absent from `errors`, not False."""

    caption: str
    errors: dict[str, bool]
    marks: list[Mark]

    @property
    def kinds(self) -> list[str]:
        return [kind for kind, found in self.errors.items() if found]

    @property
    def reasons(self) -> list[str]:
        """Each kind that it has, with the evidence where there is any."""
        lines = []
        for kind in self.kinds:
            whys = dict.fromkeys(mark.why for mark in self.marks if mark.kind == kind)
            lines.append(f"{kind}: {'; '.join(whys)}" if whys else kind)
        return lines

    @property
    def faults(self) -> int:
        """One for each false claim, and one for each kind that concerns the whole caption."""
        claims = {(mark.kind, mark.why) for mark in self.marks if mark.status == "false"}
        return len(claims) + len(set(self.kinds).difference(kind for kind, _ in claims))


@dataclass(frozen=True)
class Analysis:
    """Several systems' captions of the same photos."""

    title: str
    truth: str  # what they were judged against, in a word or two
    methods: dict[str, str]  # for each kind, how it was judged or why it was not
    legend: dict[Status, str]  # what each mark in use means
    photos: list[Photo]
    systems: Mapping[str, System]
    verdicts: dict[str, dict[str, Verdict]]  # by system, then by photo id

    def __repr__(self) -> str:
        return f"{self.title}: {len(self.photos):,} photos; {', '.join(self.verdicts)}"

    def at_random(self, count: int, seed: int = 0) -> list[Photo]:
        photos = sorted(self.photos, key=lambda photo: photo.id)
        Random(seed).shuffle(photos)
        return photos[:count]

    def worst(self, count: int, seed: int = 0) -> list[Photo]:
        """The photos with the most faults over all systems. Chance settles ties."""
        shuffled = self.at_random(len(self.photos), seed)
        return sorted(filter(self.faults, shuffled), key=self.faults, reverse=True)[:count]

    def faults(self, photo: Photo) -> int:
        return sum(verdicts[photo.id].faults for verdicts in self.verdicts.values())

    def having(self, system: str, kind: str, photos: Iterable[Photo] | None = None) -> list[Photo]:
        """The photos whose caption by `system` has this kind of error."""
        verdicts = self.verdicts[system]
        return [photo for photo in photos or self.photos if verdicts[photo.id].errors.get(kind)]
