import re
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
import torch

from richcap.data.scenes import WORDS as KINDS
from richcap.data.scenes import make_scene
from richcap.lesson.panels import caption_panels
from richcap.lesson.pocket import VOCABULARY, PocketCaptioner
from richcap.lesson.settings import LessonSettings
from richcap.lesson.words import WORDS, encode, fit_table
from richcap.losses import hybrid_loss
from richcap.parameters import ParameterError

TEACHING = (Path(__file__).parents[2] / "docs" / "teaching.md").read_text(encoding="utf-8")


def test_an_unknown_word_is_named():
    with pytest.raises(ValueError, match="'green'"):
        encode(["a green circle"])


@pytest.mark.parametrize("given", [{"seed": -1}, {"seed": "x"}, {"preset": "small"}, {"sed": 1}])
def test_a_bad_parameter_is_refused(given):
    with pytest.raises(ParameterError, match=next(iter(given))):
        LessonSettings.create(**given)


def test_the_captioner_reads_the_picture_and_never_the_word_that_it_predicts():
    torch.manual_seed(0)
    model = PocketCaptioner().eval()
    seen = model.eye(torch.randn(2, 3, 64, 64))
    labels = encode(["a red circle", "a blue circle"], VOCABULARY)
    first, second = model(seen[[0, 0]], labels)
    assert torch.allclose(first[:2], second[:2], atol=1e-6)
    assert not torch.allclose(first[2], second[2], atol=1e-6)
    assert not torch.allclose(*model(seen, labels[[0, 0]]), atol=1e-6)


def test_panels_strike_out_only_false_details_and_keep_markup_as_text():
    scene = make_scene("any")
    false = next(word for word in KINDS["colour"] if word != scene["colour"])
    captions = {0.5: {"any": f"a {false} {scene['shape']} <script>"}}
    scores = pd.DataFrame({"length": [4.0], "false_details": [0.5]}, index=[0.5])
    html = caption_panels(captions, scores, ["any"]).data
    assert re.findall("<s>(.*?)</s>", html) == [false]
    assert "&lt;script&gt;" in html and "<script>" not in html


def at_the_second_word(reference, lam):
    """The library's loss and pushes there, with the lesson's weights."""
    z = torch.tensor([8.0, 1, 6, 1, 1, 1, 1, 1]).log().requires_grad_()
    labels = encode([reference])
    sure = 50.0 * torch.eye(8)[labels]  # no loss at the other positions
    logits = torch.cat([sure[:, :1], z[None, None], sure[:, 2:]], dim=1)
    loss = hybrid_loss(logits, labels, lam) * labels.numel()
    return loss.item(), dict(zip(WORDS, (-torch.autograd.grad(loss, z)[0]).tolist(), strict=True))


def test_the_pencil_answers_are_the_librarys():
    loss, push = at_the_second_word("a circle on sand", lam=0)
    _, mixed = at_the_second_word("a circle", lam=0.25)
    found = [round(loss, 2), push["on"], abs(push["red"]), mixed["red"], mixed["blue"]]
    printed = re.findall(r"\*\*(-?[\d.]+)\*\*", TEACHING)[:5]
    assert found == pytest.approx([*map(float, printed)], abs=1e-5)


def test_a_detail_that_one_reference_in_a_hundred_has_ties_at_lam_one_in_99():
    table = fit_table(99 * ["a circle"] + ["a red circle"], partial(hybrid_loss, lam=1 / 99), 600)
    assert table.loc["a", "red"] == pytest.approx(0.5, abs=0.02)


def test_the_timing_plan_fills_fifty_minutes():
    spans = re.findall(r"^\| (\d+)–(\d+) ", TEACHING, flags=re.M)
    starts, ends = zip(*spans, strict=True)
    assert starts == ("0", *ends[:-1]) and ends[-1] == "50"


@pytest.mark.notebook
def test_the_answers_in_code_hold():
    snippets = re.findall(r"```python\n(.*?)```", TEACHING, flags=re.S)
    assert snippets and all("assert" in snippet for snippet in snippets)
    for snippet in snippets:
        exec(snippet, {})
