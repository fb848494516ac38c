from random import Random

import pytest

from richcap.cian import edits, read_archive
from richcap.cian.enhancement import POOR_FIT, article_fit, enhance
from richcap.cian.records import Slide
from support.archives import ColourEncoder, picture, save_archive

SLIDES = ["A blue bus.", "A purple tent.", "A red boat."]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    pictures = {name: picture(name, "bus", name) for name in ("red", "blue", "yellow", "orange")}
    text = "".join(f" Photos: The fair{t}Hide Caption {n} of 3" for n, t in enumerate(SLIDES, 1))
    articles = {
        "fair": {"images": ["red", "yellow", "blue", "gone"], "content": text},
        "plain": {"images": ["orange"], "content": "An orange bus."},
        "other": {"content": "A red and yellow tent."},
    }
    return read_archive(save_archive(tmp_path_factory.mktemp("archive"), articles, pictures))


def test_slides_go_to_images_by_content_and_some_to_none(archive):
    assert enhance(archive, ColourEncoder()) == {"red": "A red boat.", "blue": "A blue bus."}
    assert enhance(archive, ColourEncoder(), ["plain"]) == {}


def test_a_crawled_picture_must_be_the_same_picture(archive, tmp_path):
    edits.compress(picture("yellow", "bus", "yellow"), Random(0)).save(tmp_path / "copy.png")
    picture("another", "rocket", "red").save(tmp_path / "alike.png")
    slides = [Slide("A red one.", tmp_path / "alike.png"), Slide("Hers.", tmp_path / "copy.png")]
    crawled = {"fair": [*slides, Slide("A blue one, whose picture was not fetched.")]}
    captions = enhance(archive, ColourEncoder(), crawled=crawled)
    assert captions == {"yellow": "Hers.", "blue": "A blue one, whose picture was not fetched."}


def test_an_image_that_other_articles_describe_better_fits_poorly(archive):
    own, swapped = article_fit(archive, [("orange", "plain"), ("orange", "other")], ColourEncoder())
    assert swapped < POOR_FIT < own
