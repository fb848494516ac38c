"""Photos as people have them, turned into upright RGB."""

from pathlib import Path

from PIL import Image, ImageOps

# Part of every feature cache's key. Raise it when `load_image` gives other pixels for some file.
LOADER_VERSION = 1


class UnreadableImage(ValueError):
    """An image that is missing, damaged or too large. The message names the file."""


def load_image(path: Path | str) -> Image.Image:
    try:
        with Image.open(path) as image:
            return ImageOps.exif_transpose(image).convert("RGB")
    except OSError as error:
        raise UnreadableImage(f"Cannot read the image {path}: {error}") from error
