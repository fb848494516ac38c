"""What a build packs. test_install.py installs it."""

import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from support.installs import clone, tracked

pytestmark = pytest.mark.slow

STRAYS = [
    "notebooks/run.ipynb",
    "notebooks/my_photos/private.jpg",
    "notebooks/.ipynb_checkpoints/04_hybrid-checkpoint.ipynb",
    "outputs/hybrid-0.5-1a2b3c4d5e/metrics.json",
    "outputs/reference/.ipynb_checkpoints/captioning-checkpoint.csv",
    "outputs/reference/.1a2b3c4d.captioning.csv",
    "data/flickr8k/private.jpg",
    "my_photos/private.jpg",
]


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    """A clone that someone has worked in."""
    folder = clone(tmp_path_factory.mktemp("build") / "richcap")
    for name in STRAYS:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("not for the wheel")
    yield folder
    shutil.rmtree(folder)


def build(source, hook, folder):
    """Call the build backend as pip does."""
    code = f"import sys, hatchling.build as backend; print(backend.{hook}(sys.argv[1]))"
    command = [sys.executable, "-c", code, folder]
    return folder / subprocess.check_output(command, cwd=source, text=True).strip()


def packed(wheel):
    with zipfile.ZipFile(wheel) as archive:
        return {name for name in archive.namelist() if ".dist-info/" not in name}


def expected(source):
    """An ignore rule for lib/, data/ or outputs/ would drop files, and no build would fail."""
    shipped = tracked(source, "notebooks/*.ipynb", "outputs", "docs", "data")
    modules = {name.removeprefix("lib/") for name in tracked(source, "lib")}
    assert "richcap/losses.py" in modules and "outputs/reference/adapters/dial.json" in shipped
    return modules | {f"richcap/shipped/{name}" for name in shipped}


def test_the_wheel_holds_our_files_and_no_others(used, tmp_path):
    assert packed(build(used, "build_wheel", tmp_path)) == expected(used)


def test_the_sdist_builds_the_same_wheel(used, tmp_path):
    with tarfile.open(build(used, "build_sdist", tmp_path)) as archive:
        assert not [name for name in archive.getnames() if name.endswith(tuple(STRAYS))]
        archive.extractall(tmp_path / "source", filter="data")
    [source] = (tmp_path / "source").iterdir()
    assert packed(build(source, "build_wheel", tmp_path)) == expected(used)


def test_an_editable_install_holds_no_copy_to_go_stale(used, tmp_path):
    [name] = packed(build(used, "build_editable", tmp_path))
    assert name.endswith(".pth")
