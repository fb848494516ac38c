import os
import subprocess
import sys
import venv
from functools import partial
from pathlib import Path

import pytest
import torch

from richcap import losses
from richcap.losses import hybrid_loss, mle_loss, reverse_subset, smile_loss
from richcap.training.loss_identity import identify_loss


def test_the_same_loss_has_one_identity_however_it_is_written():
    assert identify_loss(partial(hybrid_loss, lam=0)) == identify_loss(smile_loss)
    assert identify_loss(partial(hybrid_loss, lam=1.0)) == identify_loss(mle_loss)


def test_the_ablations_are_systems_of_their_own():
    options = [{}, {"subset": reverse_subset}, {"first_token_mle": False}]
    systems = [identify_loss(partial(hybrid_loss, lam=0, **o))["system"] for o in options]
    assert systems == ["smile", "smile_reverse_subset", "smile_no_first_token"]


def cell(source):
    namespace = {"__name__": "__main__", "mle_loss": mle_loss, "torch": torch}
    exec(source, namespace)
    return identify_loss(namespace["loss"])["code"]


SOURCE = """
weight, table = 2, torch.ones(2000)
def helper(x, power=1): return weight * x ** power + table.sum()
class Scale:
    def __init__(self, by): self.by = by
    def __call__(self, x): return self.by * x
scale = Scale(7)
import numpy, types
class Config: lam = 0.5
mine, array = types.ModuleType("mine"), numpy.zeros(3000)
mine.factor = 9
def loss(logits, labels): return scale(helper(mle_loss(logits, labels))) + 3 + extra()
def extra(): return Config.lam * mine.factor * array.sum()
"""


def test_editing_anything_that_a_loss_reads_changes_its_identity():
    edits = [("= 2,", "= 4,"), ("power=1", "power=2"), ("+ 3", "- 3"), ("+ table", "- table")]
    edits += [("(2000)", "(2000); table[1000] = 0"), ("Scale(7)", "Scale(8)"), ("by * x", "by / x")]
    edits += [("0.5", "0.05"), ("= 9", "= 10"), ("(3000)", "(3000); array[1500] = 1")]
    assert cell(SOURCE) == cell(SOURCE)
    assert len({cell(SOURCE), *(cell(SOURCE.replace(*edit)) for edit in edits)}) == 1 + len(edits)


@pytest.mark.whole
def test_a_loss_is_the_same_where_torch_comes_from_outside_the_environment(tmp_path):
    """As it does with `pip install --user` or `--system-site-packages`."""
    venv.create(tmp_path, symlinks=True)
    program = "from richcap.losses import *; from richcap.training.loss_identity import *\n"
    program += "print(identify_loss(smile_loss)['code'])"
    folders = [str(Path(losses.__file__).parents[1]), *filter(None, sys.path)]
    options = {"env": os.environ | {"PYTHONPATH": os.pathsep.join(folders)}, "text": True}
    found = subprocess.check_output([tmp_path / "bin" / "python", "-c", program], **options)
    assert found.strip() == identify_loss(losses.smile_loss)["code"]
