"""docs/install.md, followed in new environments outside the checkout. They install git's HEAD."""

import ast
import json
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import nbformat
import pandas as pd
import pytest

from richcap.data import read_results
from richcap.describe.photos import find_photos
from richcap.models.hub import find_model
from richcap.settings import PRESETS, Settings
from support.installs import Shell, clone
from support.manual import blocks_of

pytestmark = pytest.mark.slow

FROM_GIT, FROM_WHEEL, MAIN_JOB, WITH_CONDA = (
    code.replace("/path/to/richcap", "$PWD/richcap") for _, code in blocks_of("docs/install.md")
)
THREE_LINES = next(code for kind, code in blocks_of("docs/your_photos.md") if kind == "python")
ADD_A_ROW = """
from richcap.experiment.report import KEY
from richcap.reference import read_reference, save_reference
save_reference("captioning", read_reference("captioning").head(1).assign(system="mine"), KEY)
"""
# Colab's versions, but for transformers, which is the oldest that we allow.
COLAB = (
    "torch==2.11.0 torchvision==0.26.0 torchao==0.10.0 transformers==5.17.0 accelerate==1.15.0 "
    "numpy==2.1.3 pandas==2.2.3 matplotlib==3.10.0 "
    "ipykernel==6.17.1 ipython==7.34.0 ipywidgets==7.7.1 jupyter_client==7.4.9"
)


@pytest.fixture
def shell():
    # Not tmp_path: an environment takes 6 GB, and pytest would keep it.
    with tempfile.TemporaryDirectory(prefix="richcap-") as folder:
        home = Path(folder).resolve()
        clone(home / "richcap")
        yield Shell(home)


@pytest.fixture
def conda(shell):
    """The program, set to keep its environments and downloads in the shell's own folder."""
    program = shutil.which("micromamba") or shutil.which("conda")
    if not program:
        pytest.skip("Needs micromamba or conda")
    shell.variables["MAMBA_ROOT_PREFIX"] = str(shell.home / "conda")
    shell.variables["CONDA_ENVS_PATH"] = str(shell.home / "conda" / "envs")
    return shlex.quote(program)


def stamps(folder, pattern):
    files = (path for path in folder.glob(pattern) if path.is_file() and path.suffix != ".pyc")
    return {path: (path.stat().st_ino, path.stat().st_mtime_ns) for path in files}


def check_run(project, notebook):
    """The main job left its run in the project, and showed the table that came with richcap."""
    [run] = project.glob("outputs/hybrid-0.5-*")
    assert json.loads((run / "metrics.json").read_text())["length"] > 0
    assert not (project / "notebooks" / "outputs").exists()
    cells = nbformat.read(project / notebook, as_version=4).cells
    shown = str([cell.get("outputs") for cell in cells])
    assert "hybrid 0.5 against mle" in shown and "flickr8k" in shown
    return json.loads((run / "manifest.json").read_text())


def run_main_job(shell):
    shell(MAIN_JOB)
    manifest = check_run(shell.home / "my_project", "notebooks/run.ipynb")
    assert manifest["commit"] is None  # the kernel of the tests' own environment would know one
    return manifest


def save_cat(folder):
    (folder / "my_photos").mkdir(parents=True)
    shutil.copy(find_photos(None)["chelsea.png"], folder / "my_photos" / "pet.png")


def test_a_wheel_runs_offline_and_is_never_written_to(shell):
    shell(f"{shlex.quote(sys.executable)} -m venv env\n{FROM_WHEEL}\nrm -rf richcap dist")
    [package] = shell.prefix.glob("lib/python*/site-packages/richcap")
    before, project = stamps(package, "**/*"), shell.home / "my_project"
    settings = Settings.create()
    for model in (settings.scorer, settings.language_model, PRESETS["small"]["model"]):
        find_model(model)
    save_cat(shell.home / "anywhere")

    with shell.offline() as asked:
        run_main_job(shell)
        shell(f"python -c {shlex.quote(THREE_LINES)}", "anywhere")
        # From the project's root, the same run is found and not built again.
        runs = stamps(project, "outputs/*/metrics.json")
        shell("papermill notebooks/04_hybrid.ipynb > run.ipynb", project)
        assert stamps(project, "outputs/*/metrics.json") == runs
        assert not asked
        # The proxy does see a download.
        fetch = "from richcap.models.hub import find_model; find_model('openai-community/gpt2')"
        shell(f'if HF_HUB_CACHE=empty python -c "{fetch}"; then exit 1; fi')
        assert asked

    assert "cat" in read_results(shell.home / "anywhere" / "captions.csv")["pet.png"]
    shell(f"python -c {shlex.quote(ADD_A_ROW)}", project / "notebooks")
    table = "outputs/reference/captioning.csv"
    ours, theirs = pd.read_csv(package / "shipped" / table), pd.read_csv(project / table)
    assert list(theirs.system) == [*ours.system, "mine"]
    assert stamps(package, "**/*") == before
    shell("python -c " + shlex.quote(every_import(package)))


def every_import(package):
    """A program that imports all that the library and the notebooks do, without the dev extra."""
    modules = [path.relative_to(package.parent).with_suffix("") for path in package.rglob("*.py")]
    lines = [f"import {'.'.join(module.parts).removesuffix('.__init__')}" for module in modules]
    sources = [path.read_text(encoding="utf-8") for path in package.rglob("*.py")]
    for path in package.glob("shipped/notebooks/*.ipynb"):
        cells = nbformat.read(path, as_version=4).cells
        sources += [cell.source for cell in cells if cell.cell_type == "code"]
    nodes = [node for source in sources for node in ast.walk(ast.parse(source))]
    lines += [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]
    return "\n".join(sorted({line for line in lines if "__future__" not in line}))


def test_an_install_from_git_leaves_colabs_packages_alone(shell, conda):
    shell(f"{conda} create --yes --prefix ./env --override-channels -c conda-forge python=3.13 pip")
    shell(f"pip install {COLAB}")
    torch_files = stamps(shell.prefix, "lib/python3.13/site-packages/torch/**/*")
    shell(FROM_GIT)
    assert set(COLAB.split()) <= set(shell("pip list --format=freeze").split())
    assert torch_files == stamps(shell.prefix, "lib/python3.13/site-packages/torch/**/*") != {}

    assert run_main_job(shell)["packages"]["torch"] == "2.11.0"
    project = shell.home / "my_project"
    save_cat(project)
    shell(blocks_of("docs/your_photos.md")[0][1], project)
    assert "cat" in read_results(project / "outputs" / "captions-1" / "captions.csv")["pet.png"]


def test_the_conda_environment_runs_the_demo(shell, conda):
    named = f'conda() {{ command {conda} "$@"; }}\n'
    shell(named + WITH_CONDA, "richcap")
    manifest = check_run(shell.home / "richcap", "outputs/demo.ipynb")
    assert manifest["commit"] == shell("git rev-parse HEAD", "richcap").strip()
    assert "openjdk 11." in shell(named + "conda run --name richcap java --version")
