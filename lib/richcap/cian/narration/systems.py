"""Which stages a system runs: the rows of the paper's Table 1, and ours."""

from dataclasses import dataclass, replace
from typing import Literal

Reads = Literal["opening", "summary", "passages"]


@dataclass(frozen=True)
class System:
    reads: Reads  # of the article; with "opening" the model is not tuned, and the prompt is plain
    galleries: bool = True  # dataset enhancement: the photo's gallery caption joins the prompt
    refine: bool = False  # a rewrite with the lexicon
    length: bool = False  # aim at the training captions' length, and end on a whole sentence
    consensus: bool = False  # of many captions, take the one that agrees most with the others
    match: bool = False  # ...and that SigLIP finds most like the photo, in equal parts
    check: bool = False  # refuse names, numbers and dates that are not in the article


PAPER = System("summary", refine=True)
OURS = System("passages", refine=True, length=True, consensus=True, match=True, check=True)

# The paper's Table 1: each row adds a stage.
TABLE_1 = {
    "plain": System("opening", galleries=False),
    "enhanced": System("opening"),
    "narrative": System("summary"),
    "paper": PAPER,
}
# Length apart from refinement: with "narrative" and "paper", all four combinations.
LENGTH_ABLATION = {
    "narrative_length": System("summary", length=True),
    "paper_length": replace(PAPER, length=True),
}
# Ours: each row adds a stage.
OUR_STAGES = {
    "passages": System("passages"),
    "passages_length": System("passages", length=True),
    "consensus": System("passages", length=True, consensus=True),
    "matched": replace(OURS, refine=False, check=False),
    "checked": replace(OURS, refine=False),
    "ours": OURS,
}
