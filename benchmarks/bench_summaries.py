"""BART's summaries of articles of mixed length, at its own settings, beside batched `generate`."""

import transformers

from arithmetic import operations, share
from harness import Row, isolated, same_words, timed
from richcap.cian.narration.settings import BART
from richcap.cian.narration.summaries import Summariser
from richcap.models.hub import find_model
from standard import choose_attention, plain_model
from workload import articles

SIZES = (2, 12)  # articles
TOKENS, BEAMS, PEER_BATCH = 142, 4, 4


def ours(texts: list[str], spare: str) -> tuple[list[str], float, float]:
    summariser = Summariser(BART, TOKENS, BEAMS, "auto")
    done = operations(summariser.summarise, [spare], 1) * len(texts)
    summaries, seconds = timed(summariser.summarise, texts, 1)  # one window: what the peer reads
    return [summaries[text] for text in texts], seconds, share(done, seconds)


def peer(texts: list[str], spare: str) -> tuple[list[str], float]:
    model = plain_model(transformers.AutoModelForSeq2SeqLM, BART)
    tokenizer = find_model(BART).load(transformers.AutoTokenizer)

    def write(batch: list[str], tokens: int = TOKENS) -> list[str]:
        options = {"padding": True, "truncation": True, "max_length": 1024, "return_tensors": "pt"}
        inputs = tokenizer([" ".join(text.split()) for text in batch], **options).to(model.device)
        lengths = {"max_length": tokens, "min_length": tokens * 2 // 5}
        written = model.generate(**inputs, num_beams=BEAMS, **lengths)
        return tokenizer.batch_decode(written, skip_special_tokens=True)

    choose_attention(model, lambda: write([spare], tokens=12))
    by_length = sorted(texts, key=len)  # so that little of a batch is padding
    batches = [by_length[start : start + PEER_BATCH] for start in range(0, len(texts), PEER_BATCH)]
    written, seconds = timed(lambda: [summary for batch in batches for summary in write(batch)])
    return [written[by_length.index(text)] for text in texts], seconds


def compare(count: int, skip: int) -> Row:
    spare, *texts = (article.body for article in articles(count + 1, skip))
    (mine, seconds, reached), peak_mb = isolated(ours, texts, spare)
    (theirs, peer_seconds), _ = isolated(peer, texts, spare)
    names = "summarising with BART", "generate, batched by length", f"{count} articles"
    agreement = same_words(mine, theirs, least=0.5)
    return Row(
        *names, peer_seconds / seconds, 1.5, peak_mb, seconds, peer_seconds, reached, agreement
    )


def run() -> list[Row]:
    return [compare(count, skip=100 * n) for n, count in enumerate(SIZES, 1)]  # none is cached
