from random import Random

import pandas as pd
import pytest
import torch
from PIL import Image

from richcap.cian import edits, index, keypoints, read_archive, retrieval, trials
from richcap.cian.alignment import MATCH, agreement, find_landmarks
from richcap.cian.article_vectors import MOST_PIECES, pieces
from richcap.cian.index import ImageIndex
from richcap.cian.retrieval import Retrieved, Retriever
from richcap.cian.settings import CianSettings
from richcap.cian.shares import summarise
from support.archives import ColourEncoder, picture, save_archive


@pytest.fixture(scope="module")
def retriever(tmp_path_factory):
    """Six red pictures, which the encoder cannot tell apart, and some trouble."""
    pictures = {str(n): picture(n, colour="red") for n in range(6)} | {
        "twin": picture(0, colour="red")
    }
    articles = {f"a{name}": {"images": [name], "content": "blue"} for name in pictures}
    articles["a4"] |= {"title": "red"}
    articles["a5"] |= {"title": "blue", "content": "red " * 50_000}
    articles |= {"odd": {"images": ["gone", "broken"]}, "none": {"content": "red"}}
    folder = save_archive(tmp_path_factory.mktemp("archive"), articles, pictures)
    (folder / "database_images" / "broken.jpg").write_bytes(b"not a picture")
    return Retriever(read_archive(folder), [ColourEncoder(), ColourEncoder()])


def ask(retriever, image, tmp_path):
    image.save(path := tmp_path / "query.png")
    return retriever.verify([path], retriever.search([path]))[0]


@pytest.mark.parametrize("edit", edits.TUNING_EDITS)  # passing on the test edits would tune on them
def test_an_edited_copy_is_found(retriever, edit, tmp_path):
    result = ask(retriever, edit(picture(3, colour="red"), Random(0)), tmp_path)
    assert (result.article_id, result.image_id) == ("a3", "3")
    assert sorted(result.article_ids) == ["a0", "a1", "a2", "a3", "a4", "a5", "atwin"]


@pytest.mark.parametrize(
    "image", [picture(99), Image.new("RGB", (1, 1)), Image.new("RGB", (3000, 2), "white")]
)
def test_a_photo_that_is_not_there_gets_no_match_but_still_a_ranking(retriever, image, tmp_path):
    result = ask(retriever, image, tmp_path)
    assert result.article_id is None and len(result.article_ids) == 7


@pytest.mark.parametrize("by", ["keypoints", "cleaned views"])
def test_a_source_that_is_on_no_shortlist_is_still_found(retriever, by, monkeypatch, tmp_path):
    monkeypatch.setenv("RICHCAP_CACHE", str(tmp_path))  # or the other way's answer is remembered
    if by == "keypoints":
        monkeypatch.setattr(retrieval, "SECOND_LOOK", 1)
        monkeypatch.setattr(retrieval.Check, "cleaned", lambda check: [])
    else:
        monkeypatch.setattr(retrieval, "MOST_IMAGES", 0)
    blinded = Retrieved(["a1"], "1", 0.9, nearest=[("1", 0.9)])
    (result,) = retriever.verify([retriever.archive.image_paths["3"]], [blinded])
    assert (result.image_id, result.article_ids) == ("3", ["a3", "a1"])


def test_keypoints_vote_alike_in_blocks_and_for_several_queries_at_once(retriever, monkeypatch):
    vote = keypoints.KeypointVote([retriever.archive.image_paths[str(n)] for n in range(6)])
    pictures = [edits.crop(picture(n, colour="red"), Random(n)) for n in (5, 0, 3)]
    queries = [[find_landmarks(image)] for image in pictures]
    alone = [vote.top([views], 3)[0] for views in queries]
    assert [rows[0] for rows in alone] == [5, 0, 3]
    monkeypatch.setattr(keypoints, "IMAGES_AT_ONCE", 4)
    blank = [find_landmarks(Image.new("RGB", (50, 50)))]
    assert vote.top([blank, *queries], 3)[1:] == alone
    assert len(vote.top([blank], 3)[0]) == 3


def test_a_check_is_remembered_until_its_query_or_the_archive_changes(tmp_path, monkeypatch):
    save_archive(tmp_path, {"a": {"images": ["0", "1"]}}, {"0": picture(0), "1": picture(1)})

    def match(image):
        retriever = Retriever(read_archive(tmp_path), [ColourEncoder()])
        return ask(retriever, image, tmp_path)

    first = match(picture(0))
    with monkeypatch.context() as patch:
        patch.setattr(retrieval, "Check", None)
        assert match(picture(0)) == first and first.image_id == "0"
    assert match(picture(1)).image_id == "1"
    picture(2).save(tmp_path / "database_images" / "0.jpg")
    assert match(picture(0)).image_id is None


