"""The papers' two models at full size with random weights, which cost the same to run.

Nothing is downloaded. The tokenizer has one token for each word, as the real ones nearly do.
"""

from pathlib import Path
from typing import Any

import torch
import transformers

from richcap.models import attention
from richcap.models.blip2 import Blip2Captioner
from richcap.models.chat import QwenCaptioner
from richcap.models.hub import ModelFiles
from richcap.toy.tiny_blip2 import word_tokenizer
from workload import WORDS

QWEN_CHAT = (
    "<|im_start|> system \n You are a helpful assistant . <|im_end|> \n <|im_start|> user \n "
    "<|vision_start|><|image_pad|><|vision_end|>{{ messages[0]['content'][1]['text'] }}"
    "<|im_end|> \n <|im_start|> assistant \n{{ '' }}"
)


def blip2_opt() -> Blip2Captioner:
    """`Salesforce/blip2-opt-2.7b`. Its ViT-g and Q-Former are the config's defaults."""
    images = transformers.BlipImageProcessor(size={"height": 224, "width": 224})
    processor = transformers.Blip2Processor(images, word_tokenizer(WORDS), num_query_tokens=32)
    opt = {"model_type": "opt", "vocab_size": 50304, "hidden_size": 2560, "ffn_dim": 10240}
    config = transformers.Blip2Config(
        vision_config={"initializer_range": 0.02},
        text_config=opt | {"num_hidden_layers": 32, "num_attention_heads": 32},
        image_token_index=processor.tokenizer.convert_tokens_to_ids("<image>"),
    )
    return Blip2Captioner(_random(config), processor, ModelFiles("BLIP-2", Path(), "random"))


def qwen_vl() -> QwenCaptioner:
    """`Qwen/Qwen2.5-VL-3B-Instruct`."""
    tokenizer = word_tokenizer(WORDS)
    marks = ["im_start", "im_end", "vision_start", "vision_end", "image_pad", "video_pad"]
    tokenizer.add_tokens([f"<|{mark}|>" for mark in marks], special_tokens=True)
    images, videos = transformers.Qwen2VLImageProcessor(), transformers.Qwen2VLVideoProcessor()
    processor = transformers.Qwen2_5_VLProcessor(images, tokenizer, videos, chat_template=QWEN_CHAT)
    text = {"vocab_size": 151936, "hidden_size": 2048, "intermediate_size": 11008}
    text |= {"num_hidden_layers": 36, "num_attention_heads": 16, "num_key_value_heads": 2}
    rope = {"rope_type": "default", "rope_theta": 1e6, "mrope_section": [16, 24, 24]}
    config = transformers.Qwen2_5_VLConfig(
        text_config=text | {"rope_parameters": rope},
        vision_config={"hidden_size": 1280, "intermediate_size": 3420, "out_hidden_size": 2048},
        image_token_id=processor.image_token_id,
        tie_word_embeddings=True,
    )
    return QwenCaptioner(_random(config), processor, ModelFiles("Qwen2.5-VL", Path(), "random"))


def _random(config: Any) -> Any:
    torch.manual_seed(0)
    with torch.device("cuda"):
        model = transformers.AutoModelForImageTextToText.from_config(
            config, dtype=torch.bfloat16, attn_implementation=attention.NAME
        )
    return model.requires_grad_(False).eval()
