"""`richcap notebooks`, and where a project's files are read and written."""

import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest

from richcap import paths
from richcap.cli import main
from richcap.describe.voices import committed
from richcap.reference import read_reference, save_reference
from support.manual import CHECKOUT


@pytest.fixture
def project(tmp_path, capsys):
    folder = tmp_path / "my course" / "week 1"
    assert main(["notebooks", str(folder)]) == 0
    assert f"cd '{folder / 'notebooks'}'" in capsys.readouterr().out
    return folder


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_notebook_is_laid_out_with_what_it_links_to(project):
    notebooks = sorted(project.glob("notebooks/*"))
    assert [int(path.name[:2]) for path in notebooks] == list(range(13))
    cells = [cell for path in notebooks for cell in nbformat.read(path, as_version=4).cells]
    prose = "\n".join(cell.source for cell in cells if cell.cell_type == "markdown")
    targets = set(re.findall(r"\]\((?!http)([^)#]+)", prose))
    assert "../lib/richcap/losses.py" in targets
    assert not [target for target in targets if not (project / "notebooks" / target).is_file()]


def test_a_second_run_restores_what_is_missing_and_replaces_nothing(project, capsys):
    (project / "notebooks/04_hybrid.ipynb").write_text("my work")
    (project / "docs/data.md").unlink()
    (project / "docs/data.md").symlink_to("on_another_disk.md")
    before = contents(project)
    (project / "notebooks/02_mle.ipynb").unlink()
    assert main(["notebooks", str(project)]) == 0
    assert contents(project) == before and (project / "docs/data.md").is_symlink()
    printed = capsys.readouterr().out
    assert f"{project}: 1." in printed
    assert re.findall(r"^  (\S+)$", printed, re.M) == ["docs/data.md", "notebooks/04_hybrid.ipynb"]


def test_a_file_is_not_taken_for_the_folder(tmp_path, capsys):
    (tmp_path / "notes").write_text("mine")
    assert main(["notebooks", str(tmp_path / "notes")]) == 1
    assert "notes is a file" in capsys.readouterr().err
    assert contents(tmp_path) == {tmp_path / "notes": b"mine"}


@pytest.mark.parametrize("start", [".", "notebooks", "notebooks/mine", "data"])
def test_a_project_has_one_data_and_one_outputs(project, start, monkeypatch):
    (project / start).mkdir(exist_ok=True)
    monkeypatch.chdir(project / start)
    assert (paths.data_dir(), paths.outputs_dir()) == (project / "data", project / "outputs")


def test_a_clone_inside_a_project_keeps_its_own_outputs(project, monkeypatch):
    (project / "clone").mkdir()
    monkeypatch.setattr(paths, "CHECKOUT", project / "clone")
    monkeypatch.chdir(project / "clone")
    assert paths.outputs_dir() == project / "clone" / "outputs"


def test_a_projects_rows_join_ours_in_a_table_of_its_own(project, monkeypatch):
    monkeypatch.chdir(project / "notebooks")
    ours, before = read_reference("captioning"), contents(CHECKOUT / "outputs/reference")
    key = ["data", "trained_on", "model", "system", "lam", "seed"]
    for _ in range(2):
        save_reference("captioning", ours.head(1).assign(data="mine"), key)
    table = pd.read_csv(project / "outputs/reference/captioning.csv")
    pd.testing.assert_frame_equal(table[:-1], ours)
    assert read_reference("captioning").data.iloc[-1] == "mine"
    assert contents(CHECKOUT / "outputs/reference") == before


def test_a_projects_own_adapter_comes_before_ours(project, monkeypatch):
    monkeypatch.chdir(project)
    name = Path("outputs/reference/adapters/cian.safetensors")
    assert committed(name.name).samefile(CHECKOUT / name)
    name.touch()
    assert committed(name.name) == project / name


def test_the_command_starts_without_the_model_libraries():
    code = "import sys, richcap.cli; print(*{'torch', 'transformers'} & sys.modules.keys())"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
