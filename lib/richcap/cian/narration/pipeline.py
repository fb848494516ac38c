"""The stages in order: retrieve, read, narrate, choose, refine."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from richcap.cian.narration import prompts
from richcap.cian.narration.choosing import Judge
from richcap.cian.narration.grounding import Evidence, evidence_of
from richcap.cian.narration.length import fit_length, longest_sample, word_limits
from richcap.cian.narration.material import WATCHED, Material, is_readable
from richcap.cian.narration.narrator import tune_narrator
from richcap.cian.narration.reading import Reader
from richcap.cian.narration.saved import SavedNarrator
from richcap.cian.narration.sentences import whole_sentences
from richcap.cian.narration.settings import CaptionSettings
from richcap.cian.narration.stories import NO_MATCH, NO_PHOTO, NO_TEXT, NOTICES, Case, Story
from richcap.cian.narration.systems import OURS, Reads, System
from richcap.cian.narration.writer import Search, Writer
from richcap.cian.records import Archive, Example
from richcap.cian.retrieval import Retrieved
from richcap.cian.submission import write_submission
from richcap.models.decoding import Caption
from richcap.runs import Run
from richcap.settings import TOY_MODEL
from richcap.training import objective

VISIBLE_WORDS = 40


class Pipeline:
    """An archive, and the models that caption its photos. Each is built or loaded when needed."""

    def __init__(self, settings: CaptionSettings, saved: SavedNarrator | None = None) -> None:
        self.settings, self.archive, self.saved = settings, settings.load_archive(), saved
        if saved:  # nothing is tuned, and the archive's captions go unused
            self.archive = replace(self.archive, examples=[])
        self.material = Material(settings, self.archive)
        self.reader = Reader(settings, self.archive)
        self.writer = Writer(_model(settings.model), settings.precision)
        self._narrators: dict[Reads, Run] = {}

    def caption(self, photos: Iterable[Path | str], system: System = OURS) -> list[Story]:
        """Find each photo's article in the archive, and tell its story."""
        if isinstance(photos, str | Path):
            raise TypeError("caption takes a list of photos")
        paths = [Path(photo).expanduser() for photo in photos]
        found = self.settings.retrieve(self.archive, paths)
        return self.narrate(self.cases_from(paths, found), system)

    def submit(self, path: Path | str, system: System = OURS) -> list[Story]:
        """Answer the archive's queries, and write the challenge's zip file."""
        ids, paths = [q.id for q in self.archive.queries], [q.path for q in self.archive.queries]
        found = self.settings.retrieve(self.archive, paths)
        stories = self.narrate(self.cases_from(paths, found), system)
        rankings = {id: result.article_ids for id, result in zip(ids, found, strict=True)}
        write_submission(
            Path(path), rankings, {id: s.text for id, s in zip(ids, stories, strict=True)}
        )
        return stories

    def cases_from(self, paths: Sequence[Path], found: Sequence[Retrieved]) -> list[Case]:
        return [
            Case(path, self.archive.articles.get(result.article_id or ""), result.image_id)
            for path, result in zip(paths, found, strict=True)
        ]

    def narrate(self, cases: Sequence[Case], system: System = OURS) -> list[Story]:
        """A story for every case. One with no article to go by gets only what is visible."""
        problems = list(map(self.problem, cases))
        pairs = list(zip(cases, problems, strict=True))
        told = iter(self._tell([case for case, problem in pairs if not problem], system))
        seen = iter(self._describe([c.path for c, p in pairs if p in (NO_MATCH, NO_TEXT)]))
        stories = []
        for case, problem in pairs:
            if problem:
                visible = "" if problem == NO_PHOTO else next(seen)
                stories.append(
                    Story(f"{NOTICES[problem]} {visible}".strip(), case.article, problem)
                )
            else:
                stories.append(next(told))
        return stories

    def narrator(self, reads: Reads) -> Run | None:
        """The run that tuned the model to read this. None where there are no captions to learn."""
        material = self.material
        if reads == "opening" or not material.train:
            return None
        if reads not in self._narrators:
            archive, watched = material.teaching_archive, material.val[:WATCHED]
            examples = [*material.train, *watched]
            asked = Reader(self.settings, archive).prompts(
                cases_of(archive, examples), System(reads)
            )
            lessons = {
                example.id: objective.Example(example.path, prompt, example.captions)
                for example, prompt in zip(examples, asked, strict=True)
            }
            held_out = {example.id: lessons.pop(example.id) for example in watched}
            self.writer.unload()
            self._narrators[reads] = tune_narrator(
                f"cian_narrator-{reads}",
                self.writer.model,
                [*lessons.values()],
                held_out,
                self.settings,
            )
        return self._narrators[reads]

    def problem(self, case: Case) -> str:
        """Why this photo has no story to tell, or "" if it has one."""
        if not is_readable(case.path):
            return NO_PHOTO
        if not case.article:
            return NO_MATCH
        return "" if case.article.body or self.reader.gallery_caption(case) else NO_TEXT

    def _tell(self, cases: Sequence[Case], system: System) -> list[Story]:
        if not cases:
            return []
        judges = [self._judge(case, system) for case in cases]
        candidates = self._candidates(cases, system)
        drafts = [
            judge.draft(Story("", case.article), captions)
            for case, judge, captions in zip(cases, judges, candidates, strict=True)
        ]
        failed = [place for place, draft in enumerate(drafts) if not draft.text]
        for place, text in zip(failed, self._quote([cases[n] for n in failed]), strict=True):
            drafts[place] = replace(drafts[place], text=text, quoted=True)
        if not system.refine or not self.material.lexicon.counts:
            return drafts
        rewrites = self._rewrites(cases, drafts, system)
        return [
            judge.refined(draft, new, old)
            for judge, draft, new, old in zip(judges, drafts, rewrites, candidates, strict=True)
        ]

    def _judge(self, case: Case, system: System) -> Judge:
        material, evidence = self.material, None
        if system.check and case.article:
            gallery = self.reader.gallery_caption(case)
            evidence = evidence_of(case.article, gallery, material.ordinary)
        words = material.words if system.length else None
        rarity = material.rarity if system.consensus else None
        cosines = partial(self.reader.cosines, case.path) if system.match else None
        return Judge(words, rarity, evidence, cosines)

    def _search(self, system: System) -> Search:
        return Search(*word_limits(self.material.words, system.length), self.settings.beams)

    def _candidates(self, cases: Sequence[Case], system: System) -> list[list[Caption]]:
        """Each photo's beams, best first, and for a consensus its samples too."""
        settings, search = self.settings, self._search(system)
        run = self.saved or self.narrator(system.reads)
        paths, asked = [case.path for case in cases], self.reader.prompts(cases, system)
        beams = self.writer.write(run, paths, asked, search)
        if not system.consensus:
            return beams
        search = replace(
            search,
            most_words=longest_sample(self.material.words),
            samples=settings.samples,
            temperature=settings.temperature,
            seed=settings.seed,
        )
        samples = self.writer.write(run, paths, asked, search)
        return [found + drawn for found, drawn in zip(beams, samples, strict=True)]

    def _rewrites(
        self, cases: Sequence[Case], drafts: Sequence[Story], system: System
    ) -> list[list[Caption]]:
        lexicon, count = self.material.lexicon, self.settings.phrases
        asked = [prompts.rewrite_prompt(d.text, lexicon.offer(d.text, count)) for d in drafts]
        run = self.narrator(system.reads) if self.settings.refiner == "tuned" else None
        return self.writer.write(run, [case.path for case in cases], asked, self._search(system))

    def _quote(self, cases: Sequence[Case]) -> list[str]:
        """What is visible, then the photo's gallery caption or else the article's first words."""
        captions = []
        for case, visible in zip(cases, self._describe([c.path for c in cases]), strict=True):
            text = self.reader.gallery_caption(case) or self.reader.texts([case], "opening")[0]
            room = self.material.words - len(visible.split())
            captions.append(f"{visible} {fit_length(text, False, room)}".strip())
        return captions

    def _describe(self, paths: Sequence[Path]) -> list[str]:
        """What is visible, with no names, numbers or dates.

        The model as it came writes this. Tuned to narrate, it would make up an event.
        """
        if not paths:
            return []
        search = Search(0, VISIBLE_WORDS, self.settings.beams)
        nothing, described = Evidence("", self.material.ordinary), []
        for beams in self.writer.write(None, paths, [prompts.VISIBLE] * len(paths), search):
            sentences = [s for beam in beams for s in whole_sentences(beam.text, beam.cut_off)]
            plain = next((s for s in sentences if not nothing.unsupported(s)), "")
            described.append(fit_length(plain, False, VISIBLE_WORDS))
        return described


def cases_of(archive: Archive, examples: Sequence[Example]) -> list[Case]:
    """Each example with its true article."""
    return [Case(e.path, archive.articles[e.article_id], e.image_id) for e in examples]


def _model(name: str) -> str | Path:
    if name != TOY_MODEL:
        return name
    from richcap.cian.narration.toy_narrator import toy_narrator

    return toy_narrator()
