"""A file that was cut short is made again, or named. It never changes a number."""

import shutil
from zipfile import ZipFile

import pytest
import torch

from richcap.cian import edits
from richcap.cian.article_vectors import text_vectors
from richcap.cian.index import ImageIndex
from richcap.cian.narration.memory import remembered
from richcap.cian.narration.study import _edited
from richcap.cian.settings import CianSettings
from richcap.cian.trials import edited_copy
from richcap.data.datasets import fingerprint, load_splits
from richcap.experiment import building
from richcap.files import is_whole, write_json
from richcap.models.cache import FeatureCache
from richcap.models.encoders import load_encoder
from richcap.models.loading import load_captioner
from richcap.runs import claim_run, open_run
from richcap.training.checkpoint import restore_checkpoint, save_checkpoint
from support.faults import assert_same_run, checkpoint_every_step, cut_short, train_hybrid


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RICHCAP_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def cut_everything(folder, share):
    """Returns the names of the folders that had something to cut."""
    paths = [path for path in folder.rglob("*") if path.is_file()]
    for path in paths:
        cut_short(path, share)
    return {path.relative_to(folder).parts[0] for path in paths}


@pytest.mark.parametrize("share", [0, 0.5, 0.9])
def test_features_indexes_text_and_pictures_are_made_again(share, cache, tiny_folder, photos):
    encoder = load_encoder(tiny_folder("siglip"), "float32")

    def made():
        scenes = load_splits("toy", None, {"train": 2, "val": 2, "test": 2})
        return [
            ImageIndex(encoder).vectors(photos[:2], None).tolist(),
            remembered("Writing", "a writer", ["a", "b"], lambda texts: [t * 9 for t in texts], 2),
            {split: fingerprint(records) for split, records in scenes.items()},
            edited_copy(photos[0], [edits.tilt], seed=0).read_bytes(),
            _edited(photos[0]).read_bytes(),
        ]

    expected = made()
    assert cut_everything(cache, share) >= {"features", "index", "written", "scenes", "edited"}
    assert made() == expected


@pytest.mark.slow
def test_the_toys_articles_their_thumbnails_and_vectors_are_made_again(cache, tiny_folder, data):
    encoder = load_encoder(tiny_folder("siglip"), "float32")

    def made():
        archive = CianSettings.create().load_archive()
        vectors = text_vectors(list(archive.articles.values())[:3], encoder)
        return [
            [path.read_bytes() for path in archive.image_paths.values()],
            {id: rows.tolist() for id, rows in vectors.items()},
            load_splits("small", data, {"train": 9, "val": 9, "test": 9}),
        ]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("time.time", lambda: 4e9)  # a photo saved just now gets no thumbnail on disk
        expected = made()
        cut_short(next(cache.glob("toy_articles/*/database_images/*")))
        assert made() == expected
        assert cut_everything(cache, 0.5) >= {"toy_articles", "articles", "thumbnails"}
        assert made() == expected


def test_a_photo_that_may_not_be_read_is_handed_over(cache, tiny_folder, photos, monkeypatch):
    def refuse(path):
        raise PermissionError(13, "Permission denied", str(path))

    monkeypatch.setattr("richcap.models.cache.file_digest", refuse)
    assert FeatureCache(load_encoder(tiny_folder("siglip"))).missing(photos) == photos


@pytest.mark.slow
@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "tokenizer.json"])
def test_a_cut_model_in_the_cache_says_what_to_delete(name, cache, tiny_folder):
    folder = shutil.copytree(tiny_folder("blip2"), cache / "toy" / "1a2b" / "tiny-blip2")
    cut_short(folder / name)
    with pytest.raises(OSError, match=f"'tiny-blip2': .*{name} is damaged. Delete its folder"):
        load_captioner(folder)


@pytest.mark.slow
def test_a_model_without_its_tokenizers_files_is_refused(tiny_folder, tmp_path):
    from richcap.metrics import score_perplexity

    folder = shutil.copytree(tiny_folder("gpt2"), tmp_path / "half")
    for path in folder.glob("tokenizer*"):
        path.unlink()
    with pytest.raises(OSError, match="Cannot load the model 'half'.*tokenizer"):
        score_perplexity({"1": "a dog"}, folder)


def test_a_checkpoint_is_used_only_if_all_of_it_is_there(tmp_path, capsys):
    model, path = torch.nn.Linear(30, 30), tmp_path / "state.pt"
    optimizer = torch.optim.AdamW(model.parameters())
    save_checkpoint(path, model, optimizer, [{"step": 0}])
    whole = path.read_bytes()
    with ZipFile(path) as archive:
        weights = archive.read(max(archive.infolist(), key=lambda entry: entry.file_size))
    blank = whole.replace(weights, bytes(len(weights)))  # as a power cut can leave it
    for content in [blank, *(whole[:size] for size in range(0, len(whole), 97))]:
        path.write_bytes(content)
        assert restore_checkpoint(path, model, optimizer) == []
        assert "is damaged, so training starts again" in capsys.readouterr().out
    path.write_bytes(whole)
    assert restore_checkpoint(path, model, optimizer) == [{"step": 0}]


@pytest.mark.slow
def test_a_finished_run_with_a_cut_file_is_refused_and_then_rebuilt(
    tiny_settings, tmp_path, monkeypatch
):
    folder = train_hybrid(tiny_settings).folder
    expected = shutil.copytree(folder, tmp_path / "copy" / folder.name)
    paths = sorted(folder.glob("[!.]*"))
    assert len(paths) == 7
    for path in paths:
        cut_short(path)
        with pytest.raises(ValueError, match=f"has a damaged {path.name}"):
            open_run(folder)
        with monkeypatch.context() as patch:
            if path.name not in ("adapter.safetensors", "history.json"):
                patch.setattr(building, "train", None)
            assert_same_run(train_hybrid(tiny_settings).folder, expected)


@pytest.mark.slow
def test_cut_weights_of_an_unfinished_run_start_it_again(tiny_settings, tmp_path, monkeypatch):
    checkpoint_every_step(monkeypatch)
    expected = train_hybrid(tiny_settings | {"output_dir": tmp_path / "unbroken"}).folder
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(building, "write_json", None)
        train_hybrid(tiny_settings)
    saved = list(tiny_settings["output_dir"].glob("*/unfinished-*.safetensors"))
    assert saved
    for path in saved:
        cut_short(path)
    assert_same_run(train_hybrid(tiny_settings).folder, expected)


def test_a_persons_own_files_in_a_run_are_left_alone(tmp_path):
    with claim_run(tmp_path, "run", {}, {}) as run:
        for name in ("notes.json", ".notes", ".0123abcd.history.json"):
            (run.folder / name).write_text("{")
    with claim_run(tmp_path, "run", {}, {}) as run:
        run.finish({})
    names = {path.name for path in run.folder.iterdir()} - {".lock"}
    assert names == {"notes.json", ".notes", "manifest.json", "metrics.json"}
    assert open_run(run.folder) == run


def test_no_cut_of_a_json_file_passes_for_whole(tmp_path):
    write_json(tmp_path / "a.json", [{"caption": "é}"}, {"caption": "]"}])
    whole = (tmp_path / "a.json").read_bytes().strip()
    for size in range(len(whole) + 1):
        (tmp_path / "a.json").write_bytes(whole[:size])
        assert is_whole(tmp_path / "a.json") == (size == len(whole))
