"""Before a long run: is there room for it, on disk and in memory?"""

import shutil
from collections.abc import Sequence
from pathlib import Path

import psutil
import torch
from safetensors import safe_open

from richcap.models.adapters import trained_weights
from richcap.models.cache import FeatureCache
from richcap.models.devices import pick_device, pick_dtype
from richcap.models.hub import find_model, quietly
from richcap.processes import from_all, my_share, say, wait_for_all
from richcap.training.objective import CaptionObjective, Example
from richcap.training.schedule import Schedule

GB = 1e9
SPARE_DISK = 2 * GB  # the features leave this much for checkpoints and for everyone else


def device_memory(device: torch.device) -> int:
    is_gpu = device.type == "cuda"
    return torch.cuda.mem_get_info(device)[1] if is_gpu else psutil.virtual_memory().total


def check_model_fits(model: str | Path, precision: str) -> None:
    """Refuse a model whose weights alone exceed the device's memory, before loading it."""
    numbers, device, files = 0, pick_device(), find_model(model)
    for path in files.folder.glob("*.safetensors"):
        with quietly(files), safe_open(path, framework="pt") as file:
            shapes = [file.get_slice(name).get_shape() for name in file.keys()]  # noqa: SIM118
        numbers += sum(torch.Size(shape).numel() for shape in shapes)
    needed = numbers * pick_dtype(device, precision).itemsize
    if needed > (memory := device_memory(device)):
        raise MemoryError(
            f"The weights of {model} take {needed / GB:.1f} GB, and this {device.type} has "
            f"{memory / GB:.1f} GB. Use a smaller preset or model."
        )


def get_ready(
    objective: CaptionObjective,
    examples: Sequence[Example],
    paths: Sequence[Path],
    schedule: Schedule,
    folder: Path,
    checkpointing: bool,
) -> None:
    """The quick checks first, and then the long wait for the features of `paths`."""
    if checkpointing:
        objective.captioner.checkpoint_gradients()
    check_checkpoints_fit(objective, folder)
    mine = len(my_share(range(schedule.batch_size))) or 1
    check_step_fits(objective, examples, min(mine, schedule.micro_batch or mine))
    cache_if_it_fits(objective.captioner.features, paths)


def check_step_fits(objective: CaptionObjective, examples: Sequence[Example], at_once: int) -> None:
    """Try the longest captions on the GPU now, and not after an hour of encoding."""
    if objective.captioner.device.type != "cuda":
        return
    longest = sorted(examples, key=lambda e: -len(e.prompt) - sum(map(len, e.captions)))[:at_once]
    try:
        weights = trained_weights(objective).values()
        optimizer_state = [torch.empty(2, *w.shape, device=w.device) for w in weights]
        objective.train()(longest).backward()
        del optimizer_state
    except torch.OutOfMemoryError:
        raise MemoryError(
            f"{at_once} photos at once do not fit in the GPU's memory. Lower `micro_batch`, or set "
            "`checkpointing` to True; neither changes what is learned."
        ) from None
    finally:
        objective.zero_grad()


def check_checkpoints_fit(model: torch.nn.Module, folder: Path) -> None:
    # A checkpoint is the weights and Adam's two averages. One is written beside the one before.
    needed = 7 * sum(weight.nbytes for weight in trained_weights(model).values())
    if needed > (free := shutil.disk_usage(folder).free):
        raise OSError(
            f"Checkpoints need {needed / GB:.2f} GB in {folder}, and {free / GB:.2f} GB is free. "
            "Make room, or set `output_dir`."
        )


def cache_if_it_fits(features: FeatureCache, paths: Sequence[Path]) -> None:
    """Encode the photos into the cache or, if it lacks the room, leave that to each epoch."""
    fits = True
    if missing := features.missing(paths):
        needed = features[paths[0]].nbytes * len(missing)
        free = shutil.disk_usage(features.folder).free
        fits = needed + SPARE_DISK <= free
        if not fits:
            say(
                f"The features need {needed / GB:.1f} GB and the cache has {free / GB:.1f} GB "
                "free, so photos are encoded at each use. RICHCAP_CACHE moves the cache."
            )
    features.saves = all(from_all([fits and features.saves]))
    if missing:
        others = my_share(paths[1:])  # the first was encoded alone, to size up the rest
        features.redo_broken_batch(others)
        features.fill(others)
    wait_for_all()
