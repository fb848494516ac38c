"""Penn Treebank tokenization, without Java."""

import re

TOKENIZER = "ptb-3.4.1"


def tokenize(caption: str) -> str:
    """Lower-cased tokens with spaces between them, and no punctuation."""
    return " ".join(re.findall(r"\w+(?=n't)|n't|'s\b|\w+(?:[-/]\w+)*", caption.lower()))
