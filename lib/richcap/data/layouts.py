"""Which files in a folder hold the captions, and what their names say about the split."""

import re
from pathlib import Path

from richcap.data.formats.entry import SPLIT_WORDS
from richcap.data.records import SPLITS, DataError, some

_SPLIT = f"(?:{'|'.join(SPLIT_WORDS)})"
_TABLE = r"\.(?:jsonl|json|csv|tsv)"
# The first pattern that matches any file decides, so Karpathy's splits win over COCO's own.
_FILE_NAMES = [
    r"dataset_(?:coco|flickr8k|flickr30k)\.json",
    rf"(?:coco_karpathy|flickr30k)_{_SPLIT}\.json",
    r"flickr\d+k\.token\.txt|results_\d+\.token",
    r"captions_(?:train|val)\d{4}\.json",
    rf"metadata{_TABLE}",
    rf"captions(?:{_TABLE}|\.txt)",
    rf"(?:(?:captions|metadata)[_-])?{_SPLIT}(?:[_-](?:captions|metadata))?{_TABLE}",
    r"results\.csv",
    r".*\.(?:csv|tsv|jsonl)",
    r".*caption.*\.(?:json|txt)",
    r".*\.json",
]
_NOTES_FOLDER = re.compile(r"annotations?|caption_datasets|flickr_?\d+k_text", re.I)
_PHOTO_FOLDER = re.compile(
    rf"{_SPLIT}(?:\d{{4}}|_images)?|images?|imgs?|photos?|flicke?r_?\d+k[_-](?:dataset|images)",
    re.IGNORECASE,
)


def caption_files(folder: Path) -> list[Path]:
    """One caption file, or one for each split."""
    children = sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$")))
    below = [p for p in children if _NOTES_FOLDER.fullmatch(p.name) or is_photo_folder(p.name)]
    suffixes = (".json", ".jsonl", ".csv", ".tsv", ".txt", ".token")
    deeper = [path for sub in below if sub.is_dir() for path in sub.glob("[!.~]*")]
    files = [p for p in children + deeper if p.name.lower().endswith(suffixes) and p.is_file()]
    for pattern in _FILE_NAMES:
        found = [path for path in files if re.fullmatch(pattern, path.name, re.IGNORECASE)]
        splits = {named_split(path, folder) for path in found} - {""}
        if len(found) > 1 and len(splits) < len(found):
            names = some(sorted(path.relative_to(folder) for path in found))
            raise DataError(f"{folder} has several caption files: {names}. Name the one to read.")
        if found:
            return sorted(found, key=lambda path: ["", *SPLITS].index(named_split(path, folder)))
    raise DataError(
        f"{folder} has no caption file, such as metadata.csv with the columns file_name and text. "
        f"It holds: {some(path.name for path in children) or 'nothing'}."
    )


def named_split(file: Path, root: Path) -> str:
    """The split in a name such as captions_val2014.json or test/metadata.csv, or ""."""
    words = re.findall("[a-z]+", file.stem.lower())
    if file.parent != root:  # the root's own name says nothing: it could be ~/dev
        words.append(file.parent.name.lower())
    named = {SPLIT_WORDS[word] for word in words if word in SPLIT_WORDS}
    return named.pop() if len(named) == 1 else ""


def data_root(file: Path) -> Path:
    """The folder that a caption file's photos are in, or under."""
    return file.parent.parent if _NOTES_FOLDER.fullmatch(file.parent.name) else file.parent


def is_photo_folder(name: str) -> bool:
    """Whether this is one of the names that data sets give to their folders of photos."""
    return _PHOTO_FOLDER.fullmatch(name) is not None
