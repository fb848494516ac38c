"""Reading a system's captions, and the errors that show in the text alone."""

import re
from collections.abc import Mapping
from pathlib import Path

from richcap.analysis.findings import CUT_OFF, REPETITION, System
from richcap.data import DataError, read_results
from richcap.metrics import Scores, split_words
from richcap.metrics.checks import align, check_candidates
from richcap.metrics.words import loops
from richcap.runs import open_run

# No English sentence ends on one of these. "With a hat on" and "from behind" show why so few.
UNFINISHED = {"a", "an", "the", "and", "or", "but", "of", "while", "which", "their", "its"}
FORM_METHODS = {
    REPETITION: "a few words twice in a row, or a run of five words twice",
    CUT_OFF: "its run says so, or it is empty, or it ends on a word such as “the” or “and”",
}


def form_errors(system: System, id: str) -> dict[str, bool]:
    """The errors that show without the photo."""
    caption = system.captions[id]
    words = split_words(caption)
    is_letter = caption.rstrip(" .\"'”").endswith(" A")  # "a cap with the letter A"
    is_unfinished = not words or (words[-1] in UNFINISHED and not is_letter)
    return {REPETITION: loops(caption), CUT_OFF: system.was_cut.get(id) or is_unfinished}


def read_system(path: Path | str) -> System:
    """A results file in any format that `read_results` takes, or a finished run's folder."""
    path = Path(path).expanduser()
    captions = read_results(path)  # first, since it refuses a run of a newer format
    if not (path / "scores.json").is_file():
        return System(captions)
    scores = Scores.load(path / "scores.json").per_image.rename(index=str)
    flags = {name: (column == 1).to_dict() for name, column in scores.items()}
    # Only a run that retrieved articles has an `ap`. In others, `recall_1` is self-retrieval.
    found = flags["recall_1"] if "ap" in flags else {}
    return System(captions, flags.get("cut_off", {}), found)


def system_name(path: Path) -> str:
    """Such as "hybrid 0.5" for a run, and "vinvl" for vinvl_results.json."""
    is_run = (path / "manifest.json").is_file()
    name = open_run(path).label.removeprefix("cian ") if is_run else path.stem
    return re.sub(r"[_ -]+(results?|captions)$", "", name).replace("_", " ").strip() or name


def shared_ids(systems: Mapping[str, System]) -> list[str]:
    """The ids of the captioned photos. Counts compare only if all systems have the same ones."""
    if not systems:
        raise DataError("There is no system to analyse.")
    first, *_ = systems
    ids = list(systems[first].captions)
    for name, system in systems.items():
        check_candidates(system.captions)
        align(ids, system.captions, f"caption by {first}", f"caption by {name}")
    return ids
