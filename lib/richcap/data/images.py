"""Photos as people have them, turned into upright RGB."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from PIL import Image, ImageOps, UnidentifiedImageError

from richcap.data.records import DataError

# Part of every feature cache's key. Raise it when `load_image` gives other pixels for some file.
LOADER_VERSION = 1

MISSING = "there is no such file"

MAX_IMAGE_BYTES = 200_000_000
MAX_PIXELS = 120_000_000  # enough for a phone's 108-megapixel mode
# Only these decoders see a file, whatever it is called. Pillow's EPS reader would start a program.
_FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "BMP", "GIF")
IMAGE_SUFFIXES = frozenset(
    [".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".heic", ".heif", ".avif"]
    + [".tif", ".tiff", ".bmp", ".gif"]
)


class UnreadableImage(DataError):
    """An image that is missing, damaged or too large. The message names the file."""

    def __init__(self, path: Path | str, cause: str) -> None:
        super().__init__(path, cause)
        self.cause = cause

    def __str__(self) -> str:
        return f"Cannot read the image {self.args[0]}: {self.cause}."


def load_image(path: Path | str) -> Image.Image:
    """The photo as a viewer shows it: upright, 8-bit RGB, and on white where it is transparent."""
    with open_image(path) as image:
        return upright_rgb(image)


def list_images(folder: Path | str) -> list[Path]:
    """The image files in a folder and the folders below it, by name. Hidden files are left out."""
    folder = Path(folder).expanduser()
    if not folder.is_dir():
        raise DataError(f"{folder} {'is not a folder' if folder.exists() else 'does not exist'}.")
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return sorted(path for path in found if path.suffix.lower() in IMAGE_SUFFIXES)


@contextmanager
def open_image(path: Path | str) -> Iterator[Image.Image]:
    """Open a photo without decoding it. Any failure, then or later, is an `UnreadableImage`."""
    try:
        if not Path(path).is_file():
            raise ValueError(MISSING)
        if (size := Path(path).stat().st_size) > MAX_IMAGE_BYTES:
            raise ValueError(
                f"{size / 1e6:,.0f} MB is over the limit of {MAX_IMAGE_BYTES / 1e6:.0f} MB"
            )
        # Pillow warns of odd metadata, which we do not use, and of sizes that we check ourselves.
        warnings.filterwarnings("ignore", module=r"PIL\.")
        with Image.open(path, formats=_formats()) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError:
        cause = f"it is over the limit of {MAX_PIXELS / 1e6:.0f} megapixels"
        raise UnreadableImage(path, cause) from None
    except UnidentifiedImageError:
        raise UnreadableImage(path, f"it is none of {', '.join(_FORMATS)}") from None
    except Exception as error:  # damaged files make decoders raise errors of many kinds
        raise UnreadableImage(path, str(error).strip() or type(error).__name__) from error


def upright_rgb(image: Image.Image) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):
        image = _eight_bit(image)
    if image.has_transparency_data:
        # Dropping the alpha channel would show whatever colours were hidden under it.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")


def _eight_bit(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns a 16-bit photo white."""
    import numpy as np

    values = np.nan_to_num(np.asarray(image, dtype=np.float32), posinf=0, neginf=0).clip(min=0)
    # 32-bit files do not say which value is white, so take the smallest usual range that fits.
    ranges = (65535,) if image.mode.startswith("I;16") else (1, 255, 65535)
    white = next((top for top in ranges if values.max() <= top), values.max())
    return Image.fromarray((values * (255 / white)).round().astype(np.uint8))


@cache
def _formats() -> list[str]:
    from pillow_heif import register_heif_opener

    register_heif_opener()
    Image.init()
    return [name for name in _FORMATS if name in Image.OPEN]
