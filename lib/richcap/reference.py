"""The committed tables in outputs/reference/. Notebooks write them; nobody types them in."""

from collections.abc import Sequence

import pandas as pd
from filelock import FileLock

from richcap.files import atomic, digest
from richcap.paths import cache_dir, or_shipped, reference_dir


def read_reference(name: str) -> pd.DataFrame:
    """The table `name`.csv, or an empty one if there is none."""
    path = or_shipped(reference_dir() / f"{name}.csv")
    return pd.read_csv(path) if path.exists() else pd.DataFrame()


def save_reference(name: str, rows: pd.DataFrame, key: Sequence[str]) -> None:
    """Add `rows` to the table. They replace any rows that agree with them in the `key` columns."""
    path = reference_dir() / f"{name}.csv"
    # Two notebooks that save at once would each drop the other's rows.
    with FileLock(cache_dir() / "locks" / f"{digest(str(path.resolve()))}.lock"):
        table = pd.concat([read_reference(name), rows], ignore_index=True)
        table = table.drop_duplicates(list(key), keep="last")
        with atomic(path) as scratch:
            table.to_csv(scratch, index=False, float_format="%.6g")
