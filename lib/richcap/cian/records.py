"""Articles, the photos to be captioned, and the archive that holds them."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from richcap.cian.galleries import remove_galleries


class _Utf8:
    """A text field kept as UTF-8. One curly quote doubles the size of a str, and one emoji
    quadruples it: too much for a gigabyte of news."""

    def __get__(self, article: Any, owner: Any = None) -> str:
        return "" if article is None else article._utf8.decode("utf-8", "surrogatepass")

    def __set__(self, article: Any, text: str) -> None:
        object.__setattr__(article, "_utf8", text.encode("utf-8", "surrogatepass"))


@dataclass(frozen=True)
class Article:
    id: str
    title: str
    content: _Utf8 = _Utf8()  # a str, as published, galleries included
    date: str = ""  # YYYY-MM-DD, or as much of it as is known
    url: str = ""
    images: tuple[str, ...] = ()  # image ids

    @property
    def body(self) -> str:
        """The content without its gallery slides."""
        return remove_galleries(self.content)


@dataclass(frozen=True)
class Slide:
    """One caption of a gallery, with its picture if that was crawled."""

    caption: str
    path: Path | None = None


@dataclass(frozen=True)
class Query:
    """A photo whose article has to be found."""

    id: str
    path: Path


@dataclass(frozen=True)
class Example:
    """A photo whose article and reference captions are known."""

    id: str
    path: Path
    captions: list[str]
    article_id: str
    image_id: str  # the database image that it is, or is a copy of
    split: str = "train"  # "train", "val" or "test"; an article is in one of them only
    is_photo: bool = True  # False for charts and screenshots, where the data says so


@dataclass(frozen=True)
class Archive:
    articles: dict[str, Article]
    image_paths: dict[str, Path]  # the database images whose files exist, by id
    examples: list[Example] = field(default_factory=list)
    queries: list[Query] = field(default_factory=list)
    problems: dict[str, list[str]] = field(default_factory=dict)  # what is odd -> the ids

    def split(self, name: str) -> list[Example]:
        return [example for example in self.examples if example.split == name]

    @cached_property
    def articles_of(self) -> dict[str, list[str]]:
        """For each image id, the articles that show it."""
        owners: dict[str, list[str]] = {}
        for article in self.articles.values():
            for image in article.images:
                owners.setdefault(image, []).append(article.id)
        return owners

    def counts(self) -> dict[str, int]:
        """What was read, and how often each problem came up."""
        sizes = {
            "articles": len(self.articles),
            "database images": len(self.image_paths),
            **{f"{name} examples": len(self.split(name)) for name in ("train", "val", "test")},
            "queries": len(self.queries),
        }
        return sizes | {problem: len(ids) for problem, ids in self.problems.items()}

    def __repr__(self) -> str:
        return f"Archive({self.counts()})"
