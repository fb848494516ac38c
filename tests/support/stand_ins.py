"""Miniatures of all that the docs name: the hub's models, and a reader's files."""

import json
import pickle
import shutil
import string

import torch
import transformers

from richcap.data import write_csv
from richcap.models.adapters import add_adapter, save_adapter
from richcap.models.loading import load_captioner
from support import tiny_models
from support.archives import picture
from support.narration import save_miniature, save_tiny_bart
from support.tiny_models import LAYERS, WIDE, byte_tokenizer


def dinov2():
    config = transformers.Dinov2Config(**LAYERS, image_size=32, patch_size=16)
    images = transformers.BitImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    return transformers.Dinov2Model(config), images


def bert(model_class=transformers.BertModel, **config):
    letters = [*string.ascii_lowercase, *(f"##{letter}" for letter in string.ascii_lowercase)]
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters]
    vocabulary = {word: at for at, word in enumerate(words)}
    tokenizer = transformers.BertTokenizer(vocabulary, model_max_length=512)
    config = transformers.BertConfig(**LAYERS, **WIDE, vocab_size=len(words), **config)
    return model_class(config), tokenizer


def tagger():
    return bert(transformers.BertForTokenClassification, id2label={0: "O", 1: "B-PER"})


def llama():
    _, tokenizer = tiny_models.gpt2()
    config = transformers.LlamaConfig(**LAYERS, **WIDE, vocab_size=len(tokenizer))
    return transformers.LlamaForCausalLM(config), tokenizer


def llava():
    tokenizer = byte_tokenizer(["<image>", "</s>"])
    images = transformers.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    template = "USER: <image>\n{{ messages[0]['content'][1]['text'] }} ASSISTANT:"
    processor = transformers.LlavaProcessor(
        images, tokenizer, 16, "default", template, num_additional_image_tokens=1
    )
    vision = {"model_type": "clip_vision_model", "image_size": 32, "patch_size": 16}
    config = transformers.LlavaConfig(
        vision_config=LAYERS | WIDE | vision,
        text_config=LAYERS | WIDE | {"model_type": "llama", "vocab_size": len(tokenizer)},
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
    )
    return transformers.LlavaForConditionalGeneration(config), processor


MODELS = {
    "HuggingFaceTB/SmolVLM-256M-Instruct": tiny_models.smolvlm,
    "Salesforce/blip2-opt-2.7b": tiny_models.blip2,
    "Qwen/Qwen2.5-VL-3B-Instruct": tiny_models.qwen,
    "google/siglip-base-patch16-224": tiny_models.siglip,
    "openai-community/gpt2": tiny_models.gpt2,
    "HuggingFaceTB/SmolLM2-135M": llama,
    "facebook/dinov2-small": dinov2,
    "sentence-transformers/all-MiniLM-L6-v2": bert,
    "dslim/bert-base-NER": tagger,
    "llava-hf/llava-1.5-7b-hf": llava,
}


def save_hub(folder):
    """{a model's name: its folder}"""
    hub = {name: folder / name.replace("/", "--") for name in MODELS}
    for name, build in MODELS.items():
        torch.manual_seed(0)
        for part in build():
            part.save_pretrained(hub[name])
    return hub | {"facebook/bart-large-cnn": save_tiny_bart(folder / "bart", positions=256)}


def save_adapters(folder, model):
    """In place of the committed ones, which fit only the real SmolVLM."""
    captioner = load_captioner(model)
    add_adapter(captioner, rank=2)
    for path in folder.glob("*.safetensors"):
        save_adapter(captioner, path)


def save_files(root):
    captions = ["A brown dog runs on the grass.", "A dog is in a park.", "A small dog with a ball."]
    splits = ["train"] * 4 + ["val"] * 2 + ["test"] * 3
    for name, first in {"flickr8k": 100, "coco": 200, "my_photos": 300}.items():
        (root / name).mkdir()
        for number in range(9):
            picture(first + number).save(root / name / f"{number}.jpg")
        rows = [[f"{n}.jpg", text, split] for n, split in enumerate(splits) for text in captions]
        if name != "my_photos":
            write_csv(root / name / "metadata.csv", ["file_name", "text", "split"], rows)
    (root / "coco" / "objects.json").write_text(json.dumps({f"{n}.jpg": ["dog"] for n in range(9)}))
    (root / "coco" / "chair_synonyms.txt").write_text("dog, puppy\nsports ball, ball\n")

    annotations = [{"image_id": n, "caption": text} for n in (1, 2) for text in captions]
    images = [{"id": n, "file_name": f"unseen-{n}.jpg"} for n in (1, 2)]
    files = {"references": {"images": images, "annotations": annotations}}
    files["objects"] = {"1": ["dog"], "2": ["dog", "bench"]}
    for name in ("results", "baseline", "old", "new"):
        files[name] = [{"image_id": n, "caption": f"a {name} dog"} for n in (1, 2)]
    for name, content in files.items():
        (root / f"{name}.json").write_text(json.dumps(content))
    features = {"imgids": ["COCO_val2014_000000000042"], "feats": torch.ones(2, 1, 4)}
    features["imgids"].append("COCO_val2014_000000000043")
    (root / "test_imgs_feats_3w.pkl").write_bytes(pickle.dumps(features))

    for name in ("my_archive", "blogs", "path/to/openevents"):
        save_miniature(root / name)
    save_miniature(root / "openevents", seed=400)
    write_csv(root / "openevents" / "event_captions.csv", ["caption"], [[c] for c in captions])
    rows = [[f"t{n}", f"a{n}", "Ada waves."] for n in range(8)]
    write_csv(root / "submission.csv", ["query_id", "article_id_1", "generated_caption"], rows)
    for number, name in enumerate(["photo", "start", "finish", "dog"]):
        picture(number).save(root / f"{name}.jpg")
    shutil.copytree(root / "flickr8k", root / "data" / "flickr8k")
    (root / ".venv" / "bin").mkdir(parents=True)
    (root / ".venv" / "bin" / "activate").touch()
