"""What happens when Java, Maven or CoreNLP is missing or misbehaves. Scripts stand in for them."""

import zipfile

import pytest

from richcap.metrics import JavaError, meteor, score_captions
from richcap.metrics.java import find_java
from richcap.metrics.spice import CORENLP, SPICE_JAVA, find_corenlp
from support.scoring import CANDIDATES, REFERENCES


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Start with no programs at all, and add scripts by name."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("RICHCAP_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.delenv("RICHCAP_CORENLP", raising=False)

    def script(name, version="11.0.2", body=""):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        answer = f"""[ "$1" = -version ] && echo 'openjdk version "{version}"' >&2 && exit"""
        path.write_text(f"#!/bin/sh\nPATH=/usr/bin:/bin\n{answer}\n{body}\n")
        path.chmod(0o755)
        return str(path)

    return script


@pytest.mark.parametrize("metric", ["meteor", "spice"])
def test_missing_java_says_what_to_install(install, metric):
    with pytest.raises(JavaError, match=f"{metric.upper()} needs Java.*openjdk=11"):
        score_captions(CANDIDATES, REFERENCES, [metric])


def test_spice_refuses_java_17_before_any_download(install, tmp_path):
    install("bin/java", "17.0.9")
    with pytest.raises(JavaError, match="SPICE cannot run on Java 17.*openjdk=11"):
        score_captions(CANDIDATES, REFERENCES, ["meteor", "spice"])
    assert not (tmp_path / "cache").exists()


def test_java_home_comes_first_if_it_fits(install, tmp_path, monkeypatch):
    on_path, at_home = install("bin/java", "1.8.0_292"), install("my jdk/bin/java", "21")
    monkeypatch.setenv("JAVA_HOME", str(tmp_path / "my jdk"))
    assert (find_java("METEOR"), find_java("SPICE", SPICE_JAVA)) == (at_home, on_path)


def test_missing_corenlp_says_how_to_get_it(install, tmp_path):
    install("bin/java")
    with pytest.raises(JavaError, match="Install Maven.*RICHCAP_CORENLP"):
        score_captions(CANDIDATES, REFERENCES, ["spice"])
    with pytest.raises(JavaError, match="models.jar, missing or damaged in"):
        score_captions(CANDIDATES, REFERENCES, ["spice"], corenlp=tmp_path)


def test_a_failed_download_leaves_nothing_behind(install, tmp_path):
    install(
        "bin/mvn", body="echo half > stanford-corenlp-3.6.0.jar; echo '[ERROR] offline'; exit 1"
    )
    with pytest.raises(JavaError, match="Maven.*offline"):
        find_corenlp()
    assert not list((tmp_path / "cache" / "corenlp").iterdir())


def test_spice_refuses_a_caption_that_it_would_parse_for_hours(install, tmp_path, monkeypatch):
    install("bin/java")
    for name in CORENLP:
        zipfile.ZipFile(tmp_path / name, "w").close()
    monkeypatch.setenv("RICHCAP_CORENLP", str(tmp_path))
    with pytest.raises(ValueError, match="up to 250 words. See ids cat"):
        score_captions(CANDIDATES | {"cat": "cat " * 251}, REFERENCES, ["spice"])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("exec sleep 60", "did not finish"),
        ("echo java.lang.OutOfMemoryError >&2; exit 1", "status 1: java.lang.OutOfMemoryError"),
        ("exit 0", "scored 0 of 3"),
    ],
)
def test_a_stuck_or_broken_program_is_an_error(install, monkeypatch, body, message):
    install("bin/java", body=body)
    if "sleep" in body:
        monkeypatch.setattr(meteor, "START_SECONDS", 0.2)
        monkeypatch.setattr(meteor, "SECONDS_A_WORD", 0)
    with pytest.raises(JavaError, match=message):
        score_captions(CANDIDATES, REFERENCES, ["meteor"])
