"""Masks as students write them, and what the check calls each."""

import pytest
import torch
from torch.nn.functional import one_hot

from richcap.lesson.mask_check import ADVICE, check_mask


def right(labels, size):
    return (labels[:, :, None] == torch.arange(size)).any(dim=1)


def looped(keep):
    def attempt(labels, size):
        mask = torch.zeros(len(labels), size, dtype=torch.bool)
        for row, ids in enumerate(labels):
            mask[row, keep(ids)] = True
        return mask

    return attempt


def scattered(labels, size):
    return torch.zeros(len(labels), size, dtype=torch.bool).scatter(1, labels, True)


def every_row_at_once(labels, size):
    mask = torch.zeros(len(labels), size, dtype=torch.bool)
    for ids in labels:
        mask[:, ids[ids >= 0]] = True
    return mask


def unfinished(labels, size):
    raise NotImplementedError


ATTEMPTS = [
    ("correct", right),
    ("correct", looped(lambda ids: ids[ids != -100])),
    ("correct", lambda y, n: scattered(y.masked_fill_(y < 0, n), n + 1)[:, :n]),
    ("blank", lambda y, n: None),
    ("blank", lambda y, n: ...),
    ("blank", unfinished),
    ("error", lambda y, n: y.no_such_method()),
    ("error", lambda y: y),
    ("not a tensor", lambda y, n: right(y, n).tolist()),
    ("not a tensor", lambda y, n: right(y, n).numpy()),
    ("wrong shape", lambda y, n: y != -100),
    ("wrong shape", lambda y, n: y[:, :, None] == torch.arange(n)),
    ("wrong shape", lambda y, n: right(y, n).T),
    ("wrong shape", lambda y, n: right(y, n).sum()),
    ("one set for the batch", lambda y, n: torch.isin(torch.arange(n), y)),
    ("one set for the batch", lambda y, n: torch.isin(torch.arange(n), y).expand(len(y), n)),
    ("one set for the batch", every_row_at_once),
    ("padding included", scattered),
    ("padding included", looped(lambda ids: ids)),
    ("padding included", lambda y, n: one_hot(y, n).any(dim=1)),
    ("padding included", lambda y, n: scattered(y.clamp(min=0), n)),
    ("padding included", lambda y, n: one_hot(y.clamp(min=0), n).sum(dim=1)),
    ("inverted", lambda y, n: ~right(y, n)),
    ("end token left out", looped(lambda ids: ids[ids >= 0][:-1])),
    ("end token left out", lambda y, n: right(y[:, :-1], n)),
    ("token 0 dropped", looped(lambda ids: ids[ids > 0])),
    ("first word left out", lambda y, n: right(y[:, 1:], n)),
    ("label missing", lambda y, n: right(y[:, :2], n)),
    ("label missing", lambda y, n: torch.zeros(len(y), n)),
    ("nothing masked", lambda y, n: torch.ones(len(y), n, dtype=torch.bool)),
    ("extra words", lambda y, n: right(y, n) | (torch.arange(n) == 1)),
    ("not boolean", lambda y, n: right(y, n).float()),
    ("not boolean", lambda y, n: right(y, n).float().log()),
    ("not boolean", lambda y, n: (y[:, :, None] == torch.arange(n)).sum(dim=1)),
    ("only fits the example", lambda y, n: right(y, 8)),
]


@pytest.mark.parametrize(("name", "attempt"), ATTEMPTS)
def test_the_check_names_the_mistake(name, attempt):
    verdict = check_mask(attempt)
    assert verdict.name == name
    assert ADVICE[name] in repr(verdict)


def test_every_verdict_is_tried():
    assert {name for name, _ in ATTEMPTS} == set(ADVICE)


def test_a_wrong_set_is_shown_beside_the_right_one():
    shown = repr(check_mask(lambda y, n: scattered(y.clamp(min=0), n)))
    assert '"a circle" your set is {red, circle, a, <end>}' in shown
    assert "should be {circle, a, <end>}" in shown
