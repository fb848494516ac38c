"""Small photos, and folders of them, for tests."""

import io
import json
import zlib

import numpy as np
from PIL import Image


def photo(name, size=(64, 48)):
    """A smooth picture that depends on `name` alone."""
    colours = np.random.default_rng(zlib.crc32(name.encode())).integers(0, 256, (3, 4, 3))
    return Image.fromarray(colours.astype(np.uint8)).resize(size, Image.Resampling.BICUBIC)


def jpeg(name, size=(64, 48)):
    buffer = io.BytesIO()
    photo(name, size).save(buffer, "JPEG")
    return buffer.getvalue()


def fill(folder, files):
    """Write `{name: content}`. None is a photo, and a list or dict is saved as JSON."""
    for name, content in files.items():
        if content is None:
            content = jpeg(name)
        elif isinstance(content, list | dict):
            content = json.dumps(content)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder
