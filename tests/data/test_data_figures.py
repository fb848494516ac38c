import pandas as pd

from richcap.data import Record
from richcap.data.checks import Finding
from richcap.data.masks import Instance
from richcap.plots import data as plots
from support.photos import fill


def test_lengths_count_words_alone_and_together(tmp_path):
    record = Record("a", tmp_path, ["A dog, a cat.", "a red dog"], "val")
    assert plots.length_table([record]).to_numpy().tolist() == [["val", 4, 3, 4], ["val", 3, 3, 4]]


def test_problems_are_counted_and_shown_as_text(tmp_path):
    problems = pd.DataFrame([Finding("<b>", "val", "missing", "gone")])
    counts = plots.problem_counts(problems)
    assert counts.loc["missing", "val"] == counts.to_numpy().sum() == 1
    assert "&lt;b&gt;" in plots.problem_gallery(problems, []).data


def test_objects_with_one_label_share_a_tint(tmp_path):
    record = Record("a", fill(tmp_path, {"a.jpg": None}) / "a.jpg", ["a"], "val")
    dogs = [Instance("dog", [[x, 0, x + 2, 0, x + 2, 4, x, 4]], 48, 64) for x in (0, 10)]
    (axis,) = plots.instance_masks([record], {"a": dogs}).axes
    assert [text.get_text() for text in axis.get_legend().get_texts()] == ["dog"]
    assert (axis.images[1].get_array()[..., 3] > 0).sum() == 16
