"""The state of an unfinished training, in one file."""

import pickle
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import torch
from torch import nn

from richcap.files import atomic, flush_to_disk

History = list[dict[str, float]]  # one row for each step, from step 0


def save_checkpoint(
    path: Path, model: nn.Module, optimizer: torch.optim.Optimizer, history: History
) -> None:
    frozen = {n for n, w in model.named_parameters(remove_duplicate=False) if not w.requires_grad}
    weights = {name: value for name, value in model.state_dict().items() if name not in frozen}
    state = {"weights": weights, "optimizer": optimizer.state_dict(), "history": history}
    with atomic(path) as scratch:
        with scratch.open("wb") as file:
            torch.save(state, file)
        flush_to_disk(scratch)  # before it takes the place of the one before


def restore_checkpoint(path: Path, model: nn.Module, optimizer: torch.optim.Optimizer) -> History:
    """Load the checkpoint if there is a whole one, and return the history up to it."""
    if not path.exists():
        return []
    try:
        with ZipFile(path) as archive:  # torch.load would not look at the checksums
            if archive.testzip():
                raise BadZipFile
        # This loader builds only tensors and plain containers, and runs nothing that a file names.
        state = torch.load(path, map_location="cpu", weights_only=True)
    except (BadZipFile, RuntimeError, EOFError, OSError, pickle.UnpicklingError):
        print(f"The checkpoint of {path.parent.name} is damaged, so training starts again.")
        return []
    model.load_state_dict(state["weights"], strict=False)
    optimizer.load_state_dict(state["optimizer"])
    print(f"Resuming {path.parent.name} after step {state['history'][-1]['step']}.")
    return state["history"]
