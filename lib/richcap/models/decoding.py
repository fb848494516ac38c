"""From prefixes to captions: beam search, which writes what `generate` writes, and sampling."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from richcap.models.branches import Branches
from richcap.models.captioner import Captioner, Prefix
from richcap.models.guidance import GuidedBranches
from richcap.models.quick.top import top_tokens
from richcap.progress import track

# (tokens so far (rows, steps), log-probabilities (rows, vocab)) -> changed log-probabilities.
# transformers' logits processors have this form.
Adjust = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Decoding:
    beams: int = 3  # 1 is greedy
    max_tokens: int = 75
    min_tokens: int = 0
    samples: int = 0  # above 0, draw this many captions an image in place of a beam search
    temperature: float = 1.0
    top_k: int = 50
    seed: int = 0
    adjust: Sequence[Adjust] = ()
    guidance: float = 0.0  # see guidance.py
    no_repeat: int = 0  # above 0, no run of this many tokens comes twice


@dataclass(frozen=True)
class Caption:
    text: str
    cut_off: bool  # it ran into `max_tokens` before the model ended it


def write_captions(
    captioner: Captioner,
    photos: Sequence[Path | str],
    prompts: Sequence[str] | None = None,
    decoding: Decoding | None = None,
    batch_size: int | None = None,
) -> list[list[Caption]]:
    """For each image its finished beams, best first, or its samples."""
    from richcap.models.quick.lora import adapter_held  # PEFT is slow to import

    paths, decoding = list(map(Path, photos)), decoding or Decoding()
    prompts = prompts or [captioner.default_prompt] * len(paths)
    # Large batches are quicker, but an article in every prompt would fill a laptop's memory.
    is_long = max(map(len, prompts), default=0) > 100
    batch_size = batch_size or (128 if captioner.device.type != "cpu" else 32 if is_long else 100)
    captioner.features.fill(paths)
    captioner.eval()
    # Prompts of one length go together, so that little is padding.
    order = sorted(range(len(paths)), key=lambda image: len(prompts[image]))
    generator = torch.Generator(captioner.device).manual_seed(decoding.seed)
    written: dict[int, list[list[int]]] = {}
    for start in track(range(0, len(order), batch_size), "Captioning batches"):
        batch = order[start : start + batch_size]
        captioner.features.expect([paths[i] for i in order[start : start + 2 * batch_size]])
        with torch.inference_mode(), captioner.autocast(), adapter_held(captioner):
            prefixes = captioner.prefixes([paths[i] for i in batch], [prompts[i] for i in batch])
            captioner.check_length(max(prefixes, key=len), decoding.max_tokens)
            branches = _branches(captioner, prefixes, decoding.guidance)
            if decoding.samples:
                found = sample(branches, decoding, generator)
            else:
                found = beam_search(branches, decoding)
        written |= zip(batch, found, strict=True)
    return [
        [
            Caption(captioner.caption_text(ids), ids[-1] != captioner.end_id)
            for ids in written[image]
        ]
        for image in range(len(paths))
    ]


def _branches(captioner: Captioner, prefixes: list[Prefix], guidance: float) -> Branches:
    if guidance:
        return GuidedBranches(captioner, prefixes, guidance)
    return Branches(captioner, prefixes)


def beam_search(branches: Branches, decoding: Decoding) -> list[list[list[int]]]:
    """Each image's finished beams, ranked by log-probability per token."""
    beams, end_id = decoding.beams, branches.captioner.end_id
    active = list(range(len(branches.tokens)))
    finished: list[list[tuple[float, list[int]]]] = [[] for _ in active]
    scores = branches.log_probs.new_zeros(len(active), 1)
    for length in range(1, decoding.max_tokens + 1):
        # Twice the beams, so that enough go on even if every beam's best token ends it.
        best, tokens = top_tokens(_next_log_probs(branches, decoding), 2 * beams)  # of each branch
        scores, chosen = (scores[:, :, None] + best).flatten(1).topk(2 * beams)  # of each image
        parents, tokens = chosen // (2 * beams), tokens.flatten(1).gather(1, chosen)

        ends = (tokens == end_id) | (length == decoding.max_tokens)
        for row, rank in ends[:, :beams].nonzero().tolist():
            ids = [*branches.tokens[row, parents[row, rank]].tolist(), int(tokens[row, rank])]
            done = [*finished[active[row]], (float(scores[row, rank]) / length, ids)]
            finished[active[row]] = sorted(done, key=lambda beam: -beam[0])[:beams]

        scores, going = scores.masked_fill(ends, -torch.inf).topk(beams)
        leaders = (scores[:, 0] / length).tolist()
        rows = [r for r, lead in enumerate(leaders) if lead > _to_beat(finished[active[r]], beams)]
        if not rows:
            break
        rows = with_few_moves(rows)
        active, scores = [active[row] for row in rows], scores[rows]
        branches.keep(rows)
        branches.grow(parents.gather(1, going)[rows], tokens.gather(1, going)[rows])
    if not all(finished):
        raise FloatingPointError("The captioner's output is not finite; its weights are damaged")
    return [[ids for _, ids in done] for done in finished]


