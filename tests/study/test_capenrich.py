from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from richcap.capenrich.clauses import English, Scenes, training_pairs
from richcap.capenrich.enriching import CLAUSE_TOKENS, enrich, finish
from richcap.capenrich.prompts import ClauseObjective, after_captions, clause_examples
from richcap.data import DataError, Record
from richcap.models.branches import Branches
from richcap.training.loop import train
from richcap.training.objective import Example
from richcap.training.schedule import Schedule


def record(*captions):
    return Record("id", Path("photo.jpg"), list(captions), "train")


ENGLISH = English([record("a dog is on the grass", "a man with a ball", "a fence in the sun")])


def test_clauses_are_what_other_captions_add_about_the_shortest_ones_objects():
    photo = record(
        "A small brown dog runs through the tall grass by a fence.",
        "A dog on grass",
        "A dog with a red ball, and a tall man",
        "The dog is on the grass",
    )
    assert training_pairs(photo, ENGLISH) == (
        "a dog on grass",
        [
            "the dog is with a red ball",
            "the dog is small brown",
            "the dog runs through the tall grass",
            "the grass is tall",
            "the grass is by a fence",
        ],
    )
    drawn = record("a red circle over a star on sand", "a circle on sand")
    assert training_pairs(drawn, Scenes()) == ("a circle on sand", ["over a star"])
    with pytest.raises(DataError, match="found no detail"):
        clause_examples([record("a dog")], ENGLISH)


def test_templates_name_the_captions_own_objects():
    assert ENGLISH.templates("a man holds a ball")[:3] == [
        "the color of the ball is",
        "the man is",
        "the man wears",
    ]
    assert len(ENGLISH.templates("")) == len(ENGLISH.templates("a dog"))


@torch.no_grad()
def test_openings_finished_side_by_side_equal_each_finished_alone(captioner, photos):
    def end_sometimes(_module, inputs, logits):
        logits[..., captioner.end_id] = logits.amax(dim=-1) + (9 * inputs[0][..., 0]).sin() - 0.3

    def alone(prefix, ids):
        while len(ids) < CLAUSE_TOKENS and ids[-1] != captioner.end_id:
            branches = Branches(captioner, [prefix.followed_by(captioner.embed(ids))])
            ids = [*ids, int(branches.log_probs.argmax())]
        return ids

    captioner.head.register_forward_hook(end_sometimes)
    prefixes = after_captions(captioner, photos[:2], ["a dog", "two cats asleep"])
    openings = [[[5], [6, 7, 8]], [[9, 5], [7]]]
    expected = [[alone(p, ids) for ids in own] for p, own in zip(prefixes, openings, strict=True)]
    assert finish(Branches(captioner, prefixes), openings) == expected


def test_only_the_two_vectors_learn(captioner, photos):
    objective = ClauseObjective(captioner, ",")
    examples = [Example(photos[0], "a dog", ["brown", "runs"])]
    before = {name: weight.clone() for name, weight in objective.named_parameters()}
    history = train(objective, examples, Schedule(5, 1, 0.01))
    moved = [n for n, weight in objective.named_parameters() if not torch.equal(weight, before[n])]
    assert moved == ["vectors"] and len(objective.vectors) == 2
    assert history[-1]["loss"] < history[1]["loss"]


def test_the_closest_complete_candidate_wins_or_the_caption_stays(captioner, photos):
    def ids(text):
        return captioner.caption_ids(text, captioner.default_prompt)

    clauses = [[ids("a dog"), ids("a photo"), ids("the photo")[:-1]], [ids("a dog")]]
    fit = {"one": 1.0, "one, a dog": 2, "one, a photo": 3, "one, the photo": 9}
    fit |= {"two": 5, "two, a dog": 4}
    encoder = SimpleNamespace(
        embed_texts=lambda texts: torch.tensor([[fit[text]] for text in texts]),
        embed_images=lambda paths: torch.ones(len(paths), 1),
    )
    found = enrich(captioner, photos[:2], ["one", "two"], lambda *_: clauses, ",", encoder)
    assert found == ["one, a photo", "two"]
