"""The parameters that CIAN's notebooks share, and the two retrieval methods that they set up."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from richcap.cian.archive import read_archive
from richcap.cian.records import Archive
from richcap.files import is_whole
from richcap.parameters import ParameterError, Parameters
from richcap.paths import data_dir

if TYPE_CHECKING:
    from richcap.cian.retrieval import Retrieved


class CianSettings(Parameters):
    """Every preset retrieves with the same models. Only the toy brings its own articles."""

    encoder: str = "google/siglip-base-patch16-224"  # reads images and text
    second_encoder: str = "facebook/dinov2-small"  # fused with it in our method
    top_k: int = Field(2, ge=1, le=200)  # images whose articles the paper re-ranks
    title_weight: float = Field(0.0, ge=0, le=1)
    precision: Literal["auto", "float32", "bfloat16"] = "auto"

    @property
    def crawl_folder(self) -> Path:
        """Where 08_cian_data saves what it crawls, for `crawler.saved_slides` to find."""
        return self.output_dir / "crawl"

    def load_archive(self) -> Archive:
        """The archive at `data` or, without one, the preset's."""
        if self.data:
            return read_archive(self.data, self.seed)
        if self.preset == "toy":
            from richcap.cian.toy import toy_folder

            if not all(map(is_whole, toy_folder().rglob("*.*"))):  # a cut picture would be a miss
                shutil.rmtree(toy_folder())
            return read_archive(toy_folder(), self.seed)
        if not (data_dir() / "openevents").is_dir():
            raise ParameterError(
                f"The preset '{self.preset}' needs articles. Set `data` to your own, or download "
                "OpenEvents-V1 into data/openevents (docs/cian_retrieval.md says how)."
            )
        return read_archive(data_dir() / "openevents", self.seed)

    def retrieve(
        self, archive: Archive, paths: Sequence[Path], method: Literal["ours", "paper"] = "ours"
    ) -> "list[Retrieved]":
        """The articles of each photo. Only our method, or an unreadable photo, gives "no match"."""
        from richcap.cian.retrieval import Retriever
        from richcap.models.encoders import load_encoder

        names = {"paper": [self.encoder], "ours": [self.encoder, self.second_encoder]}[method]
        retriever = Retriever(archive, [load_encoder(name, self.precision) for name in names])
        nearest = retriever.search(paths)
        if method == "paper":
            return retriever.rerank_by_text(paths, nearest, self.top_k, self.title_weight)
        return retriever.verify(paths, nearest)
