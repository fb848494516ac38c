import csv
import io
import zipfile
from types import SimpleNamespace

import pytest

from richcap.cian import overall_score, retrieval_scores, validate_submission, write_submission
from richcap.cian.scoring import overall_if_clip
from richcap.cian.submission import HEADER
from richcap.data import DataError

TOP, ROW = ",".join(HEADER), 'q,a,a,#,#,#,#,#,#,#,#,"A caption."'


@pytest.mark.parametrize(
    "reported",
    [
        (0.979, 0.969, 0.996, 0.820, 0.094, 0.332),
        (0.991, 0.989, 0.995, 0.826, 0.210, 0.550),
        (0.982, 0.977, 0.988, 0.870, 0.205, 0.547),
        (0.955, 0.945, 0.973, 0.732, 0.156, 0.451),
    ],
)
def test_the_overall_scores_that_four_teams_report(reported):
    assert overall_score(*reported[:5]) == pytest.approx(reported[5], abs=0.002)


def test_the_overall_score_needs_clip_and_shares():
    scores = {"ap": 1, "recall_1": 1, "recall_10": 1, "clip_score": 1, "cider": 1}
    assert overall_if_clip(scores, SimpleNamespace(is_openai_clip_b32=False)) == "not computed"
    assert overall_if_clip(scores, SimpleNamespace(is_openai_clip_b32=True)) == pytest.approx(1)
    assert overall_score(1, 1, 1, 1, 0) == pytest.approx(0, abs=1e-6)
    with pytest.raises(ValueError, match="ap must be from 0 to 1, not 97.9"):
        overall_score(97.9, 96.9, 99.6, 82, 9.4)


def test_retrieval_scores_by_hand():
    rankings = [["a"], ["x", "b"], [*"0123456789", "c"], []]
    scores = retrieval_scores(rankings, ["a", {"b", "twin"}, "c", "d"])
    assert scores == {"ap": 1.5 / 4, "recall_1": 1 / 4, "recall_10": 2 / 4}


def test_what_is_written(tmp_path):
    rankings = {"7e90": ["a", "a", "007"], "q": [], "r": list("abcdefghijkl")}
    captions = {"7e90": 'She said, "Go."\n\nCafé', "q": "=1+1", "r": "word " * 2000}
    path = write_submission(tmp_path / "submission.zip", rankings, captions)
    assert validate_submission(path, rankings) == []
    with zipfile.ZipFile(path) as archive:
        _, *rows = csv.reader(io.StringIO(archive.read("submission.csv").decode()))
    assert rows[0] == ["7e90", "a", "007", *"#" * 8, 'She said, "Go." Café']
    assert rows[1] == ["q", *"#" * 10, "1+1"]
    assert (len(rows[2]), len(rows[2][-1])) == (12, 8000)


@pytest.mark.parametrize(
    ("articles", "captions"), [(["a,b"], {"q": "x"}), (["a"], {"q": " "}), (["a"], {"r": "x"})]
)
def test_an_invalid_submission_does_not_replace_a_valid_one(tmp_path, articles, captions):
    path = write_submission(tmp_path / "submission.zip", {"q": ["a"]}, {"q": "Fine."})
    before = path.read_bytes()
    with pytest.raises(DataError):
        write_submission(path, {"q": articles}, captions)
    assert path.read_bytes() == before


@pytest.mark.parametrize(
    ("lines", "fault"),
    [
        ([TOP, ROW], None),
        (["id,caption", ROW], "line 1 must be"),
        ([TOP, "", ROW], "line 2: it is blank"),
        ([TOP, ROW.replace('"', "")], "in double quotes"),
        ([TOP, ROW.replace("#,", "", 1)], "10 article ids"),
        ([TOP, ROW.replace("#", "", 1)], "an empty rank must be #"),
        ([TOP, ROW.replace("#", "z", 1)], "unknown articles: z"),
        ([TOP, ROW.replace("A caption.", "x" * 8001)], "over 8,000"),
        ([TOP, ROW, ROW], "several rows: q"),
        ([TOP, "r" + ROW[1:]], "no row: q"),
    ],
)
def test_the_validator(tmp_path, lines, fault):
    (tmp_path / "submission.csv").write_text("\r\n".join(lines) + "\r\n", newline="")
    faults = validate_submission(tmp_path / "submission.csv", ["q"], ["a"])
    assert fault in faults[0] if fault else faults == []


def test_a_zip_file_with_a_folder_in_it(tmp_path):
    with zipfile.ZipFile(tmp_path / "submission.zip", "w") as archive:
        archive.writestr("mine/submission.csv", f"{TOP}\n{ROW}\n")
    assert "must hold only submission.csv" in validate_submission(tmp_path / "submission.zip")[0]


@pytest.mark.slow
def test_a_real_submission_is_valid(real_data):
    assert validate_submission(real_data / "openevents" / "example_submission.csv") == []
