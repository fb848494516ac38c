"""Build one run. Each stage saves what it made, so a killed run goes on from where it was."""

import math
import time
from pathlib import Path

from richcap.data import Record
from richcap.experiment.scoring import Scorer, inherited_validation
from richcap.files import is_whole, write_json
from richcap.metrics import score_cut_off
from richcap.models.adapters import add_adapter, load_adapter, save_adapter
from richcap.models.decoding import Caption, Decoding, write_captions
from richcap.models.dial import guided
from richcap.models.loading import borrow_captioner
from richcap.processes import from_all, is_main, my_share, say, wait_for_all
from richcap.runs import Run
from richcap.settings import PRESETS, SECONDS_PER_PHOTO, Settings
from richcap.training import room
from richcap.training.fast_loss import Loss
from richcap.training.leaks import note_training_photos
from richcap.training.loop import train
from richcap.training.objective import CaptionObjective, examples_of
from richcap.training.schedule import Schedule


class Builder:
    def __init__(
        self,
        run: Run,
        model: str | Path,
        settings: Settings,
        splits: dict[str, list[Record]],
        scorer: Scorer,
        guidance: float = 0.0,
    ) -> None:
        self.decoding = guided(Decoding(settings.beams, settings.max_tokens), guidance)
        self.run, self.settings, self.splits, self.scorer = run, settings, splits, scorer
        self.paths = [record.path for records in splits.values() for record in records]
        room.check_model_fits(model, settings.precision)
        scorer.try_language_model()
        self.captioner = borrow_captioner(model, settings.precision)

    def build(self, loss: Loss, start: Run | None, schedule: Schedule, keep: str) -> None:
        began, run = time.monotonic(), self.run
        note_training_photos(
            run, self.splits, [self.captioner.files.folder, *([start.folder] if start else [])]
        )
        say(self._plan(len(self.captioner.features.missing(self.paths)), schedule))
        if is_whole(run.adapter) and is_whole(run.folder / "history.json"):
            room.cache_if_it_fits(self.captioner.features, self.paths)
        else:
            self._train(loss, start, schedule, keep)
        wait_for_all()
        load_adapter(self.captioner, run.adapter)
        written = self._caption("test")
        if is_main():
            self._score(written)
        say(f"Finished {run.folder.name} in {time.monotonic() - began:.0f} s.")

    def _train(self, loss: Loss, start: Run | None, schedule: Schedule, keep: str) -> None:
        captioner, folder, settings = self.captioner, self.run.folder, self.settings
        if start:
            load_adapter(captioner, start.adapter)
        else:
            add_adapter(captioner, settings.rank, seed=schedule.seed)
        examples = examples_of(self.splits["train"], captioner.default_prompt)
        objective = CaptionObjective(captioner, loss)
        if is_main() and not all(map(is_whole, folder.glob("unfinished-*.safetensors"))):
            say(f"Weights saved by {folder.name} are damaged, so training starts again.")
            self.run.drop_checkpoints()
        room.get_ready(objective, examples, self.paths, schedule, folder, settings.checkpointing)

        def validate(step: int) -> dict[str, float]:
            if not step and (inherited := inherited_validation(self.run, start)):
                return inherited
            captions = {name: caption.text for name, caption in self._caption("val").items()}
            if not is_main():
                return {}
            if keep != "last" and step:
                save_adapter(captioner, folder / f"unfinished-{step}.safetensors")
            return self.scorer.validation(captions, self.splits["val"])

        checkpoint = folder / "unfinished-training.pt"
        history = train(
            objective, examples, schedule, validate, checkpoint, expect=objective.expect
        )
        if not is_main():
            return
        if keep != "last":
            # Step 0 is the starting run, which this run must not pass off as its own result.
            best = max((row for row in history[1:] if keep in row), key=lambda row: row[keep])
            load_adapter(captioner, folder / f"unfinished-{best['step']}.safetensors")
        write_json(folder / "history.json", history)
        save_adapter(captioner, self.run.adapter)

    def _caption(self, split: str) -> dict[str, Caption]:
        records = my_share(self.splits[split])
        beams = write_captions(self.captioner, [r.path for r in records], decoding=self.decoding)
        written = from_all([(r.id, found[0]) for r, found in zip(records, beams, strict=True)])
        best = dict(written)
        assert len(written) == len(best) == len(self.splits[split]), "each photo is captioned once"
        return {record.id: best[record.id] for record in self.splits[split]}

    def _score(self, written: dict[str, Caption]) -> None:
        captions = {name: caption.text for name, caption in written.items()}
        self.run.save_captions(captions)
        scores = self.scorer.test(captions, self.splits["test"])
        scores |= score_cut_off({name: caption.cut_off for name, caption in written.items()})
        scores.save(self.run.folder / "scores.json")
        self.run.finish(scores.corpus)

    def _plan(self, to_encode: int, schedule: Schedule) -> str:
        train, val, test = (len(self.splits[name]) for name in ("train", "val", "test"))
        plan = (
            f"Building {self.run.folder.name}: encode {to_encode:,} new photos, train for "
            f"{schedule.steps(train):,} steps, caption and score {test:,} photos."
        )
        preset = self.settings.preset
        if preset not in SECONDS_PER_PHOTO or self.settings.model != PRESETS[preset]["model"]:
            return f"{plan} Each stage will report its time left."
        photos = (to_encode, train * schedule.epochs, test + val * (schedule.validations + 1))
        seconds = sum(n * cost for n, cost in zip(photos, SECONDS_PER_PHOTO[preset], strict=True))
        return f"{plan} Expect about {math.ceil(seconds / 60)} min on 2 recent cores."
