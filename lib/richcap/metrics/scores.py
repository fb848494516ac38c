"""What every scorer returns: values, their signatures, and the counts behind them."""

import json
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import isnan
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from richcap.files import atomic, digest, read_json
from richcap.metrics import formulas
from richcap.metrics.checks import align

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1


@dataclass(frozen=True, eq=False)
class Score:
    """One metric on a set of images."""

    settings: str  # all but the images that must be equal for two values to be comparable
    formula: Callable[[np.ndarray], np.ndarray]
    counts: np.ndarray  # (images, columns); the formula of their sum is the corpus score
    per_image: np.ndarray  # (images,)

    @classmethod
    def of(cls, settings: str, formula: Callable, *columns: ArrayLike) -> Self:
        counts = np.column_stack(columns).astype(float)
        return cls(settings, formula, counts, formula(counts))

    @classmethod
    def mean(cls, settings: str, values: ArrayLike) -> Self:
        """The mean over images. An image whose value is NaN has none, and is left out."""
        values = np.asarray(values, dtype=float)
        known = ~np.isnan(values)
        return cls.of(settings, formulas.ratio, np.where(known, values, 0), known)

    @property
    def value(self) -> float:
        return float(self.formula(self.counts.sum(axis=0, keepdims=True))[0])

    def take(self, rows: ArrayLike) -> Self:
        rows = np.asarray(rows)
        return replace(self, counts=self.counts[rows], per_image=self.per_image[rows])


class Scores:
    """Several metrics on the same images. `a | b` joins two of these."""

    def __init__(self, ids: Iterable[Any], metrics: Mapping[str, Score]) -> None:
        self.ids = list(ids)
        self.metrics = dict(metrics)

    @cached_property
    def corpus(self) -> dict[str, float]:
        return {name: score.value for name, score in self.metrics.items()}

    @cached_property
    def per_image(self) -> "pd.DataFrame":
        import pandas as pd  # it takes longer to import than 5,000 images take to score

        columns = {name: score.per_image for name, score in self.metrics.items()}
        return pd.DataFrame(columns, index=pd.Index(self.ids, name="id"))

    @cached_property
    def signature(self) -> dict[str, str]:
        """For each metric, what it was measured with and on."""
        images = f"images:{len(self.ids)}#{digest(sorted(map(str, self.ids)))[:8]}"
        return {name: f"{name}|{score.settings}|{images}" for name, score in self.metrics.items()}

    def in_order(self, ids: Iterable[Any]) -> "Scores":
        """The same scores, with the images in another order."""
        ids = list(ids)
        rows = align(ids, {id: row for row, id in enumerate(self.ids)}, "first score", "second")
        return Scores(ids, {name: score.take(rows) for name, score in self.metrics.items()})

    def __or__(self, other: "Scores") -> "Scores":
        other = other.in_order(self.ids)
        for name in self.metrics.keys() & other.metrics.keys():
            ours, theirs = self.metrics[name], other.metrics[name]
            if ours.settings != theirs.settings or not np.array_equal(ours.counts, theirs.counts):
                raise ValueError(f"Cannot join these scores: each has its own {name}")
        return Scores(self.ids, self.metrics | other.metrics)

    def __repr__(self) -> str:
        values = ", ".join(f"{name}={value:.4g}" for name, value in self.corpus.items())
        return f"Scores({len(self.ids)} images: {values})"

    def save(self, path: str | Path) -> None:
        """Write JSON that holds all that `intervals` and `compare` need."""
        metrics = {
            name: {
                "settings": score.settings,
                "formula": score.formula.__name__,
                "counts": score.counts.T.tolist(),
                "per_image": [
                    None if isnan(value) else value for value in score.per_image.tolist()
                ],
            }
            for name, score in self.metrics.items()
        }
        ids = [id if type(id) is int else str(id) for id in self.ids]
        text = json.dumps({"format": FORMAT, "ids": ids, "metrics": metrics}, allow_nan=False)
        with atomic(Path(path)) as scratch:
            scratch.write_text(text + "\n", encoding="utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Self:
        saved = read_json(Path(path))
        version = saved.get("format") if isinstance(saved, dict) else None
        if isinstance(version, int) and version > FORMAT:
            raise ValueError(f"{path} holds scores in format {version}. Upgrade richcap to read it")
        try:
            images = len(saved["ids"])
            metrics = {name: _read_score(row, images) for name, row in saved["metrics"].items()}
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is not a file that Scores.save wrote ({error!r})") from error
        return cls(saved["ids"], metrics)


def _read_score(saved: dict[str, Any], images: int) -> Score:
    counts = np.column_stack(saved["counts"]).astype(float)
    per_image = np.array(saved["per_image"], dtype=float)
    if not len(counts) == len(per_image) == images:
        raise ValueError("its ids and scores differ in number")
    return Score(saved["settings"], formulas.FORMULAS[saved["formula"]], counts, per_image)
