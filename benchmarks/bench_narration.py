"""CIAN's draft of each photo and its rewrite, with 3 beams, beside `generate` for each prompt."""

from collections.abc import Callable
from pathlib import Path

from transformers import LogitsProcessorList, NoRepeatNGramLogitsProcessor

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


def our_writer(precision: str) -> Write:
    writer, narrator = Writer(SMOLVLM, precision), SavedNarrator(committed(FILE))
    return lambda paths, asked: [b[0].text for b in writer.write(narrator, paths, asked, SEARCH)]


def ours(cases: list[Case], spare: Case) -> tuple[list[str], float, float]:
    forget_features()
    write = our_writer("auto")
    done = operations(draft_and_refine, write, [spare]) * len(cases)
    texts, seconds = timed(draft_and_refine, write, cases)
    return texts, seconds, share(done, seconds)


def peers_writer(precision: str, photo: Path) -> Write:
    captioner = plain_smolvlm(precision, committed(FILE))
    limits = decoding_for(captioner, SEARCH)
    lengths = {"min_new_tokens": limits.min_tokens, "max_new_tokens": limits.max_tokens}
    no_repeats = NoRepeatNGramLogitsProcessor(limits.no_repeat)

    def search(inputs: dict, **lengths: int) -> str:
        # `no_repeat_ngram_size` would count the prompt too, and forbid quoting the article.
        start = inputs["input_ids"].shape[1]
        rules = LogitsProcessorList([lambda ids, scores: no_repeats(ids[:, start:], scores)])
        options = {"num_beams": limits.beams, "logits_processor": rules}
        return generate(captioner, inputs, **options, **lengths)[0]

    def write(paths: list[Path], asked: list[str]) -> list[str]:
        inputs = (from_pixels(captioner, [p], text) for p, text in zip(paths, asked, strict=True))
        return [search(each, **lengths) for each in inputs]

    trial = from_pixels(captioner, [photo], prompts.STORY)
    choose_attention(captioner.model, lambda: search(trial, max_new_tokens=12))
    return write


def peer(cases: list[Case], spare: Case) -> tuple[list[str], float]:
    return timed(draft_and_refine, peers_writer("auto", spare[0]), cases)


def check_in_float32(cases: list[Case]) -> str:
    """In bfloat16 long captions part ways by rounding, which could hide a real difference."""
    sides = our_writer("float32"), peers_writer("float32", cases[0][0])
    mine, theirs = (draft_and_refine(write, cases) for write in sides)
    return same_words(mine, theirs, least=1)


def some_cases(count: int, skip: int) -> list[Case]:
    paths = [record.path for record in photos(count, skip)]
    return list(zip(paths, articles(count, skip), strict=True))


def compare(count: int, skip: int, exact: str) -> Row:
    spare, *cases = some_cases(count + 1, skip)
    (mine, seconds, reached), peak_mb = isolated(ours, cases, spare)
    (theirs, peer_seconds), _ = isolated(peer, cases, spare)
    names = "CIAN's drafts and refinement", "generate for each prompt", f"{count} photos"
    agreement = f"{same_words(mine, theirs, least=0.4)}. In float32, {exact}"
    return Row(
        *names, peer_seconds / seconds, 2, peak_mb, seconds, peer_seconds, reached, agreement
    )


def run() -> list[Row]:
    exact, _ = isolated(check_in_float32, some_cases(2, 0))
    return [compare(count, 100 * n, exact) for n, count in enumerate(SIZES, 1)]  # none is cached
