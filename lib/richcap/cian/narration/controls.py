"""Captions that take no model. A system that does not beat them has shown nothing."""

from collections import Counter
from collections.abc import Sequence
from random import Random

from richcap.cian.narration.sentences import first_words
from richcap.cian.records import Article
from richcap.metrics import split_words


def control_captions(
    articles: Sequence[Article], training_captions: Sequence[str], words: int, seed: int
) -> dict[str, list[str]]:
    """By control, a caption for the photo of each article. `words` is the length to aim at."""
    controls = {
        "opening_words": [first_words(article.body, words) for article in articles],
        "headline": [article.title for article in articles],
    }
    if not training_captions:
        return controls
    counts = Counter(word for caption in training_captions for word in split_words(caption))
    commonest = " ".join(word for word, _ in counts.most_common(words))
    return {
        "common_words": [commonest] * len(articles),
        "unrelated_caption": Random(seed).choices(training_captions, k=len(articles)),
    } | controls
