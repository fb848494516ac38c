"""The committed tables in outputs/reference/. Notebooks write them; nobody types them in."""

from collections.abc import Sequence

import pandas as pd

from richcap.files import atomic
from richcap.paths import reference_dir


def read_reference(name: str) -> pd.DataFrame:
    """The table `name`.csv, or an empty one if there is none."""
    path = reference_dir() / f"{name}.csv"
    return pd.read_csv(path) if path.exists() else pd.DataFrame()


def save_reference(name: str, rows: pd.DataFrame, key: Sequence[str]) -> None:
    """Add `rows` to the table. They replace any rows that agree with them in the `key` columns."""
    table = pd.concat([read_reference(name), rows], ignore_index=True)
    table = table.drop_duplicates(list(key), keep="last")
    with atomic(reference_dir() / f"{name}.csv") as scratch:
        table.to_csv(scratch, index=False, float_format="%.6g")
