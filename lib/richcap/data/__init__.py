"""Records, one reader per format, image loading, downloads and the drawn scenes."""

from typing import TYPE_CHECKING, Any

from richcap.data.captions import read_captions
from richcap.data.checks import audit, usable
from richcap.data.confine import inside
from richcap.data.images import UnreadableImage, list_images, load_image
from richcap.data.masks import find_instances, read_instances, read_objects
from richcap.data.records import SPLITS, DataError, Record
from richcap.data.results import read_results
from richcap.data.tables import Row, read_table, write_csv
from richcap.data.text import read_json, read_text

if TYPE_CHECKING:
    from richcap.data.coco_download import CocoSource, download_coco, download_coco_subset

__all__ = [
    "SPLITS",
    "CocoSource",
    "DataError",
    "Record",
    "Row",
    "UnreadableImage",
    "audit",
    "download_coco",
    "download_coco_subset",
    "find_instances",
    "inside",
    "list_images",
    "load_image",
    "read_captions",
    "read_instances",
    "read_json",
    "read_objects",
    "read_results",
    "read_table",
    "read_text",
    "usable",
    "write_csv",
]


def __getattr__(name: str) -> Any:
    # The HTTP library takes longer to import than everything else here, and is seldom needed.
    if name not in ("CocoSource", "download_coco", "download_coco_subset"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from richcap.data import coco_download

    return getattr(coco_download, name)
