"""The lesson's figures. Those of one position take a number for each of the eight words."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from PIL import Image

from richcap.data.scenes import draw_scene
from richcap.lesson.words import WORDS, system_at
from richcap.plots.style import GREY, colour_of, use_style

LAM_AXIS = "lam (1 is MLE, 0 is SMILE)"
Panel = tuple[Mapping[str, float], Collection[str]]  # each word's number; the words that compete


def picture_with_captions(name: str, captions: Sequence[str]) -> Figure:
    figure, (left, right) = _subplots(1, 2, (6, 2.4))
    left.imshow(draw_scene(name).resize((256, 256), Image.Resampling.BICUBIC))
    right.text(0, 0.5, "\n".join(captions), va="center", fontsize=14, linespacing=1.8)
    left.axis("off")
    right.axis("off")
    return figure


def softmax_bars(panels: Mapping[str, Panel]) -> Figure:
    """Probabilities side by side. A panel's title starts with its loss's name."""
    figure, axes = _subplots(1, len(panels), (5.5 * len(panels), 3.2), sharey=True)
    for axis, (title, panel) in zip(axes, panels.items(), strict=True):
        _word_bars(axis, title, panel, "{:.3g}")
    axes[0].set(ylabel="probability", ylim=(0, 1))
    return figure


def push_bars(panels: Mapping[str, Panel]) -> Figure:
    """Minus the gradient, so that a bar points the way training moves the logit. Two a row."""
    rows = len(panels) // 2
    figure, axes = _subplots(rows, 2, (11, 3.2 * rows), sharey=True)
    for axis, (title, panel) in zip(axes, panels.items(), strict=True):
        _word_bars(axis, title, panel, "{:+.3g}")
        axis.axhline(0, color="black", linewidth=0.8)
    for axis in axes[::2]:
        axis.set(ylabel="push on the logit (−gradient)", ylim=(-0.6, 0.9))
    return figure


def _word_bars(axis: Axes, title: str, panel: Panel, layout: str) -> None:
    numbers, competing = panel
    values = [numbers[word] for word in WORDS]
    bars = axis.bar(WORDS, values, color=colour_of(title.replace(",", " ")))
    texts = [layout.format(value) if value else "0" for value in values]
    axis.bar_label(bars, texts, padding=2, fontsize=10)
    for place, word in enumerate(WORDS):
        if word not in competing:
            axis.axvspan(place - 0.5, place + 0.5, color=GREY, alpha=0.15, linewidth=0)
    shaded = " (shaded: masked out)" if set(WORDS) - set(competing) else ""
    axis.set(title=title, xlabel=f'the word after "a"{shaded}', xlim=(-0.5, len(WORDS) - 0.5))
    axis.grid(axis="x", visible=False)


def detail_curve(formula: Callable[[float], float], trained: Mapping[float, float]) -> Figure:
    """P("red") against lam: the formula as a line, and the trained tables as dots."""
    figure, (axis,) = _subplots(1, 1, (6.5, 3.6))
    lams = np.linspace(0, 1, 101)
    axis.plot(lams, [formula(lam) for lam in lams], color=GREY, label="the formula")
    _lam_dots(axis, pd.Series(trained))
    axis.axhline(0.5, color="black", linestyle=":", label='above this, it says "red"')
    axis.set(ylabel='P("red") after "a"', ylim=(0, 1.05))
    axis.legend(loc="lower right")
    return figure


def sweep_curves(scores: pd.DataFrame, columns: Mapping[str, str]) -> Figure:
    """A panel for each of `columns` (name to axis label), from a table indexed by lam."""
    figure, axes = _subplots(1, len(columns), (3.9 * len(columns), 3.4))
    for axis, (column, label) in zip(axes, columns.items(), strict=True):
        axis.plot(scores.index, scores[column], color=GREY)
        _lam_dots(axis, scores[column])
        top = 1.1 * scores[column].max()
        axis.set(ylabel=label, ylim=(-0.04 * top, top))
        if column == "false_details":
            axis.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure


def _lam_dots(axis: Axes, values: pd.Series) -> None:
    for system, marker in {"MLE": "s", "hybrid": "o", "SMILE": "^"}.items():
        own = values[[system_at(lam) == system for lam in values.index]]
        colour = colour_of(system)
        axis.scatter(own.index, own, s=60, color=colour, marker=marker, label=system, zorder=3)
    axis.set(xlabel=LAM_AXIS, xlim=(1.05, -0.05))  # from MLE to SMILE, as the story goes


def kind_heatmaps(tables: Mapping[float, pd.DataFrame]) -> Figure:
    """For each lam and kind of detail, the shares of captions that say it and that are wrong."""
    figure, axes = _subplots(1, 2, (11, 3.8), sharey=True)
    titles = {"said": "Captions that mention it", "wrong": "Captions that get it wrong"}
    for axis, (column, title) in zip(axes, titles.items(), strict=True):
        shares = pd.DataFrame({f"{lam:g}": table[column] for lam, table in tables.items()})
        look = {"annot": True, "fmt": ".0%", "cmap": "Greys", "cbar": False, "linewidths": 1}
        sns.heatmap(shares, vmin=0, vmax=1.2, ax=axis, **look)
        axis.set(title=title, xlabel=LAM_AXIS)
    axes[0].set(ylabel="kind of detail")
    return figure


def _subplots(
    rows: int, columns: int, size: tuple[float, float], sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    use_style()
    figure, axes = plt.subplots(
        rows, columns, figsize=size, sharey=sharey, squeeze=False, layout="constrained"
    )
    plt.close(figure)  # or a notebook would show it twice
    return figure, list(axes.flat)
