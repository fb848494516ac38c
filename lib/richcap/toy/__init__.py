"""The toy's captioner: a tiny BLIP-2 whose frozen parts are trained on the spot."""

from pathlib import Path

from filelock import FileLock

from richcap.data import scenes
from richcap.files import atomic, digest, file_digest
from richcap.paths import cache_dir
from richcap.settings import TOY_MODEL


def model_named(name: str, is_toy_data: bool) -> str:
    """`name` itself, unless it stands for the toy's model: then that model's folder."""
    if name != TOY_MODEL:
        return name
    if not is_toy_data:
        raise ValueError(
            "The toy's captioner knows only drawn scenes. For real photos, use `-p preset small`."
        )
    return str(toy_model())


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
