"""transformers' own BLIP-2 classes, a few thousand times smaller, with one token for each word."""

from collections.abc import Sequence
from typing import Any

import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors


def tiny_blip2(words: Sequence[str], side: int, queries: int, width: int = 64) -> tuple[Any, Any]:
    """A model with random weights, and its processor."""
    image_processor = transformers.BlipImageProcessor(size={"height": side, "width": side})
    processor = transformers.Blip2Processor(image_processor, word_tokenizer(words), queries)
    tokenizer = processor.tokenizer
    layers = {"hidden_size": width, "num_hidden_layers": 2, "num_attention_heads": 4}
    # BERT's 0.02 suits a width of 768. At ours, signals would die out on the way through.
    spread = width**-0.5 / 2
    encoder = layers | {"intermediate_size": 2 * width, "initializer_range": spread}
    no_dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    config = transformers.Blip2Config(
        vision_config=encoder | {"image_size": side, "patch_size": side // 4},
        qformer_config=encoder | no_dropout | {"cross_attention_frequency": 1},
        text_config=layers
        | {
            "model_type": "opt",
            "vocab_size": len(tokenizer),
            "ffn_dim": 2 * width,
            "word_embed_proj_dim": width,
            "max_position_embeddings": 512,
            "dropout": 0.0,
            "init_std": spread,
            "pad_token_id": tokenizer.pad_token_id,
            "bos_token_id": tokenizer.bos_token_id,
            "eos_token_id": tokenizer.convert_tokens_to_ids("\n"),
        },
        num_query_tokens=queries,
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
    )
    model = transformers.Blip2ForConditionalGeneration(config)
    model.query_tokens.data.normal_()  # equal queries would get equal gradients, and stay equal
    return model, processor


def word_tokenizer(words: Sequence[str]) -> Any:
    """Like OPT's, it starts a text with a start token, and has a token for the newline."""
    vocabulary = dict.fromkeys(["<pad>", "<s>", "<unk>", "\n", *words])
    tokenizer = Tokenizer(models.WordLevel({w: i for i, w in enumerate(vocabulary)}, "<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    tokenizer.add_tokens(["\n"])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, pad_token="<pad>", bos_token="<s>", unk_token="<unk>"
    )
