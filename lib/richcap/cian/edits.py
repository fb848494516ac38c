"""Edited copies of a photo, such as a picture desk or a social network makes.

The retriever's constants were chosen on `TUNING_EDITS`. `TEST_EDITS` are kept for measuring it.
"""

import io
from collections.abc import Callable
from random import Random

import numpy as np
from PIL import ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps
from PIL.Image import Image, Quantize, Resampling, Transform, blend, composite, fromarray, new
from PIL.Image import open as open_image

Edit = Callable[[Image, Random], Image]


def crop(image: Image, rng: Random, least: float = 0.25, most: float = 0.7) -> Image:
    side = rng.uniform(least, most) ** 0.5
    width, height = _scaled(image, side)
    left, top = rng.randint(0, image.width - width), rng.randint(0, image.height - height)
    return image.crop((left, top, left + width, top + height))


def tilt(image: Image, rng: Random) -> Image:
    return image.rotate(rng.choice([-1, 1]) * rng.uniform(3, 15), Resampling.BICUBIC)


def mirror(image: Image, rng: Random) -> Image:
    return ImageOps.mirror(image)


def recolour(image: Image, rng: Random) -> Image:
    for enhancer in (ImageEnhance.Color, ImageEnhance.Contrast, ImageEnhance.Brightness):
        image = enhancer(image).enhance(rng.uniform(0.5, 1.5))
    return image


def blur(image: Image, rng: Random) -> Image:
    return image.filter(ImageFilter.GaussianBlur(max(image.size) * rng.uniform(0.003, 0.009)))


def compress(image: Image, rng: Random) -> Image:
    saved = io.BytesIO()
    image.resize(_scaled(image, 0.5)).save(saved, "JPEG", quality=rng.randint(10, 30))
    return open_image(saved).convert("RGB")


def headline(image: Image, rng: Random) -> Image:
    image, bar = image.copy(), image.height * rng.uniform(0.15, 0.3)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(max(1, bar * 0.45))
    draw.rectangle((0, image.height - bar, image.width, image.height), fill=_colour(rng))
    draw.text((bar / 4, image.height - bar * 0.8), "BREAKING: WHAT WE KNOW SO FAR", font=font)
    return image


