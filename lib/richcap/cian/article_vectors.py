"""An article as the text encoder sees it: a vector for its title and for pieces of its body."""

import textwrap
from collections.abc import Sequence

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor
from torch.nn.functional import normalize

from richcap.cian.records import Article
from richcap.files import atomic, digest
from richcap.models.encoders import Encoder
from richcap.paths import cache_dir
from richcap.progress import track

PIECE = 280  # characters: about the 64 tokens that SigLIP reads
SCRAP = 30  # characters: a heading, or the tail of a paragraph
MOST_PIECES = 6


def pieces(body: str) -> list[str]:
    """The body in pieces that the encoder can read. Of a long one, a few that are evenly spread."""
    parts = [part for paragraph in body.splitlines() for part in textwrap.wrap(paragraph, PIECE)]
    parts = [part for part in parts if len(part) > SCRAP] or parts
    count = min(len(parts), MOST_PIECES)
    return [parts[place * len(parts) // count] for place in range(count)]


def text_vectors(articles: Sequence[Article], encoder: Encoder) -> dict[str, Tensor]:
    """By article id, (1 + pieces, width): the title, then the body. Kept on disk."""
    folder = cache_dir() / "articles" / digest(encoder.identity)
    vectors = {}
    for article in track(articles, "Encoding articles"):
        parts = pieces(article.body)
        # Either one stands in for the other, where an article has no title or no text.
        texts = [article.title or "".join(parts[:1]), *(parts or [article.title])]
        file = folder / f"{digest(texts)}.safetensors"
        try:
            vectors[article.id] = load_file(file)["vectors"].clone()
        except (FileNotFoundError, SafetensorError):
            vectors[article.id] = encoder.embed_texts(texts)
            with atomic(file) as scratch:
                save_file({"vectors": vectors[article.id]}, scratch)
    return vectors


def article_vector(texts: Tensor, title_weight: float) -> Tensor:
    """The paper's `w * title + (1 - w) * body`, at unit length."""
    title, body = texts[0], normalize(texts[1:].mean(dim=0), dim=0)
    return normalize(torch.lerp(body, title, title_weight), dim=0)
