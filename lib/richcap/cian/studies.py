"""The parameters of 08_cian_data and 09_cian_retrieval, and the saving of their tables."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import TYPE_CHECKING, Any, TypeVar

import pandas as pd
from pydantic import Field

from richcap.cian.records import Archive, Example
from richcap.cian.settings import CianSettings
from richcap.cian.splits import split_by_article
from richcap.data import write_csv
from richcap.files import digest, file_digest
from richcap.parameters import Folder
from richcap.reference import read_reference, save_reference
from richcap.runs import Run, claim_run

if TYPE_CHECKING:
    from richcap.models.encoders import Encoder

Item = TypeVar("Item")


class Study(CianSettings):
    reference: bool = False

    def sample(self, items: Sequence[Item], most: int) -> list[Item]:
        """A seeded choice, in the order given."""
        places = Random(self.seed).sample(range(len(items)), min(most, len(items)))
        return [items[place] for place in sorted(places)]

    def examples(self, archive: Archive) -> list[Example]:
        """The archive's examples or, if it has no references, its images with no captions."""
        images = [
            Example(image, path, [], archive.articles_of[image][0], image)
            for image, path in ({} if archive.examples else archive.image_paths).items()
        ]
        return archive.examples or split_by_article(images, self.seed)

    def save(
        self,
        name: str,
        tables: Mapping[str, pd.DataFrame],
        archive: Archive,
        encoders: "Sequence[Encoder]",
    ) -> Run:
        """Write tables from `summarise` to a run folder and, if asked, to outputs/reference/."""
        tables = {title: table for title, table in tables.items() if len(table)}
        recipe = self.model_dump(mode="json", exclude={"data", "output_dir", "reference"})
        recipe |= {"data": _fingerprint(archive), "models": {e.name: e.revision for e in encoders}}
        metrics: dict[str, float] = {}
        with claim_run(self.output_dir, name, recipe, self.model_dump(mode="json")) as run:
            for title, table in tables.items():
                write_csv(run.folder / f"{title}.csv", list(table), table.itertuples(index=False))
                labels = table.loc[:, :"measure"].astype(str).agg("/".join, axis=1)
                metrics |= dict(zip(f"{title}/" + labels, table["value"], strict=True))
            run.finish(metrics)
        for title, table in tables.items() if self.reference else ():
            rows = table.copy()
            rows.insert(0, "data", self.data.name if self.data else self.preset)
            save_reference(f"{name}_{title}", rows, key=list(rows.loc[:, :"measure"]))
        return run


class DataStudy(Study):
    most_articles: int = Field(300, ge=1)
    crawl: bool = False
    allow_private: bool = False


class RetrievalStudy(Study):
    other_encoders: str = "none"
    distractors: Folder | None = None
    most_photos: int = Field(200, ge=1)
    copies: int = Field(3, ge=1, le=100)

    @classmethod
    def preset_values(cls, preset: str) -> dict[str, Any]:
        table_2 = "open_clip:ViT-B-32-quickgelu/openai, Salesforce/blip-itm-base-coco"
        presets: dict[str, dict[str, Any]] = {
            "toy": {"most_photos": 16},
            "paper": {"most_photos": 1000, "other_encoders": table_2},
        }
        return presets.get(preset, {})

    @property
    def encoder_names(self) -> list[str]:
        others = [name.strip() for name in self.other_encoders.split(",")]
        return [
            self.encoder,
            self.second_encoder,
            *(n for n in others if n.lower() not in ("", "none")),
        ]


def readable(table: pd.DataFrame | str) -> pd.DataFrame:
    """A table from `summarise`, or a committed one by name, with a column for each measure."""
    table = read_reference(table) if isinstance(table, str) else table
    if table.empty:
        return pd.DataFrame()
    *labels, _ = table.loc[:, :"measure"]
    cells = [f"{r.value:.3f} ({r.low:.3f} to {r.high:.3f}), n={r.n}" for r in table.itertuples()]
    wide = table.assign(cell=cells).pivot_table("cell", labels, "measure", "first", sort=False)
    return wide.fillna("").rename_axis(columns=None)


def _fingerprint(archive: Archive) -> str:
    articles = [digest([a.id, a.title, a.content, a.images]) for a in archive.articles.values()]
    # Sizes, since reading every database image of OpenEvents again would take an hour.
    sizes = [path.stat().st_size for path in archive.image_paths.values()]
    examples = [(e.id, e.captions, e.split, file_digest(e.path)) for e in archive.examples]
    return digest([articles, sizes, examples])
