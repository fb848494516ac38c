"""From a model's name to its files on disk, and the revision that identifies them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from huggingface_hub.utils import disable_progress_bars

from richcap.files import digest, file_digest
from richcap.paths import located

# Hub repositories often hold the same weights in four formats. We need one.
WANTED = ["*.json", "*.safetensors", "*.txt", "*.model", "*.jinja"]
OLDER_WEIGHTS = "pytorch_model*.bin"


@dataclass(frozen=True)
class ModelFiles:
    name: str
    folder: Path
    revision: str  # the hub's commit, or a fingerprint of a local folder's files

    @property
    def address(self) -> str:
        """What finds these files again, from any folder."""
        return self.name if self.folder.name == self.revision else str(self.folder.resolve())


def find_model(name: str | Path) -> ModelFiles:
    """Locate a folder or a hub model, downloading it only if it is not on disk yet."""
    folder = located(name)
    if folder.is_dir():
        files = sorted(
            file for pattern in [*WANTED, OLDER_WEIGHTS] for file in folder.glob(pattern)
        )
        revision = digest({file.name: file_digest(file) for file in files})
        return ModelFiles(folder.resolve().name, folder, revision)
    try:
        folder = _on_disk(str(name)) or _download(str(name))
    except Exception as error:
        reason = str(error).strip().splitlines()[0]
        raise OSError(
            f"Cannot load the model '{name}': it is not a folder, and the Hugging Face hub did "
            f"not supply it ({reason})"
        ) from error
    return ModelFiles(str(name), folder, revision=folder.name)


def _download(name: str) -> Path:
    folder = _snapshot(name, WANTED)
    if not _has_weights(folder):
        folder = _snapshot(name, [*WANTED, OLDER_WEIGHTS])
    return folder


def _on_disk(name: str) -> Path | None:
    """An earlier download, so that a finished setup needs no network and keeps its revision."""
    try:
        folder = _snapshot(name, WANTED, local_files_only=True)
    except FileNotFoundError:
        return None
    return folder if _has_weights(folder) else None


def _snapshot(name: str, patterns: list[str], **options: Any) -> Path:
    with warnings.catch_warnings(action="ignore"), disable_progress_bars():
        return Path(
            snapshot_download(name, allow_patterns=patterns, ignore_patterns=["*/*"], **options)
        )


def _has_weights(folder: Path) -> bool:
    return any(folder.glob("*.safetensors")) or any(folder.glob(OLDER_WEIGHTS))


@contextmanager
def quietly(files: ModelFiles) -> Iterator[None]:
    """Load with no bars or advice in the notebook's output, and name the model if it fails."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except Exception as error:
        raise OSError(f"Cannot load the model '{files.name}': {error}") from error
    finally:
        logging.set_verbosity(verbosity)


def load_weights(model_class: Any, files: ModelFiles, **options: Any) -> Any:
    """`from_pretrained`, except that missing weights are an error and not random numbers."""
    with quietly(files):
        model, report = model_class.from_pretrained(
            files.folder, output_loading_info=True, **options
        )
        if missing := sorted(report["missing_keys"]):
            raise ValueError(f"its files lack {len(missing)} weights, such as {missing[0]}")
    return model
