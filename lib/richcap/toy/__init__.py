"""The toy's captioner: a tiny BLIP-2 whose frozen parts are trained on the spot."""

from pathlib import Path

from filelock import FileLock

from richcap.data import scenes
from richcap.files import atomic, digest, file_digest
from richcap.paths import cache_dir


def toy_model() -> Path:
    """The folder of the tiny BLIP-2. It is built on first use, and again if its code changes."""
    sources = [Path(scenes.__file__), *sorted(Path(__file__).parent.glob("*.py"))]
    folder = cache_dir() / "toy" / digest(list(map(file_digest, sources))) / "tiny-blip2"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            print("Training the toy's image encoder and language model, once: about 20 seconds.")
            from richcap.toy.pretraining import pretrain

            with atomic(folder) as scratch:
                pretrain(scratch)
    return folder
