"""Length control. CIDEr halves a caption's score when it is seven words too long or too short."""

from itertools import accumulate

from richcap.cian.narration.sentences import closed, whole_sentences


def word_limits(target: int, controlled: bool) -> tuple[int, int]:
    """The fewest and most words to write. Under control, there is just room to end a sentence."""
    if controlled:
        return round(0.8 * target), target + 10 + target // 10
    return 0, 2 * target + 20


def fit_length(text: str, cut_off: bool, target: int) -> str:
    """The opening sentences that come closest to `target` words; "" if none was finished."""
    sentences = list(dict.fromkeys(whole_sentences(text, cut_off)))
    openings = accumulate(sentences, "{} {}".format)
    return closed(min(openings, key=lambda kept: abs(len(kept.split()) - target), default=""))
