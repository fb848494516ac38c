"""The whole study, on small random models."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from safetensors.torch import load_file, save_file

from richcap.data import DataError, Record, write_csv
from richcap.data.datasets import longest_captions
from richcap.models.encoders import Encoder
from richcap.parameters import ParameterError
from richcap.plots.study import frontier, trend_lines
from richcap.study import export, systems, tables, verdicts
from richcap.study.baselines import baselines, human
from richcap.study.settings import StudySettings
from richcap.study.study import Study

pytestmark = pytest.mark.whole


@pytest.fixture
def study(tiny_settings):
    def build(**changes):
        given = tiny_settings | {"lams": 0.5, "longest": 0.5, "guidance": 2}
        return Study(StudySettings.create(**given | changes))

    return build


def labelled(data, folder, names):
    folder.mkdir()
    for name in names:
        shutil.copy(data / name, folder)
    rows = [[name, text] for name in names for text in ("a dog", "a cat")]
    write_csv(folder / "metadata.csv", ["file_name", "text"], rows)
    labels = folder.with_suffix(".json")
    labels.write_text(json.dumps({name: ["bench"] for name in names}))
    return {"object_photos": folder, "objects": labels}


def all_results(study):
    sweep = [systems.trained(study, study.at(lam)) for lam in study.settings.lams]
    ours = [systems.faithful(study, seed) for seed in study.seeds]
    others = [systems.forced(study, sweep[-1]), *baselines(study)]
    return study.results(*sweep, *ours, systems.dial(study, ours[0], 0.5), *others)


def test_tables_and_figures_are_rebuilt_with_no_model(study, data, tmp_path, monkeypatch):
    given = labelled(data, tmp_path / "labelled", ["6.png", "7.png"]) | {"seeds": 2}
    first = tables.tidy(all_results(study(**given)))
    assert len(list((tmp_path / "runs").glob("mle-*"))) == 2  # one for each seed

    monkeypatch.setattr("richcap.models.loading.borrow_captioner", None)
    monkeypatch.setattr("richcap.experiment.building.borrow_captioner", None)
    monkeypatch.setattr("richcap.metrics.score_perplexity", None)
    monkeypatch.setattr(Encoder, "embed_texts", None)
    results = all_results(study(**given))
    table = tables.tidy(results)
    pd.testing.assert_frame_equal(table, first)
    assert set(table[table.shares_scorer].system) == {"capenrich_templates"}
    assert set(table[table.object_recall.notna()].data) == {"labelled"}
    assert len(verdicts.on_our_method(results)) == 6

    figures = {"trend": trend_lines(table, "$x$ <b>"), "frontier": frontier(table, "title")}
    export.export(tmp_path / "out", tables.paper_tables(table), figures)
    saved = pd.read_csv(tmp_path / "out" / "table_2.csv").set_index(["lam", "source"])
    assert saved.length[0.5, "reported"] == 10.578
    assert saved.length[0.5, "ours"] == round(study().at(0.5).metrics["length"], 3)
    assert "recall\\_1" in (tmp_path / "out" / "table_1.tex").read_text()
    assert "$x$ <b>" in "".join(
        ElementTree.parse(tmp_path / "out" / "trend.svg").getroot().itertext()
    )


def test_the_scorer_has_no_hand_in_our_method(study, tiny_folder, tmp_path):
    scorer = shutil.copytree(tiny_folder("siglip"), tmp_path / "another scorer")
    weights = {name: -weight for name, weight in load_file(scorer / "model.safetensors").items()}
    save_file(weights, scorer / "model.safetensors", {"format": "pt"})
    one, other = study(), study(scorer=str(scorer))
    ours, again = (systems.faithful(each).base for each in (one, other))
    assert ours != again and ours.captions == again.captions
    assert ours.adapter.read_bytes() == again.adapter.read_bytes()


def test_the_ends_of_the_dial_are_mle_and_faithful(study, tmp_path):
    study = study(further_lr=0.05)
    mle, ours = study.at(1), systems.faithful(study)
    ends = [study.score(systems.dial(study, ours, end), study.test).run.captions for end in (0, 1)]
    assert ends == [mle.captions, ours.base.captions] and ends[0] != ends[1]

    export.export_adapters(tmp_path / "out", study, ours)
    halves, whole = (
        load_file(tmp_path / "out" / "faithful.safetensors"),
        load_file(ours.base.adapter),
    )
    assert all(halves[name].equal(weight.half()) for name, weight in whole.items())
    assert json.loads((tmp_path / "out" / "dial.json").read_text())["guidance"] == 2


def test_a_persons_caption_is_not_scored_against_itself(study):
    study = study()
    assert study.score(human(study), study.test).scores.corpus["bleu1"] < 0.9


def test_labelled_photos_that_were_trained_on_are_refused(study, data, tmp_path):
    study = study(**labelled(data, tmp_path / "labelled", ["0.png", "7.png"]))
    with pytest.raises(DataError, match="was trained on 1 of the test photos: 0.png"):
        study.results(systems.trained(study, study.at(1)))


def test_the_longest_captions_are_chosen_over_all_photos_and_ties_stay():
    captions = [["a b c d", "a"], ["a b", "a"], ["a b c .", "x y z"]]
    records = [Record(str(n), Path(), texts, "train") for n, texts in enumerate(captions)]
    assert [r.captions for r in longest_captions(records, 0.3)] == [["a b c d"], captions[2]]
    assert [r.captions for r in longest_captions(records, 0.01)] == [["a b c d"]]
    assert longest_captions(records, 1) == records


@pytest.mark.parametrize("lams", ["0.1, 0.5", "0.5 0.1 1", [0.1, 0.5, 0.5]])
def test_a_sweep_always_has_both_ends(lams):
    assert StudySettings.create(lams=lams).lams == (1, 0.5, 0.1, 0)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"lams": "0.5, 2"}, "less than or equal to 1"),
        ({"lams": 1}, "at least one lam between"),
        ({"java_scores": "spcie"}, "'meteor' or 'spice'"),
        ({"preset": "small", "object_photos": "."}, "needs `objects`"),
        ({"reference": True}, "not for the toy"),
    ],
)
def test_a_bad_parameter_is_named(given, cause):
    with pytest.raises(ParameterError, match=cause):
        StudySettings.create(**given)


def test_with_one_caption_a_photo_two_baselines_are_left_out(study, data, capsys):
    lines = (data / "metadata.csv").read_text().splitlines()
    (data / "metadata.csv").write_text("\n".join(line for line in lines if "script" not in line))
    assert [system.name for system in baselines(study())] == ["capenrich_templates"]
    assert capsys.readouterr().out.count("left out") == 2


def test_rows_stay_apart_and_whole_whatever_the_folders_are_called(study, data, tmp_path):
    study().at(1)
    (tmp_path / "other").mkdir()
    given = labelled(data, tmp_path / "other" / "renamed", ["6.png", "7.png"])
    study = study(data=data.rename(tmp_path / "renamed"), **given)
    table = tables.tidy(study.results(systems.trained(study, study.at(1))))
    assert tables.by_system(table).test_photos["MLE"] == 3
    assert tables.by_system(table, labelled=True).test_photos["MLE"] == 2
