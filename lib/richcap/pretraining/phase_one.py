"""Which phase 1 run some settings ask for. Its folder is a model that notebooks 02 to 04 take."""

from typing import Any

import pandas as pd

from richcap.data.datasets import fingerprint, load_splits
from richcap.data.images import LOADER_VERSION
from richcap.files import read_json
from richcap.models.devices import pick_device, pick_dtype
from richcap.models.hub import find_model
from richcap.pretraining.settings import PretrainingSettings
from richcap.processes import say
from richcap.reference import save_reference
from richcap.runs import Run, claim_run
from richcap.toy import model_named

# These do not change the result, or are in the recipe by their content and not by their name.
NOT_IN_RECIPE = {"preset", "data", "output_dir", "reference", "micro_batch", "checkpointing"}
NOT_IN_RECIPE |= {
    "vision",
    "language",
    "bert",
    "precision",
    "train_photos",
    "val_photos",
    "test_photos",
}


def projection_history(run: Run) -> list[dict[str, float]]:
    """Stage 2's loss at each step. `run.history` is stage 1's."""
    return read_json(run.folder / "projection_history.json")


class PhaseOne:
    def __init__(self, settings: PretrainingSettings) -> None:
        self.settings = settings
        self.vision = model_named(settings.vision, settings.is_toy_data)
        self.language = model_named(settings.language, settings.is_toy_data)
        self.splits = load_splits(settings.preset, settings.data, settings.counts)

    def run(self) -> Run:
        settings = self.settings
        parts = {"vision": self.vision, "language": self.language, "bert": settings.bert}
        files = {part: find_model(name) for part, name in parts.items() if name != "none"}
        recipe = settings.model_dump(exclude=NOT_IN_RECIPE) | {
            "models": {part: model.revision for part, model in files.items()},
            "dtype": str(pick_dtype(pick_device(), settings.precision)),
            "data": {name: fingerprint(records) for name, records in self.splits.items()},
            "photos": {name: len(records) for name, records in self.splits.items()},
            "image_loader": LOADER_VERSION,
        }
        name = "blip2" if settings.epochs or settings.projection_epochs else "blip2_untrained"
        with claim_run(settings.output_dir, name, recipe, settings.model_dump(mode="json")) as run:
            if run.finished:
                say(f"Reusing the finished run {run.folder.name}.")
                return run
            from richcap.models.bridge import Bridge  # transformers is slow to import
            from richcap.pretraining.stages import build

            say(
                f"Building {run.folder.name} on {len(self.splits['train']):,} photos: "
                f"{settings.epochs} epochs of the three objectives, then "
                f"{settings.projection_epochs} through the language model. "
                "Each stage will report its time left."
            )
            vision, language = (files[part].address for part in ("vision", "language"))
            build(
                run,
                Bridge(vision, language, settings.queries, self._sizes()),
                settings,
                self.splits,
            )
        return run

    def _sizes(self) -> dict[str, Any]:
        """The Q-Former has BERT's width, or a small one of its own. It has no dropout."""
        sizes = {"hidden_size": 64, "num_attention_heads": 4, "intermediate_size": 128}
        if self.settings.bert != "none":
            bert = read_json(find_model(self.settings.bert).folder / "config.json")
            if bert.get("model_type") != "bert":
                raise ValueError(f"bert = '{self.settings.bert}' is not a BERT")
            sizes = {name: bert[name] for name in sizes}
        return sizes | {
            "num_hidden_layers": self.settings.layers,
            "cross_attention_frequency": 2 if self.settings.layers > 2 else 1,
            "initializer_range": sizes["hidden_size"] ** -0.5 / 2,  # BERT's 0.02, at BERT's width
            "hidden_dropout_prob": 0.0,
            "attention_probs_dropout_prob": 0.0,
        }

    def save_as_reference(self, run: Run) -> None:
        """Write the Q-Former's test recall into the committed table."""
        settings = self.settings
        if settings.is_toy_data:
            raise ValueError("The committed table is for real photos, and this is a run of the toy")
        key = {"data": settings.data_name, "vision": find_model(self.vision).name}
        key |= settings.model_dump(include={"epochs", "seed"})
        photos = {f"{split}_photos": len(self.splits[split]) for split in ("train", "test")}
        save_reference("pretraining", pd.DataFrame([key | run.metrics | photos]), list(key))
