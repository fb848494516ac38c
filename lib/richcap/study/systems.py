"""The systems that the study compares. Each loads its model only when asked to write."""

from functools import cache
from statistics import mean
from typing import TYPE_CHECKING, Any

from richcap.data import Record
from richcap.files import file_digest
from richcap.losses import mle_loss
from richcap.runs import Run
from richcap.study.study import Photos, Study, System, Written

if TYPE_CHECKING:
    from richcap.models.captioner import Captioner

CALIBRATION_PHOTOS = 50


def trained(study: Study, run: Run) -> System:
    """A run's own weights and search."""
    name, recipe = run.manifest["name"].split("-")[0], run.manifest["recipe"]

    def write(photos: Photos) -> Written:
        return _write(study, loaded(study, run), photos.records, run.guidance)

    return System(name, run, write, lam=None if "faithful" in recipe else recipe["loss"]["lam"])


def faithful(study: Study, seed: int | None = None) -> System:
    """Our method: more MLE on only the longest captions, and a search that the image guides."""
    experiment, settings = study.seeded(seed).changed(start="mle"), study.settings
    return trained(study, experiment.train(mle_loss, settings.longest, settings.guidance))


def mixed(study: Study, name: str, rich: Run, richness: float, guidance: float = 0.0) -> System:
    """Weights `richness` of the way from the MLE run's to those of `rich`."""
    mle = study.at(1)

    def write(photos: Photos) -> Written:
        from richcap.models.dial import mix_adapters

        captioner = loaded(study, mle)
        mix_adapters(captioner, mle.adapter, rich.adapter, richness)
        return _write(study, captioner, photos.records, guidance)

    how = {"rich": file_digest(rich.adapter), "richness": richness, "guidance": guidance}
    return System(name, mle, write, how)


def dial(study: Study, rich: System, richness: float) -> System:
    """The richness dial, which turns up the faithful weights and their guidance together."""
    return mixed(study, f"dial_{richness:g}", rich.base, richness, richness * rich.base.guidance)


def guided_mle(study: Study, guidance: float) -> System:
    return mixed(study, "mle_guided", study.at(1), 0, guidance)


def forced(study: Study, like: System) -> System:
    """The control: the MLE captioner, forbidden to stop until it is about as long as `like`."""
    mle, words = study.at(1), round(like.base.metrics["length"])

    def write_at_least(captioner: "Captioner", records: list[Record], tokens: int) -> Written:
        from richcap.models.dial import NO_REPEAT

        return _write(study, captioner, records, min_tokens=tokens, no_repeat=NO_REPEAT)

    @cache
    def least_tokens() -> int:
        """A word is not a token, and captions run past their minimum: try it and correct it."""
        trial = write_at_least(loaded(study, mle), study.val.records[:CALIBRATION_PHOTOS], words)
        return max(0, round(2 * words - mean(len(text.split()) for text, _ in trial.values())))

    def write(photos: Photos) -> Written:
        return write_at_least(loaded(study, mle), photos.records, least_tokens())

    how = {"words": words, "calibrated_on": study.val.fingerprint}
    return System(f"mle_forced_{words}", mle, write, how)


def loaded(study: Study, run: Run) -> "Captioner":
    from richcap.models.adapters import load_adapter  # transformers is slow to import
    from richcap.models.loading import borrow_captioner

    captioner = borrow_captioner(study.experiment.model, study.settings.precision)
    load_adapter(captioner, run.adapter)
    return captioner


def _write(
    study: Study, captioner: "Captioner", records: list[Record], guidance: float = 0, **search: Any
) -> Written:
    from richcap.models.decoding import Decoding, write_captions
    from richcap.models.dial import guided

    decoding = Decoding(study.settings.beams, study.settings.max_tokens, **search)
    paths = [record.path for record in records]
    beams = write_captions(captioner, paths, decoding=guided(decoding, guidance))
    return {
        r.id: (found[0].text, found[0].cut_off) for r, found in zip(records, beams, strict=True)
    }
