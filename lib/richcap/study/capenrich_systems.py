"""CapEnrich's two variants as systems of the study, both on the frozen MLE captioner."""

from dataclasses import asdict
from pathlib import Path

from safetensors.torch import load_file, save_file

from richcap.capenrich.clauses import English, Scenes, Wording
from richcap.files import atomic, file_digest, write_json
from richcap.processes import say
from richcap.runs import claim_run
from richcap.study.study import Photos, Study, System, Written
from richcap.study.systems import loaded, trained
from richcap.training.schedule import Schedule


def capenrich(study: Study, learned: bool) -> System:
    """With learned prompts or with templates. Either way, the scorer picks the caption."""
    mle = trained(study, study.at(1))

    def write(photos: Photos) -> Written:
        from richcap.capenrich.enriching import by_templates, by_vectors, enrich

        generic = study.score(mle, photos)
        wording = _wording(study)
        vectors = load_file(_learn_vectors(study, wording))["vectors"] if learned else None
        captioner = loaded(study, mle.base)
        if vectors is None:
            propose = by_templates(captioner, wording)
        else:
            propose = by_vectors(captioner, vectors, study.settings.beams)
        ids, captions = zip(*generic.run.captions.items(), strict=True)  # in the photos' order
        paths = [record.path for record in photos.records]
        encoder = study.experiment.scorer.encoder
        texts = enrich(captioner, paths, captions, propose, wording.joiner, encoder)
        was_cut = generic.scores.per_image["cut_off"]
        return {id: (text, bool(was_cut[id])) for id, text in zip(ids, texts, strict=True)}

    name = "capenrich_prompts" if learned else "capenrich_templates"
    how = {"capenrich": asdict(_schedule(study)) if learned else "templates"}
    return System(name, mle.base, write, how, selects_with_scorer=True)


def _wording(study: Study) -> Wording:
    return Scenes() if study.settings.is_toy_data else English(study.experiment.splits["train"])


def _schedule(study: Study) -> Schedule:
    settings = study.settings
    return Schedule(
        settings.further_epochs, settings.batch_size, settings.prompt_lr, seed=settings.seed
    )


def _learn_vectors(study: Study, wording: Wording) -> Path:
    from richcap.capenrich.prompts import ClauseObjective, clause_examples
    from richcap.training.loop import train

    mle, schedule = study.at(1), _schedule(study)
    start = {"run": mle.folder.name, "adapter": file_digest(mle.adapter)}
    recipe = {"start": start, "schedule": asdict(schedule)}
    with claim_run(study.settings.output_dir, "capenrich_vectors", recipe, {}) as run:
        if not run.finished:
            examples = clause_examples(study.experiment.splits["train"], wording)
            say(f"Building {run.folder.name}: train for {schedule.steps(len(examples)):,} steps.")
            objective = ClauseObjective(loaded(study, mle), wording.joiner)
            history = train(
                objective, examples, schedule, None, run.folder / "unfinished-training.pt"
            )
            write_json(run.folder / "history.json", history)
            with atomic(run.folder / "vectors.safetensors") as scratch:
                save_file({"vectors": objective.vectors.detach().cpu()}, scratch)
            run.finish({"clauses": sum(len(example.captions) for example in examples)})
    return run.folder / "vectors.safetensors"
