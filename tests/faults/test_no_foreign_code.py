"""A file that tries to run code is refused. Each canary here would only create an empty file."""

import ast
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file

import richcap
from richcap.cian.narration.names import NameTagger
from richcap.cian.narration.summaries import Summariser
from richcap.data import read_captions, read_objects, read_results
from richcap.metrics import Pool, Scores, score_perplexity
from richcap.models.adapters import load_adapter
from richcap.models.bridge import Bridge, assemble
from richcap.models.encoders import load_encoder
from richcap.models.loading import load_captioner
from richcap.training.checkpoint import restore_checkpoint

AUTO_CLASSES = ["Config", "Processor", "ImageProcessor", "Model", "ModelForCausalLM"]
AUTO_CLASSES += ["ModelForImageTextToText", "ModelForSeq2SeqLM", "ModelForTokenClassification"]
AUTO_MAP = {f"Auto{name}": "own.Own" for name in AUTO_CLASSES}
AUTO_MAP |= {"AutoTokenizer": ["own.Own", "own.Own"]}
CLASS_KEYS = ["model_type", "tokenizer_class", "processor_class", "image_processor_type"]


class Canary:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.fixture
def sign(tmp_path, monkeypatch):
    """The file that a canary creates. Whoever is asked whether to trust a model says yes."""
    monkeypatch.setattr("builtins.input", lambda *_: "y")
    monkeypatch.setattr(
        "transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "code")
    )
    monkeypatch.syspath_prepend(tmp_path / "code")
    return tmp_path / "it ran"


@pytest.fixture
def doors(photos, tiny_folder):
    """For each kind of model, the ways in which the library loads it."""
    qformer = {"hidden_size": 8, "num_attention_heads": 1, "num_hidden_layers": 1}

    def bridge(vision, language):
        return assemble(Bridge(str(vision), str(language), 2, qformer), "float32")

    return {
        "smolvlm": [load_captioner],
        "blip2": [load_captioner],
        "siglip": [
            lambda folder: load_encoder(folder).embed_images(photos[:1]),
            lambda folder: load_encoder(folder).embed_texts(["a"]),
            lambda folder: bridge(folder, tiny_folder("gpt2")),
        ],
        "gpt2": [
            lambda folder: score_perplexity({"1": "a"}, folder),
            lambda folder: bridge(tiny_folder("siglip"), folder),
            lambda folder: Summariser(folder, 5, 1, "float32").summarise(["A b."], 1),
            lambda folder: NameTagger(folder).names(["a"]),
        ],
    }


def with_own_code(source, folder, sign, key):
    """A copy of a model in which the part that `key` names is a class of its own."""

    def rename(config):
        for value in config.values():
            if isinstance(value, dict):
                rename(value)
        if key in config:
            config.update({key: "Own", "auto_map": AUTO_MAP})
        return config

    shutil.copytree(source, folder)
    for path in folder.glob("*config.json"):
        path.write_text(json.dumps(rename(json.loads(path.read_text()))))
    (folder / "custom_generate").mkdir()
    for name in ("own.py", "custom_generate/generate.py"):
        (folder / name).write_text(f"open({str(sign)!r}, 'w').close()\nclass Own: pass\n")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("key", CLASS_KEYS)
def test_a_models_own_code_is_never_run(key, doors, tiny_folder, sign, tmp_path):
    for kind, loaders in doors.items():
        folder = with_own_code(tiny_folder(kind), tmp_path / kind, sign, key)
        for load in loaders:
            try:
                load(folder)  # with transformers' own class, where it has one that fits
            except OSError as error:
                assert str(error).startswith("Cannot load the model")
            assert not sign.exists(), kind


@pytest.mark.slow
def test_the_refusal_says_why_and_plain_transformers_would_have_run_it(tiny_folder, sign, tmp_path):
    folder = with_own_code(tiny_folder("smolvlm"), tmp_path / "model", sign, "model_type")
    with pytest.raises(OSError, match="'model': it needs code of its own"):
        load_captioner(folder)
    assert not sign.exists()
    with pytest.raises(AttributeError):
        transformers.AutoConfig.from_pretrained(folder)
    assert sign.exists()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["smolvlm", "siglip", "gpt2"])
def test_a_bin_file_may_hold_only_weights(kind, doors, tiny_folder, sign, tmp_path):
    for name, extra in {"plain": {}, "canary": {"extra": Canary(sign)}}.items():
        folder = shutil.copytree(tiny_folder(kind), tmp_path / name)
        torch.save(load_file(folder / "model.safetensors") | extra, folder / "pytorch_model.bin")
        (folder / "model.safetensors").unlink()
    doors[kind][0](tmp_path / "plain")
    with pytest.raises(OSError, match="'canary': .*richcap runs no pickles"):
        doors[kind][0](tmp_path / "canary")
    assert not sign.exists()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["weights.pt", "weights.npz"])
def test_an_open_clip_file_may_hold_only_weights(name, sign, tmp_path):
    import open_clip

    config = {"embed_dim": 8, "text_cfg": {"width": 8, "heads": 1, "layers": 1}}
    config["vision_cfg"] = {"image_size": 32, "layers": 1, "width": 64, "patch_size": 16}
    (tmp_path / "Small.json").write_text(json.dumps(config))
    open_clip.add_model_config(tmp_path / "Small.json")
    torch.save({"weights": Canary(sign)}, tmp_path / "weights.pt")
    (tmp_path / "weights.npz").write_bytes(pickle.dumps(Canary(sign)))
    with pytest.raises(OSError, match="Cannot load the model 'open_clip:Small"):
        load_encoder(f"open_clip:Small/{tmp_path / name}").embed_texts(["a"])
    assert not sign.exists()


def test_no_reader_opens_a_pickle(sign, tmp_path):
    readers = [read_captions, read_results, Scores.load, Pool.load]
    readers += [lambda path: read_objects(path, ["1"]), lambda path: load_adapter(None, path)]
    paths = [tmp_path / name for name in ("plain.pkl", "torch.pt", "arrays.npz")]
    paths[0].write_bytes(pickle.dumps(Canary(sign)))
    torch.save(Canary(sign), paths[1])
    np.savez(paths[2], features=np.array([Canary(sign)]), ids=["1"], encoder="any")
    for path in paths:
        for read in readers:
            with pytest.raises(ValueError, match=path.name):
                read(path)
        assert restore_checkpoint(path, None, None) == []
    assert not sign.exists()
    pickle.loads(paths[0].read_bytes())
    assert sign.exists()


def test_every_call_that_could_run_a_files_code_forbids_it():
    needed = {"from_pretrained": "trust_remote_code=False", "torch.load": "weights_only=True"}
    needed |= {"np.load": "allow_pickle=False"}
    needed |= dict.fromkeys(["pickle.load", "pickle.loads", "read_pickle", "jit.load"], "never")
    needed |= dict.fromkeys(["joblib.load", "hub.load"], "never")
    sources = [path.read_text("utf-8") for path in Path(richcap.__file__).parent.rglob("*.py")]
    calls = [
        (ast.unparse(node), needed[name])
        for source in sources
        for name in needed
        if f"{name}(" in source
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(name)
    ]
    assert len(calls) >= 4 and not [call for call, option in calls if option not in call]