def with_few_moves(rows: list[int]) -> list[int]:
    """These rows in an order that leaves most where they are: the last ones fill the gaps."""
    staying, spare = set(rows), [row for row in rows if row >= len(rows)]
    return [row if row in staying else spare.pop() for row in range(len(rows))]


def _to_beat(finished: list[tuple[float, list[int]]], beams: int) -> float:
    return finished[-1][0] if len(finished) == beams else -torch.inf


def sample(
    branches: Branches, decoding: Decoding, generator: torch.Generator
) -> list[list[list[int]]]:
    """`decoding.samples` captions an image, each token drawn from the likeliest `top_k`."""
    count, end_id = decoding.samples, branches.captioner.end_id
    active = list(range(len(branches.tokens)))
    drawn: list[list[list[int]]] = [[[] for _ in range(count)] for _ in active]
    parents = branches.tokens.new_zeros(count)  # every sample grows from the one empty branch
    for _ in range(decoding.max_tokens):
        log_probs = _next_log_probs(branches, decoding)
        best, ids = top_tokens(log_probs, min(decoding.top_k, log_probs.shape[-1]))
        odds = (best[:, parents] / decoding.temperature).softmax(dim=-1)
        picks = odds.flatten(0, 1).multinomial(1, generator=generator).view(-1, count, 1)
        tokens = ids[:, parents].gather(2, picks)[:, :, 0]
        for image, new_tokens in zip(active, tokens.tolist(), strict=True):
            for caption, token in zip(drawn[image], new_tokens, strict=True):
                if caption[-1:] != [end_id]:
                    caption.append(token)

        rows = [r for r, image in enumerate(active) if any(c[-1] != end_id for c in drawn[image])]
        if not rows:
            break
        active = [active[row] for row in rows]
        branches.keep(rows)
        branches.grow(parents.expand(len(rows), -1), tokens[rows])
        parents = torch.arange(count, device=tokens.device)
    return drawn


def _next_log_probs(branches: Branches, decoding: Decoding) -> Tensor:
    log_probs = branches.log_probs.flatten(0, 1)
    if branches.tokens.shape[2] < decoding.min_tokens:
        log_probs[:, branches.captioner.end_id] = -torch.inf
    if decoding.no_repeat:
        _forbid_repeats(branches.tokens.flatten(0, 1), log_probs, decoding.no_repeat)
    for adjust in decoding.adjust:
        log_probs = adjust(branches.tokens.flatten(0, 1), log_probs)
    return log_probs.view_as(branches.log_probs)


def _forbid_repeats(tokens: Tensor, log_probs: Tensor, size: int) -> None:
    """Rule out each token that would complete a run of `size` that its row already holds."""
    if tokens.shape[1] >= size:
        runs = tokens.unfold(1, size, 1)  # (rows, runs, size)
        row, run = torch.where((runs[:, :, :-1] == runs[:, -1:, 1:]).all(dim=2))
        log_probs[row, runs[row, run, -1]] = -torch.inf
