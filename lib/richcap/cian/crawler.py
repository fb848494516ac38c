"""The pictures and captions of articles' own web pages. Nothing calls `crawl` unless asked to."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag

from richcap.cian.fetching import Fetcher, FetchError
from richcap.cian.records import Article, Slide
from richcap.data import UnreadableImage, load_image
from richcap.files import atomic, digest, read_json, write_json
from richcap.progress import track

# Newer CNN, older CNN, and everyone else. CNN's own figcaption holds only the credit.
CAPTIONS = ".image__caption, .media__caption, figcaption:not(.image__credit)"
SOURCES = ("data-src-large", "data-src", "src", "srcset")
MOST_SLIDES = 1000  # of one page


@dataclass(frozen=True)
class Crawl:
    slides: dict[str, list[Slide]]  # by article id
    failures: dict[str, str]  # address -> cause. The next run tries these again.


def parse_page(html: str | bytes, url: str) -> list[tuple[str, str]]:
    """The address and the caption of each captioned picture."""
    found: dict[str, str] = {}
    boxes: dict[int, Tag] = {}

    @cache
    def pictures_in(box: int) -> list[Tag]:
        return list(boxes[box].select("img", limit=4))

    for caption in BeautifulSoup(html, "html.parser").select(CAPTIONS, limit=MOST_SLIDES):
        text = " ".join(caption.get_text().split())
        # The picture is in the caption's box or the one round that. Further out are other pictures.
        for box, _ in zip(caption.parents, range(2), strict=False):
            boxes[id(box)] = box
            sources = [source for tag in pictures_in(id(box)) if (source := _source(tag, url))]
            if sources and text:
                found.setdefault(sources[0], text)
            if sources or box.name == "figure":
                break
    return list(found.items())


def crawl(articles: Iterable[Article], folder: Path, fetcher: Fetcher) -> Crawl:
    """Save each article's slides under `folder`. What is there already is not fetched again."""
    result = Crawl({}, {})
    for article in track(articles, "Crawling"):
        try:
            listed = _listed(article.url, folder, fetcher)
        except FetchError as error:
            result.failures[article.url or article.id] = str(error)
            continue
        slides = result.slides[article.id] = []
        for source, caption in listed:
            try:
                slides.append(Slide(caption, _picture(source, folder, fetcher)))
            except FetchError as error:
                result.failures[source] = str(error)
                slides.append(Slide(caption))
    return result


def _listed(url: str, folder: Path, fetcher: Fetcher) -> list[tuple[str, str]]:
    file = folder / "pages" / f"{digest(url)}.json"
    if not file.is_file():
        reply = fetcher.get(url)
        write_json(file, parse_page(reply.body, reply.url))
    return read_json(file)


def _picture(url: str, folder: Path, fetcher: Fetcher) -> Path:
    file = folder / "pictures" / digest(url)  # never a name that the page chose
    if not file.is_file():
        with atomic(file) as scratch:
            scratch.write_bytes(fetcher.get(url).body)
            try:
                load_image(scratch)
            except UnreadableImage as error:
                raise FetchError(f"not a picture: {error.cause}") from None
    return file


def _source(picture: Tag, page: str) -> str | None:
    for attribute in SOURCES:
        address = str(picture.get(attribute) or "").strip()
        if attribute == "srcset":
            address = address.partition(" ")[0]
        if address and not address.startswith("data:"):  # a placeholder, until a script runs
            with suppress(ValueError):
                return urljoin(page, address)
    return None
