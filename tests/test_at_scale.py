"""The paper preset, a full disk and several processes, on a miniature COCO and small models."""

import json
import shutil
import subprocess
import sys
from functools import partial

import pytest
import torch
from safetensors.torch import load_file

from richcap.experiment import Experiment
from richcap.losses import hybrid_loss, mle_loss, smile_loss
from richcap.models.adapters import load_adapter, trained_weights
from richcap.models.blip2 import Blip2Captioner
from richcap.models.loading import load_captioner
from richcap.pretraining.phase_one import PhaseOne
from richcap.pretraining.settings import PretrainingSettings
from richcap.settings import Settings
from richcap.training import room
from richcap.training.objective import CaptionObjective, Example, examples_of
from support.plain import library_caption, library_loss
from support.tiny_models import save_noise_photos

pytestmark = pytest.mark.whole


@pytest.fixture(scope="module")
def karpathy(tmp_path_factory):
    """7 training photos with captions of uneven length, 2 for validation and 3 for testing."""
    folder = tmp_path_factory.mktemp("coco")
    splits = ["train"] * 4 + ["restval"] * 3 + ["val"] * 2 + ["test"] * 3
    images = [
        {"filepath": "val2014", "filename": path.name, "cocoid": 100 + n, "split": splits[n]}
        | {
            "sentences": [
                {"raw": f"Photo {n}" + " and so on" * (n * k % 4)} for k in range(1 + n % 3)
            ]
        }
        for n, path in enumerate(save_noise_photos(folder / "val2014", len(splits)))
    ]
    (folder / "dataset_coco.json").write_text(json.dumps({"images": images}))
    return folder


@pytest.fixture
def paper(karpathy, tiny_folder, tmp_path):
    """The paper preset's parameters, with small checkpoints in place of the large ones."""
    given = {"preset": "paper", "data": karpathy, "output_dir": tmp_path, "precision": "float32"}
    models = {"model": "blip2", "scorer": "siglip", "language_model": "gpt2"}
    return (
        given | {name: str(tiny_folder(kind)) for name, kind in models.items()} | {"max_tokens": 5}
    )


@pytest.mark.parametrize("kind", ["blip2", "qwen"])
def test_the_paper_preset_keeps_the_papers_order_and_matches_the_library(paper, tiny_folder, kind):
    experiment = Experiment(Settings.create(**paper | {"model": str(tiny_folder(kind))}))
    smile, hybrid = experiment.train(smile_loss), experiment.train(partial(hybrid_loss, lam=0.5))
    assert smile.manifest["recipe"]["start"]["run"] == experiment.mle().folder.name
    assert hybrid.manifest["recipe"]["start"] is None
    assert hybrid.manifest["recipe"]["photos"] == {"train": 7, "val": 2, "test": 3}

    captioner = load_captioner(tiny_folder(kind), "float32")
    prompt = captioner.default_prompt

    def generated():
        write = partial(library_caption, captioner, prompt=prompt, num_beams=3, max_new_tokens=5)
        return {r.id: captioner.caption_text(write(r.path)) for r in experiment.splits["test"]}

    assert experiment.untuned().captions == generated()
    expected = library_loss(captioner, examples_of(experiment.splits["train"], prompt), mle_loss)
    assert experiment.mle().history[1]["loss"] == pytest.approx(expected.item(), rel=1e-5)
    load_adapter(captioner, hybrid.adapter)
    assert hybrid.captions == generated()


def test_phase_one_is_redone_between_a_checkpoints_frozen_parts(paper):
    shared = {name: paper[name] for name in ("preset", "data", "output_dir", "precision")}
    small = {"bert": "none", "layers": 2, "queries": 4, "epochs": 2, "projection_epochs": 1}
    settings = PretrainingSettings.create(
        **shared, **small, vision=paper["model"], language=paper["model"]
    )
    phase_one = PhaseOne(settings)
    run = phase_one.run()
    assert PhaseOne(settings).run() == run and run.metrics["recall_5"] == 1  # of 3 photos

    captioner, released = (
        load_captioner(run.folder, "float32"),
        load_captioner(paper["model"], "float32"),
    )
    assert captioner.head.weight.equal(released.head.weight)
    assert captioner.features.folder == released.features.folder
    examples = examples_of(phase_one.splits["test"], captioner.default_prompt)
    loss = CaptionObjective(captioner, mle_loss)(examples)
    torch.testing.assert_close(loss, library_loss(captioner, examples, mle_loss))

    later = Experiment(
        Settings.create(**paper | {"model": str(run.folder), "max_tokens": 30, "keep": "last"})
    )
    assert later.untuned().captions == run.captions
    assert later.mle().finished


