"""Colours and numbers that the references contradict.

References leave out most of what is true, so their silence proves nothing. A claim is called false
only where several of them speak of the same thing and say otherwise.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from math import isnan, nan

from richcap.analysis.findings import FALSE_ATTRIBUTE, Mark
from richcap.analysis.words import Word, stem

# People call one colour by any of the names in a group, so these do not contradict each other.
ALIKE = [
    {"brown", "tan", "beige", "golden", "gold", "yellow", "blond", "blonde"},
    {"white", "cream", "beige", "tan"},
    {"white", "grey", "gray", "silver"},
    {"black", "grey", "gray"},
    {"red", "orange", "brown", "maroon"},
    {"red", "pink"},
    {"pink", "purple", "maroon"},
    {"orange", "yellow"},
    {"blue", "purple", "navy"},
    {"blue", "teal", "turquoise"},
    {"green", "teal", "turquoise"},
]
COLOURS = set().union(*ALIKE)
MANY_COLOURS = {"colorful", "colourful", "multicolored", "multicoloured", "multi", "rainbow"}
# What may stand between a colour or number and its noun.
BETWEEN = COLOURS | MANY_COLOURS | {"and", "colored", "coloured", "light", "dark", "bright"}
BETWEEN |= {"small", "little", "large", "big", "young", "old", "older", "tall", "fluffy", "furry"}
BETWEEN |= {"striped", "spotted", "plaid", "plastic", "wooden", "metal", "t", "tee"}
NUMBERS = {"two": 2, "three": 3, "four": 4, "five": 5, "six": 6}
NUMBERS |= {str(number): number for number in NUMBERS.values()}
COLOUR_WITNESSES, NUMBER_WITNESSES = 2, 3  # references that must say otherwise
VAGUE = {"another", "other", "group", "couple", "crowd"}


class Statement:
    """The colours and numbers that one caption or reference gives each thing."""

    def __init__(self, words: Sequence[Word]) -> None:
        self.words, self.texts = words, {word.text for word in words}
        places = list(enumerate(words))
        self.coloured = {w: _coloured(words, at) for at, w in places if w.text in COLOURS}
        self.numbered = {w: _noun_after(words, at) for at, w in places if w.text in NUMBERS}
        self.colours: dict[str, set[str]] = {}
        for colour, noun in self.coloured.items():
            if noun:
                self.colours.setdefault(noun.thing, set()).add(colour.text.replace("gray", "grey"))

    @cached_property
    def counts(self) -> dict[str, float]:
        """How many of each thing. NaN for "dogs" with no number, or "a dog and another"."""
        numbers = {noun: NUMBERS[word.text] for word, noun in self.numbered.items()}
        is_vague = not VAGUE.isdisjoint(self.texts)
        counts: dict[str, float] = {}
        for word in self.words:
            count = numbers.get(word, nan if word.is_plural or is_vague else 1)
            counts[word.thing] = counts.get(word.thing, 0) + count
        return counts


def judge_attributes(caption: Statement, references: Sequence[Statement]) -> dict[Word, Mark]:
    """A mark for each colour and number of a caption."""
    marks = {w: Mark(w.start, w.end, "unchecked") for w in caption.coloured | caption.numbered}
    for colour, noun in caption.coloured.items():
        if noun and noun.object != "person":  # "a white man" is not about paint
            marks[colour] = _judge_colour(marks[colour], colour, noun, caption, references)
    for number, noun in caption.numbered.items():
        if noun and noun.is_plural:  # not "a two story house"
            marks[number] = _judge_number(marks[number], number, noun, references)
    return marks


def _judge_colour(
    mark: Mark, colour: Word, noun: Word, caption: Statement, references: Sequence[Statement]
) -> Mark:
    given = [other.colours[noun.thing] for other in references if noun.thing in other.colours]
    if any(colour.stem == stem(other) for colours in given for other in colours):
        return replace(mark, status="true")
    # A "brown dog" may well be brown and white, so one colour that fits excuses the others.
    allowed = MANY_COLOURS.union(*(group for group in ALIKE if group & caption.colours[noun.thing]))
    if len(given) < COLOUR_WITNESSES or any(allowed & other.texts for other in references):
        return mark
    others = ", ".join(sorted(set().union(*given)))
    why = f"“{colour.text} {noun.text}”, but the references say {others}"
    return replace(mark, status="false", kind=FALSE_ATTRIBUTE, why=why)


def _judge_number(mark: Mark, number: Word, noun: Word, references: Sequence[Statement]) -> Mark:
    said = NUMBERS[number.text]
    counts = [other.counts[noun.thing] for other in references if noun.thing in other.counts]
    given = [int(count) for count in counts if not isnan(count)]
    if said in given:
        return replace(mark, status="true")
    if len(given) < NUMBER_WITNESSES:
        return mark
    too_many, too_few = said > max(given) and len(given) == len(counts), said < min(given)
    if noun.object == "person":
        # References tell of "a boy" though another stands by, and two men may be among five people.
        too_many, too_few = too_many and max(given) > 1, False
    if not (too_many or too_few):
        return mark
    others = " or ".join(map(str, sorted(set(given))))
    why = f"“{number.text} {noun.text}”, but the references count {others}"
    return replace(mark, status="false", kind=FALSE_ATTRIBUTE, why=why)


def _noun_after(words: Sequence[Word], at: int) -> Word | None:
    """From "two" or "black" in "two black and white dogs", to "dogs"."""
    previous = words[at]
    for word in words[at + 1 : at + 8]:
        if word.opens or (previous.text == "and" and word.text not in BETWEEN):
            return None
        if word.text not in BETWEEN:
            return word if word.has_content else None
        previous = word
    return None


def _coloured(words: Sequence[Word], at: int) -> Word | None:
    """What has this colour: the dog of "a black dog", or of "the dog is black"."""
    if at >= 2 and words[at - 1].text in ("is", "are") and words[at - 2].has_content:
        return words[at - 2]
    return _noun_after(words, at)
