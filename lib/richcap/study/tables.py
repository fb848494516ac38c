"""From results to one tidy table, and from that to the tables that people read.

The tidy table has the form of outputs/reference/captioning.csv, so all that follows it works on
the committed results as on a notebook's own.
"""

from collections.abc import Iterable

import pandas as pd

from richcap.experiment import report
from richcap.reference import read_reference
from richcap.study import reported
from richcap.study.study import Result

# How false details are counted: exactly, by object labels, or by the references alone.
FALSE_SCORES = ["false_details", "chair_i", "unmentioned_objects"]
LABELS = {
    "mle": "MLE",
    "smile": "SMILE",
    "capenrich_prompts": "CapEnrich, learned prompts*",
    "capenrich_templates": "CapEnrich, templates*",
    "human": "one person's caption",
    "smile_reverse_subset": "reverse subset",
    "smile_random_subset": "random subset",
    "smile_no_first_token": "no first-token MLE",
    "mle_guided": "guidance alone",
    "longest": "longest captions alone",
    "mle_smile_mix": "mixed weights",
}


def label_of(system: str, lam: float | None = None) -> str:
    """A star marks a system that picks its captions with the model that scores them."""
    if system.startswith("mle_forced_"):
        return f"forced to {system.split('_')[-1]} words"
    return f"hybrid {lam:g}" if system == "hybrid" else LABELS.get(system, system.replace("_", " "))


def tidy(results: Iterable[Result]) -> pd.DataFrame:
    """A row for each system, seed and set of photos."""
    rows = []
    for result in results:
        system = result.system
        row = report.table_row(system.base, result.scores)
        row |= {"system": system.name, "lam": system.lam}
        row |= {"data": result.photos.data, "trained_on": result.photos.trained_on}
        row["shares_scorer"] = row["shares_scorer"] or system.selects_with_scorer
        if system.name == "human":
            row |= dict.fromkeys(["epochs", "lr", "train_photos"])
        else:
            photos = result.photos
            row["cider_shuffled"] = report.shuffled_cider(
                result.run, photos.records, photos.prepared
            )
        rows.append(row)
    return pd.DataFrame(rows).astype({"lam": float}).drop_duplicates(report.KEY, keep="last")


def captions_of(results: Iterable[Result]) -> dict[str, dict[str, str]]:
    """Each system's captions, under its label."""
    return {label_of(r.system.name, r.system.lam): r.run.captions for r in results}


def committed(name: str = "captioning") -> pd.DataFrame:
    """The committed study: SmolVLM, trained on Flickr8k."""
    return read_reference(name).query("model == 'smolvlm' and trained_on == 'flickr8k'")


def by_system(table: pd.DataFrame, labelled: bool = False) -> pd.DataFrame:
    """The first seed's rows, by label: on the test photos, or on those with labelled objects."""
    table = table[table.seed == table.seed.min()]
    elsewhere = table.data != table.trained_on
    table = table[elsewhere if labelled and elsewhere.any() else ~elsewhere]
    labels = pd.Index(list(map(label_of, table.system, table.lam)), name="system")
    return table.set_axis(labels).drop(columns="system").dropna(axis="columns", how="all")


def false_score(table: pd.DataFrame) -> str:
    """The best measure that these rows have. If no caption names an object, all are undefined."""
    known = (name for name in FALSE_SCORES if name in table and table[name].notna().any())
    return next(known, FALSE_SCORES[-1])


def with_intervals(rows: pd.DataFrame, scores: Iterable[str]) -> pd.DataFrame:
    """Such as "0.584 (0.555 to 0.613)", for those of `scores` that the rows have."""
    shown = {}
    for name in (name for name in scores if name in rows):
        digits = {"length": 1, "perplexity": 1, "distinct_words": 0}.get(name, 3)
        ends = rows.reindex(columns=[name, f"{name}_low", f"{name}_high"]).to_numpy()
        shown[name] = [_with_interval(value, low, high, digits) for value, low, high in ends]
    return pd.DataFrame(shown, index=rows.index)


def _with_interval(value: float, low: float, high: float, digits: int) -> str:
    if pd.isna(value):
        return ""
    interval = "" if pd.isna(low) else f" ({low:.{digits}f} to {high:.{digits}f})"
    return f"{value:.{digits}f}{interval}"


def overview(table: pd.DataFrame) -> pd.DataFrame:
    """Every system's main scores, with 95% intervals."""
    scores = ["length", "distinct_words", "recall_1", "perplexity", "cider"]
    labelled = by_system(table, labelled=True)
    objects = with_intervals(labelled, [false_score(labelled), "object_recall"])
    return with_intervals(by_system(table), scores).join(objects).fillna("")


def over_seeds(table: pd.DataFrame) -> pd.DataFrame:
    """Each seed's scores, for the systems that have several."""
    false = false_score(table)
    key = ["system", "seed"]
    repeated = table[table.system.isin(table[table.seed != table.seed.min()].system)]
    test = repeated[repeated.data == repeated.trained_on].set_index(key)
    invented = repeated.dropna(subset=false).set_index(key)[false]
    return test[["length", "recall_1", "perplexity"]].join(invented).sort_index().round(3)


def in_the_papers_units(table: pd.DataFrame) -> pd.DataFrame:
    """With any scorer but CLIP, our `image_text_score` stands in the column for CLIPScore."""
    rows = by_system(table).rename(columns={"image_text_score": "clip_score"})
    for name, unit in reported.UNITS.items():
        rows[name] *= unit
    return rows


def sweep_of(table: pd.DataFrame) -> pd.DataFrame:
    """The rows from MLE to SMILE, by lam."""
    rows = in_the_papers_units(table[table.system.isin(["mle", "hybrid", "smile"])])
    return rows.set_index("lam").sort_index(ascending=False)


def paper_tables(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The paper's Tables 1, 2 and 4: each row as it was reported, and as we measured it."""
    ours = in_the_papers_units(table)
    in_table_1 = ours.index.isin(reported.TABLE_1.index) | ours.index.str.startswith("CapEnrich")
    tables = {
        "table_1": _beside(reported.TABLE_1, ours[in_table_1], "system"),
        "table_2": _beside(reported.TABLE_2, sweep_of(table), "lam"),
        "table_4": _beside(reported.TABLE_4, ours.filter(reported.TABLE_4.index, axis=0), "system"),
    }
    if "clip_score" not in by_system(table):
        name = {"clip_score": "clip_score (ours: image_text_score)"}
        tables = {key: each.rename(columns=name) for key, each in tables.items()}
    return tables


def _beside(theirs: pd.DataFrame, ours: pd.DataFrame, name: str) -> pd.DataFrame:
    both = {"reported": theirs, "ours": ours.reindex(columns=theirs.columns)}
    joined = pd.concat(both, names=["source", name]).swaplevel()
    order = list(dict.fromkeys([*ours.index, *theirs.index]))
    return joined.loc[order].round(3)
