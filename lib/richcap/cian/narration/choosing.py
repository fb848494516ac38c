"""Which of a photo's candidate captions is kept, and whether its rewrite replaces it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from richcap.cian.narration.grounding import Evidence
from richcap.cian.narration.length import fit_length
from richcap.cian.narration.sentences import whole_sentences
from richcap.cian.narration.stories import Story
from richcap.metrics import References, consensus, split_words
from richcap.models.decoding import Caption


@dataclass(frozen=True)
class Judge:
    """One photo's rules. A stage that the system lacks is None."""

    words: int | None = None  # length control
    rarity: References | None = None  # consensus
    evidence: Evidence | None = None  # the check
    cosines: Callable[[list[str]], list[float]] | None = None  # of texts with the photo

    def finished(self, captions: Sequence[Caption]) -> list[Caption]:
        """The captions that say something; under length control, in whole sentences."""
        if self.words:
            captions = [Caption(fit_length(c.text, c.cut_off, self.words), False) for c in captions]
        return [caption for caption in captions if split_words(caption.text)]

    def passes(self, text: str) -> bool:
        return not (self.evidence and self.evidence.unsupported(text))

    def draft(self, blank: Story, candidates: Sequence[Caption]) -> Story:
        """The best candidate that passes the check. With none, the text stays empty."""
        ranked = self.finished(candidates)
        if self.rarity and ranked:
            texts = [caption.text for caption in ranked]
            merit = _standardised(consensus(texts, self.rarity))
            if self.cosines:  # a sentence copied from the article wins votes, whatever it is about
                merit += _standardised(np.array(self.cosines(texts)))
            ranked = [ranked[place] for place in (-merit).argsort(kind="stable")]
        fit = [caption for caption in ranked if self.passes(caption.text)]
        rejected = len(ranked) - len(fit)
        best = next(chain(fit, filter(None, map(self._mended, ranked))), Caption("", False))
        return replace(blank, text=best.text, cut_off=best.cut_off, drafts_rejected=rejected)

    def refined(
        self, story: Story, rewrites: Sequence[Caption], candidates: Sequence[Caption]
    ) -> Story:
        """The paper takes any rewrite. Ours must pass the check, and win on consensus."""
        rewrite = next(iter(self.finished(rewrites)), None)
        if rewrite and not self.passes(rewrite.text):
            return replace(story, rewrite="rejected")
        if not rewrite or not self._beats(rewrite.text, story.text, candidates):
            return replace(story, rewrite="no better")
        return replace(story, text=rewrite.text, cut_off=rewrite.cut_off, rewrite="kept")

    def _mended(self, caption: Caption) -> Caption | None:
        """Without its sentences that fail, if most of it is left. Long drafts seldom pass whole."""
        text = " ".join(filter(self.passes, whole_sentences(caption.text, caption.cut_off)))
        return Caption(text, False) if 2 * len(text) > len(caption.text) else None

    def _beats(self, rewrite: str, draft: str, candidates: Sequence[Caption]) -> bool:
        if not self.rarity:
            return True
        # The draft is one of the candidates, and must not vote for itself.
        voters = [caption.text for caption in self.finished(candidates)]
        if draft in voters:
            voters.remove(draft)
        new, old = (consensus([text, *voters], self.rarity)[0] for text in (rewrite, draft))
        return bool(new > old)


def _standardised(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.mean()) / (scores.std() + 1e-9)
