"""Captions side by side, with their true and invented details marked."""

from collections.abc import Sequence
from dataclasses import replace
from html import escape

import pandas as pd
from IPython.display import HTML

from richcap.analysis import Analysis, Mark, Photo, Verdict, count_errors, count_table
from richcap.analysis.findings import Status
from richcap.data import UnreadableImage
from richcap.plots.gallery import CELL_STYLE, NO_MATHS, Picture, as_html, heading, thumbnail

# Each mark has its own sign and its own tag, so it shows without colour and without styles.
LOOKS: dict[Status, tuple[str, str, str]] = {
    "true": ("ins", "✓", "background:#cfe6f7;color:#000"),
    "false": ("del", "✗", "background:#fbd0b0;color:#000;font-weight:bold"),
    "unchecked": ("i", "?", "border-bottom:1px dotted"),
}
SIZE = 160  # pixels, on a photo's longer side


def error_gallery(analysis: Analysis, photos: Sequence[Photo]) -> HTML:
    """Such as `analysis.worst(4)`: each photo, its references and every system's caption."""
    if not photos:
        return HTML("<p>No caption is flagged.</p>")
    table = CaseTable(analysis)
    return HTML(legend(analysis) + table.around([table.row(photo) for photo in photos]))


def counts_with_methods(analysis: Analysis) -> HTML:
    """How many captions have each kind of error, and how that was judged."""
    table = count_table(count_errors(analysis))
    methods = pd.Series(analysis.methods).reindex(
        table.index, fill_value=analysis.legend.get("true", "")
    )
    table.insert(table.shape[1], "how it is judged", methods, allow_duplicates=True)
    return counts_as_html(table)


def counts_as_html(table: pd.DataFrame, title: str = "captions") -> HTML:
    head = "".join(map(heading, table.columns))
    body = "".join(
        f'<tr><th scope="row" style="{CELL_STYLE}">{as_html(kind)}</th>'
        + "".join(f'<td style="{CELL_STYLE}">{as_html(cell)}</td>' for cell in cells)
        + "</tr>\n"
        for kind, *cells in table.itertuples()
    )
    corner = f'<th style="{CELL_STYLE}">{as_html(title)}</th>'
    return HTML(f'<table class="counts {NO_MATHS}"><tr>{corner}{head}</tr>\n{body}</table>')


def legend(analysis: Analysis) -> str:
    keys = [_marked(meaning, status) for status, meaning in analysis.legend.items()]
    judged = count_errors(analysis).groupby("kind").judged.sum()
    if unjudged := [kind for kind in analysis.methods if not judged[kind]]:
        keys.append(f"<b>Not judged:</b> {', '.join(unjudged)}")
    return f'<p class="{NO_MATHS}">{" &emsp; ".join(keys)}</p>'


class CaseTable:
    """The table that galleries and the report share. Its `data-` values are for the filters."""

    def __init__(self, analysis: Analysis) -> None:
        self.verdicts = analysis.verdicts
        self.has_references = any(photo.references for photo in analysis.photos)

    def around(self, rows: Sequence[str]) -> str:
        names = ["image", *["references"] * self.has_references]
        head = "".join(f'<th scope="col" style="{CELL_STYLE}">{name}</th>' for name in names)
        head += "".join(map(heading, self.verdicts))
        inside = f"<thead><tr>{head}</tr></thead>\n<tbody>{''.join(rows)}</tbody>"
        return f'<table class="cases {NO_MATHS}">{inside}</table>'

    def row(self, photo: Photo) -> str:
        cells = [_cell(f"{self._image(photo)}<small>{as_html(photo.id)}</small>", text=photo.id)]
        if self.has_references:
            lines = [as_html(text) for text in photo.references]
            lines += [f"<small>Its article: {as_html(photo.article)}</small>"] * bool(photo.article)
            cells.append(
                _cell("<br>".join(lines), text="\n".join([*photo.references, photo.article]))
            )
        for system, verdicts in self.verdicts.items():
            verdict = verdicts[photo.id]
            reasons = "".join(f"<br><small>⚑ {as_html(line)}</small>" for line in verdict.reasons)
            data = {"system": system, "kinds": ",".join(verdict.kinds), "text": verdict.caption}
            cells.append(_cell(highlighted(verdict) + reasons, **data))
        return f"<tr>{''.join(cells)}</tr>\n"

    def _image(self, photo: Photo) -> str:
        if not photo.path.is_file():
            return ""
        system, verdicts = next(iter(self.verdicts.items()))
        unchecked = f"Described by {system}, unchecked: {verdicts[photo.id].caption}"
        try:
            return (
                thumbnail(Picture(photo.path, next(iter(photo.references), unchecked)), SIZE)
                + "<br>"
            )
        except UnreadableImage:
            return "This image cannot be read.<br>"


def highlighted(verdict: Verdict) -> str:
    caption, parts, at = verdict.caption, [], 0
    for mark in _joined(verdict):
        parts += [
            as_html(caption[at : mark.start]),
            _marked(caption[mark.start : mark.end], mark.status),
        ]
        at = mark.end
    return "".join([*parts, as_html(caption[at:])])


def _joined(verdict: Verdict) -> list[Mark]:
    """Neighbouring words with the same status get one mark."""
    marks: list[Mark] = []
    for mark in verdict.marks:
        last = marks[-1] if marks else None
        if (
            last
            and last.status == mark.status
            and not verdict.caption[last.end : mark.start].strip(" -")
        ):
            marks[-1] = replace(last, end=mark.end)
        else:
            marks.append(mark)
    return marks


def _marked(text: str, status: Status) -> str:
    tag, sign, style = LOOKS[status]
    return f'<{tag} style="{style}">{as_html(text)}</{tag}><sup>{sign}</sup>'


def _cell(html: str, **data: str) -> str:
    values = "".join(f' data-{name}="{escape(value)}"' for name, value in data.items())
    return f'<td style="{CELL_STYLE}"{values}>{html}</td>'
