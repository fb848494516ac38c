"""The toy's captioner: a tiny BLIP-2 whose frozen parts are trained on the spot."""

from pathlib import Path

from richcap.data import scenes
from richcap.files import digest, file_digest
from richcap.paths import cache_dir
from richcap.processes import say, taking_turns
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
    with taking_turns(folder.with_suffix(".lock"), "Another notebook is training the toy."):
        if not folder.exists():
            say("Training the toy's image encoder and language model, once: about 20 seconds.")
            from richcap.toy.pretraining import pretrain

            pretrain(folder)
    return folder
