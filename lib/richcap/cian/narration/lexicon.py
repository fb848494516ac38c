"""The wording that training captions have in common."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from richcap.cian.narration.sentences import split_sentences
from richcap.metrics import split_words

GRAMMAR = (
    "a an the this that these those of in on at to for from by with as and or but is are was were "
    "be been it its his her their our he she they we who which while during into"
)
SMALL_WORDS = frozenset(GRAMMAR.split())


@dataclass(frozen=True)
class Lexicon:
    counts: dict[str, int]  # n-gram -> how many of the texts use it, the commonest first

    def offer(self, draft: str, count: int) -> list[str]:
        """Phrases for a rewrite of `draft`: those that share a word with it, then the commonest.

        Each length gets a third of the places, or single words would take them all.
        """
        words = split_words(draft)
        telling, used = set(words) - SMALL_WORDS, ngrams(draft)
        new = [p for p in self.counts if p not in used and not SMALL_WORDS.issuperset(p.split())]
        new.sort(key=lambda phrase: telling.isdisjoint(phrase.split()))
        by_length = [[phrase for phrase in new if phrase.count(" ") == n] for n in (2, 1, 0)]
        return [p for n, phrases in enumerate(by_length) for p in phrases[: (count + 2 - n) // 3]]


def build_lexicon(captions: Sequence[str], shares: Sequence[float]) -> Lexicon:
    """The 1-, 2- and 3-grams that their length's share of the captions use, and two at least."""
    counts = Counter(phrase for caption in captions for phrase in ngrams(caption))
    least = [max(2, share * len(captions)) for share in shares]
    frequent = [(p, n) for p, n in counts.items() if n >= least[p.count(" ")]]
    return Lexicon(dict(sorted(frequent, key=lambda pair: (-pair[1], pair[0]))))


def ngrams(caption: str) -> set[str]:
    sentences = map(split_words, split_sentences(caption))
    return {
        " ".join(words[start : start + n])
        for words in sentences
        for n in (1, 2, 3)
        for start in range(len(words) - n + 1)
    }
