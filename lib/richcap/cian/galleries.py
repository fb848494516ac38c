"""CNN's photo galleries, as they stand in an article's text.

Every slide reads `Photos: <gallery title><caption>Hide Caption 3 of 12`, with nothing between the
title and the caption. The title is found as what the slides of one gallery begin with.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from os.path import commonprefix

MARKER = re.compile(r"Hide Caption\s*(\d{1,4})\s+of\s+(\d+)", re.IGNORECASE)
HEADER = "Photos:"
# Two texts run together: "paradeSoldiers", "years2005". "McLaren" is one word.
SEAM = re.compile(
    r"""(?<=[a-z\d?!)])(?<!\bMc)(?<!\bMac)(?=[A-Z])|(?<=[a-z?!])(?=\d|["“]\w)"""
    r"""|(?<=[a-z.]['"’”.])(?=[A-Z])|(?<=\S\s\s)(?=\w)"""
)


@dataclass(frozen=True)
class Gallery:
    captions: list[str]
    start: int  # where it lies in the article's text
    end: int


def gallery_captions(content: str) -> list[str]:
    """The captions of an article's slides, in order."""
    return [text for gallery in find_galleries(content) for text in gallery.captions if text]


def remove_galleries(content: str) -> str:
    """The article's own text. A line break stands where each gallery was."""
    kept, position = [], 0
    for gallery in find_galleries(content):
        kept.append(content[position : gallery.start])
        position = gallery.end
    kept.append(content[position:])
    return "\n".join(part.strip() for part in kept if part.strip())


def find_galleries(content: str) -> Iterator[Gallery]:
    position = 0
    for markers in _runs_of_markers(content):
        # "40 of 405 things to know" is slide 40 of 40, and the text that follows it.
        first, last = markers[0], markers[-1]
        total = first[2] if len(markers) > 1 else "1"
        end = last.start(2) + len(total) if last[2].startswith(total) else last.end()
        pairs = zip(markers, markers[1:], strict=False)
        later = [content[one.end() : other.start()].lstrip() for one, other in pairs]
        before = content[position : first.start()]
        opening = _first_slide(before, later)
        slides = [before[opening:], *later]
        heading = _heading(slides)
        start = position + _before_repeats(before, opening, heading)
        captions = [" ".join(slide.removeprefix(heading).split()) for slide in slides]
        # A slide reads "Label – caption", and its label can be empty.
        yield Gallery([caption.removeprefix("– ") for caption in captions], start, end)
        position = end


def _runs_of_markers(content: str) -> list[list[re.Match[str]]]:
    runs: list[list[re.Match[str]]] = []
    for marker in MARKER.finditer(content):
        if runs and int(marker[1]) > int(runs[-1][-1][1]) and marker[2].startswith(runs[-1][0][2]):
            runs[-1].append(marker)
        else:
            runs.append([marker])
    return runs


def _first_slide(before: str, later: list[str]) -> int:
    """Where the article's text stops and the first slide starts."""
    starts = [match.start() for match in re.finditer(f"(?:{HEADER} ?)+", before)]
    if starts and (not later or later[0].startswith(HEADER)):
        return starts[-1]
    # With no header to go by, take the last sentence: better a short caption than a lost article.
    ends = re.finditer(r"\n|[.?!][\"”]?\s*(?=[A-Z])", before.rstrip())
    return max((match.end() for match in ends), default=0)


def _heading(slides: list[str]) -> str:
    """The "Photos: <gallery title>" that every slide starts with."""
    if not slides[0].startswith(HEADER):
        return ""
    if len(set(slides)) == 1:
        seam = SEAM.search(slides[0])
        return slides[0][: seam.start()] if seam else HEADER
    if not (shared := commonprefix(slides)):  # only the first slide has a heading
        return HEADER
    following = [slide[len(shared) : len(shared) + 1] for slide in slides]
    inside_number = shared[-1].isdigit() and all(letter.isdigit() for letter in following)
    starts_captions = not any(letter.islower() or letter == " " for letter in following)
    inside_initials = re.search(r"[a-z][A-Z]{1,3}$", shared)  # "...dayU", before "S" and "N"
    if starts_captions and not inside_number and not inside_initials and not shared[-1].isspace():
        return shared
    # The captions may themselves begin alike ("The ...", "2005 ...", "2006 ..."): step back.
    seams = [match.start() for match in SEAM.finditer(slides[0][: len(shared) + 1])]
    return shared[: seams[-1]] if seams else shared


def _before_repeats(before: str, opening: int, heading: str) -> int:
    """A gallery may open with its heading once more, before the first slide."""
    text = before[:opening].rstrip()
    if heading.strip() and text.endswith(heading.strip()):
        return len(text) - len(heading.strip())
    return opening
