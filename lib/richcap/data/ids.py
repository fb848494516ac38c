"""One spelling for each image id, so that references and results agree."""

import re
import unicodedata

from richcap.data.records import DataError

_COCO = re.compile(r"coco_(\d{1,12})|(?:.*[/\\])?COCO_[a-z]+\d{4}_(\d{12})(?:\.\w+)?", re.ASCII)


def text_id(text: str) -> str:
    """`coco_42` and `COCO_val2014_000000000042.jpg` are "42". Other text, such as 007, stays."""
    text = text.strip()
    if match := _COCO.fullmatch(text):
        return str(int(match[1] or match[2]))
    return unicodedata.normalize("NFC", text).replace("\\", "/").removeprefix("./")


def json_id(value: object, where: str) -> str:
    """As `text_id`. In JSON, 42 and COCO's twelve digits "000000000042" are "42" as well."""
    if isinstance(value, str) and value.strip():
        return str(int(value)) if re.fullmatch(r"0[0-9]{11}", value) else text_id(value)
    if type(value) is int or (type(value) is float and value.is_integer() and abs(value) < 2**53):
        return str(int(value))
    raise DataError(f"{where}: an image id must be text or a whole number, not {value!r:.60}.")
