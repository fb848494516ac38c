"""Articles from a file: OpenEvents' database.json, or a person's own JSON Lines or CSV."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from richcap.cian.dates import iso_dates
from richcap.cian.records import Article
from richcap.data import DataError, read_json, read_table
from richcap.data.tables import Columns, header_key
from richcap.data.text import JSON_SUFFIXES, MAX_JSON_BYTES, STREAM_ABOVE, checked_size, located
from richcap.files import digest

Located = Iterator[tuple[str, dict[str, Any]]]  # where a row is, and its fields by our names

CONTENT = {"content": ["content", "text", "body", "article", "article text", "story"]}
IMAGES = {"images": ["images", "image", "photos", "photo", "pictures", "picture", "file name"]}
OTHERS = {
    "id": ["id", "article id"],
    "title": ["title", "headline"],
    "date": ["date", "published", "publication date"],
    "url": ["url", "link"],
}
# A comma separates file names only after an extension, since a name may hold one.
BETWEEN_IMAGES = re.compile(r"""[;|\n]|(?:(?<=\.\w{3})|(?<=\.\w{4})|(?<=['"])),""")


def read_articles(path: Path) -> dict[str, Article]:
    """Rows that repeat an article, one for each of its photos, become one article."""
    articles: dict[str, Article] = {}
    dates: dict[str, str] = {}  # each spelling, and where it was first seen
    repeats: list[tuple[str, str, str]] = []  # where, and the two rows' dates
    for where, row in read_rows(path, CONTENT | IMAGES, OTHERS):
        article = _article(row, where)
        dates.setdefault(article.date, where)
        if earlier := articles.get(article.id):
            if (earlier.title, earlier.content) != (article.title, article.content):
                raise DataError(f"{where}: another article has the id {article.id!r}.")
            repeats.append((where, earlier.date, article.date))
            article = replace(earlier, images=tuple(dict.fromkeys(earlier.images + article.images)))
        articles[article.id] = article
    if not articles:
        raise DataError(f"{path} holds no articles.")
    iso = iso_dates(dates)
    for where, first, second in repeats:
        if second and iso[first] != iso[second]:
            raise DataError(
                f"{where}: an earlier row has this article with the date {first!r}, not "
                f"{second!r}. Give them one date, or ids of their own."
            )
    for article in articles.values():
        articles[article.id] = replace(article, date=iso[article.date])
    return articles


def read_rows(path: Path, columns: Columns, optional: Columns) -> Located:
    """The rows of a table or a JSON file. JSON leaves out empty fields, so any may be absent."""
    if path.suffix.lower() not in JSON_SUFFIXES:
        yield from (
            (f"{path}, line {row.line}", row) for row in read_table(path, columns, optional)
        )
        return
    wanted = {**columns, **optional}
    keys = {name: [header_key(title) for title in titles] for name, titles in wanted.items()}
    unseen, rows = set(columns), 0
    for where, value in _json_rows(path):
        if not isinstance(value, dict):
            raise DataError(f"{where}: expected an object with {', '.join(columns)}.")
        fields = {header_key(key): item for key, item in value.items()}
        row = {name: fields[key] for name in keys for key in keys[name][::-1] if key in fields}
        unseen, rows = unseen - row.keys(), rows + 1
        yield where, row
    if unseen and rows:
        name = min(unseen)
        raise DataError(
            f"{path}: no entry has a field for the {name} ({', '.join(columns[name])})."
        )


def text_of(value: Any, where: str) -> str:
    """A field as text. A list is taken as paragraphs."""
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        value = "\n".join(value)
    if value is None or value != value:  # pandas writes NaN for an empty cell
        return ""
    if isinstance(value, dict | list):
        raise DataError(f"{where}: expected text, not {value!r:.60}.")
    return str(value).replace("\N{NO-BREAK SPACE}", " ").strip()


def _article(row: dict[str, Any], where: str) -> Article:
    text = {name: text_of(row.get(name), where) for name in [*CONTENT, *OTHERS]}
    names = row.get("images")
    if not isinstance(names, list):
        listed = text_of(names, where)
        if listed.startswith("[") and listed.endswith("]"):  # a list that pandas wrote to CSV
            listed = listed[1:-1]
        names = [name.strip().strip("'\"") for name in BETWEEN_IMAGES.split(listed)]
    images = tuple(dict.fromkeys(filter(None, (text_of(name, where) for name in names))))
    name = text["id"] or digest([text["title"], text["content"]])
    return Article(name, text["title"], text["content"], text["date"], text["url"], images)


def _json_rows(path: Path) -> Iterator[tuple[str, Any]]:
    if path.name == "database.json" and checked_size(path, MAX_JSON_BYTES) > STREAM_ABOVE:
        pairs = _stream_pairs(path)
    else:
        value = read_json(path)
        if isinstance(value, dict) and list(value) == ["articles"]:
            value = value["articles"]
        if not isinstance(value, dict) or not all(isinstance(v, dict) for v in value.values()):
            yield from located(value if isinstance(value, list) else [value], path)
            return
        pairs = iter(value.items())
    for name, fields in pairs:
        yield f"{path}, {name!r:.40}", fields | {"id": name} if isinstance(fields, dict) else fields


def _stream_pairs(path: Path) -> Iterator[tuple[str, Any]]:
    """One article at a time: the gigabyte of text, and all that it parses to, are never held."""
    import ijson

    with codecs.EncodedFile(path.open("rb"), "utf-8", "utf-8-sig") as file:
        try:
            yield from ijson.kvitems(file, "", use_float=True)
        except (ijson.JSONError, UnicodeError) as error:
            cause = str(error).partition("\n")[0]
            raise DataError(f"{path} is cut short or damaged ({cause}).") from None
