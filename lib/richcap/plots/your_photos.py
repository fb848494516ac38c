"""The figure of notebook 12."""

from collections.abc import Mapping
from textwrap import wrap

from matplotlib import pyplot as plt
from matplotlib.figure import Figure

from richcap.data import load_image
from richcap.describe import Captions
from richcap.plots.style import colour_of, use_style

LINE = 28  # characters
LINE_HEIGHT, PHOTO_HEIGHT = 0.21, 1.5  # inches


def captions_side_by_side(systems: Mapping[str, Captions], most: int = 4) -> Figure | None:
    """A row for each of the first photos, and a column for each system. Nothing, with no photos."""
    rows = list(zip(*(captions.written[:most] for captions in systems.values()), strict=True))
    if not rows:
        return None
    use_style()
    texts = [[wrap(photo.caption + "…" * photo.cut_off, LINE) for photo in row] for row in rows]
    heights = [max(PHOTO_HEIGHT, LINE_HEIGHT * max(map(len, row))) for row in texts]
    widths = [2.0] + [2.7] * len(systems)
    figure, axes = plt.subplots(
        len(rows),
        len(widths),
        figsize=(sum(widths), sum(heights) + 0.6),
        gridspec_kw={"height_ratios": heights, "width_ratios": widths},
        layout="constrained",
        squeeze=False,
    )
    for (left, *cells), row, wrapped in zip(axes, rows, texts, strict=True):
        image = load_image(row[0].path)
        image.thumbnail((400, 400))
        left.imshow(image)
        for cell, label, lines in zip(cells, systems, wrapped, strict=True):
            cell.axvline(0, 0.04, 0.96, color=colour_of(label), linewidth=3, clip_on=False)
            cell.set_xlim(0, 1)
            cell.text(0.04, 0.5, "\n".join(lines), va="center", size=11, in_layout=False)
    for cell, label in zip(axes[0, 1:], systems, strict=True):
        cell.set_title(label, loc="left", weight="bold")
    for axis in axes.flat:
        axis.set_axis_off()
    plt.close(figure)
    return figure
