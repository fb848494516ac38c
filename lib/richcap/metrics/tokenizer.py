"""Penn Treebank tokenization as pycocoevalcap gets it from Stanford's 3.4.1, without Java."""

import re

from richcap.metrics import treebank_words as words
from richcap.metrics.treebank_rules import RULES

TOKENIZER = "ptb-3.4.1"

# pycocoevalcap means to drop brackets too, but looks for -LRB- in lower-cased text. They stay.
PUNCTUATION = {"", "''", "'", "``", "`", ".", "?", "!", ",", ":", "-", "--", "...", ";"}
LINE_BREAK = re.compile("[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
LONGEST_TOKEN = 500  # the rules look no further, which keeps time in step with length

# Most of a caption is words that no rule touches. This takes a whole run of them in one step.
ORDINARY = re.compile(
    rf"(?:(?!{words.TWO_IN_ONE})[A-Za-z]++,?[ \n]|[,.]?[ \n]"
    rf"|(?!(?:{words.TITLE}|{words.CLOSING}|{words.NUMBERING})\.|{words.TWO_IN_ONE})"
    r"[A-Za-z]{2,}+\.[ \n])*+",
    re.ASCII,
)


def tokenize(caption: str) -> str:
    """Lower-cased tokens with a space between them, and no punctuation.

    >>> tokenize("The U.S. team's 2-0 win wasn't luck.")
    "the u.s. team 's 2-0 win was n't luck"
    """
    if not caption.isprintable():
        caption = LINE_BREAK.sub(" ", caption)
    # Stanford's tokenizer reads the next caption to see whether a closing "B." is an initial. No
    # caption here may affect another, so we suppose that the next one opens as this one does.
    text = f"{caption}\n{caption.lstrip()[:14]} "
    shape = text if text.isascii() else "".join(map(words.stand_in, text))
    tokens: list[str] = []
    at, end = 0, len(caption) + 1
    while at < end:
        run = ORDINARY.match(shape, at, end)
        if run and run.end() > at:
            tokens += run[0].lower().replace(",", "").replace(".", "").split()
            at = run.end()
        else:
            token, at = _next_token(text, shape, at)
            if token not in PUNCTUATION:
                tokens.append(token)
    return " ".join(tokens)


def _next_token(text: str, shape: str, at: int) -> tuple[str, int]:
    """The token that starts at `at`, and where it ends. A character with no rule is skipped."""
    limit = at + LONGEST_TOKEN
    found = [(match, rewrite) for rule, rewrite in RULES if (match := rule(shape, at, limit))]
    if not found:
        return "", at + 1
    longest, rewrite = max(found, key=lambda pair: pair[0].end())
    end = longest.end(longest.lastindex or 0)
    return rewrite(text[at:end].lower()), end
