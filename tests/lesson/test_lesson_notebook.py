"""The lesson runs offline from nothing, on five seeds, whatever the student has written."""

import os
import subprocess
import sys

import nbformat
import pandas as pd
import pytest

from support.lesson import LESSON, save_copy

# The kernel runs this first. Its own messages go through ZeroMQ, which the hook does not see.
NO_NETWORK = """
import sys
network_calls = []
def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        network_calls.append(arguments)
        raise OSError("The network is off")
sys.addaudithook(refuse)
"""
LAST_CELL = "assert network_calls == []\nscores.to_csv('scores.csv')"
RIGHT = "return (labels[:, :, None] == torch.arange(vocab_size)).any(dim=1)"


@pytest.mark.notebook
@pytest.mark.parametrize(
    ("seed", "attempt", "verdict"),
    [
        (0, "return None", "Not tried yet."),
        (1, RIGHT, "Correct."),
        (2, RIGHT.replace("return ", "return ~"), "Not yet: inverted."),
        (3, "return no_such_name", "NameError"),
        (4, "return labels.clamp_(min=0)", "Not yet: wrong shape."),
    ],
    ids=["blank", "right", "inverted", "raises", "overwrites"],
)
def test_the_conclusions_hold_offline_from_an_empty_cache(seed, attempt, verdict, tmp_path):
    startup = tmp_path / "ipython" / "profile_default" / "startup"
    startup.mkdir(parents=True)
    (startup / "no_network.py").write_text(NO_NETWORK)
    cache = str(tmp_path / "cache")
    env = {"IPYTHONDIR": str(tmp_path / "ipython"), "RICHCAP_CACHE": cache, "HF_HOME": cache}
    save_copy(tmp_path / "lesson.ipynb", attempt, LAST_CELL)

    command = [sys.executable, *f"-m papermill lesson.ipynb run.ipynb -p seed {seed}".split()]
    done = subprocess.run(command, cwd=tmp_path, env=os.environ | env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()[-3000:]
    cells = nbformat.read(tmp_path / "run.ipynb", as_version=4).cells
    (exercise,) = (cell for cell in cells if "exercise" in cell.metadata.tags)
    assert verdict in str(exercise.outputs)
    assert f"Seed: {seed}." in str([cell.get("outputs") for cell in cells])
    assert not (tmp_path / "cache").exists()

    scores = pd.read_csv(tmp_path / "scores.csv", index_col=0).sort_index(ascending=False)
    mle, smile = scores.loc[1], scores.loc[0]
    assert scores.length.is_monotonic_increasing and smile.length > 3 * mle.length
    assert smile.true_details > 3 * mle.true_details
    assert mle.false_details < 0.03 and smile.false_details > 0.07
    assert scores.smile_loss.is_monotonic_decreasing and scores.mle_loss.is_monotonic_increasing


def test_the_committed_lesson_reads_without_a_kernel():
    saved = LESSON.read_text(encoding="utf-8")
    assert "application/vnd.jupyter.widget" not in saved
    assert "lam 1</b>" in saved and "lam 0</b>" in saved and "<s>" in saved
    assert "Not tried yet." in saved and "Preset: toy." in saved
