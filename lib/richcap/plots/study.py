"""The figures of notebooks 05 and 06, from a tidy table."""

from itertools import cycle
from typing import Any

import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from richcap.plots.style import GREEN, GREY, PINK, colour_of, use_style
from richcap.study import reported, tables

TITLES = {
    "length": "words a caption",
    "distinct_words": "distinct words",
    "recall_1": "self-retrieval R@1",
    "recall_5": "self-retrieval R@5",
    "clip_score": "image-text score",
    "perplexity": "perplexity",
    "false_details": "false details",
    "chair_i": "false objects (CHAIRi)",
    "unmentioned_objects": "objects that no reference names",
}
# A system keeps its marker from figure to figure. Those that have no colour are grey.
MARKERS = {"MLE": "o", "SMILE": "s", "faithful": "*", "one person's caption": "P"}
MARKERS |= {"CapEnrich, templates*": "<", "CapEnrich, learned prompts*": ">"}
MARKERS |= {"guidance alone": "^", "longest captions alone": "v", "mixed weights": "D"}


def trend_lines(table: pd.DataFrame, title: str) -> Figure:
    """The paper's Figure 5. Its data and scorer are not ours, so each line is against its MLE."""
    use_style()
    sweep, theirs = tables.sweep_of(table), reported.TABLE_2
    place = {lam: at for at, lam in enumerate(sorted({*sweep.index, *theirs.index}, reverse=True))}
    bounds = sweep.rename(columns=lambda name: name.replace("image_text_score", "clip_score"))
    figure, axes = plt.subplots(2, 3, figsize=(13, 6.5), layout="constrained")
    for axis, name in zip(axes.flat, reported.RICHNESS, strict=True):
        x, mle = sweep.index.map(place), sweep[name][1.0]
        low, high = (
            bounds[f"{name}_{end}"] * reported.UNITS.get(name, 1) for end in ("low", "high")
        )
        axis.fill_between(x, low / mle, high / mle, color=GREEN, alpha=0.2, linewidth=0)
        axis.plot(x, sweep[name] / mle, "o-", color=GREEN, label="ours, with its 95% interval")
        reported_line = theirs.index.map(place), theirs[name] / theirs[name][1.0]
        axis.plot(*reported_line, "s--", color=GREY, label="reported in the paper")
        axis.set_xticks(list(place.values()), [f"{lam:g}" for lam in place], fontsize=9)
        axis.set(title=TITLES[name], xlabel="lam, from MLE to SMILE", ylabel="times MLE's")
    figure.legend(*axes[0, 0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    figure.suptitle(title)
    plt.close(figure)  # or a notebook would show it twice
    return figure


def frontier(table: pd.DataFrame, title: str) -> Figure:
    """Richness against false details, for every system. Up and to the left is better."""
    use_style()
    rows = tables.by_system(table, labelled=True)
    false = tables.false_score(rows)
    rows = rows.reindex(columns=rows.columns.union([false, f"{false}_low", f"{false}_high"]))
    figure, axes = plt.subplots(1, 2, figsize=(13, 5.5), layout="constrained")
    for axis, name in zip(axes, ["length", "recall_1"], strict=True):
        _draw_systems(axis, rows, false, name)
        axis.set(xlabel=f"{TITLES[false]}, of all those named", ylabel=TITLES[name])
        axis.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
        axis.locator_params(axis="x", steps=[1, 2, 5, 10])
    style = {"xytext": (4, -11), "textcoords": "offset points", "color": GREEN, "fontsize": 8}
    for _, row in rows[rows.index.str.startswith("hybrid")].iterrows():
        axes[0].annotate(f"{row.lam:g}", (row[false], row["length"]), **style)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside right center", fontsize=10)
    photos = f"{rows['data'].iloc[0]}, {rows.test_photos.iloc[0]:,.0f} photos"
    figure.suptitle(f"{title} ({photos}). Up and to the left is better; bars are 95% intervals.")
    plt.close(figure)
    return figure


def _draw_systems(axis: Any, rows: pd.DataFrame, x: str, y: str) -> None:
    on_a_line = rows.index.str.startswith(("hybrid", "dial"))
    hybrids = rows[rows.index.str.startswith("hybrid")].sort_values("lam", ascending=False)
    dial = sorted(label for label in rows.index if label.startswith("dial"))
    for between, end, colour, label in [
        (list(hybrids.index), "SMILE", GREEN, "hybrid, with its lam"),
        (dial, "faithful", PINK, "the richness dial"),
    ]:
        if between and end in rows.index:
            line = rows.loc[["MLE", *between, end]]
            axis.plot(line[x], line[y], ".-", color=colour, label=label)
    spare = cycle("phdH8")
    for label, row in rows[~on_a_line].iterrows():
        colour = colour_of(str(label))
        if colour != GREY:
            axis.plot([row[f"{x}_low"], row[f"{x}_high"]], [row[y]] * 2, color=colour, linewidth=1)
            axis.plot([row[x]] * 2, [row[f"{y}_low"], row[f"{y}_high"]], color=colour, linewidth=1)
        marker = "X" if str(label).startswith("forced") else MARKERS.get(str(label)) or next(spare)
        size = 260 if marker == "*" else 80
        axis.scatter(row[x], row[y], size, colour, marker=marker, label=label, zorder=3)
