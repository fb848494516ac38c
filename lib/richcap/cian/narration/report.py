"""Tables about a study's finished runs. No model is loaded.

Photos of one article succeed or fail together, so intervals resample whole articles.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import pandas as pd

from richcap.cian.narration.pipeline import Pipeline
from richcap.cian.narration.saved import FILE, save_narrator
from richcap.cian.narration.settings import PRESETS, CaptionSettings
from richcap.cian.narration.study import Study
from richcap.cian.scoring import NOT_COMPUTED
from richcap.metrics import Scores, compare, formulas, intervals
from richcap.metrics.scores import Score
from richcap.paths import reference_dir
from richcap.reference import read_reference, save_reference

WITH_INTERVALS = ("cider", "clip_score", "image_text_score", "unsupported_names", "recall_1")
HEADLINE = ["cider", "cider_low", "cider_high", "clip_score", "image_text_score", "length"]
HEADLINE += ["names", "unsupported_names", "cut_off"]
RETRIEVAL = ["cider", "unsupported_names", "ap", "recall_1", "recall_10", "no_matching_article"]
RETRIEVAL += ["overall"]
CHECKS = ["drafts_rejected", "quoted", "rewrites_kept", "rewrites_rejected", "rewrites_no_better"]
NO_CIDER = 0.0005  # it prints as 0.000, and a multiple of it means nothing
RIVALS = ("paper", "paper_length", "narrative", "narrative_length", "opening_words")


def table(study: Study, systems: Iterable[str] = (), columns: list[str] = HEADLINE) -> pd.DataFrame:
    """A row for each of these systems that has run, or for all."""
    rows = _rows(study, [name for name in systems or study.runs if name in study.runs])
    return rows[[column for column in columns if column in rows]].round(3)


def ratios(study: Study, system: str = "ours") -> pd.DataFrame:
    """The system's CIDEr over each rival's, and its gap in unsupported names, with intervals."""
    rows = {}
    for rival in (name for name in RIVALS if {name, system} <= study.runs.keys()):
        ours, theirs = _by_article(study, system), _by_article(study, rival)
        sums = [scores.metrics["cider"].counts[:, 0] for scores in (ours, theirs)]
        ratio = intervals(Scores(ours.ids, {"ratio": Score.of("", formulas.ratio, *sums)}))
        gap = compare(ours, theirs).loc["unsupported_names", ["difference", "low", "high"]]
        if theirs.corpus["cider"] < NO_CIDER:
            ratio[:] = float("nan")
        rows[rival] = [*ratio.loc["ratio"], *gap]
    ends = ("", "_low", "_high")
    columns = [name + end for name in ("cider_ratio", "unsupported_gap") for end in ends]
    return pd.DataFrame(rows.values(), pd.Index(list(rows), name="against"), columns).round(3)


def in_words(study: Study) -> str:
    if not study.can_score:
        return "Nothing was scored: that takes two held-out photos with captions at least."
    sizes = _sizes(study)
    lines = [f"Our CIDEr on {sizes['photos']} photos of {sizes['articles']} held-out articles:"]
    for rival, row in ratios(study).iterrows():
        low, high = row.cider_ratio_low, row.cider_ratio_high
        verdict = "higher" if low > 1 else "lower" if high < 1 else "no clear difference"
        line = f"  {row.cider_ratio:.2f} times {rival} ({low:.2f} to {high:.2f}): {verdict}"
        lines.append(
            line if pd.notna(row.cider_ratio) else f"  no ratio to {rival}, which scores 0"
        )
    for name in ("ours", "paper"):
        found = study.runs[name].metrics
        share, names = found.get("unsupported_names", 0), found["names"] * sizes["photos"]
        lines.append(f"{name}: {share * names:.0f} of {names:.0f} names are not in the article.")
    return "\n".join(lines)


def save_as_reference(study: Study) -> None:
    """Write the study into the committed tables, in place of the earlier rows for its data."""
    settings = study.settings
    folder = settings.data and (settings.data if settings.data.is_dir() else settings.data.parent)
    about = {"data": folder.name if folder else "openevents"}
    method = _sizes(study) | {
        "train_photos": len(study.pipeline.material.train),
        "target_words": study.pipeline.material.words,
        "model": settings.model,
        "settings": _changed(settings),
    }
    for name, rows in {
        "cian": _rows(study, study.runs),
        "cian_captions_ratios": ratios(study),
    }.items():
        key = [*about, str(rows.index.name)]
        rows = rows.reset_index().assign(**about, **method)
        save_reference(name, rows[[*key, *rows.columns.drop(key)]], key)
    if about["data"] == "blogs":  # whose terms, unlike OpenEvents', let anyone use the adapter
        save_reference_narrator(study.pipeline)


def save_reference_narrator(pipeline: Pipeline) -> None:
    """Replace the adapter of notebook 12, if this is SmolVLM tuned on the pipeline's archive."""
    settings = pipeline.settings
    is_usual = settings.model == PRESETS["small"]["model"] and not settings.train_data
    if is_usual and (run := pipeline.narrator("passages")):
        save_narrator(run, pipeline.material.words, reference_dir() / "adapters" / FILE)


def reference_table(data: str) -> pd.DataFrame:
    """The committed headline scores on "blogs" or "openevents"."""
    rows = read_reference("cian").reindex(columns=["data", "system", *HEADLINE, "photos"])
    rows = rows[rows["data"] == data].drop(columns="data").set_index("system")
    return rows.dropna(axis="columns", how="all").round(3)


def _rows(study: Study, systems: Iterable[str]) -> pd.DataFrame:
    rows: dict[str, dict[str, Any]] = {}
    for name in systems:
        ends = intervals(_by_article(study, name)).filter(WITH_INTERVALS, axis="index")
        bounds = {
            f"{score}_{end}": ends.at[score, end] for score in ends.index for end in ("low", "high")
        }
        counts = dict.fromkeys([*CHECKS, "no_matching_article"], 0)
        metrics = study.runs[name].metrics
        rows[name] = metrics | bounds | counts | {"overall": NOT_COMPUTED} | metrics
    return pd.DataFrame(rows.values(), pd.Index(list(rows), name="system"))


def _by_article(study: Study, system: str) -> Scores:
    scores = Scores.load(study.runs[system].folder / "scores.json")
    owners = [study.articles[id].id for id in scores.ids]
    summed = {}
    for name, score in scores.metrics.items():
        counts = pd.DataFrame(score.counts).groupby(owners).sum().to_numpy()
        summed[name] = replace(score, counts=counts, per_image=score.formula(counts))
    return Scores(sorted(set(owners)), summed)


def _sizes(study: Study) -> dict[str, int]:
    return {"photos": len(study.examples), "articles": len({e.article_id for e in study.examples})}


def _changed(settings: CaptionSettings) -> str:
    """The preset, and whatever differs from it. Of a path, only its last part."""
    usual = CaptionSettings.create(preset=settings.preset)
    changed = [
        f"{name}={getattr(value, 'name', value)}"
        for name, value in settings
        if value != getattr(usual, name) and name not in ("data", "output_dir", "reference")
    ]
    return " ".join([f"preset={settings.preset}", *changed])
