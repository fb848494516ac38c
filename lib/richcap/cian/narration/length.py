"""Length control. CIDEr halves a caption's score when it is seven words too long or too short."""

from itertools import accumulate

from richcap.cian.narration.sentences import closed, whole_sentences

SLACK = 6  # words; a model that is kept from stopping sooner than this only pads


def word_limits(target: int, controlled: bool) -> tuple[int, int]:
    """The fewest and most words to write. Under control, there is room to end a long sentence."""
    return (max(0, target - SLACK), target + 30) if controlled else (0, 2 * target + 20)


def longest_sample(target: int) -> int:
    """Samples are many, and one that runs on beyond this would not be chosen."""
    return target + 10 + target // 10


def fit_length(text: str, cut_off: bool, target: int) -> str:
    """The opening sentences that come closest to `target` words; "" if none was finished."""
    sentences = list(dict.fromkeys(whole_sentences(text, cut_off)))
    openings = accumulate(sentences, "{} {}".format)
    return closed(min(openings, key=lambda kept: abs(len(kept.split()) - target), default=""))
