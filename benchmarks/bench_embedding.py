"""SigLIP's vectors for a folder of 12-megapixel JPEGs, beside the processor and model, batched."""

import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image

from arithmetic import operations, share
from harness import Row, isolated, timed
from richcap.data import list_images, load_image
from richcap.models.encoders import SIGLIP, load_encoder
from richcap.models.hub import find_model
from standard import choose_attention, plain_model
from workload import forget_features, photos

SIZES = (16, 160)  # photos
PHONE, PEER_BATCH, SPARE = (4032, 3024), 16, 4


def save_photos(folder: Path, count: int) -> list[Path]:
    """Enlarged photos with a sensor's grain, which makes them 3 MB as a phone's are."""
    grain = np.random.default_rng(0).integers(256, size=(*PHONE[::-1], 3), dtype=np.uint8)
    for number, record in enumerate(photos(count)):
        large = load_image(record.path).resize(PHONE, Image.Resampling.BILINEAR)
        Image.blend(large, Image.fromarray(grain), 0.08).save(folder / f"{number}.jpg", quality=90)
    return list_images(folder)


def ours(paths: list[Path], spare: list[Path]) -> tuple[np.ndarray, float, float]:
    forget_features()
    encoder = load_encoder(SIGLIP)
    done = operations(encoder.embed_images, spare) * len(paths) / len(spare)
    vectors, seconds = timed(encoder.embed_images, paths)
    return vectors.numpy(), seconds, share(done, seconds)


def peer(paths: list[Path], spare: list[Path]) -> tuple[np.ndarray, float]:
    model = plain_model(transformers.AutoModel, SIGLIP)
    processor = find_model(SIGLIP).load(transformers.AutoImageProcessor)

    def pixels(batch: list[Path]) -> torch.Tensor:
        images = [Image.open(path) for path in batch]
        return processor(images, return_tensors="pt").pixel_values.to(model.device, model.dtype)

    @torch.no_grad()
    def embed(pixels: torch.Tensor) -> torch.Tensor:
        vectors = model.get_image_features(pixel_values=pixels).pooler_output
        return torch.nn.functional.normalize(vectors.float().cpu())

    trial = pixels(spare)
    choose_attention(model, lambda: embed(trial))
    batches = [paths[start : start + PEER_BATCH] for start in range(0, len(paths), PEER_BATCH)]
    return timed(lambda: torch.cat([embed(pixels(batch)) for batch in batches]).numpy())


def compare(paths: list[Path], spare: list[Path]) -> Row:
    (mine, seconds, reached), peak_mb = isolated(ours, paths, spare)
    (theirs, peer_seconds), _ = isolated(peer, paths, spare)
    if (least := (mine * theirs).sum(axis=1).min()) < 0.995:
        raise AssertionError(f"The two sides disagree: a cosine of {least}")
    names = "embedding with SigLIP", "processor and model, batched", f"{len(paths)} JPEGs of 12 MP"
    agreement = f"cosines of {least:.4f} or more"
    return Row(
        *names, peer_seconds / seconds, 1.3, peak_mb, seconds, peer_seconds, reached, agreement
    )


def run() -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        paths = save_photos(Path(folder), max(SIZES) + SPARE)
        return [compare(paths[:count], paths[-SPARE:]) for count in SIZES]
