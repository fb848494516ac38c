"""Seeded properties of packing, the readers and the gallery parser.

Those of the losses are in test_losses.py, and the tokenizer's in metrics/test_tokenizer.py.
"""

import csv
import json
import unicodedata
from functools import partial

import pytest
import torch
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from richcap.cian import gallery_captions, remove_galleries
from richcap.data import DataError, read_captions, read_objects, read_results
from richcap.losses import hybrid_loss
from richcap.models.adapters import trained_weights
from richcap.training.objective import CaptionObjective, Example
from support.plain import library_loss

sharing_fixtures = partial(settings, suppress_health_check=list(HealthCheck))


def phrases(words, most):
    return st.lists(st.sampled_from(words), min_size=1, max_size=most).map(" ".join)


# Few words, so that captions often begin alike, or are equal.
SHORT = phrases(["a", "dog", "do", "é"], 4)
IMAGES = st.tuples(st.integers(0, 6), SHORT, st.lists(SHORT, min_size=1, max_size=5))


@pytest.mark.slow
@sharing_fixtures(max_examples=25)
@given(st.lists(IMAGES, min_size=1, max_size=4), st.sampled_from([0, 0.3, 1]))
def test_any_packed_batch_has_the_plain_loss_and_gradients(captioner, photos, images, lam):
    examples = [Example(photos[number], prompt, captions) for number, prompt, captions in images]
    loss, weights = partial(hybrid_loss, lam=lam), list(trained_weights(captioner).values())
    packed = CaptionObjective(captioner, loss)(examples)
    plain = library_loss(captioner, examples, loss)
    torch.testing.assert_close(packed, plain, atol=1e-4, rtol=1e-4)
    ours, theirs = (
        torch.cat([part.flatten() for part in torch.autograd.grad(value, weights)])
        for value in (packed, plain)
    )
    assert (ours - theirs).norm() <= 1e-2 * theirs.norm()  # a ReLU near 0 may fall either way


LETTERS = st.sampled_from(
    [*"ab Z9,;\t\"'\\/{}[]#=|\n.é“中🐕", "e\N{COMBINING ACUTE ACCENT}", "null"]
)
CAPTIONS = st.lists(LETTERS, max_size=8).map(lambda letters: f"A{''.join(letters)}z")
IDS = st.sampled_from(["7", "007", "42", "1e3", "NA", "a b.jpg", "é,1.png", "1.50"])


def save_rows(folder, rows, form):
    named = [{"image_id": id, "caption": caption} for id, caption in rows]
    path = folder / f"saved.{form if form.startswith('json') else 'csv'}"
    with path.open("w", encoding="utf-8-sig" if form == ";" else "utf-8", newline="") as file:
        if form == "json":
            json.dump(named, file)
        elif form == "jsonl":
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in named)
        else:
            csv.writer(file, delimiter=form).writerows([["image_id", "caption"], *rows])
    return path


@sharing_fixtures()
@given(
    st.lists(st.tuples(IDS, CAPTIONS), min_size=1, max_size=6),
    st.sampled_from(["json", "jsonl", ",", ";", "\t"]),
)
def test_what_was_saved_is_read_back_in_every_form(tmp_path, rows, form):
    expected = {}
    for id, caption in rows:
        expected.setdefault(id, []).append(unicodedata.normalize("NFC", caption))
    records = read_captions(save_rows(tmp_path, rows, form))
    assert {record.id: list(record.captions) for record in records} == expected
    results = read_results(save_rows(tmp_path, dict(rows).items(), form))
    assert results == {id: captions[-1] for id, captions in expected.items()}


KEYS = ["images", "annotations", "categories", "id", "image_id", "caption", "file_name", "split"]
KEYS += ["sentences", "raw", "name", "category_id", "height", "width", "1"]
ATOMS = st.sampled_from([None, True, 1, -1, 1.5, "1", "", "a.jpg", "test", "\0", [], {}])
ROWS = st.dictionaries(st.sampled_from(KEYS[3:]), ATOMS, min_size=1, max_size=7)
DOCUMENTS = st.lists(ROWS | ATOMS, max_size=2) | st.dictionaries(
    st.sampled_from([*KEYS[:3], "1"]), st.lists(ROWS, max_size=2) | ATOMS
)
TABLES = st.lists(st.sampled_from([*KEYS[3:8], *',,;\t\n\n"#1é\0']), max_size=20).map("".join)


@sharing_fixtures()
@given(DOCUMENTS.map(json.dumps), TABLES)
def test_any_file_is_read_or_refused_by_name(tmp_path, document, table):
    for name, text in {"any.json": document, "instances.json": document, "any.csv": table}.items():
        (tmp_path / name).write_text(text, encoding="utf-8")
        for read in (read_captions, read_results, partial(read_objects, ids=["1"])):
            try:
                assert read(tmp_path / name)
            except DataError as error:
                assert name in str(error)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("objects.json", {"1": "dog"}, "must be a list"),
        ("objects.json", {"1": [None]}, "must be text"),
        ("objects.json", {"1": [], "coco_1": ["dog"]}, "two spellings"),
        ("instances.json", {"images": [{"id": 1, "height": "n/a"}]}, "wrong kind"),
        ("instances.json", {"images": [{"id": 1, "height": 2, "width": 2}]}, "no annotations"),
    ],
)
def test_objects_that_would_give_a_wrong_chair_score_are_refused(name, content, cause, tmp_path):
    (tmp_path / name).write_text(json.dumps(content))
    with pytest.raises(DataError, match=f"{name}.*{cause}"):
        read_objects(tmp_path / name, ["1"])


SENTENCES = phrases(["the", "a", "an", "boat", "boats", "waves"], 4).map(str.capitalize)
SLIDES = st.lists(SENTENCES.map("{}.".format), min_size=1, max_size=12)


@given(st.lists(st.tuples(SENTENCES, SLIDES, SENTENCES), max_size=3))
def test_galleries_come_apart_into_their_captions_and_the_articles_text(galleries):
    content, own = "Before.", ["Before."]
    for title, captions, after in galleries:
        for number, caption in enumerate(captions, start=1):
            content += f" Photos: {title} race{caption}Hide Caption {number} of {len(captions)}"
        content += f"{after}."
        own.append(f"{after}.")
    assert gallery_captions(content) == [text for _, captions, _ in galleries for text in captions]
    assert remove_galleries(content) == "\n".join(own)


SCRAPS = [
    "Photos:",
    "Photos: ",
    "Hide Caption 1 of 2",
    "Hide Caption 2 of 2",
    "Hide Caption 1 of 1",
]


@given(st.lists(st.sampled_from([*SCRAPS, " ", "\n", "Boats", "sail.", "5", "– "])).map("".join))
def test_the_gallery_parser_invents_nothing_in_any_text(content):
    def is_drawn_from_content(text):
        letters = iter(content)
        return all(letter in letters for letter in "".join(text.split()))

    captions, rest = gallery_captions(content), remove_galleries(content)
    assert is_drawn_from_content("".join(captions)) and is_drawn_from_content(rest)
    assert len(captions) <= content.count("Hide Caption") and "Hide Caption" not in rest
