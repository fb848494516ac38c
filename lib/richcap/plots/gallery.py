"""Images beside what was written about them, as one self-contained HTML table."""

import base64
import io
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path

from IPython.display import HTML

from richcap.data import Record, load_image
from richcap.plots.style import colour_of

Cell = Path | str | Sequence[str]  # an image, a text, or several texts
CELL_STYLE = "text-align:left;vertical-align:top;padding:6px"


def gallery(rows: Sequence[Mapping[str, Cell]], size: int = 160) -> HTML:
    """One table row for each mapping from column name to cell."""
    columns = list(rows[0]) if rows else []
    header = "".join(
        f'<th style="{CELL_STYLE};border-bottom:3px solid {colour_of(name)}">{_text(name)}</th>'
        for name in columns
    )
    body = "".join(
        "<tr>"
        + "".join(f'<td style="{CELL_STYLE}">{_cell(row[name], size)}</td>' for name in columns)
        + "</tr>\n"
        for row in rows
    )
    # These classes keep Jupyter from typesetting whatever lies between two dollar signs.
    return HTML(f'<table class="tex2jax_ignore mathjax_ignore"><tr>{header}</tr>\n{body}</table>')


def caption_gallery(records: Sequence[Record], systems: Mapping[str, Mapping[str, str]]) -> HTML:
    """Each record's image and references, then each system's caption for it."""
    rows: list[dict[str, Cell]] = [{"image": r.path, "references": r.captions} for r in records]
    for row, record in zip(rows, records, strict=True):
        row.update({name: captions[record.id] for name, captions in systems.items()})
    return gallery(rows)


def _cell(cell: Cell, size: int) -> str:
    if isinstance(cell, Path):
        return _thumbnail(cell, size)
    return _text(cell) if isinstance(cell, str) else "<br>".join(map(_text, cell))


def _text(text: str) -> str:
    return escape(text).replace("$", "<span>$</span>")


def _thumbnail(path: Path, size: int) -> str:
    image, buffer = load_image(path), io.BytesIO()
    image.thumbnail((size, size))
    image.save(buffer, "JPEG", quality=85, subsampling=0)
    source = f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    width = max(image.width, 96)
    return f'<img src="{source}" alt="{escape(path.name)}" width="{width}" style="max-width:none">'
