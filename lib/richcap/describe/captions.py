"""What was written about each photo, and the files that it is saved in."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from richcap.cian.records import Article
from richcap.data import write_csv
from richcap.files import atomic, write_json

NO_MATCH = "no match"
FILES = ("captions.csv", "captions.json")


@dataclass(frozen=True)
class Captioned:
    file_name: str  # the path below the photos' folder
    path: Path
    caption: str = ""
    system: str = ""  # what wrote it: "richness 0.5", "event" or a run's name
    cut_off: bool = False  # it ran into the limit on tokens
    skipped: str = ""  # why the file could not be read; it then has no caption
    article: Article | None = None


@dataclass(frozen=True, repr=False)
class Captions:
    """One `Captioned` for each photo, the skipped ones included."""

    photos: list[Captioned]
    has_archive: bool = False

    def __iter__(self) -> Iterator[Captioned]:
        return iter(self.photos)

    def __len__(self) -> int:
        return len(self.photos)

    def __repr__(self) -> str:
        summary = f"Captioned {len(self.written):,} of {len(self):,} photos."
        matched = sum(photo.article is not None for photo in self)
        return f"{summary} {matched:,} matched an article." if self.has_archive else summary

    @property
    def written(self) -> list[Captioned]:
        return [photo for photo in self if not photo.skipped]

    @property
    def texts(self) -> dict[str, str]:
        """File name -> caption, without the skipped files."""
        return {photo.file_name: photo.caption for photo in self.written}

    @property
    def skipped(self) -> dict[str, str]:
        """File name -> why it could not be read."""
        return {photo.file_name: photo.skipped for photo in self if photo.skipped}

    @property
    def rows(self) -> list[dict[str, str | bool]]:
        """What the saved files hold."""
        fields = ("file_name", "caption", "system", "cut_off", "skipped")
        return [
            {field: getattr(photo, field) for field in fields}
            | (_source(photo) if self.has_archive else {})
            for photo in self
        ]

    def save(self, path: Path | str, overwrite: bool = False) -> Path:
        """Write a .csv or .json file. One that holds anything else stays, unless `overwrite`."""
        path = Path(path).expanduser()
        if not overwrite and self._would_replace(path):
            raise FileExistsError(
                f"{path} exists and holds something else. Choose another name, or pass "
                "overwrite=True."
            )
        content = self._content(path)
        with atomic(path) as scratch:
            scratch.write_bytes(content)
        return path

    def save_in(self, output_dir: Path) -> list[Path]:
        """Save both files in captions-1 or, if that would replace others, captions-2, and so on."""
        choices = ([output_dir / f"captions-{n}" / name for name in FILES] for n in count(1))
        free = next(paths for paths in choices if not any(map(self._would_replace, paths)))
        return [self.save(path) for path in free]

    def _would_replace(self, path: Path) -> bool:
        return path.exists() and (path.is_dir() or path.read_bytes() != self._content(path))

    def _content(self, path: Path) -> bytes:
        with TemporaryDirectory() as folder:
            draft, rows = Path(folder, "draft"), self.rows
            if path.suffix.lower() == ".csv":
                write_csv(draft, list(rows[0]), [list(row.values()) for row in rows])
            elif path.suffix.lower() == ".json":
                write_json(draft, rows)
            else:
                raise ValueError(f"Cannot tell how to save {path}: end its name in .csv or .json")
            return draft.read_bytes()


def _source(photo: Captioned) -> dict[str, str | bool]:
    article = photo.article or Article("", "" if photo.skipped else NO_MATCH)
    return {
        "article": article.title or article.id,
        "article_id": article.id,
        "article_date": article.date,
        "article_url": article.url,
    }
