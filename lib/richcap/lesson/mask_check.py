"""Mark a student's SMILE mask, and name the mistake in it. A wrong attempt never raises."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from richcap.lesson.words import END, WORDS, encode
from richcap.losses import IGNORE

Attempt = Callable[[Tensor, int], Any]

# Of different lengths, with a repeated word, and with and without token 0.
CAPTIONS = ["a circle", "a red circle on sand", "a blue square", "a circle on a square"]

ADVICE = {
    "blank": "Write my_mask, then run this cell again. The rest of the lesson works without it.",
    "error": "Your function stopped before it gave a mask.",
    "not a tensor": "Return a torch tensor of True and False.",
    "wrong shape": "The mask needs a row for each caption and a column for each word.",
    "one set for the batch": (
        "Each caption needs a set of its own. With a shared set, a word that any caption uses is "
        "pushed down by all the rest, and a large batch turns SMILE back into MLE."
    ),
    "padding included": (
        f"{IGNORE} marks a position with no word. Leave it out: it is no index, and turning it "
        "into a real id lets that word into every short caption's set."
    ),
    "inverted": "True must mean that the word is in the caption, and so competes.",
    "end token left out": (
        f"{END} is a label like any other. It has to compete, or nothing could push it down when "
        "the reference goes on."
    ),
    "token 0 dropped": f'Id 0 is a real word, here "{WORDS[0]}". Only {IGNORE} is padding.',
    "first word left out": (
        "The first position is scored by MLE, but its word still belongs to the caption's set."
    ),
    "label missing": (
        "Every word of the caption must be in its set. A label that is masked out has "
        "probability 0, and an infinite loss."
    ),
    "nothing masked": "With every word in the set, the loss is plain MLE.",
    "extra words": "A word that the caption lacks must be False, or it is still pushed down.",
    "not boolean": "The mask must hold True and False: not counts, 0 and 1, or 0 and -inf.",
    "only fits the example": "Take every size and id from `labels` and `vocab_size`.",
    "correct": "Your mask is each caption's own words, on this example and on a larger random one.",
}


@dataclass(frozen=True)
class Verdict:
    name: str  # a key of ADVICE
    evidence: str = ""

    def __repr__(self) -> str:
        opening = {"correct": "Correct.", "blank": "Not tried yet."}
        title = opening.get(self.name, f"Not yet: {self.name}.")
        return "\n".join(filter(None, [title, self.evidence, ADVICE[self.name]]))


def check_mask(attempt: Attempt) -> Verdict:
    """`attempt(labels, vocab_size)` should give (captions, vocab), True at a caption's tokens."""
    labels = encode(CAPTIONS)
    mask, right = _run(attempt, labels, len(WORDS)), _right_mask(labels, len(WORDS))
    if mask is None or mask is ... or isinstance(mask, NotImplementedError):
        return Verdict("blank")
    if isinstance(mask, Exception):
        name = "padding included" if _padding_matters(attempt) else "error"
        return Verdict(name, f"It raised {type(mask).__name__}: {mask}")
    if not isinstance(mask, Tensor):
        return Verdict("not a tensor", f"It returned an object of type {type(mask).__name__}.")
    if mask.shape != right.shape:
        return _about_shape(mask, labels)
    if mask.isinf().any() or (mask.dtype != torch.bool and mask.bool().equal(right)):
        return Verdict("not boolean", f"Its type is {mask.dtype}.")
    if not mask.equal(right):
        return Verdict(_mistake(attempt, mask.bool(), right), _first_difference(mask.bool(), right))
    return Verdict("correct" if _fits_another_batch(attempt) else "only fits the example")


def _run(attempt: Attempt, labels: Tensor, vocab_size: int) -> Any:
    try:
        return attempt(labels.clone(), vocab_size)  # a copy, in case it writes over the padding
    except Exception as error:
        return error


def _right_mask(labels: Tensor, vocab_size: int) -> Tensor:
    return torch.tensor([[id in row for id in range(vocab_size)] for row in labels.tolist()])


def _same(first: Any, second: Any) -> bool:
    return isinstance(first, Tensor) and isinstance(second, Tensor) and first.equal(second)


def _padding_matters(attempt: Attempt) -> bool:
    """Does the short caption get further words, or an error, once padding follows it?"""
    bare = _run(attempt, encode(CAPTIONS[:1]), len(WORDS))
    padded = _run(attempt, encode(CAPTIONS)[:1], len(WORDS))
    if not isinstance(bare, Tensor):
        return False
    if isinstance(padded, Tensor):  # the end token may come back if a last column was cut off
        end = WORDS.index(END)
        return padded.shape == bare.shape and not _same(padded[..., :end], bare[..., :end])
    return True


def _about_shape(mask: Tensor, labels: Tensor) -> Verdict:
    (captions, time), vocab = labels.shape, len(WORDS)
    evidence = f"Its shape is {tuple(mask.shape)}, not ({captions}, {vocab})."
    if mask.shape in [(vocab,), (1, vocab)]:
        return Verdict("one set for the batch", evidence)
    hints: dict[tuple[int, ...], str] = {
        (captions, time): " It marks positions, not words.",
        (captions, time, vocab): " A caption has one set for all its positions: merge over time.",
        (vocab, captions): " It is transposed.",
    }
    return Verdict("wrong shape", evidence + hints.get(tuple(mask.shape), ""))


def _mistake(attempt: Attempt, mask: Tensor, right: Tensor) -> str:
    missing = {WORDS[id] for id in (right & ~mask).nonzero()[:, 1].tolist()}
    # The first sign that fits is named, so the particular ones come before the general ones.
    signs = {
        "inverted": mask.equal(~right),
        "one set for the batch": _others_matter(attempt, mask),
        "nothing masked": bool(mask.all()),
        "padding included": _padding_matters(attempt),
        "end token left out": missing == {END},
        "token 0 dropped": missing == {WORDS[0]},
        "first word left out": missing == {"a"},
        "label missing": bool(missing),
    }
    return next((name for name, fits in signs.items() if fits), "extra words")


def _others_matter(attempt: Attempt, mask: Tensor) -> bool:
    """Does the first caption's set change when the other captions are taken away?"""
    alone = _run(attempt, encode(CAPTIONS)[:1], len(WORDS))
    is_mask = isinstance(alone, Tensor) and alone.shape == mask[:1].shape
    return is_mask and not _same(alone.bool(), mask[:1])


def _first_difference(mask: Tensor, right: Tensor) -> str:
    row = int((mask != right).any(dim=1).nonzero()[0])
    yours, wanted = (", ".join(WORDS[id] for id in m[row].nonzero()[:, 0]) for m in (mask, right))
    return f'For "{CAPTIONS[row]}" your set is {{{yours}}}, and it should be {{{wanted}}}.'


def _fits_another_batch(attempt: Attempt) -> bool:
    words = [*WORDS, *(f"word{number}" for number in range(30))]
    ids = torch.randint(len(words), (9, 12), generator=torch.Generator().manual_seed(0))
    captions = [" ".join(words[id] for id in row[: 2 + n]) for n, row in enumerate(ids)]
    labels = encode(captions, words)
    return _same(_run(attempt, labels, len(words)), _right_mask(labels, len(words)))
