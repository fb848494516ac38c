"""The figure of notebook 10."""

import pandas as pd
from matplotlib import pyplot as plt
from matplotlib.figure import Figure

from richcap.cian.narration.systems import LENGTH_ABLATION, OUR_STAGES, TABLE_1
from richcap.plots.style import GREY, SYSTEM_COLOURS, use_style


def cider_by_system(table: pd.DataFrame, title: str) -> Figure | None:
    """A point and a 95% interval for each row of `report.table`. Nothing, if it has no rows."""
    if table.empty:
        return None
    use_style()
    figure, axis = plt.subplots(figsize=(7, 1.4 + 0.27 * len(table)), layout="constrained")
    paper, ours = [*TABLE_1, *LENGTH_ABLATION, "paper_retrieved"], [*OUR_STAGES, "ours_retrieved"]
    families = {
        "the paper's stages": (paper, SYSTEM_COLOURS["paper"], "s"),
        "our stages": (ours, SYSTEM_COLOURS["ours"], "o"),
        "controls": (list(table.index.drop([*paper, *ours], errors="ignore")), GREY, "D"),
    }
    for label, (names, colour, marker) in families.items():
        rows = table.filter(names, axis="index")
        axis.plot(rows.cider, rows.index, marker, color=colour, label=label)
        axis.hlines(rows.index, rows.cider_low, rows.cider_high, color=colour)
    axis.invert_yaxis()
    axis.set(xlabel="CIDEr, with its 95% interval over articles", title=title)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    plt.close(figure)
    return figure
