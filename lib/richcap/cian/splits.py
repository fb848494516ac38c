"""A seeded split by article, so that no test photo's story was told in training."""

from dataclasses import replace

from richcap.cian.records import Example
from richcap.data.copies import identical_files
from richcap.files import digest

SHARES = {"test": 0.25, "val": 0.15}
MOST_HELD_OUT = 1000  # articles in each


def split_by_article(examples: list[Example], seed: int) -> list[Example]:
    """Articles that share a photo go into the same split."""
    groups = {example.article_id: {example.article_id} for example in examples}
    for positions in identical_files([example.path for example in examples]):
        joined = set().union(*(groups[examples[i].article_id] for i in positions))
        groups.update(dict.fromkeys(joined, joined))
    leader = {article: min(group) for article, group in groups.items()}
    waiting = sorted(set(leader.values()), key=lambda article: digest([seed, article]))
    total = len(waiting)
    splits: dict[str, str] = {}
    for name, share in SHARES.items():
        size = min(MOST_HELD_OUT, max(1, round(share * total)))
        splits |= dict.fromkeys(waiting[:size], name)
        waiting = waiting[size:]
    return [replace(e, split=splits.get(leader[e.article_id], "train")) for e in examples]