def test_a_shared_headline_or_subject_is_not_a_copy():
    one, other = (edits.headline(picture(n), Random(1)) for n in (1, 2))
    assert agreement(find_landmarks(one), find_landmarks(other)) < MATCH
    one, other = (picture(n, "rocket", "red") for n in (1, 2))
    assert agreement(find_landmarks(one), find_landmarks(other)) < MATCH


def test_unreadable_images_are_counted_and_match_nothing(retriever, tmp_path):
    paths = [tmp_path / "gone.jpg"]
    (result,) = retriever.verify(paths, retriever.search(paths))
    assert (result.article_id, result.article_ids) == (None, [])
    assert retriever.rerank_by_text(paths, [result], 5, 0.5) == [result]
    assert {path.name for path in retriever.unreadable} == {"broken.jpg", "gone.jpg"}


def test_the_papers_reranking_weighs_title_against_body(retriever):
    paths = [retriever.archive.image_paths["1"]]
    nearest = retriever.search(paths)
    assert retriever.rerank_by_text(paths, nearest, 7, title_weight=1)[0].article_id == "a4"
    assert retriever.rerank_by_text(paths, nearest, 7, title_weight=0)[0].article_id == "a5"
    assert retriever.rerank_by_text(paths, nearest, 1, 0.5)[0].article_id == "a1"
    assert len(pieces("word " * 50_000)) == MOST_PIECES


def test_an_identical_image_counts_as_right_and_is_hidden_with_its_source(retriever):
    (trial,) = trials.edited_trials(retriever, ["0"], [edits.mirror], 1, seed=0)
    assert (trial.copies, trial.right) == ({"0", "twin"}, {"a0", "atwin"})
    paths, hidden = [trial.path] * 2, [{"0"}, trial.copies]
    results = retriever.verify(paths, retriever.search(paths, hidden), hidden)
    table = trials.outcomes([trial, trial], results)
    assert table[["recall_1", "kept", "no_match"]].to_numpy().tolist() == [[1, 1, 0], [0, 0, 1]]


def test_the_index_resumes_grows_and_follows_a_changed_file(tmp_path, monkeypatch):
    monkeypatch.setenv("RICHCAP_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(index, "SHARD", 2)
    paths = [tmp_path / f"{n}.png" for n in range(5)]
    for n in (0, 1, 2, 4):
        picture(n).save(paths[n])

    def stop(path, error):
        raise KeyboardInterrupt

    def encoded():
        encoder = ColourEncoder()
        vectors = ImageIndex(encoder).vectors(paths[::-1], stop)
        assert torch.equal(vectors, ColourEncoder().embed_images(paths[::-1]))
        return {int(path.stem) for path in encoder.seen}

    with pytest.raises(KeyboardInterrupt):
        ImageIndex(ColourEncoder()).vectors(paths, stop)
    (first_shard,) = (tmp_path / "cache").rglob("*.safetensors")
    picture(3).save(paths[3])
    assert (encoded(), encoded()) == ({2, 3, 4}, set())
    picture(7).save(paths[4])
    assert encoded() == {4}
    first_shard.write_bytes(first_shard.read_bytes()[:-9])
    assert encoded() == {0, 1}


def test_an_interval_allows_for_copies_that_fail_together():
    rows = pd.DataFrame({"query": range(200), "photo": [n // 20 for n in range(200)], "all": "x"})
    rows = rows.assign(hit=rows["photo"] < 5, sure=1.0)
    by_photo, never_fails = summarise(rows, ["all"], ["hit", "sure"], "photo").itertuples()
    (by_query,) = summarise(rows, ["all"], ["hit"], "query").itertuples()
    assert (by_photo.value, by_photo.n, by_photo.units) == (0.5, 200, 10)
    assert by_photo.low < 0.3 < 0.4 < by_query.low
    assert never_fails.low == pytest.approx(0.981, abs=0.001)


@pytest.mark.slow
def test_real_encoders_on_the_toy():
    settings = CianSettings.create()
    archive = settings.load_archive()
    examples, stranger = archive.split("test"), archive.queries[-1]
    results = settings.retrieve(archive, [*(example.path for example in examples), stranger.path])
    assert [r.article_id for r in results] == [*(e.article_id for e in examples), None]
