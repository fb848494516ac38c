"""The lesson's parameters."""

from typing import Literal

from richcap.parameters import Parameters


class LessonSettings(Parameters):
    preset: Literal["toy"] = "toy"  # the lesson has one size
