"""The stages that run a model, on small random models of the real classes."""

import csv
import io
import json
import subprocess
import sys
import zipfile
from dataclasses import replace

import pytest
import torch
import transformers

from richcap.cian import Article, load_pipeline, read_archive, validate_submission
from richcap.cian.narration import narrator, prompts, reading, report, study
from richcap.cian.narration.names import NameTagger
from richcap.cian.narration.pipeline import Pipeline, cases_of
from richcap.cian.narration.settings import CaptionSettings
from richcap.cian.narration.stories import NO_MATCH, NO_PHOTO, NO_TEXT, NOTICES, Case
from richcap.cian.narration.summaries import Summariser, spread_windows, summarise
from richcap.cian.narration.systems import OURS, PAPER
from richcap.data import DataError
from richcap.losses import mle_loss
from richcap.models import encoders
from richcap.models.adapters import load_adapter
from richcap.models.decoding import Caption
from richcap.paths import project_root
from richcap.training.objective import CaptionObjective
from support.narration import Matcher, save_miniature, save_tiny_bart
from support.tiny_models import save_tiny_model

pytestmark = pytest.mark.whole

QUERIES = ["usual", "long", "empty", "stranger", "missing"]


@pytest.fixture(scope="module")
def given(tmp_path_factory):
    """The `paper` preset, on models of its classes."""
    folder = tmp_path_factory.mktemp("narration")
    return {
        "preset": "paper",
        "data": str(save_miniature(folder / "miniature")),
        "output_dir": str(folder / "outputs"),
        "model": str(save_tiny_model("qwen", folder / "qwen")),
        "summariser": str(save_tiny_bart(folder / "bart")),
        "precision": "float32",
        **{"summary_tokens": 12, "summary_beams": 2, "passage_words": 20, "lr": 0.003},
        **{"epochs": 1, "beams": 2, "samples": 2, "words": 2},
    }


@pytest.fixture(scope="module")
def pipeline(given):
    with pytest.MonkeyPatch.context() as patch:
        for module in (encoders, reading, study):
            patch.setattr(module, "load_encoder", lambda *_: Matcher())
        # With a token for each byte, lengths in words would take hundreds of steps.
        patch.setattr("richcap.cian.narration.writer.YARDSTICK", "a " * 9 + "a")
        yield Pipeline(CaptionSettings.create(**given, tagger=given["summariser"]))


@pytest.fixture
def scripted(pipeline, monkeypatch):
    """Answer each request with a set text, and record who was asked what."""

    def script(answers):
        calls = []

        def write(run, paths, asked, search):
            calls.extend((run, prompt) for prompt in asked)
            return [[Caption(answers[prompt.splitlines()[-1]], False)] for prompt in asked]

        monkeypatch.setattr(pipeline.writer, "write", write)
        return calls

    return script


def test_windows_cover_an_article_or_are_spread_over_it():
    ids = list(range(100))
    assert sum(spread_windows(ids, 40, most=5), []) == ids
    assert [(w[0], len(w)) for w in spread_windows(ids, 10, most=4)] == [(n, 10) for n in ids[::25]]


def test_batched_summaries_are_what_generate_writes_alone(given):
    bart = Summariser(given["summariser"], tokens=12, beams=2, precision="float32")
    model = transformers.BartForConditionalGeneration.from_pretrained(given["summariser"])
    texts = ["A short one.", "A much longer text, which needs no padding."]
    alone = []
    for text in texts:
        ids = bart.tokenizer(f"<s>{text}</s>", return_tensors="pt").input_ids
        written = model.generate(ids, **bart.options)
        alone.append(bart.tokenizer.decode(written[0], skip_special_tokens=True))
    assert bart._write(list(map(bart._ids, texts))) == alone and alone[0] != alone[1]


