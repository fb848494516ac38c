"""How often each system makes each kind of error."""

from textwrap import shorten

import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.figure import Figure

from richcap.analysis.counts import ADDS_TRUE
from richcap.analysis.findings import NOT_JUDGED
from richcap.plots.style import GREY, colour_of, use_style


def error_bars(counts: pd.DataFrame, title: str) -> Figure:
    """A panel for each kind in `count_errors`' table, on one scale. Unjudged is not a zero."""
    use_style()
    counts = counts[counts.kind != ADDS_TRUE].assign(share=100 * counts["count"] / counts.judged)
    systems, kinds = list(counts.system.unique()), counts.groupby("kind", sort=False)
    size = (12, 1.4 + 0.36 * len(systems))
    figure, axes = plt.subplots(
        1, len(kinds), figsize=size, sharex=True, sharey=True, squeeze=False, layout="constrained"
    )
    for axis, (kind, rows) in zip(axes[0], kinds, strict=True):
        for system, share in zip(rows.system, rows.share, strict=True):
            place, is_judged = systems.index(system), pd.notna(share)
            bar = axis.barh(place, share if is_judged else 0, color=colour_of(system))
            look = {} if is_judged else {"color": GREY, "style": "italic"}
            axis.bar_label(bar, [_percent(share) if is_judged else NOT_JUDGED], padding=3, **look)
        axis.set_title(kind)
        axis.grid(False)
    axis.set_yticks(range(len(systems)), [shorten(name, 40) for name in systems])
    axis.set(xlim=(0, 1.35 * max(1, counts.share.max())), ylim=(len(systems) - 0.4, -0.6))
    axis.set_xticks([tick for tick in axis.get_xticks() if tick <= min(100, axis.get_xlim()[1])])
    figure.suptitle(title)
    figure.supxlabel("share of the judged captions (%)", fontsize="medium")
    plt.close(figure)
    return figure


def _percent(share: float) -> str:
    return f"{share:.2g}%" if share < 10 else f"{share:.0f}%"
