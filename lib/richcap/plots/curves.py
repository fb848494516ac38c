"""What happened during training."""

from collections.abc import Mapping

import pandas as pd
import seaborn as sns
from matplotlib import pyplot as plt
from matplotlib.figure import Figure

from richcap.plots.style import colour_of, use_style

PANELS = {
    "loss": "training loss (smoothed)",
    "length": "words a caption (validation)",
    "recall_1": "R@1 (validation)",
    "cider": "CIDEr (validation)",
}


def smoothed(history: list[dict[str, float]]) -> pd.DataFrame:
    """The history as a table, with each loss averaged over a twentieth of the run."""
    table = pd.DataFrame(history)
    window = max(1, len(table) // 20)
    return table.assign(loss=table["loss"].rolling(window, min_periods=1, center=True).mean())


def training_curves(histories: Mapping[str, list[dict[str, float]]]) -> Figure:
    """Loss, length, recall and CIDEr by step, one line for each run."""
    use_style()
    figure, axes = plt.subplots(1, len(PANELS), figsize=(13, 3.3), layout="constrained")
    for label, history in histories.items():
        table = smoothed(history)
        for axis, column in zip(axes, PANELS, strict=True):
            line = {"color": colour_of(label), "marker": None if column == "loss" else "o"}
            sns.lineplot(table, x="step", y=column, label=label, legend=False, ax=axis, **line)
    for axis, title in zip(axes, PANELS.values(), strict=True):
        axis.set(xlabel="step of each run", ylabel=title, ylim=(0, 1.08 * axis.get_ylim()[1]))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    plt.close(figure)  # or a notebook would show it twice
    return figure