def watermark(image: Image, rng: Random) -> Image:
    marked, line = image.copy(), max(8, image.height // rng.randint(4, 7))
    for top in range(0, image.height, line):
        where, font = (-rng.randrange(3 * line), top), ImageFont.load_default(line * 0.6)
        ImageDraw.Draw(marked).text(where, "PREVIEW " * 9, font=font, stroke_width=line // 40)
    return blend(image, marked, rng.uniform(0.3, 0.6))


def letterbox(image: Image, rng: Random) -> Image:
    return ImageOps.expand(image, _scaled(image, rng.uniform(0.1, 0.3)), _colour(rng))


def dither(image: Image, rng: Random) -> Image:
    return image.resize(_scaled(image, 0.6)).convert("1").convert("RGB")


def overexpose(image: Image, rng: Random) -> Image:
    return ImageEnhance.Brightness(image).enhance(rng.uniform(1.8, 2.6))


def perspective(image: Image, rng: Random) -> Image:
    width, height = image.size
    x = [rng.uniform(0, 0.25) * width for _ in range(4)]
    y = [rng.uniform(0, 0.25) * height for _ in range(4)]
    corners = (x[0], y[0], x[1], height - y[1], width - x[2], height - y[2], width - x[3], y[3])
    return image.transform(image.size, Transform.QUAD, corners, Resampling.BICUBIC)


def stretch(image: Image, rng: Random) -> Image:
    return image.resize(
        (_scaled(image, rng.uniform(1.3, 1.7) ** rng.choice([-1, 1]))[0], image.height)
    )


def turn(image: Image, rng: Random) -> Image:
    return image.rotate(rng.choice([30, 45, 90, 180, 270, 315]), Resampling.BICUBIC, expand=True)


def screenshot(image: Image, rng: Random) -> Image:
    page = new("RGB", _scaled(image, rng.uniform(1.3, 1.7)), "white")
    draw, line = ImageDraw.Draw(page), max(8, page.height // 20)
    for top in range(0, page.height, line):
        words = " ".join(rng.choices(["share", "the", "latest", "story", "and", "reply"], k=40))
        draw.text((4, top), words, fill="grey", font=ImageFont.load_default(line * 0.7))
    spare = page.width - image.width, page.height - image.height
    page.paste(image, (rng.randint(0, spare[0]), rng.randint(0, spare[1])))
    return page


def stickers(image: Image, rng: Random) -> Image:
    image = image.copy()
    for _ in range(4):
        centre = rng.random() * image.width, rng.random() * image.height
        radius = max(1, min(image.size) * rng.uniform(0.1, 0.2))
        ImageDraw.Draw(image).regular_polygon(
            (centre, radius), rng.randint(3, 8), fill=_colour(rng)
        )
    return image


def grain(image: Image, rng: Random) -> Image:
    grey = np.asarray(image.convert("L"))
    noise = np.random.default_rng(rng.getrandbits(32)).normal(0, rng.uniform(15, 35), grey.shape)
    return fromarray((grey + noise).clip(0, 255).astype("uint8")).convert("RGB")


def pixelate(image: Image, rng: Random) -> Image:
    small = image.resize(_scaled(image, rng.uniform(70, 130) / max(image.size)), Resampling.BOX)
    return small.resize(image.size, Resampling.NEAREST)


def posterise(image: Image, rng: Random) -> Image:
    return image.quantize(rng.randint(4, 8), Quantize.MEDIANCUT).convert("RGB")


def shear(image: Image, rng: Random) -> Image:
    slant = rng.choice([-1, 1]) * rng.uniform(0.15, 0.35)
    matrix = (1, slant, -slant * image.height / 2, 0, 1, 0)
    return image.transform(image.size, Transform.AFFINE, matrix, Resampling.BICUBIC)


def lens(image: Image, rng: Random) -> Image:
    """The bulge of a wide-angle lens."""
    y, x = np.meshgrid(*(np.linspace(-1, 1, n) for n in image.size[::-1]), indexing="ij")
    strength = rng.uniform(0.05, 0.15)
    pull = (1 + strength * (x**2 + y**2)) / (1 + 2 * strength)
    rows, columns = ((v * pull + 1) / 2 * (n - 1) for v, n in [(y, image.height), (x, image.width)])
    return fromarray(np.asarray(image)[rows.round().astype(int), columns.round().astype(int)])


def shake(image: Image, rng: Random) -> Image:
    steps = max(2, round(image.width * rng.uniform(0.015, 0.035)))
    smeared = sum(np.roll(np.asarray(image, "float32"), step, axis=1) for step in range(steps))
    return fromarray(np.asarray(smeared / steps, "uint8"))


def duotone(image: Image, rng: Random) -> Image:
    dark, light = tuple(c // 3 for c in _colour(rng)), tuple(255 - c // 3 for c in _colour(rng))
    return ImageOps.colorize(image.convert("L"), dark, light)


def porthole(image: Image, rng: Random) -> Image:
    """Cut to a circle, as a profile picture is."""
    square = ImageOps.fit(image, (min(image.size),) * 2, centering=(rng.random(), rng.random()))
    mask = new("L", square.size)
    ImageDraw.Draw(mask).ellipse((0, 0, *square.size), fill=255)
    return composite(square, new("RGB", square.size, _colour(rng)), mask)


def story(image: Image, rng: Random) -> Image:
    """Set on a tall, blurred copy of itself, as phones do."""
    size = image.width, round(image.height * rng.uniform(1.8, 2.6))
    page = ImageOps.fit(image, size).filter(ImageFilter.GaussianBlur(image.width / 25))
    page.paste(image, (0, (page.height - image.height) // 2))
    return page


def screen(image: Image, rng: Random) -> Image:
    """Photographed off a monitor: slanting bands, and glare on one side."""
    y, x = np.mgrid[: image.height, : image.width] / max(image.size)
    bands = 1 + 0.25 * np.sin(rng.uniform(80, 200) * (y + rng.uniform(-0.5, 0.5) * x))
    lit = np.asarray(image) * bands[:, :, None] + rng.uniform(40, 100) * x[:, :, None]
    return fromarray(lit.clip(0, 255).astype("uint8"))


def scribble(image: Image, rng: Random) -> Image:
    image = image.copy()
    points = [(rng.random() * image.width, rng.random() * image.height) for _ in range(9)]
    ImageDraw.Draw(image).line(points, _colour(rng), max(1, min(image.size) // 20), "curve")
    return image


TUNING_EDITS: list[Edit] = [
    *(crop, tilt, mirror, recolour, blur, compress, headline, watermark, letterbox, dither),
    *(overexpose, perspective, stretch, turn, screenshot, stickers, grain, pixelate, posterise),
]
TEST_EDITS: list[Edit] = [shear, lens, shake, duotone, porthole, story, screen, scribble]


def _scaled(image: Image, factor: float) -> tuple[int, int]:
    return max(1, round(image.width * factor)), max(1, round(image.height * factor))


def _colour(rng: Random) -> tuple[int, int, int]:
    return rng.randrange(220), rng.randrange(220), rng.randrange(220)
