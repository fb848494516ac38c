"""A retrieval test made from any archive: edited copies of its photos, whose source is known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random

import pandas as pd

from richcap.cian import edits as edit_module
from richcap.cian.edits import Edit
from richcap.cian.records import Archive, Article, Example
from richcap.cian.retrieval import Retrieved, Retriever
from richcap.cian.scoring import rank_scores
from richcap.data import DataError, Record, load_image
from richcap.data.copies import identical_files, similar_pictures, thumbnail
from richcap.files import atomic, digest, file_digest, is_whole
from richcap.paths import cache_dir
from richcap.progress import track

STACKED = "three at once"


@dataclass(frozen=True)
class Trial:
    path: Path  # the query
    edit: str
    image_id: str  # its source
    copies: frozenset[str]  # the source, and the database images identical to it
    right: frozenset[str]  # the articles that show any of them


def with_distractors(archive: Archive, records: Sequence[Record]) -> Archive:
    """Add an article for each captioned photo: its first caption as title, the rest as text."""
    articles, paths = dict(archive.articles), dict(archive.image_paths)
    for record in records:
        if record.captions and record.path.is_file():
            name, (title, *rest) = f"distractor/{record.id}", record.captions
            articles[name] = Article(name, title, " ".join(rest), images=(name,))
            paths[name] = record.path
    return replace(archive, articles=articles, image_paths=paths)


def tuning_and_test_photos(
    retriever: Retriever, examples: Sequence[Example]
) -> tuple[list[str], list[str]]:
    """Image ids. Retrieval trains nothing, so all that is not validation can be tested on."""
    usable = [e for e in examples if e.is_photo and _is_indexed(retriever, e.image_id)]
    tuning = dict.fromkeys(e.image_id for e in usable if e.split == "val")
    test = dict.fromkeys(e.image_id for e in usable if e.image_id not in tuning)
    if not tuning or not test:
        raise DataError(
            "To measure retrieval, the validation split and the rest each need an article with a "
            f"photo on disk. This archive has: {retriever.archive.counts()}"
        )
    return list(tuning), list(test)


def edited_trials(
    retriever: Retriever, images: Sequence[str], edits: Sequence[Edit], per_photo: int, seed: int
) -> list[Trial]:
    """Every third copy gets three edits at once. The others get one, and each kind in its turn."""
    sources = [_source(retriever, image) for image in images]
    trials, singles = [], 0
    for number in track(range(len(images) * per_photo), "Editing photos"):
        source = sources[number // per_photo]
        rng = Random(digest([seed, source.image_id, number % per_photo]))
        chosen = rng.sample(edits, 3) if number % 3 == 2 else [edits[singles % len(edits)]]
        singles += len(chosen) == 1
        name = chosen[0].__name__ if len(chosen) == 1 else STACKED
        trials.append(
            replace(source, path=edited_copy(source.path, chosen, rng.getrandbits(32)), edit=name)
        )
    return trials


def supplied_trials(retriever: Retriever, examples: Sequence[Example]) -> list[Trial]:
    """The examples that are copies already, as those of OpenEvents are."""
    archive, trials = retriever.archive, []
    for example in examples:
        if example.path != archive.image_paths.get(example.image_id):
            source = Trial(example.path, "", example.id, frozenset(), frozenset())
            if _is_indexed(retriever, example.image_id):
                source = _source(retriever, example.image_id)
            right = source.right | {example.article_id}
            trials.append(replace(source, path=example.path, edit="as supplied", right=right))
    return trials


def outcomes(trials: Sequence[Trial], results: Sequence[Retrieved]) -> pd.DataFrame:
    """A row for each query. `kept` means that it was given the right article to narrate."""
    return pd.DataFrame(
        {"photo": trial.image_id, "edit": trial.edit, "score": result.score}
        | rank_scores(result.article_ids, trial.right)
        | {"kept": float(result.article_id in trial.right)}
        | {"no_match": float(result.article_id is None)}
        for trial, result in zip(trials, results, strict=True)
    )


def _is_indexed(retriever: Retriever, image: str) -> bool:
    path = retriever.archive.image_paths.get(image)
    return path is not None and path not in retriever.unreadable


def _source(retriever: Retriever, image: str) -> Trial:
    """The encoder only suggests which images to compare. Their pixels decide what is identical."""
    archive = retriever.archive
    path = archive.image_paths[image]
    others = [other for other, cosine in retriever.search([path])[0].nearest[:20] if cosine > 0.9]
    images = list(dict.fromkeys([image, *others]))
    files = [archive.image_paths[name] for name in images]
    groups = identical_files(files) + similar_pictures([thumbnail(file) for file in files])
    copies = {image} | {images[place] for group in groups if 0 in group for place in group}
    right = {article for copy in copies for article in archive.articles_of[copy]}
    return Trial(path, "", image, frozenset(copies), frozenset(right))


def edited_copy(path: Path, edits: Sequence[Edit], seed: int) -> Path:
    code = file_digest(Path(edit_module.__file__))
    name = digest([file_digest(path), [edit.__name__ for edit in edits], seed, code])
    target = cache_dir() / "edited" / f"{name}.jpg"
    if not is_whole(target):
        image, rng = load_image(path), Random(seed)
        image.thumbnail((1024, 1024))
        for edit in edits:
            image = edit(image, rng)
        with atomic(target) as scratch:
            image.save(scratch, quality=85)
    return target
