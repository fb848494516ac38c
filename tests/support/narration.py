"""A miniature of OpenEvents, and a small random BART."""

import torch
import transformers

from richcap.data import write_csv
from support.archives import ColourEncoder, picture, save_archive
from support.tiny_models import byte_tokenizer

COLOURS = ["red", "blue", "yellow", "purple", "orange"]


class Matcher(ColourEncoder):
    is_openai_clip_b32 = False


def save_tiny_bart(folder, positions=64):
    tokenizer = byte_tokenizer(["<s>", "</s>"])
    tokenizer.bos_token, tokenizer.eos_token = "<s>", "</s>"
    sizes = {"layers": 1, "attention_heads": 2, "ffn_dim": 32}
    config = transformers.BartConfig(
        vocab_size=len(tokenizer),
        d_model=16,
        max_position_embeddings=positions,
        init_std=0.5,
        **{f"{side}_{name}": n for side in ("encoder", "decoder") for name, n in sizes.items()},
        **{f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("bos", "eos")},
        pad_token_id=tokenizer.pad_token_id,
        decoder_start_token_id=tokenizer.eos_token_id,
        forced_eos_token_id=tokenizer.eos_token_id,
    )
    torch.manual_seed(0)
    transformers.BartForConditionalGeneration(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def save_miniature(folder, seed=0):
    """Eight captioned articles. The queries: an ordinary one, then one for each kind of trouble."""
    articles, pictures, rows = {}, {}, []
    for n in range(8):
        colour = COLOURS[n % len(COLOURS)]
        pictures[f"i{n}"] = picture(seed + n, colour=colour)
        articles[f"a{n}"] = {
            "title": f"Fair {n}",
            "images": [f"i{n}"],
            "content": f"The fair opened in Elmstow on a dry day.Ada Quill brought a {colour} "
            "float along to show to everyone.",
        }
        rows.append([f"t{n}", f"Ada waves from float {n}.", f"a{n}", f"i{n}"])
    pictures |= {"long": picture(20), "empty": picture(21)}
    articles["long"] = {"images": ["long", "gone"], "content": "The rain fell all day. " * 10_000}
    articles["empty"] = {"title": "Only a title", "images": ["empty"]}
    save_archive(folder, articles, pictures)
    queries = {"usual": pictures["i0"], "long": picture(20), "empty": picture(21)}
    queries["stranger"] = picture(99)
    copies = {"train_images": {f"t{n}": pictures[f"i{n}"] for n in range(8)}, "query": queries}
    for name, images in copies.items():
        (folder / name).mkdir()
        for id, image in images.items():
            image.save(folder / name / f"{id}.jpg", quality=70)
    header = ["image_index", "caption", "retrieved_article_id", "retrieved_image_id"]
    write_csv(folder / "gt_train.csv", header, rows)
    write_csv(folder / "query.csv", ["query_index"], [[id] for id in [*queries, "missing"]])
    return folder
