"""Run systems on the held-out photos, and score them. Each leaves a run folder."""

from collections import Counter
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Literal

from richcap import metrics
from richcap.cian import edits
from richcap.cian.narration.controls import control_captions
from richcap.cian.narration.names import NameTagger
from richcap.cian.narration.pipeline import Pipeline, cases_of
from richcap.cian.narration.stories import Story
from richcap.cian.narration.systems import System
from richcap.cian.records import Example
from richcap.cian.retrieval import Retrieved
from richcap.cian.scoring import overall_if_clip, rank_scores
from richcap.data import load_image
from richcap.files import atomic, digest, file_digest, is_whole
from richcap.metrics.scores import Score
from richcap.models.encoders import load_encoder
from richcap.paths import cache_dir
from richcap.runs import Run, claim_run

TEXT_SCORES = ("cider", "bleu4", "rouge_l", "length", "distinct_words")


class Study:
    """The test photos or, with `split="val"`, the validation photos."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline, self.settings = pipeline, pipeline.settings
        material = pipeline.material
        if self.settings.split == "val" and self.settings.train_data:
            raise ValueError("To choose settings on `train_data`, give that archive as `data`")
        self.examples = material.test if self.settings.split == "test" else material.val
        self.cases = cases_of(pipeline.archive, self.examples)
        self.articles = {e.id: pipeline.archive.articles[e.article_id] for e in self.examples}
        self.scorer = load_encoder(self.settings.scorer, self.settings.precision)
        self.tagger = NameTagger(self.settings.tagger)
        self.runs: dict[str, Run] = {}

    @property
    def can_score(self) -> bool:
        """CIDEr takes two photos at least."""
        return len(self.examples) > 1

    def run(self, systems: Mapping[str, System]) -> dict[str, Run]:
        """Each system, given every photo's true article."""
        for name, system in systems.items() if self.can_score else ():
            self._save(name, self.pipeline.narrate(self.cases, system), system)
        return {name: self.runs[name] for name in systems if name in self.runs}

    def run_controls(self) -> dict[str, Run]:
        if not self.can_score:
            return {}
        material, articles = self.pipeline.material, list(self.articles.values())
        controls = control_captions(articles, material.captions, material.words, self.settings.seed)
        return {
            name: self._save(name, list(map(Story, texts, articles)))
            for name, texts in controls.items()
        }

    def run_retrieved(self, name: str, system: System, method: Literal["ours", "paper"]) -> None:
        """The system on the articles that `method` retrieves, if the archive has images."""
        pipeline = self.pipeline
        if self.can_score and pipeline.archive.image_paths:
            found = self.settings.retrieve(pipeline.archive, self._queries, method)
            # The photo itself is captioned, so only the article differs from `run`.
            cases = pipeline.cases_from([example.path for example in self.examples], found)
            self._save(name, pipeline.narrate(cases, system), system, found)

    @cached_property
    def _queries(self) -> list[Path]:
        """A photo that is itself in the database would find itself, so an edited copy asks."""
        stored = set(self.pipeline.archive.image_paths.values())
        return [_edited(e.path) if e.path in stored else e.path for e in self.examples]

    def _save(
        self,
        name: str,
        stories: list[Story],
        system: System | None = None,
        found: list[Retrieved] | None = None,
    ) -> Run:
        """Captions come quickly from the cache, so a run is named after them and is never stale."""
        captions = {e.id: story.text for e, story in zip(self.examples, stories, strict=True)}
        narrator = system and self.pipeline.narrator(system.reads)
        counts = count_outcomes(stories)
        recipe = {
            "system": system and vars(system),
            "model": system and self.pipeline.writer.identity,
            "narrator": narrator and narrator.folder.name,
            "data": digest(list(map(self._fingerprint, self.examples))),
            "captions": digest([captions, counts, [r.article_ids for r in found or []]]),
            "scorers": [self.scorer.identity, self.tagger.files.revision],
        }
        about = self.settings.model_dump(mode="json")
        with claim_run(self.settings.output_dir, f"cian-{name}", recipe, about) as run:
            if not run.finished:
                scores = self._score(captions, stories, found)
                run.save_captions(captions)
                scores.save(run.folder / "scores.json")
                overall = overall_if_clip(scores.corpus, self.scorer) if found else None
                known = {"overall": overall} if isinstance(overall, float) else {}
                run.finish(scores.corpus | counts | known)
        self.runs[name] = run
        return run

    def _score(
        self, captions: dict[str, str], stories: list[Story], found: list[Retrieved] | None
    ) -> metrics.Scores:
        references = {example.id: example.captions for example in self.examples}
        scores = metrics.score_captions(captions, references, TEXT_SCORES)
        seen = metrics.score_images(captions, {e.id: e.path for e in self.examples}, self.scorer)
        # Here `recall_1` is the retrieval of articles, so self-retrieval is left out.
        fit = {name: score for name, score in seen.metrics.items() if name.endswith("_score")}
        scores |= metrics.Scores(seen.ids, fit) | self.tagger.score(captions, self.articles)
        scores |= metrics.score_cut_off(
            {id: story.cut_off for id, story in zip(captions, stories, strict=True)}
        )
        return scores | self._retrieval_scores(found) if found else scores

    def _retrieval_scores(self, found: list[Retrieved]) -> metrics.Scores:
        owners = self.pipeline.archive.articles_of
        rows = [
            rank_scores(result.article_ids, {e.article_id, *owners.get(e.image_id, [])})
            for e, result in zip(self.examples, found, strict=True)
        ]
        means = {name: Score.mean("ranks:10", [row[name] for row in rows]) for name in rows[0]}
        return metrics.Scores(self.articles, means)

    def _fingerprint(self, example: Example) -> list[object]:
        article = self.articles[example.id]
        text = [article.title, article.date, article.content]
        return [example.id, example.captions, file_digest(example.path), text]


def count_outcomes(stories: list[Story]) -> dict[str, float]:
    """How often the check stepped in, and how many photos had no story to tell."""
    counts = Counter({"drafts_rejected": sum(story.drafts_rejected for story in stories)})
    counts["quoted"] = sum(story.quoted for story in stories)
    counts.update(f"rewrites {story.rewrite}" for story in stories if story.rewrite)
    counts.update(story.problem for story in stories if story.problem)
    return {name.replace(" ", "_"): count for name, count in counts.items()}


def _edited(path: Path) -> Path:
    name = digest([file_digest(path), file_digest(Path(edits.__file__))])
    copy, rng = cache_dir() / "edited" / f"{name}.jpg", Random(file_digest(path))
    if not is_whole(copy):
        with atomic(copy) as scratch:
            rng.choice(edits.TEST_EDITS)(edits.crop(load_image(path), rng, 0.5, 0.9), rng).save(
                scratch
            )
    return copy
