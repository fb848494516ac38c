"""The errors of event captions, each against its photo's true article."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from richcap.analysis.findings import (
    CONTEXT_NOT_USED,
    UNSUPPORTED_NAME,
    WRONG_ARTICLE,
    Analysis,
    Mark,
    Photo,
    Status,
    System,
    Verdict,
)
from richcap.analysis.systems import FORM_METHODS, form_errors, read_system, shared_ids
from richcap.cian import Archive
from richcap.cian.narration.grounding import DATE, Evidence, evidence_of
from richcap.cian.narration.references import without_credit
from richcap.cian.submission import EMPTY
from richcap.data import DataError, read_table
from richcap.data.formats.rows import FILE, IMAGE_ID
from richcap.data.records import some

FindNames = Callable[[Sequence[str]], list[list[str]]]  # such as `NameTagger(...).names`

YEAR = re.compile(r"\b(?:19|20)\d\d\b")
ACRONYM = re.compile(r"\b[A-Z\d]+[A-Z]\b")
METHODS = {
    WRONG_ARTICLE: "the first article that it retrieved is not the photo's (takes retrieval)",
    UNSUPPORTED_NAME: "a name or date that its true article does not spell (takes capitals)",
    CONTEXT_NOT_USED: "no name or date from the true article (takes capitals)",
}
LEGEND: dict[Status, str] = {
    "true": "a name or date that the article and a reference both have",
    "false": "not in the photo's article",
    "unchecked": "in the article, but perhaps not about this photo",
}


def analyse_events(
    systems: Mapping[str, System], archive: Archive, find_names: FindNames
) -> Analysis:
    ids, examples = shared_ids(systems), {example.id: example for example in archive.examples}
    if unknown := [id for id in ids if id not in examples]:
        raise DataError(
            f"The archive has no reference and true article for these photos: {some(unknown)}. "
            "They come from its gt_train.csv or image_captions.csv."
        )
    texts = {name: [system.captions[id] for id in ids] for name, system in systems.items()}
    # The tagger goes by capitals. In a system that writes none, it would miss the names.
    cased = [name for name in systems if not " ".join(texts[name]).islower()]
    names = {name: dict(zip(ids, find_names(texts[name]), strict=True)) for name in cased}
    photos, verdicts = [], {name: dict[str, Verdict]() for name in systems}
    for id in ids:
        example = examples[id]
        article = archive.articles[example.article_id]
        references = list(dict.fromkeys(filter(None, map(without_credit, example.captions))))
        photos.append(Photo(id, example.path, references, article.title))
        source, told = evidence_of(article), Evidence("\n".join(references))
        for name, system in systems.items():
            caption = system.captions[id]
            marks = _marks(caption, names[name][id], source, told) if name in cased else []
            errors = {WRONG_ARTICLE: not system.found_article[id]} if system.found_article else {}
            if name in cased:
                errors[UNSUPPORTED_NAME] = any(mark.status == "false" for mark in marks)
                errors[CONTEXT_NOT_USED] = all(mark.status == "false" for mark in marks)
            verdicts[name][id] = Verdict(caption, errors | form_errors(system, id), marks)
    return Analysis(
        "Event captions", "articles", METHODS | FORM_METHODS, LEGEND, photos, systems, verdicts
    )


def read_event_system(path: Path, archive: Archive) -> System:
    """As `read_system`. A table may also say which article was retrieved, as a submission does."""
    system = read_system(path)
    if path.suffix.lower() not in (".csv", ".tsv"):
        return system
    article = {"article": ["article_id_1", "article_id"]}
    rows = read_table(path, {"id": [*IMAGE_ID, "id", *FILE]}, optional=article)
    if "article" not in rows[0]:
        return system
    if unknown := {row["article"] for row in rows} - archive.articles.keys() - {EMPTY, ""}:
        raise DataError(f"{path} names articles that the archive lacks: {some(sorted(unknown))}")
    owners = {
        example.id: {example.article_id, *archive.articles_of.get(example.image_id, [])}
        for example in archive.examples
    }
    pairs = zip(system.captions, rows, strict=True)
    return replace(
        system, found_article={id: r["article"] in owners.get(id, ()) for id, r in pairs}
    )


def _marks(caption: str, names: Sequence[str], article: Evidence, told: Evidence) -> list[Mark]:
    """A mark on each date, year and name. Where two overlap, the longer stands."""
    dates = [date for date in DATE.finditer(caption) if any(date.group(1, 3, 4))]
    places: dict[tuple[int, int], Callable[[Evidence, str], bool]]
    places = {date.span(): _has_date for date in [*dates, *YEAR.finditer(caption)]}
    acronyms = filter(article.mentions, ACRONYM.findall(caption))  # the tagger misses "18F"
    for name in filter(str.strip, {*names, *acronyms}):
        for found in re.finditer(rf"(?<!\w){re.escape(name)}(?!\w)", caption):
            places.setdefault(found.span(), Evidence.mentions)
    marks: list[Mark] = []
    for start, end in sorted(places, key=lambda span: (span[0], -span[1])):
        text, has = caption[start:end], places[start, end]
        if marks and start < marks[-1].end:
            continue
        if has(article, text):
            marks.append(Mark(start, end, "true" if has(told, text) else "unchecked"))
        else:
            marks.append(Mark(start, end, "false", UNSUPPORTED_NAME, text))
    return marks


def _has_date(evidence: Evidence, phrase: str) -> bool:
    return not evidence.unsupported(phrase)
