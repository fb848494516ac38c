"""Lay the notebooks out in a folder of the user's, with all that their links lead to."""

from pathlib import Path

from richcap.files import atomic
from richcap.paths import MARK, PACKAGE, SHIPPED

# The tables and adapters stay in the package, where an upgrade renews them.
COPIED = [
    "notebooks/[0-9][0-9]_*.ipynb",
    "docs/*.md",
    "data/README.md",
    "outputs/reference/adapters/*.md",
    "outputs/reference/*/*.svg",
    "outputs/reference/*.png",
]
# The lesson sends its reader to these. Nothing imports the copies, so they are made read-only.
TO_READ = ["losses.py", "lesson/pocket.py"]


def lay_out(folder: Path) -> tuple[list[Path], list[Path]]:
    """Add what `folder` lacks. Returns the names written, and those kept though they differ."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file. Name a folder, new or not")
    sources = {path.relative_to(SHIPPED): path for glob in COPIED for path in SHIPPED.glob(glob)}
    sources |= {Path("lib/richcap", name): PACKAGE / name for name in TO_READ}
    written, kept = [], []
    for name, source in sorted(sources.items()):
        target, content = folder / name, source.read_bytes()
        if not (target.exists() or target.is_symlink()):
            with atomic(target) as scratch:
                scratch.write_bytes(content)
            if name.suffix == ".py":
                target.chmod(0o444)
            written.append(name)
        elif not target.is_file() or target.read_bytes() != content:
            kept.append(name)
    if not (folder / MARK).exists():
        about = "Notebooks started in or below this folder share its data/ and outputs/.\n"
        (folder / MARK).write_text(about, encoding="utf-8")
    return written, kept
