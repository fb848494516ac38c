"""Every notebook runs on the toy through papermill, and the toy shows what the notebooks say."""

import json
import os
import re
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

import pexpect
import pytest

from richcap.data import scenes
from richcap.experiment import Experiment
from richcap.losses import hybrid_loss
from richcap.metrics import score_details
from richcap.settings import Settings
from richcap.study.settings import StudySettings
from richcap.study.study import Study
from richcap.study.systems import faithful, mixed

FOLDER = Path(__file__).parents[1] / "notebooks"
NOTEBOOKS = sorted(path.name for path in FOLDER.glob("*.ipynb") if path.name[0].isdigit())
DOCUMENTED = "papermill 04_hybrid.ipynb -p lam 0.5 > run.ipynb"


@pytest.fixture(scope="module")
def output_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("outputs")


def in_terminal(command):
    """Type `command` in notebooks/. papermill behaves differently when it has a terminal."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    options = {"cwd": FOLDER, "env": os.environ | {"PATH": path}, "encoding": "utf-8"}
    command = f"bash -c {shlex.quote(command)}"
    return pexpect.run(command, timeout=1200, withexitstatus=True, **options)


def outputs_of(path):
    cells = json.loads(path.read_text(encoding="utf-8"))["cells"]
    return [output for cell in cells for output in cell.get("outputs", [])]


@pytest.mark.notebook
def test_the_documented_command_works_in_a_terminal_with_no_mle_run(output_dir, tmp_path):
    assert DOCUMENTED in (FOLDER.parent / "README.md").read_text(encoding="utf-8")
    ending = f"-p output_dir {output_dir} > {tmp_path / 'run.ipynb'}"
    shown, status = in_terminal(DOCUMENTED.replace("> run.ipynb", ending))
    assert status == 0, shown
    assert "hybrid 0.5 against mle" in str(outputs_of(tmp_path / "run.ipynb"))
    assert len(list(output_dir.glob("hybrid-0.5-*/metrics.json"))) == 1


@pytest.mark.notebook
@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_notebook_runs_cleanly(name, output_dir, tmp_path):
    command = [sys.executable, "-m", "papermill", FOLDER / name, tmp_path / name]
    if 'output_dir = \\"' in (FOLDER / name).read_text(encoding="utf-8"):
        command += ["-p", "output_dir", output_dir]
    if name.startswith(("05", "06")):  # the whole sweep would add minutes, and no code
        command += ["-p", "lams", "0.5", "-p", "tuning_photos", "50"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    outputs = outputs_of(tmp_path / name)
    assert any("image/png" in output.get("data", {}) for output in outputs)
    assert not [output["text"] for output in outputs if output.get("name") == "stderr"]


@pytest.mark.notebook
@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("lam 1.5", "lam = 1.5: Input should be less than or equal to 1"),
        ("lam nan", "lam = nan: Input should be a finite number"),
        ("lamda 0.5", "Unknown parameter 'lamda'. Did you mean 'lam'?"),
    ],
)
def test_a_bad_parameter_stops_the_notebook_before_any_work(option, cause, tmp_path):
    ending = f"-p output_dir {tmp_path / 'runs'} > {tmp_path / 'run.ipynb'}"
    shown, status = in_terminal(f"papermill 04_hybrid.ipynb -p {option} {ending}")
    assert status != 0 and cause in shown
    assert not (tmp_path / "runs").exists()


@pytest.mark.notebook
@pytest.mark.parametrize("seed", [0, 1, 2])
def test_on_the_toy_captions_lengthen_as_lam_falls_and_smile_invents(seed, output_dir):
    experiment = Experiment(Settings.create(seed=seed, output_dir=output_dir))
    mle = experiment.mle().metrics
    one, half, smile = (
        experiment.train(partial(hybrid_loss, lam=lam)).metrics for lam in (1, 0.5, 0)
    )
    assert max(mle["length"], one["length"]) < half["length"] < smile["length"]
    assert smile["length"] >= 2 * max(mle["length"], one["length"])
    assert smile["false_details"] >= 0.05
    assert smile["false_details"] > max(mle["false_details"], one["false_details"])


@pytest.mark.notebook
def test_on_the_toy_guidance_takes_away_false_details(output_dir):
    """One run makes only a dozen mistakes, and which ones depends on the processor's rounding.

    So we count over three seeds and 500 scenes, against the same weights with no guidance.
    """
    study = Study(StudySettings.create(output_dir=output_dir, tuning_photos=500))
    truth = {record.id: scenes.true_details(record.id) for record in study.val.records}

    def false_details(system):
        captions = {id: text for id, (text, _) in system.write(study.val).items()}
        return score_details(captions, truth, scenes.find_details).corpus["false_details"]

    methods = [faithful(study, seed) for seed in range(3)]
    for seed, method in enumerate(methods):
        mle, ours = study.at(1, seed).metrics, method.base.metrics
        assert ours["length"] >= 1.3 * mle["length"] and ours["recall_1"] > mle["recall_1"]
    unguided = [mixed(study, "unguided", method.base, richness=1) for method in methods]
    assert sum(map(false_details, methods)) < sum(map(false_details, unguided))


@pytest.mark.parametrize("name", NOTEBOOKS)
def test_a_committed_notebook_has_clean_outputs(name):
    outputs = outputs_of(FOLDER / name)
    assert outputs and (FOLDER / name).stat().st_size < 1.5e6
    assert not [o for o in outputs if o["output_type"] == "error" or o.get("name") == "stderr"]
    shown = json.dumps([{**o, "data": o.get("data", {}).get("text/plain")} for o in outputs])
    assert not re.search(r"(?<![\w.])/(home|root|tmp|opt|work|Users)/| left\\n|Warning", shown)
    assert "injected-parameters" not in (FOLDER / name).read_text(encoding="utf-8")
