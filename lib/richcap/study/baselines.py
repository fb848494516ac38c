"""What our runs are held against: CapEnrich on the frozen MLE captioner, and a person."""

from dataclasses import asdict, replace
from pathlib import Path

from safetensors.torch import load_file, save_file

from richcap.capenrich.clauses import English, Scenes, Wording, training_pairs
from richcap.data.datasets import training_text
from richcap.files import atomic, file_digest, write_json
from richcap.processes import say
from richcap.runs import claim_run
from richcap.study.study import Photos, Study, System, Written
from richcap.study.systems import loaded, trained
from richcap.training.schedule import Schedule


def baselines(study: Study) -> list[System]:
    """Those that the data allows. Two of them need photos with more than one caption."""
    found, wording = [capenrich(study, learned=False)], _wording(study)
    if any(training_pairs(record, wording)[1] for record in study.experiment.splits["train"]):
        found.append(capenrich(study, learned=True))
    else:
        say("CapEnrich's learned prompts are left out: no caption adds a detail to another.")
    tested = [record for photos in (study.test, *study.labelled) for record in photos.records]
    if all(len(record.captions) > 1 for record in tested):
        found.append(human(study))
    else:
        say("A person's caption is left out: some test photos have no second one to score it by.")
    return found


def human(study: Study) -> System:
    """Each photo's first reference, in the form that the models are taught."""

    def write(photos: Photos) -> Written:
        return {record.id: (training_text(record.captions[0]), False) for record in photos.records}

    return System("human", study.at(1), write, {"reference": 0})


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
    epochs = settings.epochs or settings.further_epochs
    return Schedule(
        epochs, settings.batch_size, settings.prompt_lr, None, settings.warmup, seed=settings.seed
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
            if study.settings.checkpointing:
                objective.captioner.checkpoint_gradients()
            schedule = replace(schedule, micro_batch=study.settings.micro_batch)  # not in the key
            history = train(
                objective, examples, schedule, None, run.folder / "unfinished-training.pt"
            )
            write_json(run.folder / "history.json", history)
            with atomic(run.folder / "vectors.safetensors") as scratch:
                save_file({"vectors": objective.vectors.detach().cpu()}, scratch)
            run.finish({"clauses": sum(len(example.captions) for example in examples)})
    return run.folder / "vectors.safetensors"
