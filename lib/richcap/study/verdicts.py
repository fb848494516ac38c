"""Do the paper's claims hold here, and does our method meet its aims? By paired intervals."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from richcap.metrics import Scores, compare
from richcap.study.study import Result
from richcap.study.tables import FALSE_SCORES, label_of

# Where it is made, the score, the system said to be higher on it, and the one said to be lower.
# "fit" is CLIPScore or, with another scorer, the image-text score.
CLAIMS = [
    *(("Table 1", s, "SMILE", "MLE") for s in ("length", "distinct_words", "recall_1", "recall_5")),
    ("Table 1", "fit", "MLE", "SMILE"),
    ("Table 1", "perplexity", "SMILE", "MLE"),
    ("Table 1", "perplexity", "untuned", "MLE"),
    ("Table 1", "fit", "CapEnrich, learned prompts*", "MLE"),
    ("Table 1", "fit", "CapEnrich, templates*", "MLE"),
    *(
        ("Table 4", s, "hybrid 0.5", "SMILE")
        for s in ("bleu4", "meteor", "rouge_l", "cider", "spice")
    ),
    ("Table 4", "cider", "MLE", "hybrid 0.5"),
]
RISING = ["length", "distinct_words", "recall_1", "recall_5", "fit"]  # as lam falls, it says


def on_the_paper(results: Sequence[Result]) -> pd.DataFrame:
    """A verdict on each claim that these results bear on, from one seed's test photos."""
    tested = [result for result in results if result.photos.role == "test"]
    scores = {label_of(r.system.name, r.system.lam): _with_fit(r.scores) for r in tested}
    rows = [
        _row(where, f"{name}: {high} above {low}", scores[high], scores[low], name)
        for where, name, high, low in CLAIMS
        if all(label in scores and name in scores[label].metrics for label in (high, low))
    ]
    in_sweep = (r for r in tested if r.system.name in ("mle", "hybrid", "smile"))
    sweep = {r.system.lam or 0.0: _with_fit(r.scores) for r in in_sweep}
    rows += [_trend(sweep, name) for name in RISING]
    rows += _dip(sweep)
    return pd.DataFrame(rows).sort_values("where", kind="stable", ignore_index=True).round(3)


def _with_fit(scores: Scores) -> Scores:
    fit = scores.metrics.get("clip_score") or scores.metrics["image_text_score"]
    return Scores(scores.ids, scores.metrics | {"fit": fit})


def _difference(a: Scores, b: Scores, name: str) -> dict[str, float]:
    only = [Scores(scores.ids, {name: scores.metrics[name]}) for scores in (a, b)]
    return compare(only[0], only[1]).loc[name, ["a", "b", "difference", "low", "high"]].to_dict()


def _row(where: str, claim: str, high: Scores, low: Scores, name: str) -> dict[str, object]:
    found = _difference(high, low, name)
    verdict = "holds" if found["low"] > 0 else "reversed" if found["high"] < 0 else "unclear"
    del found["a"], found["b"]
    return {"where": where, "claim": claim, "verdict": verdict, **found}


def _trend(sweep: dict[float, Scores], name: str) -> dict[str, object]:
    """The ends must differ clearly, and the points between them lie roughly in order."""
    row = _row("Table 2, Figure 5", f"{name} rises as lam falls", sweep[0], sweep[1], name)
    values = pd.Series({lam: scores.corpus[name] for lam, scores in sweep.items()})
    order = values.rank().corr(values.index.to_series().rank(ascending=False))
    if row["verdict"] != "unclear" and not abs(order) >= 0.8:
        row["verdict"] = f"{row['verdict']} at the ends, highest at lam {values.idxmax():g}"
    return row


def _dip(sweep: dict[float, Scores]) -> list[dict[str, object]]:
    """The paper's perplexity falls and rises again. Its lowest is at lam 0.5."""
    lam = min((lam for lam in sweep if 0 < lam < 1), key=lambda lam: abs(lam - 0.5))
    return [
        _row("Table 2, Figure 5", claim, sweep[end], sweep[lam], "perplexity")
        for end in (1, 0)
        for claim in [f"perplexity: lam {end} above lam {lam:g}"]
    ]


def on_our_method(results: Sequence[Result]) -> pd.DataFrame:
    """Each aim of the faithful method. A system with several seeds counts as their mean."""
    test, labelled = _pooled(results, "test"), _pooled(results, "objects")
    ours = test["faithful"]
    # The rival is picked on the test photos, which can only make it harder to beat.
    hybrids = [label for label in test if label.startswith("hybrid")]
    rival = max(hybrids, key=lambda label: test[label].corpus["recall_1"])
    labelled = labelled or test
    false = next(name for name in FALSE_SCORES if name in labelled["MLE"].metrics)

    length = _difference(ours, test["MLE"], "length")
    rows = [("length at least 1.5 times MLE's", length["a"] >= 1.5 * length["b"], length)]
    for label in ("MLE", rival):
        found = _difference(ours, test[label], "recall_1")
        met = found["difference"] >= 0.08 and found["low"] > 0
        rows.append((f"recall_1 at least 0.08 above that of {label}", met, found))
    for name, scores, label in [(false, labelled, "MLE"), ("perplexity", test, "SMILE")]:
        found = _difference(scores["faithful"], scores[label], name)
        rows.append((f"{name} no higher than {label}'s", found["difference"] <= 0, found))
    broken = ours.corpus["cut_off"] + ours.corpus["looping"]
    rows.append(("under 1% cut off or looping", broken < 0.01, {"a": broken, "b": 0.01}))
    table = pd.DataFrame([{"aim": aim, "met": bool(met), **found} for aim, met, found in rows])
    return table.rename(columns={"a": "faithful", "b": "against"}).round(4)


def _pooled(results: Sequence[Result], role: str) -> dict[str, Scores]:
    """Averaged photo by photo, so that the interval is over photos and stays paired."""
    seeds: dict[str, dict[str, Scores]] = {}
    for result in results:
        if result.photos.role == role:
            label = label_of(result.system.name, result.system.lam)
            seeds.setdefault(label, {})[result.run.folder.name] = result.scores
    return {label: _mean(list(each.values())) for label, each in seeds.items()}


def _mean(seeds: list[Scores]) -> Scores:
    first = seeds[0]
    seeds = [scores.in_order(first.ids) for scores in seeds]
    shared = [name for name in first.metrics if all(name in scores.metrics for scores in seeds)]
    means = {
        name: replace(
            first.metrics[name],
            counts=np.mean([scores.metrics[name].counts for scores in seeds], axis=0),
            per_image=np.mean([scores.metrics[name].per_image for scores in seeds], axis=0),
        )
        for name in shared
    }
    return Scores(first.ids, means)
