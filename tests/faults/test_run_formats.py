"""Today's run folders stay readable, and a later richcap's are refused by name.

tests/fixtures holds a run of support/tiny_models.py's SmolVLM in format 1, and the checkpoint of
its second step. They stand for what people have on disk, so they are never made again.
"""

import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from richcap import cli
from richcap.analysis.systems import read_system
from richcap.data import read_results, write_csv
from richcap.experiment import Experiment, report
from richcap.files import write_json
from richcap.losses import mle_loss
from richcap.metrics import DEFAULT, score_captions
from richcap.models.adapters import add_adapter, load_adapter, trained_weights
from richcap.models.decoding import Decoding, write_captions
from richcap.models.loading import load_captioner
from richcap.runs import FORMAT, claim_run, open_run
from richcap.settings import Settings
from richcap.training.loop import train
from richcap.training.objective import CaptionObjective, Example
from richcap.training.schedule import Schedule
from support.manual import CHECKOUT, run_notebook

FIXTURES = Path(__file__).parents[1] / "fixtures"
REFERENCES = {f"{n}.png": [f"a photo {n}", f"the photo {n}"] for n in (6, 7, 8)}
REFUSAL = f"from-the-future has format {FORMAT + 1}; upgrade richcap"


def test_a_run_of_format_1_opens_loads_and_scores(tiny_folder, photos):
    run = open_run(FIXTURES / "run_format_1")
    assert (run.label, run.guidance, run.history[-1]["step"]) == ("mle", 0, 120)
    assert run.captions == read_results(run.folder) == read_system(run.folder).captions
    assert report.scores_of(run).corpus == pytest.approx(run.metrics)
    again = score_captions(run.captions, REFERENCES)
    assert again.corpus == pytest.approx({name: run.metrics[name] for name in DEFAULT})
    assert again.signature.items() <= report.scores_of(run).signature.items()

    captioner = load_captioner(tiny_folder("smolvlm"), "float32")
    load_adapter(captioner, run.adapter)
    loaded = {name: weight.cpu() for name, weight in trained_weights(captioner.model).items()}
    torch.testing.assert_close(loaded, load_file(run.adapter), atol=0, rtol=0)
    assert write_captions(captioner, photos[:1], decoding=Decoding(max_tokens=2))


def test_a_checkpoint_of_format_1_resumes(tiny_folder, photos, tmp_path):
    path = Path(shutil.copy(FIXTURES / "checkpoint_format_1.pt", tmp_path))
    saved = torch.load(path, weights_only=True)
    captioner = load_captioner(tiny_folder("smolvlm"), "float32")
    add_adapter(captioner, rank=1)
    objective, examples = CaptionObjective(captioner, mle_loss), [Example(photos[0], "go", ["a"])]

    assert train(objective, examples, Schedule(2, 1, 1e-2), checkpoint=path) == saved["history"]
    restored = {name: weight.cpu() for name, weight in trained_weights(objective).items()}
    torch.testing.assert_close(restored, saved["weights"], atol=0, rtol=0)
    assert len(train(objective, examples, Schedule(3, 1, 1e-2), checkpoint=path)) == 4


@pytest.fixture
def newer(tmp_path):
    folder = shutil.copytree(FIXTURES / "run_format_1", tmp_path / "from-the-future")
    write_json(folder / "manifest.json", {"format": FORMAT + 1})
    write_json(folder / "scores.json", ["laid out", "in another way"])
    return folder


@pytest.mark.parametrize("door", [open_run, read_results, read_system, load_captioner])
def test_a_newer_run_is_refused_by_name(door, newer):
    with pytest.raises(ValueError, match=REFUSAL):
        door(newer)


def test_a_newer_run_is_neither_started_from_nor_scored(newer, tmp_path, capsys):
    with pytest.raises(ValueError, match=REFUSAL):
        Experiment(Settings.create(start=str(newer)))
    rows = [[id, text] for id, texts in REFERENCES.items() for text in texts]
    write_csv(tmp_path / "references.csv", ["image_id", "caption"], rows)
    scoring = ["score", str(FIXTURES / "run_format_1"), str(tmp_path / "references.csv")]
    for arguments in (["score", str(newer), scoring[2]], [*scoring, "--against", str(newer)]):
        assert cli.main(arguments) == 1
        assert REFUSAL in capsys.readouterr().err


def test_a_newer_unfinished_run_is_not_built_over(tmp_path):
    with claim_run(tmp_path, "run", {}, {}) as run:
        write_json(run.folder / "manifest.json", {"format": FORMAT + 1})
    with pytest.raises(ValueError, match="upgrade richcap"), claim_run(tmp_path, "run", {}, {}):
        pass


@pytest.mark.slow
@pytest.mark.parametrize(
    ("notebook", "parameter", "prefix"),
    [
        ("04_hybrid", "start", ""),
        ("11_error_analysis", "results", ""),
        ("11_error_analysis", "results", "named="),
        ("12_your_photos", "run", ""),
    ],
)
def test_the_notebooks_refuse_a_newer_run(notebook, parameter, prefix, newer, data, tmp_path):
    given = {parameter: f"{prefix}{newer}", "output_dir": str(tmp_path / "out")}
    given |= {"photos" if parameter == "run" else "data": str(data)}
    with pytest.raises(ValueError, match=REFUSAL):
        run_notebook(CHECKOUT / "notebooks" / f"{notebook}.ipynb", given)
