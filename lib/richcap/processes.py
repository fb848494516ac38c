"""Sharing work among the processes that `accelerate launch` starts. With one, these do nothing."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock, Timeout

Item = TypeVar("Item")


def state() -> Any:
    import torch  # both are slow to import
    from accelerate import PartialState, utils

    # Unless told that they are on CPUs, processes with no GPU would each think themselves alone.
    forced = utils.parse_flag_from_env("ACCELERATE_USE_CPU")
    on_cpu = forced or torch.accelerator.device_count() == 0
    # The others wait while the first scores, or waits for a run. The default is 10 minutes.
    return PartialState(cpu=on_cpu, timeout=timedelta(hours=12))


def is_alone() -> bool:
    return os.environ.get("WORLD_SIZE", "1") == "1"


def is_main() -> bool:
    return os.environ.get("RANK", "0") == "0"


def say(text: str) -> None:
    """Print once, however many processes get here."""
    if is_main():
        print(text, flush=True)


def wait_for_all() -> None:
    if not is_alone():
        state().wait_for_everyone()


@contextmanager
def taking_turns(lock_file: Path, waiting: str) -> Iterator[None]:
    """Wait until no other notebook or launch is in this block. One launch's processes share it."""
    lock = FileLock(lock_file)
    try:
        if is_main():
            try:
                lock.acquire(blocking=False)
            except Timeout:
                say(waiting)
                lock.acquire()
        wait_for_all()
        yield
        wait_for_all()
    finally:
        lock.release()


def my_share(items: Sequence[Item]) -> Sequence[Item]:
    """This process's part. The parts do not overlap and are not padded, so one may be empty."""
    return items[state().process_index :: state().num_processes]


def from_all(items: list[Item]) -> list[Item]:
    """Every process's list, joined."""
    if is_alone():
        return items
    from accelerate.utils import gather_object

    state()  # which connects the processes
    return gather_object(items)
