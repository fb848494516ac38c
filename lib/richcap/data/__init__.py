"""Records, one reader per format, image loading, downloads and the drawn scenes."""

from richcap.data.captions import read_captions
from richcap.data.confine import inside
from richcap.data.images import UnreadableImage, list_images, load_image
from richcap.data.records import SPLITS, DataError, Record
from richcap.data.results import read_results
from richcap.data.tables import Row, read_table, write_csv
from richcap.data.text import read_json, read_text

__all__ = [
    "SPLITS",
    "DataError",
    "Record",
    "Row",
    "UnreadableImage",
    "inside",
    "list_images",
    "load_image",
    "read_captions",
    "read_json",
    "read_results",
    "read_table",
    "read_text",
    "write_csv",
]
