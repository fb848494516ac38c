"""What every benchmark shares: the row it reports, and a timed call in a process of its own."""

import math
import multiprocessing
import resource
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from statistics import mean
from typing import Any


@dataclass(frozen=True)
class Row:
    """One line of benchmarks.csv."""

    work: str
    peer: str
    size: str
    ratio: float  # how many times as fast as the peer
    target: float
    peak_mb: float  # of our side
    seconds: float
    peer_seconds: float
    matmul_share: float = math.nan  # of the machine's rate that our side reaches: see arithmetic.py
    agreement: str = ""  # what the check of the two sides' outputs found


def same_words(ours: list[str], theirs: list[str], least: float) -> str:
    """Check what two sides wrote. In bfloat16 a near tie can go either way, and so can the rest."""
    pairs = [(mine.split(), other.split()) for mine, other in zip(ours, theirs, strict=True)]
    shared = mean(SequenceMatcher(None, *pair, autojunk=False).ratio() for pair in pairs)
    found = f"{sum(a == b for a, b in pairs)} of {len(pairs)} the same; {shared:.0%} of words"
    if shared < least:
        raise AssertionError(f"The two sides disagree: {found}")
    return found


def timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The call's result, and the seconds it took."""
    start = time.perf_counter()
    result = function(*arguments)
    return result, time.perf_counter() - start


def isolated(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """The call's result and its peak memory in MB, from a new process with nothing warm."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def _with_peak(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    result = function(*arguments)
    status = Path("/proc/self/status")
    if status.exists():  # Linux's ru_maxrss would include the parent process's peak
        return result, int(status.read_text().split("VmHWM:")[1].split()[0]) / 2**10
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
