"""The same pictures captioned at each lam: all at once for a reader, or under a slider."""

import base64
import io
from collections.abc import Mapping, Sequence
from html import escape

import ipywidgets
import pandas as pd
from IPython.display import HTML, Markdown

from richcap.data.scenes import DETAIL_WORDS, draw_scene, true_details
from richcap.lesson.words import system_at
from richcap.progress import is_live_notebook

Captions = Mapping[float, Mapping[str, str]]  # lam -> a picture's name -> its caption

CELL = 'style="text-align:left;vertical-align:top;padding:6px;width:160px;line-height:1.4"'


def caption_panels(captions: Captions, scores: pd.DataFrame, names: Sequence[str]) -> HTML:
    """The pictures, then a row for each lam. False details are bold and struck out."""
    rows = [["", *map(_picture, names)]]
    for lam, written in captions.items():
        about = (
            f"<b>lam {lam:g}</b> ({system_at(lam)})<br>{scores['length'][lam]:.1f} words, "
            f"{scores['false_details'][lam]:.0%} false"
        )
        rows.append([about, *(_marked(written[name], name) for name in names)])
    lines = ("".join(f"<td {CELL}>{cell}</td>" for cell in row) for row in rows)
    return HTML("<table>\n" + "".join(f"<tr>{line}</tr>\n" for line in lines) + "</table>")


def lam_slider(
    captions: Captions, scores: pd.DataFrame, names: Sequence[str]
) -> ipywidgets.Widget | Markdown:
    """One row of the panels at a time. A saved slider would be dead, so headless runs get none."""
    if not is_live_notebook():
        return Markdown("*Run this notebook in Jupyter, and a slider for `lam` appears here.*")
    options = [(f"{lam:g}", lam) for lam in captions]
    slider = ipywidgets.SelectionSlider(options=options, description="lam")
    panel = ipywidgets.HTML()

    def show(_change: object = None) -> None:
        panel.value = caption_panels({slider.value: captions[slider.value]}, scores, names).data

    slider.observe(show, "value")
    show()
    return ipywidgets.VBox([slider, panel])


def _marked(caption: str, name: str) -> str:
    false = set(DETAIL_WORDS) - true_details(name)
    words = map(escape, caption.split())
    return " ".join(f"<b><s>{word}</s></b>" if word in false else word for word in words)


def _picture(name: str) -> str:
    buffer = io.BytesIO()
    draw_scene(name).save(buffer, "PNG")
    source = f"data:image/png;base64,{base64.b64encode(buffer.getvalue()).decode()}"
    truth = ", ".join(sorted(true_details(name)))
    return f'<img src="{source}" alt="A drawn scene: {truth}" width="112">'
