"""Progress for long work: a live bar in JupyterLab, a short line now and then when headless."""

import sys
import time
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from tqdm import tqdm

from richcap.processes import is_main

Item = TypeVar("Item")

FIRST_LINE_AFTER = 15.0  # seconds; quicker work stays silent
LINE_EVERY = 60.0


def track(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items`, showing the rate and the time left."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    if is_live_notebook():
        from tqdm.notebook import tqdm as live_bar

        return iter(live_bar(items, desc=label, total=total, leave=False, delay=1))
    return _with_lines(items, label, total)


def is_live_notebook() -> bool:
    # A front end with a person at it lets a cell ask for input. papermill does not.
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return bool(getattr(getattr(shell, "kernel", None), "_allow_stdin", False))


def _with_lines(items: Iterable[Item], label: str, total: int | None) -> Iterator[Item]:
    start, next_line = time.monotonic(), FIRST_LINE_AFTER
    for done, item in enumerate(items, start=1):
        yield item
        elapsed = time.monotonic() - start
        if elapsed >= next_line and done != total and is_main():
            next_line = elapsed + LINE_EVERY
            layout = "{desc}: {n_fmt} of {total_fmt}, {rate_fmt}, {remaining} left"
            line = tqdm.format_meter(done, total, elapsed, prefix=label, unit="", bar_format=layout)
            print(line, flush=True)
