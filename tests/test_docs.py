"""Every command and snippet of the README and the docs runs, and every link leads somewhere."""

import re
import shutil

import nbformat
import pytest

from richcap.data import list_images
from richcap.models import encoders, loading
from richcap.models.decoding import Decoding, write_captions
from richcap.settings import PRESETS
from support import manual, stand_ins
from support.manual import CHECKOUT
from support.plain import library_caption

PAGES = ["README.md", "CHANGELOG.md"]
PAGES += sorted(f"docs/{path.name}" for path in CHECKOUT.glob("docs/*.md"))
# In lesson/, describe/ and test_install.py.
TESTED_ELSEWHERE = ["docs/teaching.md", "docs/your_photos.md", "docs/install.md"]
WITH_CODE = [page for page in PAGES if manual.blocks_of(page) and page not in TESTED_ELSEWHERE]


@pytest.fixture(scope="module")
def hub(tmp_path_factory):
    return stand_ins.save_hub(tmp_path_factory.mktemp("hub"))


@pytest.fixture
def project(hub, tmp_path, monkeypatch):
    """A clone in which the docs' files exist, from its root and from notebooks/ alike."""
    stand_ins.save_files(tmp_path)
    readers_files = list(tmp_path.iterdir())
    shutil.copytree(CHECKOUT / "notebooks", tmp_path / "notebooks")
    for path in readers_files:
        (tmp_path / "notebooks" / path.name).symlink_to(path)
    reference = shutil.copytree(CHECKOUT / "outputs/reference", tmp_path / "outputs/reference")

    def load_encoder(name, precision):  # OpenAI's CLIP does not come from the hub
        towers = encoders.HubTowers(encoders.SIGLIP if name == encoders.CLIP_B32 else name)
        return encoders.Encoder(towers, precision)

    monkeypatch.setattr("richcap.paths.project_root", lambda: tmp_path)
    monkeypatch.setattr("richcap.models.hub._on_disk", hub.__getitem__)
    monkeypatch.setattr(encoders, "_load", load_encoder)
    monkeypatch.setattr(loading, "KINDS", dict(loading.KINDS))
    for download in ("download_coco", "download_coco_subset"):  # tests/data has a server for them
        monkeypatch.setattr(f"richcap.data.{download}", lambda *_, **__: tmp_path / "coco")
    # With a token for each byte, lengths in words would take hundreds of steps.
    for preset in ("small", "paper"):
        monkeypatch.setitem(PRESETS[preset], "max_tokens", 6)
    monkeypatch.setattr("richcap.cian.narration.writer.YARDSTICK", "a " * 9 + "a")
    stand_ins.save_adapters(reference / "adapters", "HuggingFaceTB/SmolVLM-256M-Instruct")
    return tmp_path


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_CODE)
def test_a_page_can_be_followed(page, project, monkeypatch):
    before = set(project.rglob("*"))
    names = manual.follow(page, project, monkeypatch)
    assert len(names) > 2 or set(project.rglob("*")) > before


def test_a_new_loss_is_one_function_and_one_changed_cell(project):
    notebook = nbformat.read(project / "notebooks" / "04_hybrid.ipynb", as_version=4)
    (cell,) = [cell for cell in notebook.cells if cell.source.startswith("loss = ")]
    cell.source = manual.blocks_of("docs/adding_a_loss.md")[0][1]
    nbformat.write(notebook, project / "mine.ipynb")
    given = {"preset": "small", "data": str(project / "flickr8k"), "max_tokens": 4}
    names = manual.run_notebook(project / "mine.ipynb", given)
    run, mle = names["run"], names["mle"]
    assert run.label == "smile_after_three" and run.metrics["length"] >= 0
    assert run.adapter.read_bytes() != mle.adapter.read_bytes()
    assert run.history[1]["loss"] < 0.9 * mle.history[1]["loss"]  # mostly SMILE's shorter sum


def test_the_added_model_writes_what_its_own_generate_writes(project, monkeypatch):
    manual.follow("docs/adding_a_model.md", project, monkeypatch)
    captioner = loading.load_captioner("llava-hf/llava-1.5-7b-hf", "float32")
    photos, prompt = list_images(project / "my_photos")[:3], captioner.default_prompt
    ours = [beams[0].text for beams in write_captions(captioner, photos, decoding=Decoding(2, 6))]
    ids = [library_caption(captioner, p, prompt, num_beams=2, max_new_tokens=6) for p in photos]
    assert ours == list(map(captioner.caption_text, ids)) and len(set(ours)) > 1


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    text = (CHECKOUT / page).read_text(encoding="utf-8")
    for target, section in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        path = (CHECKOUT / page).parent / target if target else CHECKOUT / page
        assert path.exists(), target
        if section:
            titles = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert section in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
