"""Figures for CIAN's data and retrieval notebooks. Tables come from `cian.shares.summarise`."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib import pyplot as plt
from matplotlib.figure import Figure

from richcap.data import load_image
from richcap.plots.style import BLUE, GREY, PALETTE, RED, colour_of, use_style

MARKERS = "osD^vP"


def cosine_grid(paths: Sequence[Path], captions: Sequence[str], cosines: np.ndarray) -> Figure:
    """Images across, captions down, and the cosine of each pair."""
    use_style()
    figure = plt.figure(figsize=(4.5 + 1.5 * len(paths), 1.4 + 0.7 * len(captions)))
    figure.set_layout_engine("constrained")
    grid = figure.add_gridspec(2, len(paths), height_ratios=[1.8, len(captions)])
    for column, path in enumerate(paths):
        axis = figure.add_subplot(grid[0, column])
        axis.imshow(load_image(path))
        axis.set_axis_off()
    labels = [textwrap.fill(textwrap.shorten(text, 90), 45) for text in captions]
    axis = figure.add_subplot(grid[1, :])
    look = {"annot": True, "fmt": ".3f", "cmap": "Blues", "cbar": False, "xticklabels": False}
    sns.heatmap(cosines.T, yticklabels=labels, ax=axis, **look)
    axis.set(xlabel="cosine of the caption and the image above")
    return _done(figure)


def threshold_curve(table: pd.DataFrame, used: float) -> Figure:
    """Precision and recall of the matching, by threshold."""
    use_style()
    figure, axis = plt.subplots(figsize=(6.5, 3.6), layout="constrained")
    for (measure, rows), colour, marker in zip(
        table.groupby("measure"), (BLUE, RED), MARKERS, strict=False
    ):
        axis.plot(rows["threshold"], rows["value"], marker=marker, color=colour, label=measure)
        axis.fill_between(rows["threshold"], rows["low"], rows["high"], color=colour, alpha=0.15)
    axis.axvline(used, color=GREY, linestyle="--", label="the default")
    axis.set(
        xlabel="least cosine of a match", ylabel="share, on articles not tested", ylim=(0, 1.03)
    )
    axis.legend()
    return _done(figure)


def two_histograms(rows: pd.DataFrame, x: str, by: str, label: str, threshold: float) -> Figure:
    """How far a score from 0 to 1 tells two kinds of row apart."""
    use_style()
    figure, axis = plt.subplots(figsize=(6.5, 3.4), layout="constrained")
    bins = {"bins": 20, "binrange": (0, 1), "multiple": "dodge", "shrink": 0.85}
    sns.histplot(rows, x=x, hue=by, palette=[BLUE, RED], ax=axis, **bins)
    axis.axvline(threshold, color=GREY, linestyle="--")
    axis.set(xlabel=f"{label} (dashed: the threshold)", ylabel="images")
    axis.yaxis.get_major_locator().set_params(integer=True)
    sns.move_legend(axis, "lower center", bbox_to_anchor=(0.5, 1), ncols=2, title=None)
    return _done(figure)


def sweep_curves(table: pd.DataFrame) -> Figure:
    """R@1 by top-k, a line for each title weight and a panel for each way to rank."""
    use_style()
    panels = table[table["measure"] == "recall_1"].groupby("ranking", sort=False)
    figure, axes = plt.subplots(
        1, len(panels), figsize=(10, 3.6), layout="constrained", sharey=True
    )
    for axis, (ranking, panel) in zip(axes, panels, strict=True):
        lines = zip(panel.groupby("title_weight"), PALETTE, MARKERS, strict=False)
        for (weight, rows), colour, marker in lines:
            axis.plot(
                rows["top_k"], rows["value"], marker=marker, color=colour, label=f"{weight:g}"
            )
        axis.set(title=f"re-ranked by {ranking}", xticks=panel["top_k"].unique(), ylim=(0, 1.03))
        axis.set(xlabel="top-k images (1 is no re-ranking)")
    axes[0].set(ylabel="R@1, on validation photos")
    figure.legend(*axes[0].get_legend_handles_labels(), title="title weight", loc="outside right")
    return _done(figure)


def recall_by_edit(table: pd.DataFrame) -> Figure:
    """R@1 and its interval for each kind of edit, with the methods side by side."""
    use_style()
    table = table[table["measure"] == "recall_1"]
    edits, methods = list(table["edit"].unique()), table.groupby("method", sort=False)
    figure, axis = plt.subplots(figsize=(11, 3.8), layout="constrained")
    for place, (method, rows) in enumerate(methods):
        x = rows["edit"].map(edits.index) + (place - (len(methods) - 1) / 2) * 0.2
        bars = rows["value"] - rows["low"], rows["high"] - rows["value"]
        look = {"fmt": MARKERS[place], "color": colour_of(str(method)), "label": method}
        axis.errorbar(x, rows["value"], bars, **look)
    axis.set_xticks(range(len(edits)), [textwrap.fill(edit, 11) for edit in edits])
    axis.set(xlabel="edit", ylabel="R@1, with its 95% interval")
    figure.legend(loc="outside upper center", ncols=len(methods))
    return _done(figure)


def _done(figure: Figure) -> Figure:
    plt.close(figure)  # or a notebook would show it twice
    return figure
