"""Which tuned narrator some settings ask for. Only loading or building one takes transformers."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from richcap.cian.narration.saved import SavedNarrator
from richcap.cian.narration.settings import CaptionSettings
from richcap.data.images import LOADER_VERSION
from richcap.files import digest, file_digest
from richcap.models.captioner import Captioner
from richcap.models.devices import pick_device, pick_dtype
from richcap.models.hub import find_model
from richcap.runs import Run, claim_run
from richcap.training.objective import Example
from richcap.training.schedule import Schedule

Tuning = Run | SavedNarrator | None  # None is the model as it came


def tune_narrator(
    name: str,
    model: str | Path,
    examples: Sequence[Example],
    held_out: dict[str, Example],
    settings: CaptionSettings,
) -> Run:
    """The run that tuned `model` on these prompts and captions: found, resumed or built."""
    schedule = Schedule(
        settings.epochs,
        settings.batch_size,
        settings.lr,
        settings.micro_batch,
        weight_decay=0.0,
        lora_b_ratio=settings.lora_ratio,
        validations=min(settings.epochs, 3),
        seed=settings.seed,
    )
    recipe = {
        "model": find_model(model).revision,
        "dtype": str(pick_dtype(pick_device(), settings.precision)),
        "rank": settings.rank,
        "schedule": asdict(schedule) | {"micro_batch": None},  # which changes no gradient
        "data": {"train": _fingerprint(examples), "val": _fingerprint([*held_out.values()])},
        "photos": {"train": len(examples), "val": len(held_out)},
        "image_loader": LOADER_VERSION,
    }
    with claim_run(settings.output_dir, name, recipe, settings.model_dump(mode="json")) as run:
        if not run.finished:
            from richcap.cian.narration.tuning import build
            from richcap.models.loading import load_captioner
            from richcap.training import room

            steps = schedule.steps(len(examples))
            print(f"Building {run.folder.name}: {steps:,} steps on {len(examples):,} photos.")
            room.check_model_fits(model, settings.precision)
            captioner = load_captioner(model, settings.precision)
            build(run, captioner, examples, held_out, schedule, settings)
    return run


def load_narrator(model: str | Path, run: Tuning, precision: str) -> Captioner:
    """The model with the run's adapter, merged unless that was found to spoil it."""
    from richcap.models.adapters import load_adapter, merge_adapter
    from richcap.models.loading import load_captioner

    captioner = load_captioner(model, precision)
    if run:
        load_adapter(captioner, run.adapter)
        if run.metrics["merged"]:
            merge_adapter(captioner)
    return captioner


def _fingerprint(examples: Sequence[Example]) -> str:
    return digest([[file_digest(e.path), e.prompt, list(e.captions)] for e in examples])
