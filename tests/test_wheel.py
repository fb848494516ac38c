import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.mark.slow
def test_the_wheel_holds_every_module(tmp_path):
    """An ignore rule for lib/ or data/ would leave them out, and nothing else would fail."""
    command = [sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", "-w", tmp_path, ROOT]
    subprocess.run(command, check=True)
    modules = {path.relative_to(ROOT / "lib").as_posix() for path in ROOT.glob("lib/**/*.py")}
    with zipfile.ZipFile(next(tmp_path.glob("richcap-*.whl"))) as wheel:
        assert "richcap/losses.py" in modules and modules <= set(wheel.namelist())
