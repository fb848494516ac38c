"""The weights and the search behind each kind of caption, and the one loop that uses them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from richcap.data import UnreadableImage
from richcap.describe.captions import Captioned
from richcap.describe.photos import unopenable
from richcap.files import read_json
from richcap.models.adapters import load_adapter
from richcap.models.captioner import Captioner
from richcap.models.decoding import Decoding, write_captions
from richcap.models.dial import guided, mix_adapters
from richcap.models.loading import borrow_captioner
from richcap.paths import or_shipped, reference_dir
from richcap.runs import open_run
from richcap.settings import TOY_MODEL


@dataclass(frozen=True)
class Voice:
    name: str
    model: str
    give_weights: Callable[[Captioner], None]
    decoding: Decoding


def committed(name: str) -> Path:
    path = or_shipped(reference_dir() / "adapters" / name)
    if not path.is_file():
        raise FileNotFoundError(f"{path} is missing. Restore it with git, or reinstall richcap.")
    return path


def dial_voice(richness: float) -> Voice:
    dial = read_json(committed("dial.json"))
    plain, rich = committed("mle.safetensors"), committed("faithful.safetensors")
    mix = partial(mix_adapters, plain=plain, rich=rich, richness=richness)
    decoding = guided(Decoding(dial["beams"], dial["max_tokens"]), dial["guidance"], richness)
    return Voice(f"richness {richness:g}", dial["model"], mix, decoding)


def smile_voice() -> Voice:
    dial = read_json(committed("dial.json"))
    load = partial(load_adapter, path=committed("smile.safetensors"))
    return Voice("smile", dial["model"], load, Decoding(dial["beams"], dial["max_tokens"]))


def run_voice(folder: Path) -> Voice:
    """A run's adapter, with the search that its test captions had."""
    run = open_run(folder)
    settings, recipe = run.manifest["settings"], run.manifest["recipe"]
    if not (run.adapter.is_file() and "decoding" in recipe):
        raise ValueError(f"{folder} is not a captioner's run, such as notebooks 02 to 04 leave")
    if settings["model"] == TOY_MODEL:
        raise ValueError(
            f"{folder} is a run of the toy, which knows only drawn scenes. Train one on real "
            "photos with `-p preset small`."
        )
    load = partial(load_adapter, path=run.adapter)
    decoding = guided(Decoding(**recipe["decoding"]), run.guidance)
    return Voice(run.folder.name, settings["model"], load, decoding)


def speak(
    photos: Mapping[str, Path], voices: Sequence[Voice], precision: str
) -> list[list[Captioned]]:
    """Every photo in each voice. They share one model, which loads only if a photo opens."""
    causes = unopenable(photos.values())
    readable = [path for path in photos.values() if path not in causes]

    def skip(path: Path, error: UnreadableImage) -> None:
        causes[path] = error.cause

    if readable:
        captioner = borrow_captioner(voices[0].model, precision)
        captioner.features.fill(readable, skip)
        readable = [path for path in readable if path not in causes]

    def in_voice(voice: Voice) -> list[Captioned]:
        best = {}
        if readable:
            voice.give_weights(captioner)
            beams = write_captions(captioner, readable, decoding=voice.decoding)
            best = {path: found[0] for path, found in zip(readable, beams, strict=True)}
        return [
            Captioned(name, path, skipped=causes[path])
            if path in causes
            else Captioned(name, path, best[path].text, voice.name, best[path].cut_off)
            for name, path in photos.items()
        ]

    return list(map(in_voice, voices))
