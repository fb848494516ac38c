"""Tables about finished runs. No model is loaded."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from richcap.data import Record
from richcap.metrics import References, Scores, compare, intervals, score_captions, score_table
from richcap.paths import located, shown
from richcap.reference import read_reference, save_reference
from richcap.runs import Run, open_run
from richcap.settings import PRESETS, TOY_MODEL

HEADLINE = ["length", "distinct_words", "recall_1", "recall_5", "perplexity", "cider"]
KEY = ["data", "model", "system", "lam", "seed", "trained_on"]
WITH_INTERVALS = [*HEADLINE, "clip_score", "image_text_score", "chair_i", "chair_s"]
WITH_INTERVALS += ["object_recall", "false_details", "unmentioned_objects"]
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
    return "\n".join([*lines, f"Its captions, scores and adapter are in {shown(run.folder)}"])


def shuffled_cider(run: Run, test: Sequence[Record], prepared: References | None = None) -> float:
    """CIDEr when each photo gets the caption of another. A model that looks loses most of it."""
    captions = run.captions
    others = [*test[1:], test[0]]  # the photos are in a random order already
    swapped = {photo.id: captions[other.id] for photo, other in zip(test, others, strict=True)}
    references = prepared or {r.id: r.captions for r in test}
    return score_captions(swapped, references, ["cider"]).corpus["cider"]


def save_as_reference(test: Sequence[Record], *runs: Run) -> None:
    """Write the runs' scores into the committed table, in place of their earlier rows."""
    if any(run.manifest["settings"]["model"] == TOY_MODEL for run in runs):
        raise ValueError("The committed table is for real photos, and this is a run of the toy")
    rows = [
        table_row(run, scores_of(run)) | {"cider_shuffled": shuffled_cider(run, test)}
        for run in runs
    ]
    save_reference("captioning", pd.DataFrame(rows), KEY)


def reference_table() -> pd.DataFrame:
    """The headline scores of the committed runs of MLE, SMILE and the hybrid, at one seed."""
    table = read_reference("captioning").reindex(columns=[*KEY, *HEADLINE, "shares_scorer"])
    table = table[table.lam.notna() & (table.seed == 0) & (table.data == table.trained_on)]
    table = table.sort_values(["model", "lam"], ascending=False, kind="stable")
    return table.drop(columns=["trained_on", "seed"]).reset_index(drop=True).round(3)


def table_row(run: Run, scores: Scores) -> dict[str, object]:
    """A row in the form of outputs/reference/captioning.csv."""
    manifest = run.manifest
    settings, recipe = manifest["settings"], manifest["recipe"]
    system = manifest["name"].split("-")[0]
    if not recipe["start"] and system not in ("mle", "untuned"):
        system += "_from_pretrained"
    model = MODEL_LABELS.get(settings["model"], Path(settings["model"]).name)
    shares_scorer = False
    if (located(settings["model"]) / "bridge.json").exists():  # a BLIP-2 from 07_blip2_pretraining
        phase_one = open_run(settings["model"]).manifest
        model = f"blip2_{phase_one['settings']['preset']}"
        system += "_no_phase_1" if phase_one["name"] == "blip2_untrained" else ""
        shares_scorer = phase_one["recipe"]["models"]["vision"] == recipe["scorers"]["encoder"]
    data = Path(settings["data"] or ("scenes" if settings["preset"] == "toy" else "coco")).stem
    key = [data, model, system, recipe["loss"]["lam"], settings["seed"], data]
    bounds = intervals(scores).filter(WITH_INTERVALS, axis="index")[["low", "high"]]
    return {
        **dict(zip(KEY, key, strict=True)),
        **scores.corpus,
        **{f"{name}_{end}": value for (name, end), value in bounds.stack().items()},
        "train_photos": recipe["photos"]["train"],
        "test_photos": len(scores.ids),
        **{name: recipe["schedule"][name] for name in ("epochs", "lr")},
        "scorer": settings["scorer"],
        "shares_scorer": shares_scorer,  # the model that scores it has a hand in its captions
    }
