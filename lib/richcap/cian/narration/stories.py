"""What goes into the caption stages, and what comes out."""

from dataclasses import dataclass
from pathlib import Path

from richcap.cian.narration.prompts import date_in_words
from richcap.cian.records import Article

NO_MATCH, NO_TEXT, NO_PHOTO = "no matching article", "article with no text", "unreadable photo"
NOTICES = {
    NO_MATCH: "No matching article was found.",
    NO_TEXT: "The photo's article has no text.",
    NO_PHOTO: "The photo is missing or cannot be read.",
}


@dataclass(frozen=True)
class Case:
    """A photo, and the article that it is taken to belong to."""

    path: Path
    article: Article | None  # None is "no match"
    image_id: str | None = None  # the database image that it is a copy of


@dataclass(frozen=True)
class Story:
    text: str
    article: Article | None
    problem: str = ""  # a key of NOTICES; the text then opens with that notice, and tells no event
    cut_off: bool = False  # it stops in the middle of a sentence
    drafts_rejected: int = 0  # by the check
    quoted: bool = False  # no draft was fit, so the text is what is visible, then a quotation
    rewrite: str = ""  # what became of the rewrite: "kept", "rejected" by the check, or "no better"

    @property
    def has_photo(self) -> bool:
        return self.problem != NO_PHOTO

    def __str__(self) -> str:
        """The caption with its source, whose date is the article's and maybe not the photo's."""
        if not self.article:
            return self.text
        title = self.article.title and f"From “{self.article.title}”"
        published = self.article.date and f"published {date_in_words(self.article.date)}"
        source = ", ".join(filter(None, [title, published]))
        return f"{self.text} ({source}.)" if source else self.text
