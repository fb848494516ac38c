"""One experiment from start to end: choose the photos, train, caption, score, report."""

from richcap.experiment import report
from richcap.experiment.experiment import Experiment

__all__ = ["Experiment", "report"]
