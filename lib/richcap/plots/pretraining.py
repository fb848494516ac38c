"""The Q-Former's masks, and its training."""

from collections.abc import Mapping, Sequence

import pandas as pd
import seaborn as sns
from matplotlib import pyplot as plt
from matplotlib.figure import Figure

from richcap.plots.curves import smoothed
from richcap.plots.style import BLUE, GREY, ORANGE, PINK, SKY, use_style
from richcap.pretraining.masks import Mask


def draw_masks(masks: Mapping[str, Mask], queries: int, words: Sequence[str]) -> Figure:
    use_style()
    names = [*(f"query {number + 1}" for number in range(queries)), *words]
    figure, axes = plt.subplots(1, len(masks), figsize=(12, 4.2), layout="constrained")
    for axis, (title, mask) in zip(axes, masks.items(), strict=True):
        table = pd.DataFrame(mask(queries, len(words)).int().numpy(), names, names)
        look = {"cmap": ["#EEEEEE", BLUE], "vmin": 0, "vmax": 1, "linewidths": 1.5, "square": True}
        sns.heatmap(table, cbar=False, ax=axis, **look)
        axis.axhline(queries, color="black")
        axis.axvline(queries, color="black")
        axis.set(title=title, xlabel="may look at (blue)", ylabel="this token")
    plt.close(figure)
    return figure


def pretraining_curves(seeing: list[dict[str, float]], speaking: list[dict[str, float]]) -> Figure:
    use_style()
    figure, axes = plt.subplots(1, 3, figsize=(13, 3.5), layout="constrained")
    validated = pd.DataFrame(seeing).dropna(subset="recall_5").set_index("step")
    losses = validated[["contrast", "matching", "generation"]]
    sns.lineplot(losses, markers=True, palette=[ORANGE, PINK, SKY], ax=axes[0])
    sns.lineplot(validated.recall_5, marker="o", color=ORANGE, ax=axes[1])
    if len(speaking) > 1:
        sns.lineplot(smoothed(speaking), x="step", y="loss", color=GREY, ax=axes[2])
    axes[0].set(title="Stage 1", ylabel="loss (validation)", ylim=(0, None))
    axes[1].set(title="Stage 1", ylabel="text-to-image R@5 (validation)", ylim=(0, 1))
    axes[2].set(title="Stage 2", xlabel="step", ylabel="training loss (smoothed)", ylim=(0, None))
    plt.close(figure)
    return figure
