"""Images beside what was written about them, as one self-contained HTML table."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

from IPython.display import HTML

from richcap.data import Record, load_image
from richcap.plots.style import colour_of

CELL_STYLE = "text-align:left;vertical-align:top;padding:6px"
# These classes keep Jupyter from typesetting whatever lies between two dollar signs.
NO_MATHS = "tex2jax_ignore mathjax_ignore"


@dataclass(frozen=True)
class Picture:
    """An image, with words for those who cannot see it."""

    path: Path
    alt: str


Cell = Path | Picture | str | Sequence[str]  # an image, a text, or several texts


def gallery(rows: Sequence[Mapping[str, Cell]], size: int = 160) -> HTML:
    """One table row for each mapping from column name to cell."""
    columns = list(rows[0]) if rows else []
    header = "".join(map(heading, columns))
    body = "".join(
        "<tr>"
        + "".join(f'<td style="{CELL_STYLE}">{_cell(row[name], size)}</td>' for name in columns)
        + "</tr>\n"
        for row in rows
    )
    return HTML(f'<table class="{NO_MATHS}"><tr>{header}</tr>\n{body}</table>')


def caption_gallery(records: Sequence[Record], systems: Mapping[str, Mapping[str, str]]) -> HTML:
    """Each record's image and references, then each system's caption for it."""
    rows: list[dict[str, Cell]] = [
        {"image": Picture(r.path, next(iter(r.captions), r.path.name)), "references": r.captions}
        for r in records
    ]
    for row, record in zip(rows, records, strict=True):
        row.update({name: captions[record.id] for name, captions in systems.items()})
    return gallery(rows)


def heading(name: str) -> str:
    """A column's head, underlined in its system's colour."""
    style = f"{CELL_STYLE};border-bottom:3px solid {colour_of(name)}"
    return f'<th scope="col" style="{style}">{as_html(name)}</th>'


def as_html(text: str) -> str:
    """HTML that shows exactly `text`."""
    return escape(text).replace("$", "<span>$</span>")


def thumbnail(picture: Picture, size: int) -> str:
    image, buffer = load_image(picture.path), io.BytesIO()
    image.thumbnail((size, size))
    image.info.clear()  # a page gets passed on, and a photo's comments are not meant for it
    image.save(buffer, "JPEG", quality=85, subsampling=0)
    source = f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    width = max(image.width, 96)
    return (
        f'<img src="{source}" alt="{escape(picture.alt)}" width="{width}" style="max-width:none">'
    )


def _cell(cell: Cell, size: int) -> str:
    if isinstance(cell, Path | Picture):
        return thumbnail(Picture(cell, cell.name) if isinstance(cell, Path) else cell, size)
    return as_html(cell) if isinstance(cell, str) else "<br>".join(map(as_html, cell))