def test_a_blip2_from_siglip_and_another_language_model_reads_its_image(paper, tiny_folder, photos):
    shared = {name: paper[name] for name in ("data", "output_dir", "precision")}
    parts = {"vision": str(tiny_folder("siglip")), "language": str(tiny_folder("gpt2"))}
    run = PhaseOne(
        PretrainingSettings.create(**shared, **parts, epochs=0, projection_epochs=0)
    ).run()
    objective = CaptionObjective(load_captioner(run.folder, "float32"), mle_loss)
    assert len({objective([Example(path, "go", ["a dog"])]).item() for path in photos[:2]}) == 2

    plan = json.loads((run.folder / "bridge.json").read_text())
    (run.folder / "bridge.json").write_text(json.dumps(plan | {"revisions": ["old", "older"]}))
    with pytest.raises(OSError, match="trained between other revisions"):
        load_captioner(run.folder)


def test_gradient_checkpointing_recomputes_the_same_gradients(captioner, photos):
    objective, calls = CaptionObjective(captioner, smile_loss).train(), []
    captioner.decoder.layers[0].self_attn.register_forward_pre_hook(lambda *_: calls.append(1))
    batch, weights = [Example(photos[0], "go", ["a dog", "a cat"])], trained_weights(objective)
    expected = torch.autograd.grad(objective(batch), list(weights.values()))
    captioner.checkpoint_gradients()
    torch.testing.assert_close(
        torch.autograd.grad(objective(batch), list(weights.values())), expected
    )
    assert len(calls) == 3


def test_without_disk_for_the_features_each_epoch_encodes_each_photo_once(
    paper, tmp_path, monkeypatch
):
    expected = Experiment(Settings.create(**paper)).mle()
    monkeypatch.setenv("RICHCAP_CACHE", str(tmp_path / "small disk"))
    monkeypatch.setattr(room, "SPARE_DISK", 1e18)
    monkeypatch.setattr(room, "check_step_fits", lambda *_: None)
    batches, encode = [], Blip2Captioner.encode
    monkeypatch.setattr(
        Blip2Captioner, "encode", lambda c, x: batches.append(len(x)) or encode(c, x)
    )
    run = Experiment(Settings.create(**paper | {"output_dir": tmp_path / "again"})).mle()
    assert run.captions == expected.captions
    assert run.history[-1]["loss"] == pytest.approx(expected.history[-1]["loss"], rel=1e-4)
    assert sum(size >= 6 for size in batches) == 5  # less the one photo that sized up the cache


def test_too_little_disk_or_memory_is_refused_before_any_encoding(paper, monkeypatch):
    experiment, usage = Experiment(Settings.create(**paper)), shutil.disk_usage(".")
    monkeypatch.setattr(room, "cache_if_it_fits", None)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1000))
    with pytest.raises(OSError, match="Checkpoints need .* is free"):
        experiment.mle()
    monkeypatch.setattr(room, "device_memory", lambda _: 1000)
    with pytest.raises(MemoryError, match="The weights of .* take"):
        experiment.mle()


@pytest.mark.notebook
def test_two_processes_give_the_weights_and_captions_of_one(paper, tmp_path, monkeypatch):
    # Batches of 3, 3 and 1, so that one process has nothing to do at the end of each epoch.
    paper |= {"batch_size": 3, "micro_batch": 1, "mle_epochs": 2, "mle_lr": 1e-3}
    one = Experiment(Settings.create(**paper)).mle()

    monkeypatch.setenv("RICHCAP_CACHE", str(tmp_path / "empty"))
    monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
    options = paper | {"output_dir": tmp_path / "two"}
    # accelerate's own launcher starts several CPU processes only through MPI.
    command = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    command += ["--local-addr=127.0.0.1", "-m", "richcap.launch", "02_mle"]
    command += [str(part) for option in options.items() for part in ("-p", *option)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-3000:]
    assert done.stdout.count("Building mle-") == 1

    two = tmp_path / "two" / one.folder.name
    weights, expected = load_file(two / one.adapter.name), load_file(one.adapter)
    # A key's bias cancels in the softmax. Its gradient is rounding alone, which Adam scales up.
    for name in [name for name in expected if not name.endswith("key.bias")]:
        torch.testing.assert_close(weights[name], expected[name], atol=2e-5, rtol=0)
    assert (two / "captions.json").read_text() == (one.folder / "captions.json").read_text()
