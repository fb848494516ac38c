"""One HTML file that holds its own images, style and filters, and asks for nothing else."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from html import escape
from itertools import chain, zip_longest
from pathlib import Path
from string import Template

from richcap.analysis import Analysis, Photo
from richcap.files import atomic
from richcap.plots.error_gallery import CaseTable, counts_with_methods, legend
from richcap.progress import track

MOST_BYTES = 20_000_000  # small enough to mail
PAGE = Path(__file__).with_name("error_report.html")
SCRIPT = Path(__file__).with_name("error_report.js")
ROOM_FOR_NOTE = 300  # bytes, for the line that says how many photos a part shows


def save_report(
    path: Path | str,
    analyses: Sequence[Analysis],
    photos: int = 500,
    seed: int = 0,
    most_bytes: int = MOST_BYTES,
) -> Path:
    """Counts of all captions, then at most `photos` photos of each analysis, as many as fit."""
    empty = _page(analyses, [_section(analysis, []) for analysis in analyses])
    room = most_bytes - len(empty.encode()) - ROOM_FOR_NOTE * len(analyses)
    if room < 0:
        raise ValueError(f"The report's counts alone take more than {most_bytes:,} bytes")
    sections = []
    for done, analysis in enumerate(analyses):
        rows = _rows(
            analysis, _by_interest(analysis, seed)[:photos], room // (len(analyses) - done)
        )
        room -= sum(len(row.encode()) for row in rows)
        sections.append(_section(analysis, rows))
    with atomic(Path(path)) as scratch:
        scratch.write_bytes(_page(analyses, sections).encode())
    return Path(path)


def _by_interest(analysis: Analysis, seed: int) -> list[Photo]:
    """In turn a worst case, a random one and one of some kind, so that a rare kind is not lost."""
    everything = len(analysis.photos)
    shuffled = analysis.at_random(everything, seed)
    kinds = [
        analysis.having(s, kind, shuffled) for s in analysis.systems for kind in analysis.methods
    ]
    return _in_turn([analysis.worst(everything, seed), shuffled, _in_turn(kinds)])


def _in_turn(lists: Iterable[Sequence[Photo]]) -> list[Photo]:
    return list({photo.id: photo for photo in chain(*zip_longest(*lists)) if photo}.values())


def _rows(analysis: Analysis, photos: Sequence[Photo], room: int) -> list[str]:
    """The rows that fit in `room` bytes, the worst first."""
    table, rows = CaseTable(analysis), []
    for photo in track(photos, "Writing the report"):
        row = table.row(photo)
        if (room := room - len(row.encode())) < 0:
            break
        rows.append((analysis.faults(photo), row))
    return [row for _, row in sorted(rows, key=lambda pair: -pair[0])]


def _section(analysis: Analysis, rows: Sequence[str]) -> str:
    total = len(analysis.photos)
    note = f"All {total:,} photos follow, the worst first."
    if len(rows) < total:
        note = (
            f"The counts cover all {total:,} photos. The table and the filters cover {len(rows):,} "
            "of them: the worst, some of each kind, and random ones."
        )
    return (
        f"<section><h2>{escape(analysis.title)}</h2>\n{counts_with_methods(analysis).data}\n"
        f"<p>{note}</p>{legend(analysis)}\n{CaseTable(analysis).around(rows)}</section>\n"
    )


def _page(analyses: Sequence[Analysis], sections: Sequence[str]) -> str:
    script = SCRIPT.read_text(encoding="utf-8")
    return Template(PAGE.read_text(encoding="utf-8")).substitute(
        systems=_options(name for analysis in analyses for name in analysis.systems),
        kinds=_options(kind for analysis in analyses for kind in analysis.methods),
        sections="".join(sections),
        script=script,
        # The browser runs the script with this fingerprint, and no other.
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _options(names: Iterable[str]) -> str:
    return "".join(
        f'<option value="{name}">{name}</option>' for name in map(escape, dict.fromkeys(names))
    )
