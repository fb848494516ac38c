"""An analysis as tables: counts by kind, the committed counts, and a row for each caption."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from richcap.analysis.findings import NOT_JUDGED, Analysis
from richcap.data import write_csv
from richcap.reference import read_reference, save_reference

ADDS_TRUE = "adds a true detail"
COLUMNS = ["system", "kind", "count", "judged", "captions"]


def count_errors(analysis: Analysis) -> pd.DataFrame:
    """By system and kind, `count` of the `judged` captions have it. With none judged, NaN."""
    rows = []
    for place, (system, verdicts) in enumerate(analysis.verdicts.items()):
        found = {
            kind: [verdict.errors[kind] for verdict in verdicts.values() if kind in verdict.errors]
            for kind in analysis.methods
        }
        if analysis.truth != "articles" and len(analysis.verdicts) > 1:
            # The first system is what the others add to.
            compared = verdicts.values() if place and "true" in analysis.legend else []
            found[ADDS_TRUE] = [any(m.status == "true" for m in v.marks) for v in compared]
        rows += [
            (system, kind, sum(flags) if flags else float("nan"), len(flags), len(verdicts))
            for kind, flags in found.items()
        ]
    return pd.DataFrame(rows, columns=COLUMNS)


def count_table(counts: pd.DataFrame) -> pd.DataFrame:
    """Counts for reading: a row for each kind, and a column for each system."""
    cells: dict[str, dict[str, str]] = {}
    for system, kind, count, judged in counts[COLUMNS[:4]].itertuples(index=False):
        text = f"{count:,.0f} of {judged:,}" if judged else NOT_JUDGED
        cells.setdefault(system, {})[kind] = text
    return pd.DataFrame(cells).fillna(NOT_JUDGED)


def in_words(analysis: Analysis) -> str:
    """Each system's commonest error, and what could not be judged."""
    counts = count_errors(analysis).query("kind != @ADDS_TRUE")
    lines = [f"{analysis.title}:"]
    for system, rows in counts.groupby("system", sort=False):
        top = rows.loc[rows["count"].idxmax()]
        flagged = sum(bool(verdict.kinds) for verdict in analysis.verdicts[str(system)].values())
        line = f"  {system}: {flagged:,} of {len(analysis.photos):,} captions are flagged"
        line += f", most often as {top['kind']} ({top['count']:,.0f})." if flagged else "."
        unjudged = ", ".join(rows.kind[rows.judged == 0])
        lines.append(f"{line} Not judged: {unjudged}." if unjudged else line)
    return "\n".join(lines)


def save_as_reference(analysis: Analysis, data: str) -> None:
    """Write the counts, and no text, into the committed table in place of their earlier rows."""
    first = next(iter(analysis.verdicts))
    rows = count_errors(analysis).assign(data=data, truth=analysis.truth)
    rows["added_to"] = [first if kind == ADDS_TRUE else "" for kind in rows.kind]
    rows = rows[["data", "truth", *COLUMNS, "added_to"]]
    save_reference("errors", rows, ["data", "system", "kind"])


def reference_counts(events: bool = False) -> dict[str, pd.DataFrame]:
    """The committed counts of descriptions or of event captions, by a title for their data."""
    table = read_reference("errors").reindex(columns=["data", "truth", *COLUMNS])
    table = table[(table.truth == "articles") == events]
    groups = table.groupby(["data", "truth"], sort=False)
    return {f"{data}, against {truth}": rows[COLUMNS] for (data, truth), rows in groups}


def write_cases(path: Path, analyses: Sequence[Analysis]) -> None:
    """A spreadsheet of every caption, with yes, no or "not judged" for each kind."""
    kinds = list(dict.fromkeys(kind for analysis in analyses for kind in analysis.methods))
    write_csv(path, ["part", "id", "system", "caption", *kinds, "why"], _cases(analyses, kinds))


def _cases(analyses: Sequence[Analysis], kinds: Sequence[str]) -> Iterator[list[str]]:
    words = {True: "yes", False: "no", None: NOT_JUDGED}
    for analysis in analyses:
        for photo in analysis.photos:
            for system, verdicts in analysis.verdicts.items():
                verdict = verdicts[photo.id]
                flags = [words[verdict.errors.get(kind)] for kind in kinds]
                why = " | ".join(verdict.reasons)
                yield [analysis.title, photo.id, system, verdict.caption, *flags, why]
