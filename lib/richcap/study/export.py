"""What a study leaves behind: tables and figures for a paper, and adapters for others to use."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib import rc_context

from richcap.data import write_csv
from richcap.files import atomic, digest, write_json
from richcap.paths import reference_dir
from richcap.reference import read_reference
from richcap.study.study import Study, System

MOST_BYTES = 8e6  # of a committed adapter


def folder_for(study: Study, name: str) -> Path:
    """The committed folder or, as for a run, one named after the settings."""
    settings = study.settings
    if settings.reference:
        return reference_dir() / name
    key = digest(settings.model_dump(mode="json"))[:10]
    return settings.output_dir / f"tables_{name}-{key}"


def export(folder: Path, tables: Mapping[str, pd.DataFrame], figures: Mapping[str, Any]) -> None:
    """Each table as CSV and as LaTeX (with booktabs), and each figure as SVG."""
    for name, table in tables.items():
        flat = table.reset_index(drop=table.index.names == [None])
        cells = flat.astype(object).where(flat.notna(), "").to_numpy().tolist()
        write_csv(folder / f"{name}.csv", list(flat.columns), cells)
        latex = flat.to_latex(index=False, escape=True, na_rep="", float_format="{:g}".format)
        with atomic(folder / f"{name}.tex") as scratch:
            scratch.write_text(latex, encoding="utf-8")
    # With no date and fixed ids, the same results give the same bytes.
    with rc_context({"svg.hashsalt": "richcap", "svg.fonttype": "none"}):
        for name, figure in figures.items():
            with atomic(folder / f"{name}.svg") as scratch:
                figure.savefig(scratch, metadata={"Date": None})


def committed_table(folder: str, name: str) -> pd.DataFrame:
    return read_reference(f"{folder}/{name}")


def export_adapters(folder: Path, study: Study, faithful: System) -> None:
    """The two ends of the dial and SMILE, in 16 bits, with the settings of the dial's search."""
    from safetensors import safe_open
    from safetensors.torch import save_file

    runs = {"mle": study.at(1), "smile": study.at(0), "faithful": faithful.base}
    for name, run in runs.items():
        with (
            safe_open(run.adapter, "pt") as file,
            atomic(folder / f"{name}.safetensors") as scratch,
        ):
            halves = {key: file.get_tensor(key).half() for key in file.keys()}  # noqa: SIM118
            save_file(halves, scratch, file.metadata())
            if scratch.stat().st_size > MOST_BYTES:
                raise ValueError(f"{run.folder.name}'s adapter is over 8 MB, too large to commit")
    search = study.settings.model_dump(include={"model", "guidance", "beams", "max_tokens"})
    write_json(folder / "dial.json", search)
