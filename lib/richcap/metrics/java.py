"""Finding Java, and running the programs that ship with pycocoevalcap."""

import os
import re
import shutil
import subprocess
from collections.abc import Container, Sequence
from importlib.util import find_spec
from pathlib import Path

INSTALL = "Install OpenJDK 11 (`conda install -c conda-forge openjdk=11`) or set JAVA_HOME to it"
# METEOR reads and writes numbers and text in the machine's locale, unless it is told otherwise.
PLAIN_LOCALE = ["-Duser.language=en", "-Duser.country=US", "-Dfile.encoding=UTF-8"]


class JavaError(RuntimeError):
    """A Java program is missing, failed, or ran out of time."""


def pycocoevalcap_file(*parts: str) -> Path:
    spec = find_spec("pycocoevalcap")
    for folder in (spec.submodule_search_locations or []) if spec else []:
        if (path := Path(folder, *parts)).is_file():
            return path.absolute()
    raise JavaError(f"{parts[-1]} is missing. Install it with `pip install pycocoevalcap`")


def find_java(program: str, versions: Container[int] = range(8, 1000)) -> str:
    """The first Java of a fitting version, under JAVA_HOME or on the PATH."""
    home = os.environ.get("JAVA_HOME")
    folders = [*([str(Path(home, "bin"))] if home else []), *os.get_exec_path()]
    unfit = []
    for java in filter(None, (shutil.which("java", path=folder) for folder in folders)):
        java = str(Path(java).absolute())
        if (version := _version(java)) in versions:
            return java
        unfit.append(f"Java {version} ({java})" if version else f"{java}, which does not start")
    if unfit:
        raise JavaError(f"{program} cannot run on {unfit[0]}. {INSTALL}")
    raise JavaError(f"{program} needs Java, and neither JAVA_HOME nor the PATH has it. {INSTALL}")


def _version(java: str) -> int:
    try:
        said = subprocess.run([java, "-version"], capture_output=True, timeout=60).stderr
    except (OSError, subprocess.TimeoutExpired):
        return 0
    found = re.search(rb'version "(?:1\.)?(\d+)', said)  # Java 8 calls itself 1.8
    return int(found[1]) if found else 0


def run(
    program: str, command: Sequence[str | Path], folder: Path, seconds: float, text: str = ""
) -> str:
    """Run in `folder`, and return the output. All input is handed over at once, so the program
    and we never wait for each other."""
    # Options in _JAVA_OPTIONS would override those on our command line.
    environment = {name: value for name, value in os.environ.items() if name != "_JAVA_OPTIONS"}
    try:
        done = subprocess.run(
            command,
            input=text.encode(errors="replace"),
            capture_output=True,
            cwd=folder,
            env=environment,
            timeout=seconds,
        )
    except subprocess.TimeoutExpired:
        raise JavaError(f"{program} did not finish in {seconds:,.0f} s, and was stopped") from None
    if done.returncode:
        lines = (done.stderr + done.stdout).decode(errors="replace").strip().splitlines()
        causes = [line for line in lines if re.search("error|exception", line, re.I)] or lines[-1:]
        raise JavaError(f"{program} failed with status {done.returncode}: {''.join(causes[:1])}")
    return done.stdout.decode(errors="replace")
