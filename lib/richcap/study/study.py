"""Any way of captioning, scored on any set of photos, and kept as a run of its own."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

from richcap import metrics
from richcap.data import Record, read_captions, read_objects, usable
from richcap.data.datasets import choose_splits, fingerprint, load_usable
from richcap.experiment import Experiment, report
from richcap.files import digest, file_digest
from richcap.losses import hybrid_loss
from richcap.metrics import Scores
from richcap.metrics.java import find_java
from richcap.metrics.spice import SPICE_JAVA
from richcap.processes import is_alone, say
from richcap.runs import Run, claim_run
from richcap.study.settings import StudySettings
from richcap.training.leaks import note_training_photos

Written = Mapping[str, tuple[str, bool]]  # id -> (caption, whether the length limit cut it)


@dataclass(frozen=True, eq=False)
class Photos:
    role: str  # "test", "val" or "objects"
    data: str  # the data set's name
    trained_on: str  # the name of the one that the study trains on
    records: list[Record]
    objects: dict[str, list[str]] | None = None  # each photo's labels, for CHAIR

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint(self.records)

    @property
    def references(self) -> dict[str, list[str]]:
        return {record.id: record.captions for record in self.records}

    @cached_property
    def prepared(self) -> metrics.References:
        return metrics.prepare_references(self.references)


@dataclass(frozen=True, eq=False)
class System:
    """A way of captioning photos."""

    name: str
    base: Run  # the trained run that it rests on
    write: Callable[[Photos], Written]
    how: dict[str, Any] = field(default_factory=dict)  # all that sets it apart from that run
    lam: float | None = None
    selects_with_scorer: bool = False


@dataclass(frozen=True, eq=False)
class Result:
    system: System
    photos: Photos
    run: Run
    scores: Scores


class Study:
    """Nothing here loads a model unless something has to be built."""

    def __init__(self, settings: StudySettings) -> None:
        if not is_alone():
            raise RuntimeError("Launch 04_hybrid for each lam. The study then reuses those runs")
        self.settings, self.experiment = settings, Experiment(settings, says_reuse=False)
        self.seeds = range(settings.seed, settings.seed + settings.seeds)
        name = "scenes" if settings.is_toy_data else settings.data_name
        counts = settings.counts | {"val": settings.tuning_photos}
        # A preset's own data is drawn or downloaded by count. Other data has been read whole.
        read = (
            self.experiment.records if settings.data else load_usable(settings.preset, None, counts)
        )
        self.val = Photos("val", name, name, choose_splits(read, counts)["val"])
        self._scores: dict[tuple[Run, Photos], Scores] = {}
        self.test = Photos("test", name, name, self.experiment.splits["test"])
        self.labelled: list[Photos] = []  # further test photos, whose objects are known
        if settings.objects and settings.object_photos:
            records, _ = usable(read_captions(settings.object_photos))
            labels = read_objects(settings.objects, [record.id for record in records])
            stem = settings.object_photos.stem  # tables tell the two sets apart by name
            other = stem if stem != name else f"{stem}_labelled"
            self.labelled = [Photos("objects", other, name, records, labels)]
        elif settings.objects:
            labels = read_objects(settings.objects, list(self.test.references))
            self.test = replace(self.test, objects=labels)
        # These are first needed after the sweep, which is too late to find them missing.
        metrics.ObjectFinder(settings.synonyms)
        if "meteor" in settings.java_scores:
            find_java("METEOR")
        if "spice" in settings.java_scores:
            find_java("SPICE", SPICE_JAVA)

    def __repr__(self) -> str:
        extra = "".join(f"; {len(p.records):,} {p.data} photos for CHAIR" for p in self.labelled)
        return f"{self.experiment}; {len(self.val.records):,} photos to choose on{extra}"

    def at(self, lam: float, seed: int | None = None, **ablation: Any) -> Run:
        """The run at one lam. At 1 that is the MLE run itself, from which the others go on."""
        experiment = self.seeded(seed)
        if lam == 1:
            return experiment.mle()
        return experiment.train(partial(hybrid_loss, lam=lam, **ablation))

    def seeded(self, seed: int | None) -> Experiment:
        return self.experiment.changed(seed=self.settings.seed if seed is None else seed)

    def results(self, *systems: System) -> list[Result]:
        """Each system on the test photos, and on those with labelled objects."""
        return [self.score(s, photos) for s in systems for photos in (self.test, *self.labelled)]

    def score(self, system: System, photos: Photos) -> Result:
        if system.name == "human":  # the first reference is the caption, so it cannot be one too
            rest = [replace(record, captions=record.captions[1:]) for record in photos.records]
            judged_by = replace(photos, records=rest)
        else:
            judged_by = photos
        is_own = photos.role == "test" and not system.how
        run = system.base if is_own else self._written(system, photos, judged_by)
        if (run, photos) not in self._scores:
            word_scores = self._word_scores(run.captions, judged_by)
            self._scores[run, photos] = report.scores_of(run) | word_scores
        return Result(system, photos, run, self._scores[run, photos])

    def with_java_scores(self, results: list[Result], lams: Collection[float]) -> list[Result]:
        """Add METEOR and SPICE, if the settings ask, to the sweep's test results at these lams."""
        runs = [self.at(lam) for lam in lams if lam in self.settings.lams]
        for name in self.settings.java_scores:
            results = [
                replace(r, scores=r.scores | self._java_score(r, name)) if r.run in runs else r
                for r in results
            ]
        return results

    def _java_score(self, result: Result, name: str) -> Scores:
        captions = result.run.captions
        recipe = {"captions": digest(captions), "photos": result.photos.fingerprint}
        with claim_run(self.settings.output_dir, name, recipe, {}) as run:
            if not run.finished:
                say(f"Scoring {result.run.label} by {name.upper()}.")
                _finish(run, metrics.score_captions(captions, result.photos.references, [name]))
        return report.scores_of(run)

    def _written(self, system: System, photos: Photos, judged_by: Photos) -> Run:
        base = system.base.manifest
        recipe = base["recipe"] | {
            "start": {"run": system.base.folder.name, "adapter": file_digest(system.base.adapter)},
            "how": system.how,
            "scored_on": [photos.role, photos.fingerprint],
        }
        name = system.name if system.how else base["name"]
        name += "" if photos.role == "test" else f"_on_{photos.role}"
        with claim_run(self.settings.output_dir, name, recipe, base["settings"]) as run:
            if not run.finished:
                say(
                    f"Building {run.folder.name}: caption and score {len(photos.records):,} photos."
                )
                held_out = {"train": [], "val": [], "test": photos.records}
                note_training_photos(run, held_out, [system.base.folder])
                written = system.write(photos)
                captions = {id: text for id, (text, _) in written.items()}
                run.save_captions(captions)
                scores = self.experiment.scorer.test(
                    captions, judged_by.records, perplexity=photos.role == "test"
                )
                cut_off = {id: was_cut for id, (_, was_cut) in written.items()}
                _finish(run, scores | metrics.score_cut_off(cut_off))
        return run

    def _word_scores(self, captions: dict[str, str], photos: Photos) -> Scores:
        """Those that take a moment and no model, and so are not stored."""
        scores = metrics.score_loops(captions)
        if self.settings.is_toy_data:
            return scores
        chair = partial(metrics.score_objects, captions, synonyms=self.settings.synonyms)
        if photos.objects:
            return scores | chair(photos.objects, photos.references)
        # With no labels, an object that no reference names is the nearest thing to a false one.
        unlabelled = chair({id: [] for id in captions}, photos.references)
        return scores | Scores(captions, {"unmentioned_objects": unlabelled.metrics["chair_i"]})


def _finish(run: Run, scores: Scores) -> None:
    scores.save(run.folder / "scores.json")
    run.finish(scores.corpus)
