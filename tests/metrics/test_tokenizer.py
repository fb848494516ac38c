import csv
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from richcap.metrics import tokenize, tokenizer
from support.scoring import stanford_tokens

# The slow test below checks these expectations against Stanford's own program.
CASES = {
    "A dog, a cat; and a bird!": "a dog a cat and a bird",
    "He can't, won't and CANNOT; she’s gonna.": "he ca n't wo n't and can not she 's gon na",
    "the dogs' bowls at O'Neil's, 5 o'clock": "the dogs bowls at o'neil 's 5 o'clock",
    "rock'n'roll in the '90s, y'all": "rock 'n' roll in the '90s y' all",
    "“Stop,” she said — 'now' ... please": "stop she said now please",
    "a sign (red) [sic] {x}": "a sign -lrb- red -rrb- -lsb- sic -rsb- -lcb- x -rcb-",
    "Dr. Li of Acme Inc. left St. Paul on Jan. 5": "dr. li of acme inc. left st. paul on jan. 5",
    "No. 5 said no. Then he fell ill.": "no. 5 said no then he fell ill",
    "John F. Kennedy had plan B. The end": "john f. kennedy had plan b the end",
    "a U.S.-led raid at 3 p.m. in the U.K.": "a u.s.-led raid at 3 p.m. in the u.k.",
    "$5, US$1,000.50, £3, €4, 5¢ and ₹6": "$ 5 us$ 1,000.50 # 3 $ 4 5 cents and 6",
    "3½ or 1 1/2 cups, 50% at -5°C, 10m²": "3 1/2 or 1\xa01/2 cups 50 % at -5 ° c 10m ²",
    "a 10-year-old, a 3.5mm jack, 2019–20": "a 10-year-old a 3.5 mm jack 2019 20",
    "black/white and/or w/ 24/7": "black/white and/or w / 24/7",
    "AT&T, R&amp;B and salt&pepper": "at&t r&b and salt & pepper",
    "São Paulo, cafe\u0301, Привет, 東京。": "são paulo cafe\u0301 привет 東京 。",
    "co\xadoperate a\u200bb 😀 ★ ok": "cooperate a b ★ ok",
    "see https://example.com/a?b=c.": "see https://example.com/a?b=c",
    "ask me@example.org.": "ask me@example.org",
    "@home #sunset :) wow!! 1.jpg": "@home #sunset :-rrb- wow !! 1.jpg",
    "call (555) 123-4567 <unk>": "call -lrb-555-rrb-\xa0123-4567 <unk>",
    "a dog.A cat": "a dog.a cat",
    "The letter B.": "the letter b",
    "the letter b.": "the letter b.",
}
PIECES = [*"abAdnstxoSI015 .,'’-/ .,'’-/\"()!?:;$&#@_`“”‘<>%*+=é²", "the", "Mr", "Inc", "no", "can"]


@pytest.mark.parametrize("caption", CASES)
def test_tokens(caption):
    assert tokenize(caption) == CASES[caption]


@given(st.lists(st.sampled_from([*PIECES, "dog ", "dog. ", "dog, ", "cannot ", "gonna. "])))
def test_the_shortcut_for_ordinary_words_changes_nothing(pieces):
    caption = "".join(pieces)
    quick = tokenize(caption)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tokenizer, "ORDINARY", re.compile(""))
        assert tokenize(caption) == quick


@given(st.text(st.characters()))
def test_any_text_gives_one_line(text):
    line = tokenize(text)
    assert len(line.splitlines()) <= 1
    assert not line or all(line.split(" "))


def differences(captions):
    # Each is followed by itself, as `tokenize` supposes.
    expected = stanford_tokens({row: [caption] * 2 for row, caption in enumerate(captions)})
    return [c for row, c in enumerate(captions) if tokenize(c) != expected[row][0]]


@pytest.mark.slow
def test_invented_text_tokenizes_as_stanfords():
    draw = random.Random(0)
    noise = ["z " + "".join(draw.choices(PIECES, k=draw.randint(1, 12))) for _ in range(10_000)]
    assert differences([*CASES, *noise]) == []


@pytest.mark.slow
def test_news_captions_tokenize_as_stanfords(real_data):
    with (real_data / "openevents" / "event_captions.csv").open(encoding="utf-8") as file:
        captions = [row["query_text"] for row in csv.DictReader(file)]
    expected = stanford_tokens({row: [caption] for row, caption in enumerate(captions)})
    assert len(captions) == 2000
    assert [c for row, c in enumerate(captions) if [tokenize(c)] != expected[row]] == []
