"""A run inherits what its starting weights were trained on, and must not be tested on that."""

from collections.abc import Sequence
from pathlib import Path

from richcap.data import DataError, Record
from richcap.data.records import some
from richcap.files import file_digest, read_json, write_json
from richcap.runs import Run

SEEN = "trained_on.json"


def note_training_photos(
    run: Run, splits: dict[str, list[Record]], earlier: Sequence[Path]
) -> None:
    """Refuse held-out photos that a run in the `earlier` folders trained on, and pass theirs on."""
    seen = set()
    for folder in earlier:
        theirs = set(read_json(folder / SEEN)) if (folder / SEEN).exists() else set()
        for split in ("test", "val"):
            if leaked := [r.id for r in splits[split] if file_digest(r.path) in theirs]:
                raise DataError(
                    f"{folder.name} was trained on {len(leaked):,} of the {split} photos: "
                    f"{some(leaked)}. Keep them in the training split, or start from another run."
                )
        seen |= theirs
    write_json(run.folder / SEEN, sorted(seen | {file_digest(r.path) for r in splits["train"]}))
