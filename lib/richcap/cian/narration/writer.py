"""The captioner at work, tuned or as it came, with all that it writes kept on disk."""

import gc
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from richcap.cian.narration.memory import remembered
from richcap.cian.narration.narrator import Tuning, load_narrator
from richcap.data.images import LOADER_VERSION
from richcap.files import file_digest
from richcap.models.captioner import Captioner
from richcap.models.decoding import Caption, Decoding, write_captions
from richcap.models.devices import pick_device, pick_dtype
from richcap.models.hub import find_model

# Lengths are set in words. This says how many tokens a model's tokenizer makes of one.
YARDSTICK = (
    "The photograph shows volunteers in Kampala, who met on Friday to map the roads that the "
    "floods had cut. Behind them, a crowd is waiting outside the clinic."
)


@dataclass(frozen=True)
class Search:
    """How to look for captions: by `beams`, or by drawing `samples`."""

    fewest_words: int
    most_words: int
    beams: int = 1
    samples: int = 0
    temperature: float = 1.0
    seed: int = 0
    no_repeats_of: int = 4  # tokens; small models loop


class Writer:
    """Holds one set of weights at a time, and loads it only if something new is to be written."""

    def __init__(self, model: str | Path, precision: str) -> None:
        self.model, self.precision = model, precision
        dtype = pick_dtype(pick_device(), precision)
        self.identity = [find_model(model).revision, str(dtype), LOADER_VERSION]
        self._loaded: dict[Tuning, Captioner] = {}

    def write(
        self, run: Tuning, paths: Sequence[Path], prompts: Sequence[str], search: Search
    ) -> list[list[Caption]]:
        """For each photo its beams, best first, or its samples. `run` holds the adapter, if any."""

        def write_batch(batch: list[tuple[Path, str]]) -> list[list[tuple[str, bool]]]:
            captioner = self._captioner(run)
            photos, asked = zip(*batch, strict=True)
            written = write_captions(captioner, photos, asked, decoding_for(captioner, search))
            return [[(each.text, each.cut_off) for each in captions] for captions in written]

        found = remembered(
            "Writing batches",
            ["captions", self.identity, run and file_digest(run.adapter), asdict(search)],
            list(zip(paths, prompts, strict=True)),
            write_batch,
            batch_size=max(1, min(32, 192 // (search.samples or search.beams))),
            key=lambda item: [file_digest(item[0]), item[1]],
        )
        return [[Caption(*pair) for pair in captions] for captions in found]

    def unload(self) -> None:
        if self._loaded:
            self._loaded.clear()
            gc.collect()  # a captioner and its feature cache refer to each other

    def _captioner(self, run: Tuning) -> Captioner:
        if run not in self._loaded:
            self.unload()
            self._loaded[run] = load_narrator(self.model, run, self.precision)
        return self._loaded[run]


def decoding_for(captioner: Captioner, search: Search) -> Decoding:
    per_word = len(captioner.text_ids(YARDSTICK)) / len(YARDSTICK.split())
    return Decoding(
        beams=search.beams,
        min_tokens=max(1, round(per_word * search.fewest_words)),
        max_tokens=round(per_word * search.most_words),
        samples=search.samples,
        temperature=search.temperature,
        seed=search.seed,
        no_repeat=search.no_repeats_of,
    )
