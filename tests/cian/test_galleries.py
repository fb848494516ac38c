import pytest

from richcap.cian import gallery_captions, read_archive, remove_galleries
from richcap.cian.matching_trials import parsing_outcomes
from richcap.data import read_json


def slides(title, captions):
    numbered = enumerate(captions, start=1)
    return "".join(
        f" Photos: {title}{text}Hide Caption {n} of {len(captions)}" for n, text in numbered
    )


@pytest.mark.parametrize(
    ("title", "captions"),
    [
        ("The regatta", ["Boats leave.", "A crew waves."]),
        ("The regatta", ["The boats leave.", "The crew waves."]),
        ("The regatta", ["A boat leaves.", "An oar breaks."]),
        ("Over the years", ["2005 – Long hair.", "2006 – Short hair."]),
        ("Best of 2019", ["Boats leave.", "Crews wave."]),
        ("Inside the UN", ["Flags fly.", "Guards wait."]),
        ("McLaren's year", ["Round one – A win.", "Round two – A crash."]),
        ("Photos: Weddings", ["Rings.", '"Yes," she said.']),
        ("The regatta", ["The only slide."]),
    ],
)
def test_the_title_is_told_from_the_caption(title, captions):
    content = f"Before. Photos: a link.{slides(title, captions)}After."
    assert gallery_captions(content) == captions
    assert remove_galleries(content) == "Before. Photos: a link.\nAfter."


def test_several_galleries_a_repeated_heading_and_a_number_after_the_last_slide():
    first, second = slides("Boats", ["One.", "Two."]), slides("Cars", ["Three.", "Four.", "Five."])
    content = f"Start. Photos: Boats{first}50 people came.{second}End."
    assert gallery_captions(content) == ["One.", "Two.", "Three.", "Four.", "Five."]
    assert remove_galleries(content) == "Start.\n50 people came.\nEnd."


def test_slides_with_no_heading_do_not_take_the_article_with_them():
    content = "A long story. Boats leave.Hide Caption 1 of 2Crews wave.Hide Caption 2 of 2 End."
    assert gallery_captions(content) == ["Boats leave.", "Crews wave."]
    assert remove_galleries(content) == "A long story.\nEnd."


@pytest.mark.parametrize("content", ["", "Photos: none here.\n\nPress Hide Caption to close it."])
def test_text_with_no_gallery_is_left_alone(content):
    assert (gallery_captions(content), remove_galleries(content)) == ([], content)


@pytest.mark.slow
def test_real_slides_agree_with_the_crawled_captions(real_data):
    folder = real_data / "openevents"
    rows = parsing_outcomes(read_archive(folder), read_json(folder / "crawled_captions.json"))
    assert len(rows) > 2900
    assert rows["exact"].mean() >= 0.97


def test_captions_that_start_with_like_initials_stay_whole():
    slides = ["US troops walk.", "UN staff run."]
    content = "".join(f"Photos: Big day{s}Hide Caption {n} of 2" for n, s in enumerate(slides, 1))
    assert gallery_captions(content) == slides
