"""Which scores a run gets: a few during training, and all of them on the test photos."""

from richcap import metrics
from richcap.data import Record, scenes
from richcap.data.datasets import fingerprint
from richcap.data.images import LOADER_VERSION
from richcap.files import digest, is_whole, read_json, write_json
from richcap.metrics import Scores
from richcap.models.encoders import load_encoder
from richcap.models.hub import find_model
from richcap.paths import cache_dir
from richcap.runs import Run
from richcap.settings import Settings

VALIDATION = ("length", "recall_1", "cider")
# The parts of a run's recipe that decide how given weights score on the validation photos.
VALIDATED_BY = ("model", "dtype", "image_loader", "decoding", "scorers")


def inherited_validation(run: Run, start: Run | None) -> dict[str, float]:
    """A run's scores at step 0, if the run that it goes on from ended on the same test. Else {}."""
    if not start or start.guidance != run.guidance or not is_whole(start.folder / "history.json"):
        return {}
    ours, theirs, last = run.manifest["recipe"], start.manifest["recipe"], start.history[-1]
    is_same_test = all(ours[part] == theirs.get(part) for part in VALIDATED_BY)
    if is_same_test and theirs["keep"] == "last" and ours["data"]["val"] == theirs["data"]["val"]:
        return {name: last[name] for name in VALIDATION if name in last}
    return {}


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
        return {name: corpus[name] for name in VALIDATION}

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

    def one_person(self, records: list[Record]) -> dict[str, float]:
        """How much each photo's first reference says. Kept on disk, since recall takes a model."""
        key = digest([fingerprint(records), self.encoder.identity, LOADER_VERSION])
        file = cache_dir() / "people" / f"{key}.json"
        if is_whole(file):
            return read_json(file)
        corpus = self._against_photos({r.id: r.captions[0] for r in records}, records).corpus
        scores = {name: corpus[name] for name in ("length", "distinct_words", "recall_1")}
        write_json(file, scores)
        return scores

    def _against_photos(self, captions: dict[str, str], records: list[Record]) -> Scores:
        text = metrics.score_captions(captions, {r.id: r.captions for r in records})
        return text | metrics.score_images(captions, {r.id: r.path for r in records}, self.encoder)
