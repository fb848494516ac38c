"""From notebook 11's parameters to its three analyses. A part that was not asked for is None."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from richcap.analysis import counts
from richcap.analysis.descriptions import analyse_captions, analyse_scenes, analyse_unreferenced
from richcap.analysis.events import analyse_events, read_event_system
from richcap.analysis.findings import Analysis, System
from richcap.analysis.folders import analyse_folder
from richcap.analysis.settings import AnalysisSettings
from richcap.analysis.systems import read_system, shared_ids, system_name
from richcap.cian.narration.settings import CaptionSettings
from richcap.data import read_objects
from richcap.data.datasets import load_records
from richcap.files import digest
from richcap.runs import Run
from richcap.study.settings import StudySettings


def with_references(settings: AnalysisSettings) -> Analysis | None:
    if not (settings.is_tour or settings.data or settings.results):
        return None
    training = StudySettings.create(data=settings.data, **settings.shared)
    systems = _read(settings.results or _folders(_trained(training)))
    records = load_records(training.preset, training.data, training.counts)
    if training.is_toy_data:
        return analyse_scenes(systems, records)
    objects = read_objects(settings.objects, shared_ids(systems)) if settings.objects else None
    return analyse_captions(systems, records, objects, settings.synonyms)


def without_references(settings: AnalysisSettings, described: Analysis | None) -> Analysis | None:
    """The caller's own photos or, in a tour, those of `described` with their references hidden."""
    if settings.photos:
        return analyse_folder(settings.photos, _read(settings.photo_results))
    if not (settings.is_tour and described):
        return None
    paths = {photo.id: photo.path for photo in described.photos}
    return analyse_unreferenced(described.systems, paths)


def with_articles(settings: AnalysisSettings) -> Analysis | None:
    is_toy_tour = settings.is_tour and settings.preset == "toy"
    if not (is_toy_tour or settings.archive or settings.event_results):
        return None
    from richcap.cian.narration.names import NameTagger  # torch is slow to import

    # Finished results need no narrator, so any preset's will do.
    preset = "small" if settings.archive and settings.preset == "toy" else settings.preset
    cian = CaptionSettings.create(data=settings.archive, **settings.shared | {"preset": preset})
    paths, archive = settings.event_results or _folders(_narrated(cian)), cian.load_archive()
    systems = {name: read_event_system(path, archive) for name, path in paths.items()}
    return analyse_events(systems, archive, NameTagger(cian.tagger).names)


def report_folder(settings: AnalysisSettings, analyses: Sequence[Analysis]) -> Path:
    """Named after the captions and references, so that one report never replaces another's."""
    contents = [
        [
            [photo.references for photo in each.photos],
            [[n, s.captions] for n, s in each.systems.items()],
        ]
        for each in analyses
    ]
    return settings.output_dir / f"errors-{digest(contents)[:10]}"


def save_as_reference(
    settings: AnalysisSettings, described: Analysis | None, events: Analysis | None
) -> None:
    for analysis, data in ((described, settings.data), (events, settings.archive)):
        if analysis and data:
            counts.save_as_reference(analysis, data.stem)


def _trained(settings: StudySettings) -> list[Run]:
    from richcap.study.study import Study  # torch is slow to import
    from richcap.study.systems import faithful

    study = Study(settings)
    return [study.at(1), study.at(0), faithful(study).base]  # MLE, SMILE and ours


def _narrated(settings: CaptionSettings) -> list[Run]:
    from richcap.cian.narration.pipeline import Pipeline
    from richcap.cian.narration.study import Study
    from richcap.cian.narration.systems import OURS, PAPER

    study = Study(Pipeline(settings))
    if study.pipeline.archive.image_paths:
        study.run_retrieved("paper_retrieved", PAPER, method="paper")
        study.run_retrieved("ours_retrieved", OURS, method="ours")
    else:
        study.run({"paper": PAPER, "ours": OURS})
    return list(study.runs.values())


def _folders(runs: Sequence[Run]) -> dict[str, Path]:
    return {system_name(run.folder): run.folder for run in runs}


def _read(paths: Mapping[str, Path]) -> dict[str, System]:
    return {name: read_system(path) for name, path in paths.items()}
