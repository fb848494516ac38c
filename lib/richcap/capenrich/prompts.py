"""Two vectors between a caption and its next clause are all that CapEnrich trains."""

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor, nn

from richcap.capenrich.clauses import Wording, training_pairs
from richcap.data import DataError, Record
from richcap.losses import mle_loss
from richcap.models.captioner import Captioner, Prefix
from richcap.training.objective import CaptionObjective, Example

VECTORS = 2


def after_captions(
    captioner: Captioner, paths: Sequence[Path], captions: Sequence[str]
) -> list[Prefix]:
    """Each image and the prompt, then its caption with no end token."""
    prompt = captioner.default_prompt
    prefixes = captioner.prefixes(paths, [prompt] * len(paths))
    return [
        prefix.followed_by(captioner.embed(captioner.caption_ids(caption, prompt)[:-1]))
        for prefix, caption in zip(prefixes, captions, strict=True)
    ]


def clause_examples(records: Sequence[Record], wording: Wording) -> list[Example]:
    """An example's `prompt` is the generic caption, and its `captions` are the clauses."""
    examples = [Example(record.path, *training_pairs(record, wording)) for record in records]
    if not (examples := [example for example in examples if example.captions]):
        raise DataError("CapEnrich found no detail that one caption of a photo adds to another")
    return examples


class ClauseObjective(CaptionObjective):
    """MLE on the clauses alone. The captioner is frozen, and `vectors` learn."""

    def __init__(self, captioner: Captioner, joiner: str) -> None:
        super().__init__(captioner.requires_grad_(False), mle_loss)
        start = captioner.embed(captioner.text_ids(joiner or "a")[:1])
        self.vectors = nn.Parameter(start.float().repeat(VECTORS, 1))

    def prefixes(self, batch: Sequence[Example]) -> list[Prefix]:
        paths, captions = [e.path for e in batch], [e.prompt for e in batch]
        return prompted(self.captioner, paths, captions, self.vectors)


def prompted(
    captioner: Captioner, paths: Sequence[Path], captions: Sequence[str], vectors: Tensor
) -> list[Prefix]:
    vectors = vectors.to(captioner.device)
    return [prefix.followed_by(vectors) for prefix in after_captions(captioner, paths, captions)]
