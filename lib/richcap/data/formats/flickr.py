"""Flickr8k's and Flickr30k's numbered lines, and the split lists that go with them."""

import logging
import re
from pathlib import Path

from richcap.data.formats.entry import SPLIT_WORDS, Entry, captions_of
from richcap.data.ids import text_id
from richcap.data.records import DataError, some
from richcap.data.text import read_text

# Neither file is CSV: quotes in a caption are part of it.
_TOKEN_LINE = re.compile(r'"?([^\t#"]{1,255}\.\w+)#\d+"?(?:[\t ,;|]|$)(.*)')
# One line of the published results.csv lacks its second bar.
_BAR_LINE = re.compile(r"([^|]{1,255}\.\w+)\| \d+(?:\||\s)(.*)")
_SPREADSHEET_CELL = re.compile(r'"((?:[^"]|"")*+)"')
_SPLIT_LIST = re.compile(r"flickr_?\d+k\.(train|dev|val|test)images\.txt", re.IGNORECASE)


def flickr_entries(text: str, path: Path) -> list[Entry] | None:
    """Lines of `name#0<TAB>caption` or `name| 0| caption`. None if the text is neither."""
    opening = [line.strip() for line in text[:20_000].split("\n") if line.strip()][:10]
    pattern = next((p for p in (_TOKEN_LINE, _BAR_LINE) if any(map(p.match, opening))), None)
    if pattern is None or any(_is_table_header(line, pattern) for line in opening):
        return None
    entries: list[Entry] = []
    for number, line in enumerate(text.split("\n"), start=1):
        where = f"{path}, line {number}"
        if match := pattern.fullmatch(line.strip()):
            name, caption = match[1].strip(), match[2].strip()
            quoted = _SPREADSHEET_CELL.fullmatch(caption)
            # The published captions have a space after an opening quote. A spreadsheet's do not.
            if quoted and (line.startswith('"') or not caption.startswith('" ')):
                caption = quoted[1].replace('""', '"')
            elif "\t" in caption:
                raise DataError(f"{where}: there is another column after the caption. Remove it.")
            entries.append(Entry(where, text_id(name), name, captions_of(caption, where)))
        elif line.strip(" \t,;|") and (entries or ".jpg" in line.lower()):  # else it is a title
            raise DataError(f"{where}: expected a file name, a number and a caption: {line!r:.80}")
    return entries


def _is_table_header(line: str, pattern: re.Pattern[str]) -> bool:
    # A table whose columns merely look like Flickr30k's can have more of them, such as a split.
    return pattern is _BAR_LINE and not pattern.match(line) and line.count("|") > 2


def split_lists(folder: Path) -> list[tuple[str, Path]]:
    """Files such as Flickr_8k.trainImages.txt, each after the split that it lists."""
    matches = ((_SPLIT_LIST.fullmatch(path.name), path) for path in sorted(folder.glob("[Ff]*")))
    return [(SPLIT_WORDS[match[1].lower()], path) for match, path in matches if match]


def apply_split_lists(entries: list[Entry], lists: list[tuple[str, Path]]) -> list[Entry]:
    """Give entries their listed splits. The benchmark does not use the others, so nor do we."""
    splits: dict[str, list[str]] = {}
    known = {entry.id for entry in entries}
    for split, path in lists:
        names = {text_id(line) for line in read_text(path).split("\n")} & known
        if not names:
            raise DataError(f"{path} names none of the images that have captions.")
        for name in names:
            splits.setdefault(name, []).append(split)
    if unlisted := sorted(known - splits.keys()):
        message = "Left out %d image(s) that no split list names: %s"
        logging.getLogger("richcap").warning(message, len(unlisted), some(unlisted, 3))
    return [
        Entry(entry.where, entry.id, entry.name, entry.captions, split)
        for entry in entries
        for split in splits.get(entry.id, [])
    ]
