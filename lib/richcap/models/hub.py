"""From a model's name to its files on disk, and the revision that identifies them."""

from dataclasses import dataclass
from pathlib import Path

import huggingface_hub

from richcap.files import digest, file_digest

# Hub repositories often hold the same weights in four formats. We need one.
WANTED = ["*.json", "*.safetensors", "*.txt", "*.model", "*.jinja"]


@dataclass(frozen=True)
class ModelFiles:
    name: str
    folder: Path
    revision: str  # the hub's commit, or a fingerprint of a local folder's files


def find_model(name: str | Path) -> ModelFiles:
    """Locate a folder or a hub model, downloading it only if it is not on disk yet."""
    folder = Path(name).expanduser()
    if folder.is_dir():
        files = sorted(file for pattern in [*WANTED, "*.bin"] for file in folder.glob(pattern))
        revision = digest({file.name: file_digest(file) for file in files})
        return ModelFiles(folder.resolve().name, folder, revision)
    try:
        folder = _on_disk(str(name)) or _snapshot(str(name), local_files_only=False)
    except Exception as error:
        reason = str(error).strip().splitlines()[0]
        raise OSError(
            f"Cannot load the model '{name}': it is not a folder, and the Hugging Face hub did "
            f"not supply it ({reason})"
        ) from error
    return ModelFiles(str(name), folder, revision=folder.name)


def _snapshot(name: str, local_files_only: bool) -> Path:
    return Path(
        huggingface_hub.snapshot_download(
            name, allow_patterns=WANTED, ignore_patterns=["*/*"], local_files_only=local_files_only
        )
    )


def _on_disk(name: str) -> Path | None:
    """An earlier download, so that a finished setup needs no network and keeps its revision."""
    try:
        folder = _snapshot(name, local_files_only=True)
    except FileNotFoundError:
        return None
    return folder if any(folder.glob("*.safetensors")) else None
