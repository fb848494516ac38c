"""The settings of notebook 10, and what each preset fills in."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from richcap.cian.settings import CianSettings
from richcap.parameters import Existing
from richcap.settings import ALL, TOY_MODEL, Count, Name, Rate

BART = "facebook/bart-large-cnn"
LEAD = "lead"  # no summariser: the article's first sentences stand for it
SIGLIP = "google/siglip-base-patch16-224"

Optional = Annotated[int, Field(ge=0, strict=True)]


class CaptionSettings(CianSettings):
    """docs/cian_captions.md explains each one."""

    model: Name
    summariser: Name = BART
    matcher: Name = SIGLIP  # pairs a photo with gallery captions and passages
    scorer: Name = SIGLIP
    tagger: Name = "dslim/bert-base-NER"  # only scores: the pipeline never sees it

    top_k: int = Field(1, ge=1, le=200)  # the paper's retrieval is best with no re-ranking

    train_data: Existing | None = None  # another archive to learn from; all of `data` is then test
    style_captions: Existing | None = None  # captions for the lexicon and the length
    train_photos: Count = ALL
    test_photos: Count = ALL
    split: Literal["val", "test"] = "test"

    summary_tokens: Count = Field(142, ge=8, le=512)
    summary_beams: Count = Field(4, le=10)
    summary_windows: Count = 3
    passages: Count = 100  # of one article, that are compared with the photo
    passage_words: Count = 150

    # The paper's LoRA+.
    rank: Count = 4
    lr: Rate = 1e-4
    lora_ratio: float = Field(8.0, gt=0)
    epochs: Count = 3
    batch_size: Count = 4
    micro_batch: Count = 1
    checkpointing: bool = False

    beams: Count = Field(3, le=10)
    lexicon_shares: tuple[Rate, Rate, Rate] = (0.04, 0.02, 0.01)  # of articles, by n-gram length
    phrases: Count = 12  # offered to one rewrite
    refiner: Literal["tuned", "pretrained"] = "tuned"
    words: Optional = Field(0, le=1000)  # a caption's length; 0 is the training captions' median
    samples: Count = Field(24, ge=2, le=200)
    temperature: float = Field(0.7, gt=0, le=2)

    reference: bool = False

    @model_validator(mode="after")
    def _toy_stays_a_toy(self) -> Self:
        if self.model == TOY_MODEL and (self.data or self.preset != "toy"):
            raise ValueError(
                "The toy's narrator knows only made-up events. For real articles, use "
                "`-p preset small`, or name another `model`"
            )
        if self.reference and self.preset == "toy":
            raise ValueError("The committed tables are for real articles, not for the toy preset")
        if self.reference and self.split != "test":
            raise ValueError("The committed tables are for the test split")
        return self

    @classmethod
    def preset_values(cls, preset: str) -> dict[str, Any]:
        return PRESETS.get(preset, {})


PRESETS: dict[str, dict[str, Any]] = {
    # Neither BART nor a pretrained captioner fits in a minute, so the toy names stand-ins.
    "toy": {
        "model": TOY_MODEL,
        "summariser": LEAD,
        "summary_tokens": 48,
        "passage_words": 36,
        "lr": 5e-4,
        "epochs": 6,
        "micro_batch": 4,
        "samples": 12,
    },
    "small": {
        "model": "HuggingFaceTB/SmolVLM-256M-Instruct",
        "train_photos": 200,
        "test_photos": 100,
        "summary_tokens": 72,
        "summary_beams": 1,
        "summary_windows": 2,
        "micro_batch": 4,
        "beams": 1,
        "passages": 24,
        "passage_words": 70,
    },
    "paper": {
        "model": "Qwen/Qwen2.5-VL-3B-Instruct",
        "scorer": "open_clip:ViT-B-32-quickgelu/openai",
    },
}
