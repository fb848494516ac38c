"""A person's folder, captioned by small random models that stand in for the committed ones."""

import csv
import json
import os
import subprocess
import sys

import pytest
import torch
from PIL import Image
from pillow_heif import register_heif_opener
from safetensors.torch import load_file

from richcap.cian import Article
from richcap.cian.narration import pipeline, reading, report, writer
from richcap.cian.narration.saved import SavedNarrator, save_narrator
from richcap.data import DataError, read_results
from richcap.describe import Captioned, Captions, caption_photos, caption_systems, turn_dial, voices
from richcap.describe.photos import find_photos
from richcap.files import write_json
from richcap.models import encoders
from richcap.models.adapters import add_adapter, load_adapter, save_adapter, trained_weights
from richcap.models.decoding import Caption, Decoding, write_captions
from richcap.models.dial import guided
from richcap.models.loading import load_captioner
from richcap.parameters import ParameterError
from richcap.plots.your_photos import captions_side_by_side
from richcap.runs import Run
from support.archives import picture
from support.narration import Matcher, save_miniature
from support.photos import fill, jpeg, photo

pytestmark = pytest.mark.whole

SEARCH = {"beams": 2, "max_tokens": 5}


@pytest.fixture(scope="module")
def model(tiny_folder):
    return str(tiny_folder("smolvlm"))


@pytest.fixture(scope="module")
def reference(model, tmp_path_factory):
    """Holds adapters/, as outputs/reference does, and a finished run/."""
    folder = tmp_path_factory.mktemp("reference")
    run, captioner = Run(folder / "run"), load_captioner(model, "float32")
    add_adapter(captioner, rank=2)
    names = [folder / "adapters" / f"{name}.safetensors" for name in ("mle", "smile", "faithful")]
    for path in [*names, run.adapter]:
        for weight in trained_weights(captioner).values():
            weight.data.normal_(std=0.2)
        save_adapter(captioner, path)
    write_json(folder / "adapters" / "dial.json", {"model": model, "guidance": 0.5, **SEARCH})
    settings = {"model": model, "passages": 4, "passage_words": 20}
    manifest = {"format": 1, "settings": settings, "recipe": {"decoding": SEARCH}}
    write_json(run.folder / "manifest.json", manifest)
    run.finish({"merged": 1.0})
    save_narrator(run, 2, folder / "adapters" / "cian.safetensors")
    return folder


@pytest.fixture(autouse=True)
def small_models(reference, monkeypatch):
    monkeypatch.setattr(voices, "reference_dir", lambda: reference)
    for module in (encoders, reading):
        monkeypatch.setattr(module, "load_encoder", lambda *_: Matcher())


@pytest.fixture
def no_model(monkeypatch):
    monkeypatch.setattr(voices, "borrow_captioner", lambda *_: pytest.fail("a model was loaded"))


def test_each_voice_is_its_adapter_with_its_search(model, reference, photos):
    paths, plain = photos[:2], Decoding(**SEARCH)
    captioner = load_captioner(model, "float32")

    def expected(adapter, decoding):
        load_adapter(captioner, reference / f"{adapter}.safetensors")
        beams = write_captions(captioner, paths, decoding=decoding)
        return {path.name: found[0].text for path, found in zip(paths, beams, strict=True)}

    systems, dial = caption_systems(paths, "float32"), turn_dial(paths, precision="float32")
    assert systems["mle"].texts == dial[0].texts == expected("adapters/mle", plain)
    assert systems["smile"].texts == expected("adapters/smile", plain)
    assert systems["faithful"].texts == expected("adapters/faithful", guided(plain, 0.5))
    assert dial[0].texts != dial[0.5].texts != dial[1].texts == systems["faithful"].texts
    assert caption_photos(paths, 0.5, precision="float32").texts == dial[0.5].texts
    own = caption_photos(paths, run=reference / "run", precision="float32")
    assert own.texts == expected("run/adapter", plain)


def test_a_faithful_run_keeps_its_guidance(reference, tmp_path):
    manifest = Run(reference / "run").manifest
    manifest["recipe"]["faithful"] = {"longest": 0.1, "guidance": 0.3}
    adapter = Run(reference / "run").adapter.read_bytes()
    fill(tmp_path, {"manifest.json": manifest, "metrics.json": {}, "adapter.safetensors": adapter})
    assert voices.run_voice(tmp_path).decoding.guidance == 0.3
    assert voices.run_voice(reference / "run").decoding == Decoding(**SEARCH)


