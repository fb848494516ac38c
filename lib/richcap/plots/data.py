"""The tables and figures of 01_data."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from IPython.display import HTML
from matplotlib import pyplot as plt
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from richcap.data import SPLITS, Record, load_image
from richcap.data.checks import PROBLEMS
from richcap.data.masks import Instance
from richcap.metrics import split_words
from richcap.plots.gallery import gallery
from richcap.plots.style import PALETTE, use_style

MOST_WORDS_SHOWN = 200


def split_table(records: Sequence[Record]) -> pd.DataFrame:
    rows = {}
    for split in SPLITS:
        images = [record for record in records if record.split == split]
        captions = sum(len(record.captions) for record in images)
        rows[split] = {"images": len(images), "captions": captions}
    return pd.DataFrame(rows).T


def problem_counts(problems: pd.DataFrame) -> pd.DataFrame:
    """Every check beside every split, so that a zero shows that it was made."""
    counts = Counter(zip(problems["problem"], problems["split"], strict=True))
    rows = [[counts[problem, split] for split in SPLITS] for problem in PROBLEMS]
    return pd.DataFrame(rows, index=list(PROBLEMS), columns=list(SPLITS))


def problem_gallery(problems: pd.DataFrame, records: Sequence[Record], each: int = 3) -> HTML:
    """The first few problems of each kind. A copy is shown beside the image that it repeats."""
    paths = {record.id: record.path for record in records}
    return gallery(
        [
            {
                "problem": row.problem,
                "id": f"{row.id} ({row.split})",
                "detail": row.detail,
                "image": paths[row.id] if row.copy_of else "",
                "copy of": paths[row.copy_of] if row.copy_of else "",
            }
            for row in problems.groupby("problem").head(each).itertuples()
        ],
        size=96,
    )


def length_table(records: Sequence[Record]) -> pd.DataFrame:
    """One row per caption: its words, and how many distinct words its image's captions have."""
    rows = []
    for record in records:
        captions = [split_words(caption) for caption in record.captions]
        together = len({word for words in captions for word in words})
        rows += [(record.split, len(words), len(set(words)), together) for words in captions]
    return pd.DataFrame(rows, columns=["split", "words", "distinct", "together"])


def caption_lengths(lengths: pd.DataFrame) -> Figure:
    """How long the captions of each split are. The splits should look alike."""
    figure, (axis,) = _figure(1, (7, 3.2))
    sns.histplot(
        lengths.assign(words=lengths["words"].clip(upper=MOST_WORDS_SHOWN)),
        x="words",
        hue="split",
        hue_order=[split for split in SPLITS if split in set(lengths["split"])],
        palette=dict(zip(SPLITS, PALETTE, strict=False)),
        discrete=True,
        stat="percent",
        common_norm=False,
        element="step",
        fill=False,
        ax=axis,
    )
    clipped = f" (longer ones at {MOST_WORDS_SHOWN})" * int(
        lengths["words"].max() > MOST_WORDS_SHOWN
    )
    axis.set(xlabel=f"Words in a caption{clipped}", ylabel="Captions of the split (%)")
    axis.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def instance_masks(records: Sequence[Record], instances: Mapping[str, list[Instance]]) -> Figure:
    """Each photo with its objects tinted. Only the labels with the largest areas get a colour."""
    figure, axes = _figure(len(records), (3.4 * len(records), 4))
    for axis, record in zip(axes, records, strict=True):
        masks: dict[str, np.ndarray] = {}
        for instance in instances[record.id]:
            masks[instance.label] = instance.mask() | masks.get(instance.label, False)
        photo = load_image(record.path)
        # A grey photo lets the tints show. One extent serves both, in case the photo was shrunk.
        extent = (0, photo.width, photo.height, 0)
        axis.imshow(photo.convert("L"), cmap="gray", vmin=0, vmax=255, extent=extent)
        largest = sorted(masks, key=lambda label: -masks[label].sum())[: len(PALETTE) - 1]
        keys = []
        for label, colour in zip(largest, PALETTE, strict=False):
            tint = np.array([*to_rgb(colour), 0.6], np.float32)
            axis.imshow(masks[label][..., None] * tint, extent=extent, interpolation="nearest")
            keys.append(Patch(color=colour, label=label[:24]))
        if keys:
            axis.legend(
                handles=keys, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False
            )
        axis.set_axis_off()
    return figure


def _figure(columns: int, size: tuple[float, float]) -> tuple[Figure, np.ndarray]:
    use_style()
    figure, axes = plt.subplots(1, columns, figsize=size, layout="constrained", squeeze=False)
    plt.close(figure)  # or a notebook would show it twice
    return figure, axes[0]
