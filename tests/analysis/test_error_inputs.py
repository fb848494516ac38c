"""From notebook 11's parameters to its analyses, and to the committed table."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from richcap import reference
from richcap.analysis import counts, folders, inputs, read_system
from richcap.analysis.settings import AnalysisSettings
from richcap.describe import Captioned, Captions
from richcap.files import write_json
from richcap.metrics import Scores, score_cut_off
from richcap.metrics.scores import Score
from richcap.parameters import ParameterError
from richcap.runs import claim_run

NOTEBOOK = Path(__file__).parents[2] / "notebooks" / "11_error_analysis.ipynb"


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_json(Path("references.json"), {id: ["a brown dog"] * 3 for id in ("1.jpg", "2.jpg")})
    write_json(Path("old.json"), {"1.jpg": "a dog", "2.jpg": "a dog"})
    write_json(Path("new_results.json"), {"1.jpg": "a brown dog", "2.jpg": "a dog and a car"})
    write_json(Path("objects.json"), {"1.jpg": ["dog"], "2.jpg": ["dog"]})
    return {"data": "references.json", "results": "old.json, new_results.json"}


def save_run(folder, name, **scores):
    with claim_run(folder, name, {}, {}) as run:
        run.save_captions({"1": "a dog runs", "2": "a dog"})
        others = {name: Score.mean("", values) for name, values in scores.items()}
        (score_cut_off({"1": True, "2": False}) | Scores("12", others)).save(
            run.folder / "scores.json"
        )
        run.finish({})
    return run.folder


def test_only_the_parts_with_input_run_and_counts_are_saved(files, tmp_path, monkeypatch):
    monkeypatch.setattr(reference, "reference_dir", lambda: tmp_path)
    settings = AnalysisSettings.create(**files, objects="objects.json")
    analysis = inputs.with_references(settings)
    assert inputs.without_references(settings, analysis) is inputs.with_articles(settings) is None
    assert [photo.id for photo in analysis.having("new", "false object")] == ["2.jpg"]
    for _ in range(2):
        inputs.save_as_reference(settings, analysis, None)
    table = counts.count_table(counts.reference_counts()["references, against labels"])
    assert table.equals(counts.count_table(counts.count_errors(analysis)))
    assert len(pd.read_csv("errors.csv")) == 12 and "dog" not in Path("errors.csv").read_text()


def test_other_captions_get_another_folder(files):
    settings = [AnalysisSettings.create(**files | r) for r in ({}, {}, {"results": "old.json"})]
    first, same, other = (inputs.report_folder(s, [inputs.with_references(s)]) for s in settings)
    assert first == same != other


def test_a_run_tells_what_was_cut_and_which_article_was_found(tmp_path):
    plain = save_run(tmp_path, "hybrid-0.5", recall_1=[1, 0])
    retrieved = save_run(tmp_path, "cian-ours_retrieved", recall_1=[1, 0], ap=[1, 0.5])
    assert read_system(plain).was_cut == {"1": True, "2": False}
    assert read_system(plain).found_article == {}  # its recall is self-retrieval
    assert read_system(retrieved).found_article == {"1": True, "2": False}
    settings = AnalysisSettings.create(results=f"{plain},{retrieved},again={plain}")
    assert list(settings.results) == ["hybrid 0.5", "ours retrieved", "again"]


def test_own_photos_go_by_path_name_or_stem(tmp_path):
    names = ["a.jpg", "trip/b.png", "trip/c.png", "home/c.png"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (8, 8)).save(tmp_path / name)

    def paths(*ids):
        write_json(tmp_path / "mine.json", dict.fromkeys(ids, "a dog"))
        settings = AnalysisSettings.create(photos=tmp_path, photo_results=tmp_path / "mine.json")
        return [photo.path for photo in inputs.without_references(settings, None).photos]

    assert paths("a", "b.png", "trip/c.png") == [tmp_path / name for name in names[:3]]
    with pytest.raises(ValueError, match="No photo goes by these ids: c.png"):
        paths("c.png")


def test_own_photos_are_captioned_and_an_unreadable_one_is_left_out(tmp_path, monkeypatch, capsys):
    Image.new("RGB", (8, 8)).save(tmp_path / "good.jpg")
    (tmp_path / "bad.jpg").write_text("no photo")
    good = Captioned("good.jpg", tmp_path / "good.jpg", "a dog runs", cut_off=True)
    written = Captions([Captioned("bad.jpg", tmp_path / "bad.jpg", skipped="no image"), good])
    monkeypatch.setattr(folders, "caption_systems", lambda _: {"mle": written})
    here = inputs.without_references(AnalysisSettings.create(photos=tmp_path), None)
    assert here.verdicts["mle"]["good.jpg"].kinds == ["cut off"]
    saved = folders.analyse_folder(tmp_path, {"mle": read_system(written.save(tmp_path / "a.csv"))})
    assert [photo.id for photo in here.photos + saved.photos] == ["good.jpg"] * 2
    assert capsys.readouterr().out.count("cannot be read: bad.jpg") == 2


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"results": "old.json,gone.json"}, "gone.json does not exist"),
        ({"results": "old.json,old.json"}, "Two systems are called 'old'"),
        ({"photo_results": "old.json"}, "needs `photos`"),
        ({"objects": "objects.json"}, "need `data`"),
        ({"data": "references.json"}, "Give `results` with your `data`"),
        ({"reference": True}, "for real data"),
    ],
)
def test_parameters_that_do_not_fit(files, given, cause):
    with pytest.raises(ParameterError, match=cause):
        AnalysisSettings.create(**given)


@pytest.mark.notebook
def test_the_notebook_reads_outside_results_with_no_photos(files, tmp_path):
    options = [word for name, value in files.items() for word in ("-p", name, value)]
    command = ["papermill", NOTEBOOK, "run.ipynb", *options, "-p", "output_dir", "out"]
    done = subprocess.run([sys.executable, "-m", *command], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    (folder,) = (tmp_path / "out").iterdir()  # no run was built
    assert sorted(path.name for path in folder.iterdir()) == ["cases.csv", "report.html"]
    assert "Not judged: generic" in str(json.loads(Path("run.ipynb").read_text())["cells"])