def test_a_folder_as_people_have_them(tmp_path, capsys):
    files = {"day1/IMG.JPG": None, "day2/IMG.JPG": None, "._a.jpg": "junk", "clip.MOV": "film"}
    files |= {"empty.png": b"", "zz_half.jpg": jpeg("half", (640, 480))[:3000], "=1+1.jpg": None}
    folder = fill(tmp_path / "photos", files)
    register_heif_opener()
    photo("phone").save(folder / "phone.HEIC", "HEIF")
    photo("upright").save(folder / "upright.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    photo("upright").rotate(90, expand=True).save(folder / "sideways.png", exif=exif)
    (folder / "gone.jpg").symlink_to(tmp_path / "nowhere.jpg")
    before = sorted(folder.rglob("*"))

    captions = caption_photos(folder, precision="float32")
    texts, printed = captions.texts, capsys.readouterr().out
    assert repr(captions) == "Captioned 6 of 9 photos."
    assert texts["day1/IMG.JPG"] != texts["day2/IMG.JPG"] and texts["phone.HEIC"]
    assert texts["sideways.png"] == texts["upright.png"]
    assert list(captions.skipped) == ["empty.png", "gone.jpg", "zz_half.jpg"]
    assert "Skipped zz_half.jpg: image file is truncated" in printed
    assert printed.endswith("Not taken for photos: clip.MOV.\n")

    as_csv, as_json = captions.save_in(tmp_path / "outputs")
    assert (
        read_results(as_csv).keys() == read_results(as_json).keys() == {*texts, *captions.skipped}
    )
    assert "truncated" in json.loads(as_json.read_text("utf-8"))[-1]["skipped"]
    assert sorted(folder.rglob("*")) == before


def test_one_file_several_files_and_the_samples(tmp_path):
    fill(tmp_path, {"a/x.jpg": None, "b/x.jpg": None, "odd.name": None})
    assert list(find_photos(tmp_path / "odd.name")) == ["odd.name"]
    assert list(find_photos([tmp_path / "b/x.jpg", tmp_path / "a/x.jpg"])) == ["b/x.jpg", "a/x.jpg"]
    assert [path.is_file() for path in find_photos(None).values()] == [True] * 4


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such a name")
def test_a_name_that_is_not_utf8_is_saved(tmp_path, no_model):
    fill(tmp_path, {os.fsdecode(b"caf\xe9.jpg"): b""})
    assert list(read_results(caption_photos(tmp_path).save(tmp_path / "c.csv"))) == ["caf/xe9.jpg"]


@pytest.mark.parametrize(
    ("given", "error", "cause"),
    [
        ({"photos": "films"}, DataError, "no photos in .*films.*only clip.mov"),
        ({"photos": "absent"}, DataError, "absent does not exist"),
        ({"photos": []}, DataError, "is empty"),
        ({"richness": 1.5}, ParameterError, "less than or equal to 1"),
        ({"richness": float("nan")}, ParameterError, "finite"),
        ({"archive": "absent"}, ParameterError, "absent does not exist"),
        ({"archive": "bare"}, DataError, "has no photos.*not in its folder: lost.jpg"),
        ({"run": "films"}, FileNotFoundError, "not a run's folder"),
        ({"run": "toy"}, ValueError, "only drawn scenes"),
        ({"run": "toy", "richness": 0.5}, ParameterError, "leave `richness` out"),
    ],
)
def test_bad_input_is_named_and_loads_no_model(
    given, error, cause, reference, tmp_path, monkeypatch, no_model
):
    toy = {"format": 1, "settings": {"model": "toy"}, "recipe": {"decoding": SEARCH}}
    files = {"toy/manifest.json": toy, "toy/metrics.json": {}}
    files["toy/adapter.safetensors"] = Run(reference / "run").adapter.read_bytes()
    files |= {"films/clip.mov": "", "bare/articles.csv": "content,images\nIt rained.,lost.jpg\n"}
    monkeypatch.chdir(fill(tmp_path, files))
    with pytest.raises(error, match=cause):
        caption_photos(**given)


def test_importing_loads_no_torch():
    code = "import sys, richcap.describe; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_saving_replaces_nothing(tmp_path):
    first, second = (Captions([Captioned("a.jpg", tmp_path, text)]) for text in ("a cat", "a dog"))
    mine = fill(tmp_path, {"captions.csv": "my own work"}) / "captions.csv"
    with pytest.raises(FileExistsError, match="overwrite=True"):
        first.save(mine)
    with pytest.raises(ValueError, match=".csv or .json"):
        first.save(tmp_path / "a.jpg")
    assert mine.read_text() == "my own work"
    assert read_results(first.save(mine, overwrite=True)) == {"a.jpg": "a cat"}

    folders = [each.save_in(tmp_path)[0].parent.name for each in (first, second, first)]
    assert folders == ["captions-1", "captions-2", "captions-1"]
    (tmp_path / "captions-1" / "captions.json").write_text("corrected by hand")
    assert first.save_in(tmp_path)[0].parent.name == "captions-3"


def test_text_stays_text(photos, tmp_path):
    text, article = r"=1+1 <script> $\nonsense{$", Article("7", "@home")
    captions = Captions([Captioned("-a.jpg", photos[0], text, article=article)], has_archive=True)
    with captions.save(tmp_path / "captions.CSV").open(encoding="utf-8") as file:
        [row] = csv.DictReader(file)
    assert (row["file_name"], row["caption"], row["article"]) == ("'-a.jpg", f"'{text}", "'@home")
    figure = captions_side_by_side({"mle": captions})
    figure.savefig(tmp_path / "figure.png")  # as a formula, the caption would raise
    assert figure.axes[1].texts[0].get_text() == text
    assert captions_side_by_side({"mle": Captions([])}) is None


def test_event_captions_name_their_article_and_train_nothing(reference, tmp_path, monkeypatch):
    archive, folder = save_miniature(tmp_path / "archive"), tmp_path / "archive" / "query"
    (folder / "long.jpg").write_bytes((folder / "usual.jpg").read_bytes()[:2000])
    tunings = []

    def write(self, tuning, paths, prompts, search):
        tunings.append(tuning)
        return [[Caption("Emil Novak waves.", False), Caption("Ada Quill waves.", False)]]

    monkeypatch.setattr(writer.Writer, "write", write)
    monkeypatch.setattr(pipeline, "tune_narrator", lambda *_: pytest.fail("it trained"))
    captions = caption_photos(folder, archive=archive)
    assert [(row["file_name"], row["system"], row["article"]) for row in captions.rows] == [
        ("empty.jpg", "richness 1", "Only a title"),
        ("long.jpg", "", ""),
        ("stranger.jpg", "richness 1", "no match"),
        ("usual.jpg", "event", "Fair 0"),
    ]
    assert captions.texts["usual.jpg"] == "Ada Quill waves." and "long.jpg" in captions.skipped
    assert set(tunings) == {SavedNarrator(reference / "adapters" / "cian.safetensors")}


def test_one_article_with_no_captions_is_enough(tmp_path, monkeypatch, no_model):
    monkeypatch.setattr(writer, "YARDSTICK", "a " * 9 + "a")  # a token a word, not a byte
    told = "Ada Quill drove a red bus through Elmstow."
    fill(tmp_path, {"articles.csv": f"title,text,photo\nFair,{told},bus.jpg\n"})
    picture(0).save(tmp_path / "bus.jpg")
    [bus] = caption_photos(tmp_path, archive=tmp_path, precision="float32")
    assert (bus.system, bus.article.title) == ("event", "Fair") and bus.caption


def test_the_reference_narrator_is_its_run_in_16_bits(model, reference, tmp_path, monkeypatch):
    run = Run(reference / "run")
    monkeypatch.setattr(report, "reference_dir", lambda: tmp_path)
    monkeypatch.setattr(pipeline.Pipeline, "narrator", lambda *_: run)
    settings = report.CaptionSettings.create(
        preset="small", data=save_miniature(tmp_path / "blogs"), model=model
    )
    saved = SavedNarrator(tmp_path / "adapters" / "cian.safetensors")
    report.save_reference_narrator(pipeline.Pipeline(settings))
    assert not saved.adapter.exists()  # another model's run leaves it alone

    monkeypatch.setitem(report.PRESETS["small"], "model", model)
    report.save_reference_narrator(pipeline.Pipeline(settings))
    assert saved.about["settings"]["words"] == 5
    assert {weight.dtype for weight in load_file(saved.adapter).values()} == {torch.float16}
    tuned, copy = (writer.load_narrator(model, each, "float32") for each in (run, saved))
    torch.testing.assert_close(copy.state_dict(), tuned.state_dict(), atol=1e-3, rtol=0)
