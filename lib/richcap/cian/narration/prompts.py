"""All that the captioner is asked. The paper does not print its prompts, so these are ours."""

from collections.abc import Sequence
from datetime import date

from richcap.cian.narration.sentences import first_words
from richcap.cian.records import Article

PLAIN = "Write a caption for this photo."
STORY = "Caption this photo as part of the story: say who is doing what, where and when."
VISIBLE = "Describe what is visible in this photo in one sentence."
REWRITE = "Rewrite the draft caption. Keep its facts, and use the phrases where they fit."

LONGEST_TITLE, LONGEST_GALLERY_CAPTION = 40, 120  # words


def article_prompt(article: Article, text: str, gallery_caption: str, request: str) -> str:
    """`text` is what the system reads of the article: its opening, a summary or passages."""
    fields = {
        "Title": first_words(article.title, LONGEST_TITLE),
        "Published": date_in_words(article.date),
        "Article": text,
        "This photo": first_words(gallery_caption, LONGEST_GALLERY_CAPTION),
    }
    return _form(fields, request)


def rewrite_prompt(draft: str, phrases: Sequence[str]) -> str:
    return _form({"Phrases": ", ".join(phrases), "Draft": draft}, REWRITE)


def date_in_words(iso: str) -> str:
    """From "2015-09-15", or as much of it as is known, to "September 15, 2015"."""
    if len(iso) <= 4:
        return iso
    day = date.fromisoformat(f"{iso}-01"[:10])
    return f"{day:%B} {day.day}, {day.year}" if len(iso) == 10 else f"{day:%B} {day.year}"


def _form(fields: dict[str, str], request: str) -> str:
    return "\n".join([*(f"{name}: {text}" for name, text in fields.items() if text), request])
