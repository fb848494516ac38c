"""Write several candidate clauses for each caption, and keep the best or none."""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from torch import Tensor

from richcap.capenrich.clauses import Wording
from richcap.capenrich.prompts import after_captions, prompted
from richcap.models.branches import Branches
from richcap.models.captioner import Captioner
from richcap.models.decoding import Decoding, beam_search
from richcap.models.encoders import Encoder
from richcap.progress import track

CLAUSE_TOKENS = 16
BATCH = 50

# (photos, their captions) -> for each photo, the token ids of its candidate clauses
Propose = Callable[[Sequence[Path], Sequence[str]], list[list[list[int]]]]


def by_templates(captioner: Captioner, wording: Wording) -> Propose:
    def propose(paths: Sequence[Path], captions: Sequence[str]) -> list[list[list[int]]]:
        openings = [
            [captioner.text_ids(f" {template}") for template in wording.templates(caption)]
            for caption in captions
        ]
        joined = [caption + wording.joiner for caption in captions]
        return finish(Branches(captioner, after_captions(captioner, paths, joined)), openings)

    return propose


def by_vectors(captioner: Captioner, vectors: Tensor, beams: int) -> Propose:
    def propose(paths: Sequence[Path], captions: Sequence[str]) -> list[list[list[int]]]:
        branches = Branches(captioner, prompted(captioner, paths, captions, vectors))
        return beam_search(branches, Decoding(beams, CLAUSE_TOKENS))

    return propose


def finish(branches: Branches, openings: list[list[list[int]]]) -> list[list[list[int]]]:
    """Give each opening a branch of its own, and finish it with the likeliest tokens."""
    end_id, count = branches.captioner.end_id, len(openings[0])
    written = [[list(ids) for ids in image] for image in openings]
    active, parents = written, branches.tokens.new_zeros(count)
    for step in range(CLAUSE_TOKENS):
        likeliest = branches.log_probs.argmax(dim=2)[:, parents].tolist()
        for image, tokens in zip(active, likeliest, strict=True):
            for ids, token in zip(image, tokens, strict=True):
                if len(ids) == step and ids[-1] != end_id:
                    ids.append(token)
        rows = [row for row, image in enumerate(active) if any(ids[-1] != end_id for ids in image)]
        if not rows:
            break
        active = [active[row] for row in rows]
        read = [[ids[min(step, len(ids) - 1)] for ids in image] for image in active]
        branches.keep(rows)
        branches.grow(parents.expand(len(rows), -1), parents.new_tensor(read))
        parents = torch.arange(count, device=parents.device)
    return written


def enrich(
    captioner: Captioner,
    paths: Sequence[Path],
    captions: Sequence[str],
    propose: Propose,
    joiner: str,
    encoder: Encoder,
) -> list[str]:
    """For each photo, the text closest to it: its caption, or that with one complete clause."""
    captioner.features.fill(paths)
    clauses: list[list[list[int]]] = []
    for at in track(range(0, len(paths), BATCH), "Enriching batches"):
        with torch.no_grad(), captioner.eval().autocast():
            clauses += propose(paths[at : at + BATCH], captions[at : at + BATCH])
    candidates = []
    for caption, own in zip(captions, clauses, strict=True):
        complete = [captioner.caption_text(ids) for ids in own if ids[-1] == captioner.end_id]
        candidates.append([caption, *(f"{caption}{joiner} {text}" for text in complete if text)])
    vectors = encoder.embed_texts([text for own in candidates for text in own])
    groups = vectors.split([len(own) for own in candidates])
    return [
        own[int((group @ image).argmax())]
        for own, group, image in zip(candidates, groups, encoder.embed_images(paths), strict=True)
    ]
