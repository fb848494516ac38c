"""What a model wrote is kept on disk, so a slow stage is done once and a killed one resumes."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from richcap.files import digest, read_json, write_json
from richcap.paths import cache_dir
from richcap.progress import track

Item = TypeVar("Item")


def remembered(
    label: str,
    writer: Any,
    items: Sequence[Item],
    write: Callable[[list[Item]], Sequence[Any]],
    batch_size: int,
    key: Callable[[Item], Any] = str,
) -> list[Any]:
    """`write(items)`, for only those items that are new. `writer` is all else that decides it."""
    folder = cache_dir() / "written" / digest(writer)
    files = [folder / f"{digest(key(item))}.json" for item in items]
    found, todo = {}, {}
    for file, item in zip(files, items, strict=True):
        try:
            found[file] = read_json(file)
        except (FileNotFoundError, ValueError):
            todo[file] = item
    waiting = sorted(todo, key=lambda file: len(str(key(todo[file]))))  # less padding in a batch
    for start in track(range(0, len(waiting), batch_size), label):
        batch = waiting[start : start + batch_size]
        for file, value in zip(batch, write([todo[file] for file in batch]), strict=True):
            write_json(file, value)
            found[file] = value
    return [found[file] for file in files]
