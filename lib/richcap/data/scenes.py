"""The toy's data: drawn scenes whose every detail is known, each with five true captions.

A caption always names the main shape, and mentions each other detail only now and then, as
people do. The pattern can be too faint to see, and the thing behind the shape can be hidden by it.
So a captioner that says everything has to guess, and is sometimes wrong.
"""

import math
import random
import re
from pathlib import Path

from PIL import Image, ImageDraw

from richcap.data.records import Record
from richcap.files import atomic, file_digest
from richcap.paths import cache_dir

Scene = dict[str, str]  # a word for each kind of detail

SIDE = 64  # pixels
PAINT = {
    "red": (215, 40, 40),
    "blue": (35, 70, 215),
    "yellow": (245, 215, 30),
    "purple": (140, 50, 175),
    "orange": (245, 135, 20),
    "white": (255, 255, 255),
    "black": (15, 15, 15),
    "pink": (255, 130, 200),
    "grass": (110, 175, 100),
    "sand": (215, 190, 140),
    "water": (130, 195, 225),
    "stone": (140, 140, 140),
}
# No word belongs to two kinds, so finding a caption's details takes no parsing.
WORDS = {
    "size": ("small", "large"),
    "pattern": ("striped", "dotted"),
    "colour": ("red", "blue", "yellow", "purple", "orange"),
    "shape": ("circle", "square", "triangle"),
    "shade": ("white", "black", "pink"),
    "behind": ("ring", "cross", "star"),
    "ground": ("grass", "sand", "water", "stone"),
}
# How often a caption mentions each. None reaches a half, so the likeliest caption is the barest.
MENTIONED = {
    "size": 0.2,
    "pattern": 0.25,
    "colour": 0.35,
    "shade": 0.45,
    "behind": 0.25,
    "ground": 0.25,
}
DETAIL_WORDS = [word for words in WORDS.values() for word in words]
OTHER_WORDS = ["a", "over", "on"]


def make_scene(name: str) -> Scene:
    """The scene with this name. The name is its only seed."""
    chance = random.Random(f"scene {name}")
    return {kind: chance.choice(words) for kind, words in WORDS.items()}


def describe(scene: Scene, chance: random.Random) -> str:
    """One true caption, such as "a red circle over a star on sand"."""
    said = {kind: word for kind, word in scene.items() if chance.random() < MENTIONED.get(kind, 1)}
    words = ["a", *(said.get(kind) for kind in ("size", "pattern", "colour", "shape"))]
    if "behind" in said:
        words += ["over a", said.get("shade"), said["behind"]]
    if "ground" in said:
        words += ["on", said["ground"]]
    return " ".join(filter(None, words))


def find_details(caption: str) -> list[str]:
    """The details that a caption claims, each once."""
    words = dict.fromkeys(re.findall(r"\w+", caption.lower()))
    return [word for word in words if word in DETAIL_WORDS]


def true_details(name: str) -> set[str]:
    return set(make_scene(name).values())


def draw_scene(name: str) -> Image.Image:
    scene, chance = make_scene(name), random.Random(f"drawing {name}")
    side = 2 * SIDE  # drawn large and then shrunk, for smooth edges
    image = Image.new("RGB", (side, side), PAINT[scene["ground"]])
    x, y = (middle + chance.uniform(-5, 5) for middle in (58, 70))
    radius = 28 if scene["size"] == "small" else 42

    # Usually it peeps out at the top right. One time in three the shape hides all or most of it.
    peeping = (99 + chance.uniform(-3, 3), 29 + chance.uniform(-3, 3))
    centre = (x, y + 10) if chance.random() < 1 / 3 else peeping
    _draw_figure(ImageDraw.Draw(image), scene["behind"], *centre, 19, PAINT[scene["shade"]])

    outline = Image.new("L", image.size)
    _draw_figure(ImageDraw.Draw(outline), scene["shape"], x, y, radius, 255)
    contrast = max(0.0, chance.uniform(-0.2, 0.5))
    image.paste(_patterned(scene, contrast, side), mask=outline)
    return image.reduce(2)


def _patterned(scene: Scene, contrast: float, side: int) -> Image.Image:
    colour = PAINT[scene["colour"]]
    darker = tuple(round(channel * (1 - contrast)) for channel in colour)
    image = Image.new("RGB", (side, side), colour)
    pen = ImageDraw.Draw(image)
    for top in range(0, side, 16):
        if scene["pattern"] == "striped":
            pen.rectangle((0, top, side, top + 5), darker)
        else:
            for left in range(0, side, 16):
                pen.ellipse((left + 4, top + 7, left + 12, top + 15), darker)
    return image


def _draw_figure(
    pen: ImageDraw.ImageDraw,
    figure: str,
    x: float,
    y: float,
    r: float,
    paint: int | tuple[int, ...],
) -> None:
    if figure == "circle":
        pen.circle((x, y), r, fill=paint)
    elif figure == "ring":
        pen.circle((x, y), r, outline=paint, width=6)
    elif figure == "square":
        pen.rectangle((x - r, y - r, x + r, y + r), paint)
    elif figure == "triangle":
        pen.polygon([(x, y - r), (x + r, y + r), (x - r, y + r)], paint)
    elif figure == "cross":
        pen.rectangle((x - r, y - 4, x + r, y + 4), paint)
        pen.rectangle((x - 4, y - r, x + 4, y + r), paint)
    else:
        spokes = [(r * (0.45 if tip % 2 else 1.1), tip * math.pi / 5) for tip in range(10)]
        pen.polygon([(x + d * math.sin(a), y - d * math.cos(a)) for d, a in spokes], paint)


def scene_records(train: int, val: int, test: int) -> list[Record]:
    """The toy data set. Its pictures are drawn once, into the cache."""
    folder = cache_dir() / "scenes" / file_digest(Path(__file__))[:12]
    records = []
    for split, count in {"train": train, "val": val, "test": test}.items():
        for number in range(count):
            name = f"{split}-{number:04d}"
            path = folder / f"{name}.png"
            if not path.exists():
                with atomic(path) as scratch:
                    draw_scene(name).save(scratch)
            chance = random.Random(f"captions {name}")
            captions = [describe(make_scene(name), chance) for _ in range(5)]
            records.append(Record(name, path, captions, split))
    return records
