"""Small archives, and an encoder that needs no weights."""

import json
from random import Random

import numpy as np
import torch
from torch.nn.functional import normalize

from richcap.cian.toy_pictures import COLOURS, SUBJECTS, draw_picture
from richcap.data import UnreadableImage, load_image


def picture(seed, subject=None, colour=None):
    rng = Random(seed)
    return draw_picture(
        subject or rng.choice(list(SUBJECTS)), colour or rng.choice(list(COLOURS)), rng
    )


def save_archive(folder, articles, pictures=None):
    """OpenEvents' layout, from {id: fields} and {image id: picture}."""
    (folder / "database_images").mkdir(parents=True, exist_ok=True)
    for name, image in (pictures or {}).items():
        image.save(folder / "database_images" / f"{name}.jpg", quality=90)
    blank = {"url": "", "date": "2020-01-02T03:04:05Z", "title": "", "images": [], "content": ""}
    database = {name: blank | fields for name, fields in articles.items()}
    (folder / "database.json").write_text(json.dumps(database))
    return folder


class ColourEncoder:
    """Sees how much of each of the toy's colours an image has, and which of them a text names."""

    name, revision, width, reads_text = "colours", "1", len(COLOURS) + 1, True
    identity = {"encoder": "colours"}

    def __init__(self):
        self.seen = []

    def embed_images(self, paths, on_unreadable=None):
        vectors = torch.zeros(len(paths), self.width)
        for row, path in enumerate(paths):
            try:
                pixels = np.asarray(load_image(path).reduce(4)).astype(int)
            except UnreadableImage as error:
                on_unreadable(path, error)
                continue
            self.seen.append(path)
            shares = [(abs(pixels - rgb).sum(axis=2) < 40).mean() for rgb in COLOURS.values()]
            vectors[row] = torch.tensor([*shares, 0.0005])
        return normalize(vectors, dim=1)

    def embed_texts(self, texts):
        counts = [[*(text.count(colour) for colour in COLOURS), 0.01] for text in texts]
        return normalize(torch.tensor(counts), dim=1)
