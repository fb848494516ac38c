"""Captions to score, an encoder to check by hand, and pycocoevalcap as the oracle."""

import random
import re

from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider
from pycocoevalcap.rouge.rouge import Rouge
from pycocoevalcap.tokenizer.ptbtokenizer import PTBTokenizer

CANDIDATES = {"dog": "A dog runs on the grass.", "cat": "a cat on a red sofa", "bus": "Two buses"}
REFERENCES = {
    "dog": ["A brown dog is running on the grass.", "A dog runs outside."],
    "cat": ["A cat sleeps on a sofa.", "The cat's on a red couch.", "A sleepy kitten"],
    "bus": ["A bus drives down the street."],
}


def random_captions(images, seed=0):
    draw = random.Random(seed)

    def caption():
        return " ".join(draw.choices("abcdefghijkl", k=draw.randint(3, 12)))

    references = {str(id): [caption() for _ in range(3)] for id in range(images)}
    return {id: caption() for id in references}, references


def stanford_tokens(groups):
    """{id: [captions]}, tokenized by the Java original."""
    rows = {id: [{"caption": caption} for caption in group] for id, group in groups.items()}
    return PTBTokenizer().tokenize(rows)


def oracle(candidates, references):
    """{metric: (corpus score, per-image scores)} for tokenized {id: [captions]} on both sides."""
    bleu = zip(*Bleu().compute_score(references, candidates, verbose=0), strict=True)
    return {f"bleu{order}": scores for order, scores in enumerate(bleu, start=1)} | {
        "rouge_l": Rouge().compute_score(references, candidates),
        "cider": Cider().compute_score(references, candidates),
    }


class Compass:
    """An encoder that reads a text's digits, or a file's content, as an angle in degrees."""

    name, revision, is_openai_clip_b32 = "compass", "1", False

    def __init__(self):
        self.texts = []

    def embed_images(self, paths):
        return self.point([path.read_text() for path in paths])

    def embed_texts(self, texts):
        self.texts += texts
        return self.point([re.sub(r"\D", "", text) or 0 for text in texts])

    def point(self, angles):
        import torch

        radians = torch.tensor([float(angle) for angle in angles]).deg2rad()
        return torch.stack([radians.cos(), radians.sin()], dim=1)
