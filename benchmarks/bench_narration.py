"""CIAN's draft of each photo and its rewrite, with 3 beams, beside `generate` for each prompt."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from arithmetic import operations, share
from harness import Row, isolated, same_words, timed
from richcap.cian.narration import prompts
from richcap.cian.narration.length import word_limits
from richcap.cian.narration.saved import FILE, SavedNarrator
from richcap.cian.narration.sentences import opening
from richcap.cian.narration.writer import Search, Writer, decoding_for
from richcap.cian.records import Article
from richcap.describe.voices import committed
from standard import SMOLVLM, choose_attention, from_pixels, generate, plain_smolvlm
from workload import articles, forget_features, photos

SIZES = (2, 12)  # photos, each with an article
SEARCH = Search(*word_limits(20, controlled=True), beams=3)
PHRASES = ["according to", "on Tuesday", "the United States", "last year", "officials said"]

Case = tuple[Path, Article]
Write = Callable[[list[Path], list[str]], list[str]]


def draft_and_refine(write: Write, cases: list[Case]) -> list[str]:
    paths = [path for path, _ in cases]
    asked = [prompts.article_prompt(a, opening(a.body, 100), "", prompts.STORY) for _, a in cases]
    drafts = write(paths, asked)
    return drafts + write(paths, [prompts.rewrite_prompt(draft, PHRASES) for draft in drafts])


def ours(cases: list[Case], spare: Case) -> tuple[list[str], float, float]:
    forget_features()
    writer, narrator = Writer(SMOLVLM, "auto"), SavedNarrator(committed(FILE))

    def write(paths: list[Path], asked: list[str]) -> list[str]:
        return [beams[0].text for beams in writer.write(narrator, paths, asked, SEARCH)]

    done = operations(draft_and_refine, write, [spare]) * len(cases)
    texts, seconds = timed(draft_and_refine, write, cases)
    return texts, seconds, share(done, seconds)


def peer(cases: list[Case], spare: Case) -> tuple[list[str], float]:
    captioner = plain_smolvlm(adapter=committed(FILE))
    limits = decoding_for(captioner, SEARCH)
    search = partial(generate, num_beams=limits.beams, no_repeat_ngram_size=limits.no_repeat)
    lengths = {"min_new_tokens": limits.min_tokens, "max_new_tokens": limits.max_tokens}

    def write(paths: list[Path], asked: list[str]) -> list[str]:
        inputs = (from_pixels(captioner, [p], text) for p, text in zip(paths, asked, strict=True))
        return [search(captioner, each, **lengths)[0] for each in inputs]

    trial = from_pixels(captioner, [spare[0]], prompts.STORY)
    choose_attention(captioner.model, lambda: search(captioner, trial, max_new_tokens=12))
    return timed(draft_and_refine, write, cases)


def compare(count: int, skip: int) -> Row:
    paths = [record.path for record in photos(count + 1, skip)]
    spare, *cases = zip(paths, articles(count + 1, skip), strict=True)
    (mine, seconds, reached), peak_mb = isolated(ours, cases, spare)
    (theirs, peer_seconds), _ = isolated(peer, cases, spare)
    names = "CIAN's drafts and refinement", "generate for each prompt", f"{count} photos"
    agreement = same_words(mine, theirs, least=0.4)
    return Row(
        *names, peer_seconds / seconds, 2, peak_mb, seconds, peer_seconds, reached, agreement
    )


def run() -> list[Row]:
    return [compare(count, skip=100 * n) for n, count in enumerate(SIZES, 1)]  # none is cached
