"""Illustrated articles about made-up events, saved in OpenEvents' layout.

Every name, place and event is invented. As in the real data, some articles hold a gallery, a few
pictures have nothing to do with their article, and the photos to caption are edited copies.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from random import Random
from typing import Any

from PIL import Image

from richcap.cian import edits
from richcap.cian.toy_pictures import COLOURS, SUBJECTS, draw_picture
from richcap.data import write_csv
from richcap.files import atomic, digest, file_digest, write_json
from richcap.paths import cache_dir

FIRST_NAMES = ["Ada", "Bruno", "Chidi", "Dalia", "Emil", "Farah", "Goran", "Hana", "Ivo", "Juno"]
SURNAMES = ["Marwick", "Okoro", "Lindqvist", "Tanabe", "Quill", "Ferreira", "Baptiste", "Novak"]
TOWNS = [a + b for a in ("Alder", "Bram", "Cold", "Dun", "Elm", "Fen") for b in ("mere", "stow")]
EVENTS = ["Harvest Fair", "Spring Festival", "Heritage Day", "Charity Show", "Lantern Week"]
DEEDS = {
    "sailing boat": "sailed a {} across the lake",
    "hot-air balloon": "flew a {} over the hills",
    "house": "opened a restored {} to visitors",
    "rocket": "launched a {} from the meadow",
    "bus": "drove an old {} through the valley",
    "lighthouse": "lit the lamp of a {}",
    "tent": "pitched a {} for the campers",
    "steam train": "brought a {} back into service",
}
ASIDES = [
    "The council paid for the event with a grant that it won last year.",
    "Organisers had feared rain, but the day stayed dry.",
    "Local shops said that trade was the best of the season.",
    "Volunteers stayed late to clear the grounds.",
    "Next year's programme has not been decided.",
]


@dataclass(frozen=True)
class Event:
    name: str
    town: str
    day: date

    def __str__(self) -> str:
        return f"the {self.name} in {self.town} on {self.day:%B} {self.day.day}, {self.day.year}"


@dataclass(frozen=True)
class Picture:
    id: str
    subject: str
    colour: str
    person: str
    mismatched: bool = False  # its article never mentions it

    @property
    def sentence(self) -> str:
        deed = DEEDS[self.subject].format(f"{self.colour} {self.subject}")
        return f"{self.person} {deed.replace(' a orange', ' an orange')}."


def toy_folder(articles: int = 28, seed: int = 0) -> Path:
    """The toy archive, drawn on first use."""
    source = [file_digest(file) for file in sorted(Path(__file__).parent.glob("toy*.py"))]
    folder = cache_dir() / "toy_articles" / digest([articles, seed, source])
    if not folder.is_dir():
        try:
            with atomic(folder) as scratch:
                _write(scratch, articles, Random(seed))
        except OSError:
            if not folder.is_dir():  # else another notebook has just drawn it
                raise
    return folder


def _write(folder: Path, articles: int, rng: Random) -> None:
    database, examples, queries = {}, [], []
    for number in range(articles):
        day = date(2015, 1, 1) + timedelta(days=rng.randrange(3650))
        event, has_gallery = Event(rng.choice(EVENTS), rng.choice(TOWNS), day), number % 4 == 0
        count, stray = 4 if has_gallery else rng.randint(1, 2), number % 4 == 1
        pictures = [
            Picture(_id(rng), subject, rng.choice(list(COLOURS)), _name(rng), place == count)
            for place, subject in enumerate(rng.sample(list(SUBJECTS), count + stray))
        ]
        name = _id(rng)
        database[name] = _article(event, pictures, has_gallery, rng)
        for picture in pictures:
            image = draw_picture(picture.subject, picture.colour, rng)
            _save(image, folder / "database_images", picture.id)
            if not picture.mismatched:
                copy = _save(edits.crop(image, rng, 0.7, 0.95), folder / "train_images", _id(rng))
                examples.append([copy, _reference(event, picture), name, picture.id])
        if number % 5 == 3:
            queries.append(_save(edits.tilt(image, rng), folder / "query", _id(rng)))
    queries.append(_save(draw_picture("tent", "red", rng), folder / "query", _id(rng)))  # no match
    header = ["image_index", "caption", "retrieved_article_id", "retrieved_image_id"]
    write_csv(folder / "gt_train.csv", header, examples)
    write_csv(folder / "query.csv", ["query_index"], [[query] for query in queries])
    write_json(folder / "database.json", database)


def _article(event: Event, pictures: list[Picture], gallery: bool, rng: Random) -> dict[str, Any]:
    told = [picture.sentence for picture in pictures if not picture.mismatched]
    rng.shuffle(told)  # so that a slide's place does not give away its picture
    if gallery:
        if event.day.day % 2:  # a slide whose picture is not in the database
            told.append("Children queued for ice cream at noon.")
        heading = f" Photos: {event.town}'s {event.name}"
        slides = (
            f"{heading}{text}Hide Caption {i} of {len(told)}" for i, text in enumerate(told, 1)
        )
        middle = "".join(slides)
    else:
        middle = "\n" + " ".join(told) + "\n"
    opening = f"About {rng.randrange(2, 90) * 100:,} people came to {event}."
    quote = f'"It was our best year so far," said the mayor, {_name(rng)}.'
    return {
        "url": f"https://news.example/{event.day.year}/{event.town.lower()}",
        "date": f"{event.day}T12:00:00Z",
        "title": f"Crowds gather for {event.town}'s {event.name}",
        "images": [picture.id for picture in pictures],
        "content": f"{opening} {quote}{middle}{' '.join(rng.sample(ASIDES, 3))}",
    }


def _reference(event: Event, picture: Picture) -> str:
    return (
        f"The image shows the {picture.colour} {picture.subject} of {picture.person} at {event}. "
        f"{picture.sentence} The scene captures the spirit of the day in {event.town}."
    )


def _save(image: Image.Image, folder: Path, name: str) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    image.save(folder / f"{name}.jpg", quality=90)
    return name


def _id(rng: Random) -> str:
    return f"{rng.getrandbits(64):016x}"


def _name(rng: Random) -> str:
    return f"{rng.choice(FIRST_NAMES)} {rng.choice(SURNAMES)}"
