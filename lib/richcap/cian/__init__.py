"""CIAN: find a photo's article, then caption the photo with who, where and when."""

from richcap.cian.archive import read_archive
from richcap.cian.galleries import gallery_captions, remove_galleries
from richcap.cian.narration import load_pipeline
from richcap.cian.records import Archive, Article, Example, Query
from richcap.cian.scoring import overall_score, retrieval_scores
from richcap.cian.submission import validate_submission, write_submission

__all__ = [
    "Archive",
    "Article",
    "Example",
    "Query",
    "gallery_captions",
    "load_pipeline",
    "overall_score",
    "read_archive",
    "remove_galleries",
    "retrieval_scores",
    "validate_submission",
    "write_submission",
]
