"""Downloads that resume and are checked, and archives that stay in their folder."""

import hashlib
import shutil
import stat
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path

import requests
from filelock import FileLock
from tenacity import retry, retry_if_exception, stop_after_attempt, wait_exponential

from richcap.data.confine import inside
from richcap.data.records import DataError
from richcap.files import atomic, naming_a_full_disk
from richcap.progress import track

MAX_DOWNLOAD_BYTES = 50_000_000_000  # of a download, and of what an archive unpacks to
MAX_ARCHIVE_FILES = 1_000_000
MEGABYTE = 1_000_000


class DownloadError(DataError):
    """A file that could not be fetched, or is not the file that was expected."""


def download(
    url: str, target: Path, check: Callable[[Path], object], limit: int = MAX_DOWNLOAD_BYTES
) -> Path:
    """Fetch `url`, carrying on from any earlier attempt.

    `target` appears only once it is whole and `check` has raised no `DataError` about it.
    """
    part = target.with_name(f"{target.name}.part")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        while not _fetch_more(url, part, limit):
            pass
    except requests.RequestException as error:
        raise DownloadError(
            f"Could not download {url} ({error}). Run again to carry on from here, "
            f"or fetch it another way and save it as {target}."
        ) from None
    try:
        check(part)
    except DataError as error:
        part.unlink()
        raise DownloadError(f"The download of {url} was damaged, and is deleted. {error}") from None
    return part.replace(target)


def download_checked(url: str, target: Path, md5: str) -> Path:
    """As `download`, for a file with a published checksum. A good copy is not fetched again."""

    def check(path: Path) -> None:
        with path.open("rb") as file:
            found = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
        if found.hexdigest() != md5:
            raise DownloadError(f"{path} has the MD5 checksum {found.hexdigest()}, not {md5}.")

    if not target.exists():
        return download(url, target, check)
    try:
        check(target)
    except DownloadError as error:  # someone put it there, so it is not ours to replace
        raise DownloadError(f"{error} Remove it, and run again.") from None
    return target


def one_writer(folder: Path) -> FileLock:
    """Two notebooks that want the same data take turns, and the second finds it there."""
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / ".lock")


def extract(archive: Path, folder: Path) -> None:
    """Unpack a zip file, skipping what is there already. A hostile one unpacks nothing."""
    try:
        with zipfile.ZipFile(archive) as zipped:
            plan = _plan(zipped, archive, folder)
            for member, target in track(plan, f"Unpacking {archive.name}"):
                with atomic(target) as new, zipped.open(member) as source, new.open("wb") as file:
                    shutil.copyfileobj(source, file)
    except (zipfile.BadZipFile, zlib.error) as error:
        raise DataError(f"{archive} is damaged ({error}). Remove it, and run again.") from None


def _plan(
    zipped: zipfile.ZipFile, archive: Path, folder: Path
) -> list[tuple[zipfile.ZipInfo, Path]]:
    members = [member for member in zipped.infolist() if not member.is_dir()]
    # zipfile never gives more than a member's stated size, so the sum can be trusted.
    size = sum(member.file_size for member in members)
    if len(members) > MAX_ARCHIVE_FILES or size > MAX_DOWNLOAD_BYTES:
        raise DataError(
            f"{archive} unpacks to {len(members):,} files and {size / 1e9:,.1f} GB. "
            f"The limits are {MAX_ARCHIVE_FILES:,} files and {MAX_DOWNLOAD_BYTES / 1e9:.0f} GB."
        )
    plan = []
    for member in members:
        if stat.S_ISLNK(member.external_attr >> 16):
            raise DataError(f"{archive}: {member.filename!r} is a link, not a file.")
        target = inside(folder, member.filename, str(archive))
        if not (target.is_file() and target.stat().st_size == member.file_size):
            plan.append((member, target))
    _need_space(archive.parent, sum(member.file_size for member, _ in plan))
    return plan


def _need_space(folder: Path, size: int) -> None:
    if size > (free := shutil.disk_usage(folder).free):
        raise DataError(f"{folder} needs {size / 1e9:,.1f} GB, and has {free / 1e9:,.1f} GB free.")


def _may_pass(error: BaseException) -> bool:
    if isinstance(error, requests.HTTPError) and error.response is not None:
        return error.response.status_code >= 500 or error.response.status_code in (408, 429)
    return isinstance(error, requests.RequestException)


@retry(
    retry=retry_if_exception(_may_pass),
    stop=stop_after_attempt(4),
    wait=wait_exponential(multiplier=0.5),
    reraise=True,
)
def _fetch_more(url: str, part: Path, limit: int) -> bool:
    """Add to `part`, and say whether it is whole. Only attempts that gain nothing are counted."""
    had = part.stat().st_size if part.exists() else 0
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={had}-"} if had else {})
    with requests.get(url, headers=headers, stream=True, timeout=(10, 60)) as response:
        if had and response.status_code == requests.codes.range_not_satisfiable:
            return True
        response.raise_for_status()
        try:
            _save(response, part, limit)
        except requests.RequestException:
            if part.stat().st_size <= had:
                raise
            return False
    return True


def _save(response: requests.Response, part: Path, limit: int) -> None:
    # A server that cannot resume sends the whole file again.
    resumed = response.status_code == requests.codes.partial_content
    coming = int(response.headers.get("Content-Length") or 0)
    too_large = DownloadError(f"{response.url} is over the limit of {limit / MEGABYTE:,.0f} MB.")
    if coming > limit:
        raise too_large
    _need_space(part.parent, coming)
    chunks = response.iter_content(MEGABYTE)
    if coming > 5 * MEGABYTE:
        chunks = track(chunks, f"Downloading {part.stem} (MB)", -(-coming // MEGABYTE))
    with naming_a_full_disk(part), part.open("ab" if resumed else "wb") as file:
        for chunk in chunks:
            if file.tell() + len(chunk) > limit:
                raise too_large
            file.write(chunk)
