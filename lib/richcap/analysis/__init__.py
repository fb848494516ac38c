"""How captions fail, kind by kind. docs/error_analysis.md defines each kind."""

from richcap.analysis.counts import count_errors, count_table, in_words, write_cases
from richcap.analysis.descriptions import analyse_captions, analyse_scenes, analyse_unreferenced
from richcap.analysis.events import analyse_events, read_event_system
from richcap.analysis.findings import Analysis, Mark, Photo, System, Verdict
from richcap.analysis.systems import read_system

__all__ = [
    "Analysis",
    "Mark",
    "Photo",
    "System",
    "Verdict",
    "analyse_captions",
    "analyse_events",
    "analyse_scenes",
    "analyse_unreferenced",
    "count_errors",
    "count_table",
    "in_words",
    "read_event_system",
    "read_system",
    "write_cases",
]
