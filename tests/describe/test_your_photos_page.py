"""docs/your_photos.md, followed with the real model and the committed adapters."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from richcap.data import load_image, read_results
from richcap.describe.photos import find_photos
from richcap.paths import project_root
from support.photos import fill

PAGE = project_root() / "docs" / "your_photos.md"
ARTICLE = {
    "title": "DSCOVR is ready for launch",
    "content": "A Falcon 9 rocket stands on its pad at Cape Canaveral. SpaceX will launch it with "
    "the DSCOVR satellite, which is to watch the solar wind.",
    "images": ["rocket.jpg"],
}


def snippets(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)


@pytest.mark.slow
def test_the_page_works_with_the_real_model(tmp_path, monkeypatch, capsys):
    samples = find_photos(None)
    files = {"my_archive/articles.jsonl": json.dumps(ARTICLE), "my_photos/broken.jpg": "no photo"}
    monkeypatch.chdir(fill(tmp_path, files))
    shutil.copy(samples["rocket.jpg"], "my_archive")
    load_image(samples["rocket.jpg"]).crop((60, 20, 600, 410)).save("my_photos/launch.webp")
    shutil.copy(samples["chelsea.png"], "my_photos/PET.PNG")

    for snippet in snippets("python"):
        exec(snippet, {})
    captions, printed = read_results("captions.csv"), capsys.readouterr().out.splitlines()
    assert "cat" in captions["PET.PNG"] and captions["broken.jpg"] == ""
    assert read_results("smile.json")["PET.PNG"] not in ("", captions["PET.PNG"])
    assert re.fullmatch(r"PET.PNG .*cat.* no match", printed[-3])
    assert re.fullmatch(rf"launch.webp [A-Z].* {ARTICLE['title']}", printed[-1])

    [command] = snippets("sh")
    (tmp_path / "notebooks").symlink_to(project_root() / "notebooks")
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = command.replace(" > ", " -p output_dir outputs > ")
    subprocess.run(command, shell=True, check=True, env=os.environ | {"PATH": path})
    assert read_results(tmp_path / "outputs" / "captions-1" / "captions.json") == captions
    assert "Skipped broken.jpg" in Path("run.ipynb").read_text(encoding="utf-8")
