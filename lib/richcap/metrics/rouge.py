"""ROUGE-L (Lin 2004): the longest run of words, gaps allowed, shared with a reference."""

BETA = 1.2  # how much more recall counts than precision


def rouge_l(caption: str, references: tuple[str, ...]) -> float:
    """Of one tokenized caption. Precision and recall each take their own best reference."""
    if not caption:
        return 0.0
    words = caption.split(" ")
    places: dict[str, int] = {}  # bit i is set where the word is the caption's i-th
    for place, word in enumerate(words):
        places[word] = places.get(word, 0) | 1 << place
    precision = recall = 0.0
    for reference in references:
        other = reference.split(" ")
        shared = _common_length(places, len(words), other)
        precision, recall = max(precision, shared / len(words)), max(recall, shared / len(other))
    if not precision:
        return 0.0
    return (1 + BETA**2) * precision * recall / (recall + BETA**2 * precision)


def _common_length(places: dict[str, int], length: int, other: list[str]) -> int:
    # The usual table, with a whole row held as the bits of one integer: a zero marks each place
    # where the row steps up by one. An addition then fills a row at once (Hyyrö 2004).
    row = ones = (1 << length) - 1
    for matches in filter(None, map(places.get, other)):
        matches &= row
        row = (row + matches) | (row - matches)
    return length - (row & ones).bit_count()
