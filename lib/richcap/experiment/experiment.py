"""Which run some settings ask for, and whether it has to be built."""

import re
from copy import copy
from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from richcap.data.datasets import choose_splits, fingerprint, load_usable, longest_captions
from richcap.data.images import LOADER_VERSION
from richcap.experiment.scoring import Scorer
from richcap.files import file_digest
from richcap.losses import mle_loss
from richcap.models.devices import pick_device, pick_dtype
from richcap.models.hub import find_model
from richcap.processes import say
from richcap.runs import Run, claim_run, open_run
from richcap.settings import Settings
from richcap.toy import model_named
from richcap.training.fast_loss import Loss
from richcap.training.loss_identity import identify_loss
from richcap.training.schedule import Schedule


class Experiment:
    """The photos and models that the settings name. No weights load until a run must be built."""

    def __init__(self, settings: Settings, says_reuse: bool = True) -> None:
        self.settings, self.says_reuse = settings, says_reuse
        if settings.start not in ("mle", "pretrained", "paper"):
            open_run(settings.start)  # a wrong folder should fail before any long work
        self.model = model_named(settings.model, settings.is_toy_data)
        self.records = load_usable(settings.preset, settings.data, settings.counts)
        self.splits = choose_splits(self.records, settings.counts)
        self.scorer = Scorer(settings)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(records):,} {name}" for name, records in self.splits.items())
        return f"Preset {self.settings.preset}: {sizes} photos; model {Path(self.model).name}"

    def mle(self) -> Run:
        """The paper's phase 2: the pretrained model, trained with MLE."""
        return self.train_pretrained(mle_loss)

    def train(self, loss: Loss, longest: float = 1.0, guidance: float = 0.0) -> Run:
        """Train with `loss(logits, labels)`, from the run that the `start` setting names.

        With `longest` 0.1, only the longest tenth of the training captions take part. `guidance`
        is for the search that writes the run's captions: see models/guidance.py.
        """
        if not 0 < longest <= 1:
            raise ValueError(f"longest is a share above 0 and at most 1, not {longest}")
        settings = self.settings
        name = settings.start
        if name == "paper":  # its SMILE goes on from MLE, and its hybrid starts afresh
            name = "mle" if identify_loss(loss)["lam"] == 0 else "pretrained"
        start = None if name == "pretrained" else self.mle() if name == "mle" else open_run(name)
        epochs = settings.further_epochs if start else settings.mle_epochs
        lr = settings.further_lr if start else settings.mle_lr
        schedule = self._schedule(settings.epochs or epochs, settings.lr or lr)
        return self._run(loss, start, schedule, longest, guidance)

    def changed(self, **settings: Any) -> "Experiment":
        """The same photos and models under, say, another `seed` or `start`."""
        other = copy(self)
        other._fingerprints = self._fingerprints  # worked out once, for all copies
        other.settings = self.settings.model_copy(update=settings)
        return other

    def untuned(self) -> Run:
        """The pretrained model as it is, captioned and scored like the others."""
        return self._run(mle_loss, None, self._schedule(0, self.settings.mle_lr))

    def train_pretrained(self, loss: Loss) -> Run:
        """Train with `loss` from the pretrained model, for as long and as fast as the MLE run."""
        return self._run(loss, None, self._schedule(self.settings.mle_epochs, self.settings.mle_lr))

    def _schedule(self, epochs: int, lr: float) -> Schedule:
        settings = self.settings
        return Schedule(
            epochs,
            settings.batch_size,
            lr,
            settings.micro_batch,
            settings.warmup,
            validations=settings.validations,
            seed=settings.seed,
        )

    def _run(
        self,
        loss: Loss,
        start: Run | None,
        schedule: Schedule,
        longest: float = 1.0,
        guidance: float = 0.0,
    ) -> Run:
        identity = identify_loss(loss) if schedule.epochs else {"system": "untuned", "lam": None}
        name, splits = _name(identity, start), self.splits
        recipe = self._recipe(identity, start, schedule)
        if longest < 1 or guidance:
            name = "faithful" if identity["system"] == "mle" else f"faithful_{name}"
            recipe |= {"faithful": {"longest": longest, "guidance": guidance}}
            splits = splits | {"train": longest_captions(splits["train"], longest)}
        settings = self.settings.model_dump(mode="json") | {"lam": identity["lam"]}
        with claim_run(self.settings.output_dir, name, recipe, settings) as run:
            if not run.finished:
                from richcap.experiment.building import Builder  # transformers is slow to import

                builder = Builder(run, self.model, self.settings, splits, self.scorer, guidance)
                builder.build(loss, start, schedule, recipe["keep"])
            elif self.says_reuse:
                say(f"Reusing the finished run {run.folder.name}.")
        return run

    def _recipe(
        self, loss: dict[str, Any], start: Run | None, schedule: Schedule
    ) -> dict[str, Any]:
        if start and start.manifest["recipe"]["model"] != self._shared_recipe["model"]:
            raise ValueError(f"{start.folder} was trained from another model than {self.model}")
        keep = "last" if loss["system"] in ("mle", "untuned") else self.settings.keep
        # How a batch is split up does not change its gradient, so a run that ran out of memory
        # can resume with a smaller `micro_batch`. Nor do validations that choose nothing.
        validations = Schedule.validations if keep == "last" else schedule.validations
        return self._shared_recipe | {
            "loss": loss,
            "start": start and {"run": start.folder.name, "adapter": file_digest(start.adapter)},
            "schedule": asdict(replace(schedule, micro_batch=None, validations=validations)),
            "keep": keep,
        }

    @cached_property
    def _fingerprints(self) -> dict[str, str]:
        return {name: fingerprint(records) for name, records in self.splits.items()}

    @cached_property
    def _shared_recipe(self) -> dict[str, Any]:
        """All that decides a run's result, other than its loss, start and schedule."""
        settings, files = self.settings, find_model(self.model)
        return {
            "model": files.revision,
            "dtype": str(pick_dtype(pick_device(), settings.precision)),
            "rank": settings.rank,
            "data": self._fingerprints,
            "photos": {name: len(records) for name, records in self.splits.items()},
            "image_loader": LOADER_VERSION,
            "decoding": {"beams": settings.beams, "max_tokens": settings.max_tokens},
            "scorers": self.scorer.revisions(),
        }


def _name(loss: dict[str, Any], start: Run | None) -> str:
    """Such as "mle", "smile" or "hybrid-0.5"."""
    system = "mle_continued" if start and loss["system"] == "mle" else loss["system"]
    system = re.sub(r"\W", "_", system)
    return f"{system}-{loss['lam']:g}" if system.startswith("hybrid") and loss["lam"] else system
