"""Sentences, as news has them: sometimes glued together, and full of abbreviations."""

import re

# A line break, or a closing mark before a capital. CNN often leaves out the space between them.
BOUNDARY = re.compile(
    r"""\n|[.?!]["'”’)]*(?=[ \t]+["'“‘(]?[A-ZÀ-Þ\d])|(?<=[a-z\d]{2})[.?!]["”]?(?=[A-Z][a-z ])"""
)
ABBREVIATION = re.compile(
    r"\b(?:[A-Z]|[ap]\.m|e\.g|i\.e|vs|No|Mr|Mrs|Ms|Dr|Prof|St|Mt|Jr|Sen|Rep|Gov|Gen|Lt|Col|Sgt|Rev"
    r"|Jan|Feb|Aug|Sept?|Oct|Nov|Dec)\.$"
)
CLOSED = re.compile(r"""[.?!]["'”’)]*$""")


def split_sentences(text: str) -> list[str]:
    sentences, start = [], 0
    for mark in BOUNDARY.finditer(text):
        if mark[0] == "\n" or not ABBREVIATION.search(text, max(0, mark.end() - 6), mark.end()):
            sentences.append(text[start : mark.end()])
            start = mark.end()
    return [" ".join(words) for words in map(str.split, [*sentences, text[start:]]) if words]


def whole_sentences(text: str, cut_off: bool) -> list[str]:
    """The sentences that their writer finished. Only a text that was cut off can have another."""
    sentences = split_sentences(text)
    return sentences[:-1] if cut_off and not CLOSED.search(text.rstrip()) else sentences


def closed(sentence: str) -> str:
    """With a full stop, which headings and captions often lack."""
    return sentence if not sentence or CLOSED.search(sentence) else sentence.rstrip(",;: ") + "."


def first_words(text: str, count: int) -> str:
    return " ".join(text.split(maxsplit=count)[:count])


def opening(text: str, words: int) -> str:
    """As many whole sentences as fit in `words`, or else the start of the first."""
    start = first_words(text, words)
    return " ".join(whole_sentences(start, cut_off=start != first_words(text, words + 1))) or start
