"""Tables about finished runs. No model is loaded."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from richcap.metrics import Scores, compare, intervals, score_table
from richcap.paths import project_root
from richcap.reference import read_reference, save_reference
from richcap.runs import Run
from richcap.settings import PRESETS, TOY_MODEL

HEADLINE = ["length", "distinct_words", "recall_1", "recall_5", "perplexity", "cider"]
KEY = ["data", "model", "system", "lam", "seed"]
MODEL_LABELS = {PRESETS["small"]["model"]: "smolvlm", PRESETS["paper"]["model"]: "blip2_opt"}


def scores_of(run: Run) -> Scores:
    return Scores.load(run.folder / "scores.json")


def summary(runs: Mapping[str, Run]) -> pd.DataFrame:
    """Every test score, with a column for each run."""
    return score_table({label: scores_of(run) for label, run in runs.items()}).T


def difference_table(run: Run, baseline: Run) -> pd.DataFrame:
    """By how much `run` differs from `baseline`, with a paired 95% interval."""
    table = compare(scores_of(run), scores_of(baseline))
    table = table.loc[[name for name in [*HEADLINE, "false_details"] if name in table.index]]
    table["verdict"] = "no clear change"
    table.loc[table.low > 0, "verdict"] = "higher"
    table.loc[table.high < 0, "verdict"] = "lower"
    return table[["difference", "low", "high", "verdict"]].round(3)


def in_words(run: Run, baseline: Run) -> str:
    """The main scores as lines of text, and where the results are."""
    ours, theirs = run.metrics, baseline.metrics
    lines = [f"{run.label} against {baseline.label}, on {len(run.captions):,} test photos:"]
    for name, verdict in difference_table(run, baseline).verdict.items():
        values = (scores.get(str(name), float("nan")) for scores in (ours, theirs))
        lines.append("  {:<15}{:>8.4g} against {:<8.4g} {}".format(name, *values, verdict))
    inside = run.folder.is_relative_to(project_root())
    folder = run.folder.relative_to(project_root()) if inside else run.folder
    return "\n".join([*lines, f"Its captions, scores and adapter are in {folder}"])


def save_as_reference(*runs: Run) -> None:
    """Write the runs' scores into the committed table, in place of their earlier rows."""
    save_reference("captioning", pd.DataFrame(map(_reference_row, runs)), KEY)


def reference_table() -> pd.DataFrame:
    """The headline scores of the committed runs on real photos."""
    return read_reference("captioning").reindex(columns=KEY + HEADLINE).round(3)


def _reference_row(run: Run) -> dict[str, object]:
    manifest = run.manifest
    settings, recipe = manifest["settings"], manifest["recipe"]
    if settings["model"] == TOY_MODEL:
        raise ValueError("The committed table is for real photos, and this is a run of the toy")
    system = manifest["name"].split("-")[0]
    if not recipe["start"] and system != "mle":
        system += "_from_pretrained"
    data = Path(settings["data"] or "coco").stem
    model = MODEL_LABELS.get(settings["model"], Path(settings["model"]).name)
    key = [data, model, system, recipe["loss"]["lam"], settings["seed"]]
    bounds = intervals(scores_of(run)).loc[["length", "recall_1", "cider"], ["low", "high"]]
    return {
        **dict(zip(KEY, key, strict=True)),
        **run.metrics,
        **{f"{name}_{end}": value for (name, end), value in bounds.stack().items()},
        **{f"{split}_photos": recipe["photos"][split] for split in ("train", "test")},
        **{name: recipe["schedule"][name] for name in ("epochs", "lr")},
        "scorer": settings["scorer"],
    }
