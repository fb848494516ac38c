"""The pictures and captions of articles' own web pages. Nothing calls `crawl` unless asked to."""

from collections.abc import Iterable
from contextlib import suppress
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


def parse_page(html: str | bytes, url: str) -> list[tuple[str, str]]:
    """The address and the caption of each captioned picture."""
    found: dict[str, str] = {}
    pictures: dict[int, list[Tag]] = {}  # each box is searched once, however many captions it has
    for caption in BeautifulSoup(html, "html.parser").select(CAPTIONS, limit=MOST_SLIDES):
        text = " ".join(caption.get_text().split())
        # The picture is in the caption's box or the one round that. Further out are other pictures.
        for box, _ in zip(caption.parents, range(2), strict=False):
            if id(box) not in pictures:
                pictures[id(box)] = list(box.select("img", limit=4))
            sources = [source for tag in pictures[id(box)] if (source := _source(tag, url))]
            if sources and text:
                found.setdefault(sources[0], text)
            if sources or box.name == "figure":
                break
    return list(found.items())


def crawl(articles: Iterable[Article], folder: Path, fetcher: Fetcher) -> dict[str, str]:
    """Save each article's slides under `folder`, and return the cause of each failure, by address.

    A second run fetches only what is not there yet.
    """
    failures = {}
    for article in track(articles, "Crawling"):
        try:
            listed = _listed(article.url, folder, fetcher)
        except FetchError as error:
            failures[article.url or article.id] = str(error)
            continue
        for source, _ in listed:
            try:
                _save_picture(source, folder, fetcher)
            except FetchError as error:
                failures[source] = str(error)
    return failures


def saved_slides(articles: Iterable[Article], folder: Path) -> dict[str, list[Slide]]:
    """What earlier crawls left in `folder`, with no use of the network."""
    slides = {}
    for article in articles if folder.is_dir() else ():
        if (page := _page_file(article.url, folder)).is_file():
            files = [(text, _picture_file(source, folder)) for source, text in read_json(page)]
            slides[article.id] = [Slide(text, f if f.is_file() else None) for text, f in files]
    return slides


def _page_file(url: str, folder: Path) -> Path:
    return folder / "pages" / f"{digest(url)}.json"


def _picture_file(url: str, folder: Path) -> Path:
    return folder / "pictures" / digest(url)  # never a name that the page chose


def _listed(url: str, folder: Path, fetcher: Fetcher) -> list[tuple[str, str]]:
    file = _page_file(url, folder)
    if not file.is_file():
        reply = fetcher.get(url)
        write_json(file, parse_page(reply.body, reply.url))
    return read_json(file)


def _save_picture(url: str, folder: Path, fetcher: Fetcher) -> None:
    file = _picture_file(url, folder)
    if not file.is_file():
        with atomic(file) as scratch:
            scratch.write_bytes(fetcher.get(url).body)
            try:
                load_image(scratch)
            except UnreadableImage as error:
                raise FetchError(f"not a picture: {error.cause}") from None


def _source(picture: Tag, page: str) -> str | None:
    for attribute in SOURCES:
        address = str(picture.get(attribute) or "").strip()
        if attribute == "srcset":
            address = address.partition(" ")[0]
        if address and not address.startswith("data:"):  # a placeholder, until a script runs
            with suppress(ValueError):
                return urljoin(page, address)
    return None
