"""Beam search from cached features with the MLE adapter, beside batched `generate`."""

from pathlib import Path

import torch

from arithmetic import operations, share
from harness import Row, isolated, same_words, timed
from richcap.describe.voices import committed
from richcap.models.adapters import load_adapter
from richcap.models.decoding import Decoding, write_captions
from richcap.models.loading import load_captioner
from standard import SMOLVLM, choose_attention, generate, plain_smolvlm
from workload import data_name, photos

SIZES = {"auto": (16, 160), "float32": (8, 48)}  # photos
SEARCH = Decoding(beams=3)
PEER_BATCH, SPARE = 16, 4


def ours(paths: list[Path], spare: list[Path], precision: str) -> tuple[list[str], float, float]:
    captioner = load_captioner(SMOLVLM, precision)
    load_adapter(captioner, committed("mle.safetensors"))
    captioner.features.fill([*spare, *paths])
    done = operations(write_captions, captioner, spare, None, SEARCH) * len(paths) / len(spare)
    beams, seconds = timed(write_captions, captioner, paths, None, SEARCH)
    return [found[0].text for found in beams], seconds, share(done, seconds, precision)


def peer(paths: list[Path], spare: list[Path], precision: str) -> tuple[list[str], float]:
    captioner = plain_smolvlm(precision, committed("mle.safetensors"))

    @torch.no_grad()
    def write(batch: list[Path]) -> list[str]:
        prefixes = captioner.prefixes(batch, [captioner.default_prompt] * len(batch))
        embeddings = torch.stack([prefix.embeddings for prefix in prefixes])
        mask = torch.ones(embeddings.shape[:2], dtype=torch.long)
        inputs = {"inputs_embeds": embeddings, "attention_mask": mask}
        return generate(captioner, inputs, num_beams=SEARCH.beams, max_new_tokens=SEARCH.max_tokens)

    choose_attention(captioner.model, lambda: write(spare))
    batches = [paths[start : start + PEER_BATCH] for start in range(0, len(paths), PEER_BATCH)]
    return timed(lambda: [caption for batch in batches for caption in write(batch)])


def compare(count: int, precision: str) -> Row:
    paths = [record.path for record in photos(count + SPARE)]
    job = paths[:count], paths[count:], precision
    (mine, seconds, reached), peak_mb = isolated(ours, *job)
    (theirs, peer_seconds), _ = isolated(peer, *job)
    exact = precision == "float32"
    return Row(
        "captioning with 3 beams" + (", float32" if exact else ""),
        "generate",
        f"{count} {data_name()} photos",
        peer_seconds / seconds,
        3,
        peak_mb,
        seconds,
        peer_seconds,
        reached,
        same_words(mine, theirs, least=1 if exact else 0.7),
    )


def run() -> list[Row]:
    return [compare(count, precision) for precision, sizes in SIZES.items() for count in sizes]
