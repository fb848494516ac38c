"""Records, one reader per format, image loading, downloads and the drawn scenes."""

from richcap.data.images import UnreadableImage, load_image
from richcap.data.records import Record

__all__ = ["Record", "UnreadableImage", "load_image"]