def test_summaries_skip_galleries_and_are_written_once(given, monkeypatch):
    read = []

    def write(self, pieces):
        read.extend(map(self.tokenizer.decode, pieces))
        return ["It rained. And then"] * len(pieces)

    monkeypatch.setattr(Summariser, "_write", write)
    slides = "Photos: FairA slide.Hide Caption 1 of 2 Photos: FairBig slide.Hide Caption 2 of 2"
    texts = [f"It was wet. {slides} " + "More rain. " * 25_000, "", "Short enough."]
    articles = [Article(str(n), "", text) for n, text in enumerate(texts)]
    for _ in range(2):
        found = summarise(articles, given["summariser"], tokens=13, windows=2)
        assert found == ["It rained.", "", "Short enough."]
    assert len(read) == 2 and "slide" not in "".join(read)


def test_a_submission_answers_every_query_and_counts_the_trouble(pipeline, tmp_path):
    stories = pipeline.submit(tmp_path / "submission.zip")
    assert (
        validate_submission(tmp_path / "submission.zip", QUERIES, pipeline.archive.articles) == []
    )
    assert [story.problem for story in stories] == ["", "", NO_TEXT, NO_MATCH, NO_PHOTO]
    assert [story.article and story.article.id for story in stories[:4]] == [
        "a0",
        "long",
        "empty",
        None,
    ]
    counts = study.count_outcomes(stories)
    assert counts["article_with_no_text"] == counts["unreadable_photo"] == 1


def test_the_merged_model_is_the_tuned_one(pipeline, given):
    run, path = pipeline.narrator("passages"), pipeline.material.test[0].path
    base, apart = (narrator.load_narrator(given["model"], None, "float32") for _ in range(2))
    load_adapter(apart, run.adapter)
    merged = narrator.load_narrator(given["model"], run, "float32")
    assert not any("lora" in name for name, _ in merged.named_parameters())
    example = narrator.Example(path, "Who?", ["Ada waves."])
    with torch.no_grad():
        losses = [CaptionObjective(m, mle_loss)([example]) for m in (base, apart, merged)]
    assert abs(losses[2] - losses[1]) < 1e-4 < 1e-2 < abs(losses[2] - losses[0])
    assert run.manifest["recipe"]["schedule"]["lora_b_ratio"] == 8


def test_an_adapter_that_bfloat16_would_round_away_is_not_merged(pipeline, given, capsys):
    settings = CaptionSettings.create(**given | {"precision": "bfloat16", "lr": 1e-5})
    examples = [narrator.Example(e.path, "Who?", e.captions) for e in pipeline.material.train]
    run = narrator.tune_narrator("faint", given["model"], examples, {}, settings)
    kept = narrator.load_narrator(given["model"], run, "bfloat16")
    assert "stays beside the weights" in capsys.readouterr().out
    assert any("lora" in name for name, _ in kept.named_parameters())


def test_no_match_is_described_by_the_untuned_model_with_no_names(pipeline, scripted):
    calls = scripted({prompts.VISIBLE: "The Paris fair of 1990. A red bus stands on a road."})
    [story] = pipeline.narrate([Case(pipeline.material.test[0].path, None)])
    assert story.text == f"{NOTICES[NO_MATCH]} A red bus stands on a road."
    assert calls == [(None, prompts.VISIBLE)]


def test_inventions_are_rejected_and_counted(pipeline, scripted):
    cases = cases_of(pipeline.archive, pipeline.material.test[:1])
    scripted({prompts.STORY: "Ada Quill waves.", prompts.REWRITE: "Emil Novak waves."})
    [ours], [paper] = pipeline.narrate(cases, OURS), pipeline.narrate(cases, PAPER)
    assert (ours.text, ours.rewrite) == ("Ada Quill waves.", "rejected")
    assert paper.text == "Emil Novak waves."
    scripted({prompts.STORY: "Emil Novak waves.", prompts.VISIBLE: "A bus."})
    [story] = pipeline.narrate(cases, replace(OURS, refine=False))
    assert (story.quoted, story.drafts_rejected) == (True, 2)
    assert story.text == "A bus. The fair opened in Elmstow on a dry day."


def test_nothing_held_out_is_learnt_from(pipeline, given):
    material = pipeline.material
    assert set(material.style) == {e.id for e in pipeline.archive.split("train")}
    assert set(material.rarity) == set(material.style)
    with pytest.raises(DataError, match="leave `train_data` empty"):
        Pipeline(CaptionSettings.create(**given, train_data=given["data"]))


