"""From a model's name to its files on disk, and the revision that identifies them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from huggingface_hub import get_cached_repo_tree, hf_hub_download, snapshot_download
from huggingface_hub.errors import CachedRepoTreeNotFoundError
from huggingface_hub.utils import disable_progress_bars, filter_repo_objects

from richcap.files import digest, file_digest, is_whole, refuse_newer_run
from richcap.paths import cache_dir, located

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

    def load(self, kind: Any) -> Any:
        """Its config, tokenizer or processor, as in `files.load(AutoTokenizer)`."""
        # Left unsaid, transformers would offer to run any code that came with the model.
        part = kind.from_pretrained(self.folder, trust_remote_code=False)
        # Without its files, transformers makes up a tokenizer with next to no words.
        tokenizer = getattr(part, "tokenizer", part)
        added = getattr(tokenizer, "added_tokens_decoder", None)
        if added is not None and len(tokenizer) <= len(added) + 1:
            raise ValueError("its tokenizer's files are missing")
        return part


def find_model(name: str | Path) -> ModelFiles:
    """Locate a folder or a hub model, downloading it only if it is not on disk yet."""
    folder = located(name)
    if folder.is_dir():
        if (folder / "metrics.json").exists():  # a run of phase 1 is a model
            refuse_newer_run(folder)
        files = sorted(
            file for pattern in [*WANTED, OLDER_WEIGHTS] for file in folder.glob(pattern)
        )
        revision = digest({file.name: file_digest(file) for file in files})
        return ModelFiles(folder.resolve().name, folder, revision)
    try:
        folder = _on_disk(str(name)) or _download(str(name))
    except Exception as error:
        reason = (str(error).strip() or type(error).__name__).splitlines()[0]
        raise OSError(
            f"Cannot load the model '{name}': it is not a folder, and the Hugging Face hub did "
            f"not supply it ({reason})"
        ) from error
    return ModelFiles(str(name), folder, revision=folder.name)


def _download(name: str) -> Path:
    """Fetch what is missing or cut short. A download that was begun keeps its revision."""
    begun = _begun(name)
    with warnings.catch_warnings(action="ignore"), disable_progress_bars():
        options: dict[str, Any] = {"revision": begun and begun.name, "ignore_patterns": ["*/*"]}
        folder = Path(snapshot_download(name, allow_patterns=WANTED, **options))
        for file in _lacking(name, folder):
            try:
                hf_hub_download(name, file, revision=folder.name, force_download=True)
            except Exception as error:
                raise OSError(f"{folder / file} is missing or cut short: {error}") from error
    return folder


def _on_disk(name: str) -> Path | None:
    """A whole earlier download, so that a finished setup needs no network."""
    folder = _begun(name)
    return folder if folder and _has_weights(folder) and not _lacking(name, folder) else None


def _begun(name: str) -> Path | None:
    try:
        return Path(snapshot_download(name, ignore_patterns="*", local_files_only=True))
    except FileNotFoundError:
        return None


def _lacking(name: str, folder: Path) -> list[str]:
    """The files that we need and that are absent, or shorter than the hub listed them."""
    try:
        listed = {file.path: file.size for file in get_cached_repo_tree(name, revision=folder.name)}
    except CachedRepoTreeNotFoundError:  # another program fetched it, and kept no list
        return [path.name for path in folder.glob("*.safetensors") if not is_whole(path)]
    names = [file for file in listed if "/" not in file]
    older = [] if any(file.endswith(".safetensors") for file in names) else [OLDER_WEIGHTS]
    return [
        file
        for file in filter_repo_objects(names, allow_patterns=[*WANTED, *older])
        if not (folder / file).exists() or (folder / file).stat().st_size < listed[file]
    ]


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
        raise OSError(f"Cannot load the model '{files.name}': {_why(files, error)}") from error
    finally:
        logging.set_verbosity(verbosity)


def _why(files: ModelFiles, error: Exception) -> str:
    """The libraries do not name a damaged file, and their advice is to trust the model."""
    if "trust_remote_code" in str(error):
        return "it needs code of its own, which richcap never runs"
    if "weights_only" in str(error):
        return "its .bin file is damaged or holds more than weights, and richcap runs no pickles"
    for path in sorted(files.folder.glob("[!.]*")):
        if path.suffix in (".json", ".safetensors") and not is_whole(path):
            is_ours = files.folder.is_relative_to(cache_dir())
            advice = "Delete its folder, and it is built again" if is_ours else "Get a new copy"
            return f"{path} is damaged. {advice}"
    return str(error)


def load_weights(model_class: Any, files: ModelFiles, **options: Any) -> Any:
    """`from_pretrained`, except that missing weights are an error and not random numbers."""
    with quietly(files):
        model, report = model_class.from_pretrained(
            files.folder,
            output_loading_info=True,
            trust_remote_code=False,
            weights_only=True,
            **options,
        )
        if missing := sorted(report["missing_keys"]):
            raise ValueError(f"its files lack {len(missing)} weights, such as {missing[0]}")
    return model
