"""SPICE (Anderson et al. 2016): the F-score of a caption's objects, attributes and relations."""

import json
import os
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import is_zipfile

from richcap.data.records import some
from richcap.files import read_json
from richcap.metrics import java
from richcap.metrics.references import References
from richcap.paths import cache_dir

SPICE_JAVA = range(8, 12)  # later versions lock away, then drop, parts of Java that it uses
CORENLP = {
    "stanford-corenlp-3.6.0.jar": "edu.stanford.nlp:stanford-corenlp:3.6.0",
    "stanford-corenlp-3.6.0-models.jar": "edu.stanford.nlp:stanford-corenlp:3.6.0:jar:models",
}
MAX_WORDS = 250  # the parser's time grows with the cube of a caption's length
START_SECONDS = 600
DOWNLOAD_SECONDS = 3600


def find_corenlp(folder: str | Path | None = None) -> list[Path]:
    """CoreNLP's two jars, from `folder` or RICHCAP_CORENLP if given, or else through Maven."""
    named = folder or os.environ.get("RICHCAP_CORENLP")
    folder = (Path(named).expanduser() if named else cache_dir() / "corenlp").absolute()
    missing = [name for name in CORENLP if not is_zipfile(folder / name)]
    if missing and named:
        raise java.JavaError(f"SPICE needs {some(missing)}, missing or damaged in {folder}")
    for name in missing:
        _fetch(name, folder)
    return [folder / name for name in CORENLP]


def _fetch(name: str, folder: Path) -> None:
    maven = shutil.which("mvn")
    if not maven:
        raise java.JavaError(
            "SPICE needs CoreNLP 3.6.0 (380 MB). Install Maven (`conda install -c conda-forge "
            f"maven`) to have it fetched, or set RICHCAP_CORENLP to a folder with {some(CORENLP)}"
        )
    print(f"Fetching {name} with Maven (CoreNLP is 380 MB in all, once)", file=sys.stderr)
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder) as scratch:
        command = [maven, "--batch-mode", "--quiet", "dependency:copy"]
        command += [f"-Dartifact={CORENLP[name]}", f"-DoutputDirectory={scratch}"]
        java.run(f"Maven, fetching {name} for SPICE,", command, Path(scratch), DOWNLOAD_SECONDS)
        Path(scratch, name).replace(folder / name)


def spice(captions: list[str], references: References, corenlp: list[Path]) -> list[float]:
    """The score of each tokenized caption, in the references' order."""
    pairs = list(zip(captions, references.tokenized, strict=True))
    sizes = [[len(line.split()) for line in [caption, *others]] for caption, others in pairs]
    if long := [id for id, words in zip(references, sizes, strict=True) if max(words) > MAX_WORDS]:
        raise ValueError(f"SPICE takes captions of up to {MAX_WORDS} words. See ids {some(long)}")
    seconds = START_SECONDS + sum(1 + (size / 25) ** 3 for words in sizes for size in words)
    # Row numbers stand in for ids, so the order in which the results come back does not matter.
    rows = [{"image_id": n, "test": test, "refs": refs} for n, (test, refs) in enumerate(pairs)]
    jars = [java.pycocoevalcap_file("spice", "spice-1.0.jar"), *corenlp]
    command = [java.find_java("SPICE", SPICE_JAVA), "-Xmx8G", *java.PLAIN_LOCALE]
    command += ["-cp", os.pathsep.join(map(str, jars)), "edu.anu.spice.SpiceScorer", "in.json"]
    # There is no -cache: a caption is its key there, and a key holds 511 bytes.
    command += ["-out", "out.json", "-silent", "-threads", str(_threads())]
    with TemporaryDirectory() as folder:
        Path(folder, "in.json").write_text(json.dumps(rows), encoding="ascii")
        java.run("SPICE", command, Path(folder), seconds)
        results = read_json(Path(folder, "out.json"))
    found = {result["image_id"]: result["scores"]["All"]["f"] for result in results}
    if found.keys() != set(range(len(rows))):
        raise java.JavaError(f"SPICE scored {len(found):,} of {len(rows):,} captions")
    return [found[row] or 0.0 for row in range(len(rows))]


def _threads() -> int:
    """As many as the numerical libraries are allowed, up to 4: each holds a parser's table."""
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return max(1, min(4, int(allowed) if allowed.isdigit() else os.cpu_count() or 1))
