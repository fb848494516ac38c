"""Run folders, through whole experiments with small random models."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import pytest
from PIL import Image

from richcap.data import read_results
from richcap.data.datasets import training_text
from richcap.experiment import Experiment, building, report
from richcap.experiment.scoring import Scorer
from richcap.losses import hybrid_loss, mle_loss, smile_loss
from richcap.plots.curves import training_curves
from richcap.plots.gallery import caption_gallery
from richcap.runs import claim_run, open_run
from richcap.settings import Settings

pytestmark = pytest.mark.whole


@pytest.fixture
def experiment(tiny_settings):
    return lambda **changes: Experiment(Settings.create(**tiny_settings | changes))


def files_of(run):
    return {path.name: path.read_bytes() for path in run.folder.glob("[!.]*")}


def test_a_run_leaves_its_files_and_is_reused_without_a_model(experiment, monkeypatch):
    run = experiment().train(partial(hybrid_loss, lam=0.5))
    manifest = run.manifest
    assert (manifest["format"], manifest["settings"]["lam"], run.label) == (1, 0.5, "hybrid 0.5")
    assert manifest["recipe"]["start"]["run"].startswith("mle-") and manifest["packages"]["torch"]
    assert read_results(run.folder / "captions.json") == run.captions
    assert sorted(run.captions) == ["6.png", "7.png", "8.png"]
    names = {"length", "distinct_words", "recall_1", "recall_5", "image_text_score", "perplexity"}
    assert names | {"bleu4", "rouge_l", "cider", "cut_off"} <= set(run.metrics)
    assert report.scores_of(run).corpus == run.metrics

    before = files_of(run)
    monkeypatch.setattr(building, "borrow_captioner", None)
    assert experiment(micro_batch=1).train(partial(hybrid_loss, lam=0.5)) == run
    assert files_of(run) == before

    assert len(training_curves({"hybrid": run.history}).axes[3].lines[0].get_xdata()) == 3
    page = caption_gallery(experiment().splits["test"], {"<b>": run.captions}).data
    assert "&lt;script&gt;" in page and not any(raw in page for raw in ("<script", "<b>", "$x$"))


def test_any_change_gets_a_new_folder_and_one_mle_run_serves_every_lam(experiment, data):
    first = experiment().mle()
    before = files_of(first)
    assert experiment(lam=0.1, lr=1e-2, epochs=3).mle() == first
    assert experiment(data=shutil.copytree(data, data.with_name("moved"))).mle() == first

    runs = [first, *(experiment(**c).mle() for c in [{"seed": 1}, {"mle_lr": 1e-2}, {"beams": 1}])]
    table = data / "metadata.csv"
    table.write_text(table.read_text().replace("Photo 8", "Photo eight"))
    runs.append(experiment().mle())
    Image.new("RGB", (60, 60), "red").save(data / "0.png")
    runs.append(experiment().mle())
    assert len({run.folder for run in runs}) == 6
    assert files_of(first) == before


def test_step_0_is_validated_only_if_the_starting_run_did_not_end_on_the_same_test(
    experiment, monkeypatch, tmp_path
):
    mle, calls, validation = experiment().mle(), [], Scorer.validation
    monkeypatch.setattr(Scorer, "validation", lambda *a: calls.append(1) or validation(*a))

    def validated(guidance=0.0, start=mle, **changes):
        calls.clear()
        further = experiment(start=str(start.folder), validations=1, **changes)
        return further.train(partial(hybrid_loss, lam=0.5), guidance=guidance), len(calls)

    inherited, count = validated()
    assert count == 1
    best, _ = validated(keep="cider")
    for change in [{"beams": 1}, {"guidance": 1.0}, {"start": best}]:
        assert validated(**change)[1] == 2
    monkeypatch.setattr(building, "inherited_validation", lambda *_: {})
    plain, count = validated(output_dir=tmp_path / "plain")
    assert count == 2 and plain.history[0] == inherited.history[0]


def test_one_persons_scores_are_remembered_until_a_caption_changes(experiment, monkeypatch):
    test, scorer = experiment().splits["test"], experiment().scorer
    expected = scorer.test({photo.id: photo.captions[0] for photo in test}, test).corpus
    scores = scorer.one_person(test)
    assert scores == {name: expected[name] for name in ("length", "distinct_words", "recall_1")}
    assert scorer.one_person([replace(r, captions=["one"]) for r in test])["length"] == 1
    monkeypatch.setattr(scorer.encoder, "embed_texts", None)
    assert scorer.one_person(test) == scores


def test_the_starting_run_is_a_parameter(experiment):
    smile = experiment().train(smile_loss)
    later = experiment(start=str(smile.folder)).train(mle_loss)
    assert later.manifest["recipe"]["start"]["run"] == smile.folder.name
    assert later.history[0]["cider"] == smile.history[-1]["cider"]
    assert experiment(start="pretrained").train(smile_loss).manifest["recipe"]["start"] is None
    with pytest.raises(FileNotFoundError, match="is not a run's folder"):
        experiment(start="mel")


def test_a_new_start_trains_as_long_as_the_mle_run_unless_told_otherwise(experiment):
    def schedule(**given):
        run = experiment(mle_epochs=2, start="paper", **given).train(partial(hybrid_loss, lam=0.5))
        return [run.manifest["recipe"]["schedule"][name] for name in ("epochs", "lr")]

    assert (schedule(), schedule(lr=1e-3)) == ([2, 5e-4], [2, 1e-3])


def test_a_run_is_not_tested_on_photos_that_its_ancestors_trained_on(experiment, data):
    first = experiment().mle()
    second = experiment(start=str(first.folder), train_photos=1).train(smile_loss)
    table = data / "metadata.csv"
    text = table.read_text().replace("train", "TEST").replace("test", "train")
    table.write_text(text)
    with pytest.raises(ValueError, match="was trained on 4 of the test photos"):
        experiment(start=str(second.folder)).train(smile_loss)


def test_a_wrong_language_model_fails_before_training(experiment, tiny_folder, monkeypatch):
    monkeypatch.setattr(building, "train", None)
    with pytest.raises(OSError, match="Cannot load the model 'siglip"):
        experiment(language_model=str(tiny_folder("siglip"))).mle()


def test_keep_picks_the_weights_that_validated_best(experiment, monkeypatch):
    chosen, seen = experiment(epochs=2, keep="recall_1"), {}
    chosen.mle()
    monkeypatch.setattr(building, "inherited_validation", lambda *_: {})
    recalls = iter([0.9, 0.1, 0.7, 0.2, 0.3])
    monkeypatch.setattr(chosen.scorer, "validation", lambda *_: {"recall_1": next(recalls)})
    save = building.save_adapter

    def remember(captioner, path):
        save(captioner, path)
        seen[path.stem] = path.read_bytes()

    monkeypatch.setattr(building, "save_adapter", remember)
    run = chosen.train(smile_loss)
    assert run.adapter.read_bytes() == seen["unfinished-2"] != seen["unfinished-4"]
    assert not list(run.folder.glob("unfinished*"))


def test_a_run_killed_while_scoring_is_not_trained_again(experiment, monkeypatch, tmp_path):
    expected = experiment(output_dir=tmp_path / "unbroken").mle()
    killed = experiment()
    monkeypatch.setattr(killed.scorer, "test", None)
    with pytest.raises(TypeError):
        killed.mle()
    with pytest.raises(ValueError, match="is unfinished"):
        open_run(tmp_path / "runs" / expected.folder.name)
    monkeypatch.setattr(building, "train", None)
    resumed = experiment().mle()
    assert (resumed.metrics, resumed.history) == (expected.metrics, expected.history)


def test_a_new_loss_is_one_function(experiment):
    def doubled(logits, labels):
        return 2 * mle_loss(logits, labels)

    plain, run = experiment().mle(), experiment().train_pretrained(doubled)
    assert run.label == "doubled"
    assert run.history[1]["loss"] == pytest.approx(2 * plain.history[1]["loss"], rel=1e-5)


def test_reference_rows_replace_their_earlier_selves(experiment, monkeypatch, tmp_path):
    monkeypatch.setattr("richcap.reference.reference_dir", lambda: tmp_path)
    mle, smile = experiment().mle(), experiment().train(smile_loss)
    report.save_as_reference(experiment().splits["test"], mle)
    report.save_as_reference(experiment().splits["test"], mle, smile)
    table = report.reference_table()
    assert table[["system", "lam"]].to_numpy().tolist() == [["mle", 1.0], ["smile", 0.0]]
    assert table.cider[1] == pytest.approx(smile.metrics["cider"], abs=1e-3)


def test_the_toys_captioner_refuses_real_photos(data):
    with pytest.raises(ValueError, match="use `-p preset small`"):
        Experiment(Settings.create(data=data))


def test_of_several_claims_on_one_run_one_builds_it(tmp_path):
    def build(_):
        with claim_run(tmp_path, "run", {}, {}) as run:
            built = not run.finished
            run.save_captions({"42": "a", "007": "b"})
            run.finish({"length": 1.0, "undefined": float("nan")})
            return built

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(build, range(4))) == 1
    run = open_run(next(tmp_path.iterdir()))
    assert run.metrics == {"length": 1.0}
    rows = json.loads((run.folder / "captions.json").read_text())
    assert [row["image_id"] for row in rows] == [42, "007"]

    (run.folder / "manifest.json").write_text('{"format": 99}')
    with pytest.raises(ValueError, match="has format 99"):
        open_run(run.folder)


def test_training_text_is_lower_case_without_sentence_marks():
    assert training_text('A man \'s "Big" dog , 2.5 ft tall .') == "a man's big dog, 2.5 ft tall"
    assert len(training_text("word " * 50).split()) == 30


def test_validating_less_often_changes_neither_the_weights_nor_the_run(experiment, tmp_path):
    often = experiment().mle()
    seldom = experiment(validations=1, output_dir=tmp_path / "other").mle()
    assert often.folder.name == seldom.folder.name
    assert often.adapter.read_bytes() == seldom.adapter.read_bytes()
    assert len([row for row in seldom.history if "cider" in row]) == 2
    choosing = [experiment(keep="cider", validations=n).train(smile_loss) for n in (1, 2)]
    assert choosing[0] != choosing[1]
