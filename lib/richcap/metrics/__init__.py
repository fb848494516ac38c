"""Caption metrics, with signatures and intervals. Models and Java start only when asked for."""

from richcap.metrics.captions import DEFAULT, score_captions
from richcap.metrics.chair import ObjectFinder, score_objects
from richcap.metrics.cider import consensus
from richcap.metrics.comparison import compare, intervals, score_table
from richcap.metrics.details import score_details
from richcap.metrics.image_text import score_images
from richcap.metrics.java import JavaError
from richcap.metrics.perplexity import score_perplexity
from richcap.metrics.pools import Pool, image_pool, mine_pool
from richcap.metrics.references import References, prepare_references
from richcap.metrics.scores import Scores
from richcap.metrics.tokenizer import tokenize
from richcap.metrics.words import loops, score_cut_off, score_loops, split_words

__all__ = [
    "DEFAULT",
    "JavaError",
    "ObjectFinder",
    "Pool",
    "References",
    "Scores",
    "compare",
    "consensus",
    "image_pool",
    "intervals",
    "loops",
    "mine_pool",
    "prepare_references",
    "score_captions",
    "score_cut_off",
    "score_details",
    "score_images",
    "score_loops",
    "score_objects",
    "score_perplexity",
    "score_table",
    "split_words",
    "tokenize",
]
