"""Shares and means of a table's rows, with 95% intervals."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.stats import binomtest


def summarise(
    rows: pd.DataFrame, by: Sequence[str], measures: Sequence[str], unit: str
) -> pd.DataFrame:
    """A row for each group and measure (which runs from 0 to 1): its mean, interval and sizes.

    Rows of one `unit`, such as copies of one photo, succeed or fail together, so whole units are
    resampled. That gives no width at all when nothing fails, so Wilson's interval is the least.
    """
    lines = []
    for keys, group in rows.groupby(list(by), sort=False):
        for measure in measures:
            units = group.dropna(subset=measure).groupby(unit)[measure].agg(["sum", "count"])
            if len(units):
                line = dict(zip(by, keys, strict=True)) | {"measure": measure}
                lines.append(
                    line | _interval(units["sum"].to_numpy(float), units["count"].to_numpy())
                )
    return pd.DataFrame(lines, columns=[*by, "measure", "value", "low", "high", "n", "units"])


def _interval(sums: np.ndarray, counts: np.ndarray) -> dict[str, float]:
    drawn = np.random.default_rng(0).integers(len(sums), size=(2000, len(sums)))
    low, high = np.quantile(sums[drawn].sum(axis=1) / counts[drawn].sum(axis=1), [0.025, 0.975])
    n = int(counts.sum())
    wilson = binomtest(round(sums.sum()), n).proportion_ci(method="wilson")
    ends = {"value": sums.sum() / n, "low": min(low, wilson.low), "high": max(high, wilson.high)}
    return {name: round(float(end), 4) for name, end in ends.items()} | {"n": n, "units": len(sums)}
