"""The share of names that a caption's article does not have, by a tagger outside the pipeline."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from richcap.cian.narration.grounding import evidence_of
from richcap.cian.narration.memory import remembered
from richcap.cian.records import Article
from richcap.metrics import Scores, formulas
from richcap.metrics.scores import Score
from richcap.models.hub import find_model, load_weights, quietly


class NameTagger:
    """People, places, organisations and other proper names."""

    def __init__(self, model: str) -> None:
        self.files = find_model(model)

    def names(self, texts: Sequence[str]) -> list[list[str]]:
        writer = ["names", self.files.revision]
        return remembered("Tagging batches", writer, texts, self._tag, batch_size=16)

    def score(self, captions: Mapping[str, str], articles: Mapping[str, Article]) -> Scores:
        """`unsupported_names`, as a share of all names, and `names` a caption.

        Read them together: a caption with no names has none that is unsupported.
        """
        found, missing = self.names(list(captions.values())), []
        for id, names in zip(captions, found, strict=True):
            evidence = evidence_of(articles[id])
            missing.append(sum(not evidence.mentions(name) for name in names))
        settings, counts = f"tagger:{self.files.revision[:8]}", list(map(len, found))
        share = Score.of(settings, formulas.ratio, missing, counts)
        return Scores(captions, {"unsupported_names": share, "names": Score.mean(settings, counts)})

    def _tag(self, texts: list[str]) -> list[list[str]]:
        tagged = self._pipeline(texts, batch_size=len(texts))
        return [
            [text[name["start"] : name["end"]] for name in names]
            for text, names in zip(texts, tagged, strict=True)
        ]

    @cached_property
    def _pipeline(self) -> Any:
        import transformers

        model = load_weights(transformers.AutoModelForTokenClassification, self.files)
        with quietly(self.files):
            tokenizer = self.files.load(transformers.AutoTokenizer)
            # "first" tags whole words, and `stride` reads a long caption in overlapping pieces.
            options = {"aggregation_strategy": "first", "stride": 32}
            return transformers.pipeline(
                "token-classification", model, tokenizer=tokenizer, **options
            )
