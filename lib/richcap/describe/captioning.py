"""From a folder to its captions. Arguments are checked before torch, which is slow to import."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from richcap.data.records import some
from richcap.describe.captions import Captions
from richcap.describe.photos import Photos, find_photos, other_files
from richcap.describe.settings import DescribeSettings

MOST_REPORTED = 20  # skipped files; the saved captions list them all


def caption_photos(
    photos: Photos = None,
    richness: float = 1.0,
    archive: Path | str | None = None,
    run: Path | str | None = None,
    precision: str = "auto",
) -> Captions:
    """Caption a folder, a file or a list of files. With none, scikit-image's sample photos.

    `richness` goes from MLE's short captions at 0 to the faithful method's at 1, and a finished
    `run` takes its place. A photo from an article in `archive` gets an event caption instead.
    """
    settings = DescribeSettings.create(
        richness=richness, archive=archive, run=run, precision=precision
    )
    named = find_photos(photos)

    from richcap.describe.voices import dial_voice, run_voice, speak

    voice = run_voice(settings.run) if settings.run else dial_voice(settings.richness)
    done = {}
    if settings.archive:
        from richcap.describe.events import event_captions

        done = event_captions(named, settings.archive, settings.precision)
    rest = {name: path for name, path in named.items() if not (name in done and done[name].caption)}
    for photo in speak(rest, [voice], settings.precision)[0]:
        matched = done.get(photo.file_name, photo)  # an article with no text is still named
        done[photo.file_name] = replace(photo, article=matched.article)
    captions = Captions([done[name] for name in named], has_archive=bool(settings.archive))
    _report(captions.skipped, other_files(photos))
    return captions


def turn_dial(
    photos: Photos = None, levels: Iterable[float] = (0, 0.5, 1), precision: str = "auto"
) -> dict[float, Captions]:
    """The same photos at each level of richness."""
    levels = [DescribeSettings.create(richness=r, precision=precision).richness for r in levels]
    named = find_photos(photos)

    from richcap.describe.voices import dial_voice, speak

    written = speak(named, list(map(dial_voice, levels)), precision)
    return dict(zip(levels, map(Captions, written), strict=True))


def caption_systems(photos: Photos = None, precision: str = "auto") -> dict[str, Captions]:
    """The same photos by each committed adapter: "mle", "smile" and "faithful"."""
    DescribeSettings.create(precision=precision)
    named = find_photos(photos)

    from richcap.describe.voices import dial_voice, smile_voice, speak

    voices = {"mle": dial_voice(0), "smile": smile_voice(), "faithful": dial_voice(1)}
    written = speak(named, list(voices.values()), precision)
    return dict(zip(voices, map(Captions, written), strict=True))


def _report(skipped: dict[str, str], others: list[str]) -> None:
    for name, cause in list(skipped.items())[:MOST_REPORTED]:
        print(f"Skipped {name}: {cause}.")
    if len(skipped) > MOST_REPORTED:
        print(f"Skipped {len(skipped) - MOST_REPORTED:,} more files that cannot be read.")
    if others:
        print(f"Not taken for photos: {some(others, 5)}.")
