"""Which scores a run gets: a few during training, and all of them on the test photos."""

from richcap import metrics
from richcap.data import Record, scenes
from richcap.metrics import Scores
from richcap.models.encoders import load_encoder
from richcap.models.hub import find_model
from richcap.settings import Settings


class Scorer:
    def __init__(self, settings: Settings) -> None:
        self.encoder = load_encoder(settings.scorer)
        if not self.encoder.reads_text:
            raise ValueError(f"The scorer {settings.scorer} reads no text; use SigLIP or CLIP")
        self.language_model = settings.language_model
        self.knows_details = settings.is_toy_data  # only there is the whole truth known

    def revisions(self) -> dict[str, str]:
        return {
            "encoder": self.encoder.revision,
            "encoder_dtype": str(self.encoder.dtype),
            "language_model": find_model(self.language_model).revision,
        }

    def try_language_model(self) -> None:
        """It is first needed after training, which is too late to find that it is the wrong one."""
        metrics.score_perplexity({"trial": "a"}, self.language_model)

    def validation(self, captions: dict[str, str], records: list[Record]) -> dict[str, float]:
        corpus = self._against_photos(captions, records).corpus
        return {name: corpus[name] for name in ("length", "recall_1", "cider")}

    def test(
        self, captions: dict[str, str], records: list[Record], perplexity: bool = True
    ) -> Scores:
        scores = self._against_photos(captions, records)
        if perplexity:
            scores |= metrics.score_perplexity(captions, self.language_model)
        if self.knows_details:
            truth = {name: scenes.true_details(name) for name in captions}
            scores |= metrics.score_details(captions, truth, scenes.find_details)
        return scores

    def _against_photos(self, captions: dict[str, str], records: list[Record]) -> Scores:
        text = metrics.score_captions(captions, {r.id: r.captions for r in records})
        return text | metrics.score_images(captions, {r.id: r.path for r in records}, self.encoder)
