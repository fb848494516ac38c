"""The toy's stand-in for a pretrained chat model: a tiny BLIP-2, trained on the spot.

It learns to recognise the drawings, and to pick facts out of a made-up article in several styles.
Which style the references have is left for the narrative stage to teach.
"""

import calendar
import re
from collections.abc import Sequence
from datetime import date, timedelta
from pathlib import Path
from random import Random
from typing import Any

import torch
from filelock import FileLock
from torch import Tensor, nn

from richcap.cian import edits, toy, toy_pictures
from richcap.cian.narration import prompts
from richcap.cian.records import Article
from richcap.files import atomic, digest, file_digest
from richcap.losses import mle_loss
from richcap.models.blip2 import Blip2Captioner
from richcap.models.captioner import Prefix
from richcap.models.hub import ModelFiles
from richcap.paths import cache_dir
from richcap.training.objective import CaptionObjective, Example
from richcap.training.schedule import Schedule

SIDE, PICTURES, LESSONS = 32, 480, 6000
WORD = r"[\w-]+|[^\w\s]"
KINDS = [(subject, colour) for subject in toy_pictures.SUBJECTS for colour in toy_pictures.COLOURS]


def toy_narrator() -> Path:
    """The model's folder. It is built on first use, and again if its code changes."""
    sources = [__file__, toy.__file__, toy_pictures.__file__, prompts.__file__]
    key = digest([file_digest(Path(source)) for source in sources])
    folder = cache_dir() / "toy" / key / "tiny-narrator"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            print("Training the toy's stand-in for a pretrained model, once: about half a minute.")
            with atomic(folder) as scratch:
                _pretrain(scratch)
    return folder


def _pretrain(folder: Path) -> None:
    from tokenizers import Regex, decoders, pre_tokenizers
    from transformers.utils import logging

    from richcap.toy.tiny_blip2 import tiny_blip2
    from richcap.training.loop import train

    torch.manual_seed(0)
    rng = Random(0)
    lessons = [_lesson(rng) for _ in range(LESSONS)]
    texts = [text for lesson in lessons for text in (lesson.prompt, *lesson.captions)]
    words = sorted({*re.findall(WORD, " ".join(texts)), *calendar.month_name[1:]})
    model, processor = tiny_blip2(words, SIDE, queries=2)
    tokenizer = processor.tokenizer.backend_tokenizer
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.WhitespaceSplit(), pre_tokenizers.Split(Regex(WORD), "isolated")]
    )
    tokenizer.decoder = decoders.WordPiece()  # which puts no space before a comma

    drawn = [toy_pictures.draw_picture(*KINDS[n % len(KINDS)], rng) for n in range(PICTURES)]
    crops = [edits.crop(picture, rng, 0.7, 1.0) for picture in drawn * 2]
    pixels = processor.image_processor(crops, return_tensors="pt").pixel_values
    seeing = Recognise(model.vision_model, pixels)
    train(seeing, range(len(pixels)), Schedule(epochs=16, batch_size=48, lr=4e-3))

    model.vision_model.requires_grad_(False)
    student = Student(model.to(seeing.encoder.device), processor, pixels)
    schedule = Schedule(epochs=1, batch_size=8, lr=4e-3)
    train(CaptionObjective(student, mle_loss), lessons, schedule)
    logging.disable_progress_bar()
    model.save_pretrained(folder)
    processor.save_pretrained(folder)


def _lesson(rng: Random) -> Example:
    """A prompt of any kind, with an answer. Its `path` is the number of a drawing."""
    number = rng.randrange(2 * PICTURES)
    subject, colour = KINDS[number % len(KINDS)]
    person, mayor = (f"{rng.choice(toy.FIRST_NAMES)} {rng.choice(toy.SURNAMES)}" for _ in "12")
    day = date(2015, 1, 1) + timedelta(days=rng.randrange(3650))
    event = toy.Event(rng.choice(toy.EVENTS), rng.choice(toy.TOWNS), day)
    deed = toy.Picture("", subject, colour, person).sentence
    thing = f"{colour} {subject}"
    shows = f"The image shows the {thing} of {person} at {event}."
    spirit = f"The scene captures the spirit of the day in {event.town}."
    styles = [
        f"{person} at {event}.",
        f"The {thing} in {event.town}. {deed}",
        f"{shows} {deed} {spirit}",
    ]
    [answer] = rng.choices(styles, weights=[3, 3, 2])
    title = f"Crowds gather for {event.town}'s {event.name}"
    parts = [f"About {rng.randrange(2, 90) * 100:,} people came to {event}."]
    parts += [f'"It was our best year so far," said the mayor, {mayor}.'] * rng.randint(0, 1)
    in_gallery = rng.random() < 0.3
    parts += [deed] * (not in_gallery) + rng.sample(toy.ASIDES, rng.randint(0, 1))
    request = rng.choice([prompts.PLAIN, prompts.STORY])
    article = Article("", title, date=day.isoformat())
    prompt = prompts.article_prompt(article, " ".join(parts), deed * in_gallery, request)
    if (kind := rng.random()) < 0.1:
        prompt, answer = prompts.VISIBLE, f"The {thing} stands in a landscape."
    elif kind < 0.3:
        phrases = rng.sample(
            f"{shows} {spirit}".lower().replace(".", "").split(), rng.randint(6, 16)
        )
        prompt = prompts.rewrite_prompt(rng.choice(styles[::2]), phrases)
    return Example(Path(str(number)), prompt, [answer])


class Recognise(nn.Module):
    """Which subject and colour is this? The layer that answers is thrown away."""

    count = staticmethod(len)

    def __init__(self, encoder: Any, pixels: Tensor) -> None:
        super().__init__()
        self.encoder, self.pixels = encoder, pixels
        self.answer = nn.Linear(encoder.config.hidden_size, len(KINDS))

    def forward(self, batch: list[int]) -> Tensor:
        device = self.encoder.device
        features = self.encoder(self.pixels[batch].to(device)).last_hidden_state
        kinds = torch.tensor(batch, device=device) % len(KINDS)
        return nn.functional.cross_entropy(self.answer(features.mean(dim=1)), kinds)


class Student(Blip2Captioner):
    """A captioner whose pictures are in memory, so that they stay out of the feature cache."""

    def __init__(self, model: Any, processor: Any, pixels: Tensor) -> None:
        super().__init__(model, processor, ModelFiles("tiny-narrator", Path(), "untrained"))
        self.seen = self.encode([{"pixel_values": pixels}])

    def prefixes(self, paths: Sequence[Path], prompts: Sequence[str]) -> list[Prefix]:
        return self.build_prefixes([self.seen[int(path.name)] for path in paths], prompts)