def test_a_study_leaves_runs_and_tables(pipeline, scripted, monkeypatch, tmp_path):
    scripted({prompts.STORY: "Ada waves.", prompts.REWRITE: "Emil greets Ada."})
    monkeypatch.setattr(NameTagger, "_tag", lambda _, texts: [t.split()[:1] for t in texts])
    monkeypatch.setattr("richcap.reference.reference_dir", lambda: tmp_path)
    trial = study.Study(pipeline)
    runs = trial.run({"paper": PAPER, "ours": OURS})
    trial.run_retrieved("ours_retrieved", OURS, "ours")
    assert [run.metrics["unsupported_names"] for run in runs.values()] == [1, 0]
    assert trial.run({"ours": OURS})["ours"] == runs["ours"]
    row = report.table(trial, columns=report.RETRIEVAL).loc["ours_retrieved"]
    assert (row.recall_1, row.overall) == (1, "not computed")
    report.save_as_reference(trial)
    assert list(report.reference_table("miniature").index) == ["paper", "ours", "ours_retrieved"]

    monkeypatch.setattr(Matcher, "is_openai_clip_b32", True)
    monkeypatch.setattr(Matcher, "identity", {"encoder": "clip"})
    trial.run_retrieved("ours_retrieved", OURS, "ours")
    assert 0 <= trial.runs["ours_retrieved"].metrics["overall"] <= 1


def test_an_archive_with_no_captions_needs_no_training(pipeline, given, tmp_path):
    (tmp_path / "bus.jpg").write_bytes(pipeline.archive.image_paths["i0"].read_bytes())
    told = "Ada Quill drove a red bus through Elmstow."
    article = {"title": "Fair", "date": "2021-06-05", "text": told, "photos": ["bus.jpg"]}
    (tmp_path / "articles.jsonl").write_text(json.dumps(article))
    own = load_pipeline(**given | {"data": tmp_path})
    [story] = own.caption([tmp_path / "bus.jpg"])
    assert own.narrator("passages") is None
    assert str(story).endswith(f"{told} (From “Fair”, published June 5, 2021.)")


@pytest.mark.slow
def test_real_bart_summarises_a_real_article(real_data):
    articles = read_archive(real_data / "blogs").articles.values()
    article = next(a for a in articles if a.title == "Fire Sensor Project")
    [summary] = summarise([article], tokens=48, beams=1, windows=1)
    assert "Khayelitsha" in summary and summary.endswith(".") and len(summary.split()) < 40


@pytest.mark.slow
def test_the_real_tagger_counts_unsupported_names():
    captions = {"1": "Angela Merkel greets Barack Obama in Berlin.", "2": "A dog runs.", "3": ""}
    articles = dict.fromkeys(captions, Article("a", "In Berlin", "Angela Merkel spoke."))
    scores = NameTagger("dslim/bert-base-NER").score(captions, articles)
    assert scores.corpus == pytest.approx({"unsupported_names": 1 / 3, "names": 1})


@pytest.mark.slow
@pytest.mark.notebook
def test_the_notebook_writes_a_submission_for_a_miniature(given, tmp_path):
    import papermill

    values = given | {"scorer": encoders.SIGLIP, "output_dir": str(tmp_path), "precision": "auto"}
    notebook = project_root() / "notebooks" / "10_cian_captions.ipynb"
    papermill.execute_notebook(notebook, tmp_path / "run.ipynb", values, progress_bar=False)
    assert validate_submission(tmp_path / "submission.zip", QUERIES) == []
    text = zipfile.ZipFile(tmp_path / "submission.zip").read("submission.csv").decode()
    rows = {row["query_id"]: row for row in csv.DictReader(io.StringIO(text))}
    assert rows["usual"]["article_id_1"] == "a0"
    assert rows["stranger"]["generated_caption"].startswith(NOTICES[NO_MATCH])


def test_reopening_finished_runs_does_not_wait_for_transformers():
    modules = "richcap.cian.narration.study, richcap.cian.narration.toy_narrator"
    check = f"import sys, {modules}; assert 'transformers' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
