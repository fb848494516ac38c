"""A full disk gives a message that names the file, and the run goes on once there is room."""

import errno
import subprocess
from contextlib import contextmanager, nullcontext, suppress

import pytest
import torch
from safetensors.torch import save_file

from richcap import files
from richcap.files import atomic, write_json
from richcap.models.encoders import load_encoder
from richcap.training import loop
from richcap.training.checkpoint import save_checkpoint
from support.faults import assert_same_run, checkpoint_every_step, files_limited_to, train_hybrid

MESSAGE = "Cannot save .*Make room and run again"


def by_safetensors(path):
    with atomic(path) as scratch:
        save_file({"weights": torch.zeros(9000)}, scratch)


def by_torch(path):
    model = torch.nn.Linear(100, 100)
    save_checkpoint(path, model, torch.optim.SGD(model.parameters()), [])


def by_json(path):
    write_json(path, [0] * 9000)


@pytest.mark.parametrize("save", [by_safetensors, by_torch, by_json])
def test_a_failed_save_is_named_and_keeps_the_file_before(save, tmp_path):
    save(tmp_path / "kept")
    before = (tmp_path / "kept").read_bytes()
    with pytest.raises(OSError, match="Cannot save .*kept: File too large"), files_limited_to(5000):
        save(tmp_path / "kept")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


@pytest.mark.slow
def test_a_run_survives_a_full_disk_at_each_of_its_files_in_turn(
    tiny_settings, tmp_path, monkeypatch
):
    checkpoint_every_step(monkeypatch)
    monkeypatch.setenv("RICHCAP_CACHE", str(tmp_path / "first cache"))
    expected = train_hybrid(tiny_settings | {"output_dir": tmp_path / "unbroken"})
    monkeypatch.setenv("RICHCAP_CACHE", str(tmp_path / "cache"))
    naming, refused = files.naming_a_full_disk, []

    @contextmanager
    def full_the_first_time(target):
        is_new = target not in refused
        refused.extend([target] * is_new)
        with naming(target), files_limited_to(1) if is_new else nullcontext():
            yield

    monkeypatch.setattr(files, "naming_a_full_disk", full_the_first_time)
    for _ in range(60):
        try:
            run = train_hybrid(tiny_settings)
            break
        except OSError as error:
            assert f"Cannot save {refused[-1]}: File too large. Make room" in str(error)
            assert not list(tiny_settings["output_dir"].glob("*/metrics.json"))
    assert_same_run(run.folder, expected.folder)
    names = {
        path.name for path in [*run.folder.glob("[!.]*"), run.folder / "unfinished-training.pt"]
    }
    assert names < {path.name for path in refused}
    assert set(tmp_path.glob("cache/features/*/*/*")) < set(refused)


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    try:
        command = ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", folder]
        subprocess.run(command, check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("mounting a small disk is not permitted here")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


def fill(disk):
    with suppress(OSError):
        (disk / "ballast").write_bytes(bytes(3_000_000))


@pytest.mark.slow
def test_a_real_disk_that_fills_during_training_loses_one_step(
    small_disk, tiny_settings, monkeypatch, capsys
):
    checkpoint_every_step(monkeypatch)
    parameters = tiny_settings | {"mle_epochs": 3, "validations": 1}
    expected = train_hybrid(parameters)
    parameters["output_dir"] = small_disk
    fill(small_disk)
    with pytest.raises(OSError, match=MESSAGE):
        train_hybrid(parameters)
    (small_disk / "ballast").unlink()

    def filling_at_step_three(path, model, optimizer, history):
        if history[-1]["step"] == 3:
            fill(small_disk)
        save_checkpoint(path, model, optimizer, history)

    with monkeypatch.context() as patch, pytest.raises(OSError, match=MESSAGE) as caught:
        patch.setattr(loop, "save_checkpoint", filling_at_step_three)
        train_hybrid(parameters)
    assert caught.value.errno == errno.ENOSPC and "unfinished-training.pt" in str(caught.value)
    (small_disk / "ballast").unlink()
    assert_same_run(train_hybrid(parameters).folder, expected.folder)
    assert "after step 2." in capsys.readouterr().out


@pytest.mark.slow
def test_a_cache_on_a_real_full_disk(small_disk, tiny_folder, photos, monkeypatch):
    encoder = load_encoder(tiny_folder("siglip"), "float32")
    expected = encoder.embed_images(photos)
    monkeypatch.setenv("RICHCAP_CACHE", str(small_disk))
    fill(small_disk)
    with pytest.raises(OSError, match=MESSAGE):
        encoder.embed_images(photos)
    (small_disk / "ballast").unlink()
    torch.testing.assert_close(encoder.embed_images(photos), expected, atol=1e-5, rtol=0)
