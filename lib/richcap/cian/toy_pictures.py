"""Drawn news pictures: one subject, in a landscape that no other picture has."""

import math
from random import Random

from PIL import Image, ImageDraw

WIDTH, HEIGHT, SMOOTHING = 320, 240, 2
COLOURS = {
    "red": (215, 35, 35),
    "yellow": (250, 210, 20),
    "blue": (25, 70, 210),
    "purple": (130, 45, 170),
    "orange": (250, 130, 15),
}
DARK, WHITE, WOOD, GLASS = (40, 40, 45), (250, 250, 250), (115, 75, 40), (190, 225, 245)

# A subject is shapes in a 100 x 100 box: (ImageDraw's method, x and y pairs, colour or its own).
SUBJECTS: dict[str, list[tuple[str, list[int], tuple[int, int, int] | None]]] = {
    "sailing boat": [
        ("ellipse", [-25, 82, 125, 108], (60, 130, 200)),
        ("polygon", [8, 78, 92, 78, 78, 96, 22, 96], WOOD),
        ("polygon", [48, 2, 48, 73, 10, 73], None),
        ("polygon", [53, 12, 53, 73, 88, 73], None),
        ("rectangle", [49, 0, 52, 78], DARK),
    ],
    "hot-air balloon": [
        ("line", [40, 62, 44, 82, 56, 82, 60, 62], DARK),
        ("polygon", [22, 44, 78, 44, 59, 70, 41, 70], None),
        ("ellipse", [18, -4, 82, 60], None),
        ("ellipse", [42, -4, 58, 68], WHITE),
        ("rectangle", [42, 81, 58, 94], WOOD),
    ],
    "house": [
        ("rectangle", [15, 45, 85, 98], None),
        ("rectangle", [66, 14, 76, 40], DARK),
        ("polygon", [5, 46, 50, 8, 95, 46], WOOD),
        ("rectangle", [43, 68, 57, 98], DARK),
        *[("rectangle", [x, 56, x + 15, 72], GLASS) for x in (21, 64)],
    ],
    "rocket": [
        ("polygon", [42, 78, 58, 78, 50, 104], (255, 170, 40)),
        ("polygon", [50, 40, 76, 84, 50, 74, 24, 84], DARK),
        ("rectangle", [38, 24, 62, 78], None),
        ("polygon", [38, 24, 50, -2, 62, 24], WHITE),
        ("ellipse", [43, 32, 57, 46], GLASS),
    ],
    "bus": [
        ("rectangle", [-10, 40, 110, 88], None),
        *[("rectangle", [x, 47, x + 17, 64], GLASS) for x in (-4, 19, 42, 65, 88)],
        *[("ellipse", [x, 78, x + 21, 99], DARK) for x in (4, 75)],
    ],
    "lighthouse": [
        ("polygon", [40, 26, 60, 26, 69, 100, 31, 100], None),
        ("polygon", [38, 42, 62, 42, 64, 56, 36, 56], WHITE),
        ("polygon", [35, 71, 65, 71, 67, 85, 33, 85], WHITE),
        ("polygon", [50, 18, 105, 4, 105, 32], (255, 245, 170)),
        ("rectangle", [42, 12, 58, 26], GLASS),
        ("polygon", [37, 12, 50, 0, 63, 12], DARK),
    ],
    "tent": [
        ("polygon", [50, 25, 105, 98, -5, 98], None),
        ("polygon", [50, 48, 68, 98, 32, 98], DARK),
        ("line", [-18, 98, 50, 22, 118, 98], WOOD),
    ],
    "steam train": [
        *[("ellipse", [x, y, x + 20, y + 14], (200, 200, 200)) for x, y in ((68, 14), (52, 2))],
        ("rectangle", [76, 32, 88, 56], DARK),
        ("rectangle", [30, 54, 102, 84], None),
        ("rectangle", [-2, 34, 36, 84], None),
        ("rectangle", [6, 41, 27, 58], GLASS),
        *[("ellipse", [x, 76, x + 22, 98], DARK) for x in (4, 40, 72)],
    ],
}


def draw_picture(subject: str, colour: str, rng: Random) -> Image.Image:
    width, height = WIDTH * SMOOTHING, HEIGHT * SMOOTHING
    image = Image.new("RGB", (width, height), _near((160, 205, 240), rng))
    draw = ImageDraw.Draw(image)
    _landscape(draw, width, height, rng)
    size = rng.uniform(0.5, 0.7) * height
    left, top = (
        rng.uniform(0.12 * width, 0.88 * width - size),
        rng.uniform(0.8, 0.95) * height - size,
    )
    for shape, numbers, fill in SUBJECTS[subject]:
        points = [(top if i % 2 else left) + n * size / 100 for i, n in enumerate(numbers)]
        getattr(draw, shape)(points, fill=fill or COLOURS[colour], width=3)
    return image.reduce(SMOOTHING)


def _landscape(draw: ImageDraw.ImageDraw, width: int, height: int, rng: Random) -> None:
    for _ in range(rng.randint(4, 7)):
        x, y = rng.uniform(0, width), rng.uniform(0, 0.3 * height)
        for _ in range(4):
            centre = x + rng.uniform(-35, 35), y + rng.uniform(-10, 10)
            draw.circle(centre, rng.uniform(10, 22), fill=WHITE)
    peaks = [(x, height * rng.uniform(0.25, 0.55)) for x in range(0, width + 1, width // 10)]
    draw.polygon([*peaks, (width, height), (0, height)], fill=_near((135, 145, 165), rng))
    level, phase = height * rng.uniform(0.55, 0.68), rng.uniform(0, 6)
    hill = [(x, level + 20 * math.sin(phase + x / 110)) for x in range(0, width + 1, 16)]
    draw.polygon([*hill, (width, height), (0, height)], fill=_near((120, 180, 95), rng))
    for _ in range(rng.randint(10, 18)):
        x, y, r = rng.uniform(0, width), level + rng.uniform(20, 90), rng.uniform(9, 19)
        draw.line((x, y, x, y - 2 * r), fill=WOOD, width=5)
        draw.circle((x, y - 2 * r), r, fill=_near((45, 110, 55), rng))
    for _ in range(40):
        centre = rng.uniform(0, width), rng.uniform(level + 40, height)
        draw.circle(centre, rng.uniform(2, 7), fill=rng.choice([WHITE, (90, 95, 85)]))


def _near(colour: tuple[int, int, int], rng: Random) -> tuple[int, ...]:
    return tuple(min(255, channel + rng.randint(-22, 22)) for channel in colour)
