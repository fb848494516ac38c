"""Small random models of the real classes, saved with processors as the hub has them."""

import numpy as np
import torch
import transformers
from PIL import Image
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors

SMOL_TEMPLATE = (
    "<|im_start|>User:<image>{{ messages[0]['content'][1]['text'] }}<end_of_utterance>\nAssistant:"
)
QWEN_TEMPLATE = (
    "<|im_start|>user\n<|vision_start|><|image_pad|><|vision_end|>"
    "{{ messages[0]['content'][1]['text'] }}<|im_end|>\n<|im_start|>assistant\n{{ '' }}"
)
LAYERS = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
# Far above the usual 0.02, so that the image and the context really move the logits.
WIDE = {"initializer_range": 0.2, "intermediate_size": 48}


def byte_tokenizer(special, start=None):
    """One token for each byte, so that any text can be written."""
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({byte: i for i, byte in enumerate(alphabet)}, merges=[]))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(["<pad>", *special])
    if start:
        pair = (start, tokenizer.token_to_id(start))
        tokenizer.post_processor = processors.TemplateProcessing(f"{start} $A", None, [pair])
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, pad_token="<pad>")


def blip2_processor(side, queries):
    images = transformers.BlipImageProcessor(size={"height": side, "width": side})
    return transformers.Blip2Processor(images, byte_tokenizer(["</s>"], start="</s>"), queries)


def blip2():
    processor = blip2_processor(side=32, queries=4)
    ids = processor.tokenizer.get_vocab()
    config = transformers.Blip2Config(
        vision_config=LAYERS | WIDE | {"image_size": 32, "patch_size": 8},
        qformer_config=LAYERS
        | WIDE
        | {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0},
        text_config=LAYERS
        | {"model_type": "opt", "ffn_dim": 48, "word_embed_proj_dim": 32, "dropout": 0.0}
        | {"vocab_size": len(ids), "init_std": 0.2, "pad_token_id": ids["<pad>"]}
        | {"bos_token_id": ids["</s>"], "eos_token_id": ids["Ċ"]},
        num_query_tokens=4,
        image_token_index=ids["<image>"],
        initializer_range=0.2,
    )
    model = transformers.Blip2ForConditionalGeneration(config)
    model.query_tokens.data.normal_()
    return model, processor


def smolvlm():
    special = ["<|im_start|>", "<global-img>", "<fake_token_around_image>", "<image>"]
    processor = transformers.Idefics3Processor(
        transformers.Idefics3ImageProcessor(max_image_size={"longest_edge": 32}),
        byte_tokenizer([*special, "<end_of_utterance>"]),
        image_seq_len=4,
        chat_template=SMOL_TEMPLATE,
    )
    ids = processor.tokenizer.get_vocab()
    text = {"model_type": "llama", "num_key_value_heads": 2, "max_position_embeddings": 8192}
    config = transformers.Idefics3Config(
        vision_config=LAYERS | WIDE | {"image_size": 32, "patch_size": 8},
        text_config=LAYERS | WIDE | text | {"vocab_size": len(ids), "pad_token_id": ids["<pad>"]},
        image_token_id=ids["<image>"],
        pad_token_id=ids["<pad>"],
        scale_factor=2,
    )
    return transformers.Idefics3ForConditionalGeneration(config), processor


def qwen_processor():
    special = ["im_start", "im_end", "vision_start", "vision_end", "image_pad", "video_pad"]
    return transformers.Qwen2_5_VLProcessor(
        transformers.Qwen2VLImageProcessor(),
        byte_tokenizer([f"<|{name}|>" for name in special]),
        transformers.Qwen2VLVideoProcessor(),
        chat_template=QWEN_TEMPLATE,
    )


def qwen_token_ids(processor):
    ids = processor.tokenizer.get_vocab()
    names = {"image": "image_pad", "video": "video_pad"}
    names |= {"vision_start": "vision_start", "vision_end": "vision_end"}
    return {f"{name}_token_id": ids[f"<|{token}|>"] for name, token in names.items()}


def qwen():
    processor = qwen_processor()
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [2, 1, 1]}
    text = {"num_key_value_heads": 2, "rope_parameters": rope}
    text |= {"vocab_size": len(processor.tokenizer), "bos_token_id": None, "eos_token_id": None}
    vision = {"depth": 2, "hidden_size": 32, "num_heads": 2, "out_hidden_size": 32}
    config = transformers.Qwen2_5_VLConfig(
        vision_config=vision | WIDE | {"fullatt_block_indexes": [1]},
        text_config=LAYERS | WIDE | text,
        **qwen_token_ids(processor),
    )
    return transformers.Qwen2_5_VLForConditionalGeneration(config), processor


def siglip():
    tokenizer = byte_tokenizer([])
    ids = {"vocab_size": len(tokenizer), "bos_token_id": None, "eos_token_id": None}
    config = transformers.SiglipConfig(
        text_config=LAYERS | WIDE | ids,
        vision_config=LAYERS | WIDE | {"image_size": 32, "patch_size": 8},
    )
    images = transformers.SiglipImageProcessor(size={"height": 32, "width": 32})
    return transformers.SiglipModel(config), images, tokenizer


def gpt2():
    tokenizer = byte_tokenizer(["<s>"])
    tokenizer.bos_token = "<s>"
    ids = {"vocab_size": len(tokenizer), "bos_token_id": None, "eos_token_id": None}
    return transformers.GPT2LMHeadModel(transformers.GPT2Config(**LAYERS, **ids)), tokenizer


BUILDERS = {"blip2": blip2, "smolvlm": smolvlm, "qwen": qwen, "siglip": siglip, "gpt2": gpt2}


def save_tiny_model(kind, folder):
    """Save one of BUILDERS in `folder`, and return it."""
    torch.manual_seed(0)
    for part in BUILDERS[kind]():
        part.save_pretrained(folder)
    return folder


def save_noise_photos(folder, count):
    """Photos of several shapes, each a few random blocks of colour."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"{number}.png" for number in range(count)]
    for number, path in enumerate(paths):
        blocks = np.random.default_rng(number).integers(256, size=(4, 4, 3), dtype=np.uint8)
        Image.fromarray(blocks).resize((56 + 28 * (number % 3), 84 - 28 * (number % 2))).save(path)
    return paths
