"""Is every name, number and date of a caption in its article?

The check goes by spelling and uses no model, so the tagger that scores it is an outside judge. It
cannot see a true name that is pinned on the wrong person, or an invention in lower case.
"""

import calendar
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator

from richcap.cian.narration.lexicon import SMALL_WORDS
from richcap.cian.narration.prompts import date_in_words
from richcap.cian.narration.sentences import split_sentences
from richcap.cian.records import Article

WORD = re.compile(r"\d+(?:[.,]\d+)+|[^\W_]+")
NUMBER = re.compile(r"\d+(?:[.,]\d+)*(?=(?:st|nd|rd|th|s)?$)")
# Up to ten, a number that is spelt out usually counts what can be seen: "two women".
ONE_TO_TEN = "one two three four five six seven eight nine ten"
TEENS = "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
DIGITS = {word: str(n) for n, word in enumerate(f"{ONE_TO_TEN} {TEENS}".split(), 1)}
DIGITS |= {word: str(10 * n) for n, word in enumerate(TENS.split(), 2)}
LARGE_NUMBERS = set(f"{TEENS} {TENS} hundred thousand million billion".split())
OPENERS = SMALL_WORDS.union(
    f"{ONE_TO_TEN} i there here some several many both each all people men women children after "
    "before behind above below despite although though when where what however overall".split()
)

MONTH = "|".join(f"{name[:3]}(?:{name[3:]})?" for name in calendar.month_name[1:]) + "|Sept"
DAY = r"(\d\d?)(?:st|nd|rd|th)?\b"
DATE = re.compile(rf"\b(?:{DAY} (?:of )?)?({MONTH})\b\.?(?: {DAY})?(?:,? (?:of )?(\d{{4}})\b)?")


class Evidence:
    """What a text vouches for. `ordinary` words may open a sentence without being names."""

    def __init__(self, text: str, ordinary: Collection[str] = ()) -> None:
        words = _words(text)
        self.ordinary = ordinary
        self.spelt = f" {' '.join(words).lower()} "
        self.capitalised = {word.lower() for word in words if not word.islower()}
        self.numbers = set(map(_number, words))
        self.dates = [parts for _, parts in _dates(text)]

    def unsupported(self, caption: str) -> list[str]:
        """The caption's names, numbers and dates that the text lacks. None means that it passes."""
        faults = [text for text, parts in _dates(caption) if not self._has_date(*parts)]
        undated = DATE.sub(lambda date: "," if any(date.group(1, 3, 4)) else date[0], caption)
        for word in _words(undated):
            is_number = NUMBER.match(word) or word.lower() in LARGE_NUMBERS
            if is_number and _number(word) not in self.numbers:
                faults.append(word)
        for sentence in split_sentences(undated):
            for name, opens in _capitalised_runs(sentence):
                if not (self._has_opening(name) if opens else self._has_name(name)):
                    faults.append(" ".join(name))
        return faults

    def mentions(self, phrase: str) -> bool:
        """Whether these words stand together in the text, case, accents and punctuation aside."""
        return f" {' '.join(_words(phrase)).lower()} " in self.spelt

    def _has_name(self, name: list[str]) -> bool:
        # The whole run, or "Ada Novak" would pass on Ada Quill and Emil Novak. And "Bill" needs
        # more than a bill.
        if not name or name == ["I"]:
            return True
        return self.mentions(" ".join(name)) and any(w.lower() in self.capitalised for w in name)

    def _has_opening(self, name: list[str]) -> bool:
        first = name[0].lower()
        is_ordinary = first in OPENERS or (first in self.ordinary and not name[0].isupper())
        return self.mentions(" ".join(name)) or (is_ordinary and self._has_name(name[1:]))

    def _has_date(self, year: str, month: str, day: str) -> bool:
        return any(
            month == known_month
            and day in ("", known_day)
            and (year in ("", known_year) or (not known_year and year in self.numbers))
            for known_year, known_month, known_day in self.dates
        )


def evidence_of(article: Article, extra: str = "", ordinary: Collection[str] = ()) -> Evidence:
    parts = [article.title, date_in_words(article.date), article.content, extra]
    # Glued sentences and gallery slides hide where a word starts: "paradeAda Quill".
    unglued = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", article.content)
    return Evidence("\n".join([*parts, unglued]), ordinary)


def ordinary_words(texts: Iterable[str]) -> set[str]:
    """The words that these texts write in lower case more often than with a capital."""
    balance: dict[str, int] = {}
    for sentence in (sentence for text in texts for sentence in split_sentences(text)):
        for word in _words(sentence)[1:]:
            balance[word.lower()] = balance.get(word.lower(), 0) + (1 if word.islower() else -1)
    return {word for word, lead in balance.items() if lead > 0}


def _plain(text: str) -> str:
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))


def _words(text: str) -> list[str]:
    return WORD.findall(_plain(text))


def _number(word: str) -> str:
    """One spelling for "1,200" and "1200", and for "12th", "12" and "twelve"."""
    digits = NUMBER.match(word)
    return digits[0].replace(",", "") if digits else DIGITS.get(word.lower(), word.lower())


def _dates(text: str) -> Iterator[tuple[str, tuple[str, str, str]]]:
    """Each month that comes with a day or a year: as written, and as (year, month, day)."""
    for date in DATE.finditer(text):
        before, month, after, year = date.groups("")
        if before or after or year:
            yield date[0], (year, month[:3], (after or before).lstrip("0"))


def _capitalised_runs(sentence: str) -> list[tuple[list[str], bool]]:
    """Each run of words with capitals, and whether it opens the sentence."""
    sentence, runs, end = _plain(sentence), list[tuple[list[str], bool]](), -2
    for place, word in enumerate(WORD.finditer(sentence)):
        if word[0] == word[0].lower():
            continue
        if word.start() == end + 1 and sentence[end] in " -":
            runs[-1][0].append(word[0])
        else:
            runs.append(([word[0]], place == 0))
        end = word.end()
    return runs
