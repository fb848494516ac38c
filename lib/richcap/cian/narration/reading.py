"""From a photo and its article to the prompt that a system reads."""

from collections.abc import Sequence
from pathlib import Path

from richcap.cian.crawler import saved_slides
from richcap.cian.enhancement import enhance
from richcap.cian.narration import prompts
from richcap.cian.narration.passages import (
    choose_passages,
    photo_cosines,
    rank_passages,
    split_passages,
)
from richcap.cian.narration.sentences import opening
from richcap.cian.narration.settings import CaptionSettings
from richcap.cian.narration.stories import Case
from richcap.cian.narration.summaries import summarise
from richcap.cian.narration.systems import Reads, System
from richcap.cian.records import Archive, Article
from richcap.models.encoders import Encoder, load_encoder

LONGEST_WORD = 40  # characters; an address or encoded data would flood the prompt


class Reader:
    """Its methods take cases that have an article."""

    def __init__(self, settings: CaptionSettings, archive: Archive) -> None:
        self.settings, self.archive = settings, archive
        self._gallery_captions: dict[str, dict[str, str]] = {}  # by article, then by image

    @property
    def matcher(self) -> Encoder:
        return load_encoder(self.settings.matcher, self.settings.precision)

    def prompts(self, cases: Sequence[Case], system: System) -> list[str]:
        request = prompts.PLAIN if system.reads == "opening" else prompts.STORY
        texts = self.texts(cases, system.reads)
        galleries = [self.gallery_caption(case) if system.galleries else "" for case in cases]
        return [
            prompts.article_prompt(article, text, gallery, request)
            for article, text, gallery in zip(_articles(cases), texts, galleries, strict=True)
        ]

    def texts(self, cases: Sequence[Case], reads: Reads) -> list[str]:
        """What a system reads of each article."""
        settings, articles = self.settings, _articles(cases)
        words = settings.passage_words
        if reads == "opening":
            texts = [opening(article.body, words) for article in articles]
        elif reads == "passages":
            pairs = zip(self._passages(cases), self.ranked_passages(cases), strict=True)
            texts = [choose_passages(in_order, ranked, words) for in_order, ranked in pairs]
        else:
            options = settings.summary_tokens, settings.summary_beams, settings.summary_windows
            texts = summarise(articles, settings.summariser, *options, settings.precision)
        return [" ".join(word[:LONGEST_WORD] for word in text.split()) for text in texts]

    def ranked_passages(self, cases: Sequence[Case]) -> list[list[str]]:
        return rank_passages([case.path for case in cases], self._passages(cases), self.matcher)

    def cosines(self, photo: Path, texts: list[str]) -> list[float]:
        return photo_cosines([photo], [texts], self.matcher)[0]

    def gallery_caption(self, case: Case) -> str:
        """What dataset enhancement pairs with this photo, if anything."""
        [article] = _articles([case])
        if article.id not in self._gallery_captions:
            found = {}
            if article.id in self.archive.articles:
                crawled = saved_slides([article], self.settings.crawl_folder)
                found = enhance(self.archive, self.matcher, [article.id], crawled)
            self._gallery_captions[article.id] = found
        return self._gallery_captions[article.id].get(case.image_id or "", "")

    def _passages(self, cases: Sequence[Case]) -> list[list[str]]:
        return [split_passages(a.body, self.settings.passages) for a in _articles(cases)]


def _articles(cases: Sequence[Case]) -> list[Article]:
    return [case.article for case in cases if case.article]
