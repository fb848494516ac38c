import pickle

import numpy as np
import pytest
import torch

from richcap.metrics import (
    Pool,
    compare,
    image_pool,
    image_text,
    mine_pool,
    perplexity,
    pools,
    score_images,
    score_perplexity,
)
from support.scoring import Compass


@pytest.fixture
def photos(tmp_path, monkeypatch):
    for module in (image_text, pools):
        monkeypatch.setattr(module, "BLOCK", 2)

    def make(**angles):
        for id, angle in angles.items():
            (tmp_path / id).write_text(str(angle))
        return {id: tmp_path / id for id in angles}

    return make


def test_recall_by_hand(photos):
    images = photos(a=0, b=20, c=40, d=60, e=80, f=100)
    candidates = {"f": "0", "e": "0", "d": "75", "c": "41", "b": "20", "a": "5"}
    scores = score_images(candidates, images, Compass())
    assert list(scores.per_image["recall_1"]) == [0, 0, 0, 1, 1, 1]
    assert list(scores.per_image["recall_5"]) == [0, 1, 1, 1, 1, 1]
    assert list(scores.corpus) == ["recall_1", "recall_5", "image_text_score"]


def test_ties_and_empty_captions_earn_nothing(photos):
    scores = score_images({"a": "90", "b": "90", "c": ""}, photos(a=90, b=90, c=0), Compass())
    assert scores.corpus["recall_1"] == 0
    assert (scores.per_image.loc["c"] == 0).all()


def test_clip_scores_by_hand(photos):
    clip = Compass()
    clip.is_openai_clip_b32 = True
    references = {"a": ["150", "60"], "b": ["180"]}
    scores = score_images({"a": "60", "b": "180"}, photos(a=0, b=10), clip, references).per_image
    np.testing.assert_allclose(scores["clip_score"], [1.25, 0], atol=1e-6)
    np.testing.assert_allclose(scores["ref_clip_score"], [2 * 1.25 / 2.25, 0], atol=1e-6)
    assert clip.texts[:2] == ["60", "180"]  # retrieval has no prefix
    assert clip.texts[2:] == [f"A photo depicts {angle}" for angle in (60, 180, 150, 60, 180)]


def test_a_mined_pool_is_harder_and_is_signed(photos):
    images, candidates = photos(a=0, b=90), {"a": "8", "b": "90"}
    pool = mine_pool(images, images | photos(near=10, far=200, close=100), Compass(), neighbours=1)
    assert pool.ids == ["near", "close"]
    easy, hard = (score_images(candidates, images, Compass(), pool=p) for p in (None, pool))
    assert (easy.corpus["recall_1"], hard.corpus["recall_1"]) == (1, 0.5)
    with pytest.raises(ValueError, match="pool_size:2.*richcap-mined.*pool_size:4"):
        compare(easy, hard)


def test_a_supplied_pool_counts_the_scored_images_once(photos, tmp_path):
    images = photos(a=0, b=90)
    features = 7 * Compass().point([0, 90, 45]).numpy().astype(np.float16)
    np.savez(tmp_path / "pool.npz", features=features, ids=["a", "b", "c"], encoder="compass")
    Pool.load(tmp_path / "pool.npz").save(tmp_path / "again")
    scores = score_images(
        {"a": "0", "b": "50"}, images, Compass(), pool=Pool.load(tmp_path / "again")
    )
    assert list(scores.per_image["recall_1"]) == [1, 0]
    assert "pool_size:3" in scores.signature["recall_1"]
    assert Pool("supplied", "compass", ["a", "b", "c"], -features).settings not in str(
        scores.signature
    )
    assert Pool.load(tmp_path / "pool.npz").settings in scores.signature["recall_1"]


@pytest.mark.parametrize(
    ("encoder", "ids", "angles", "message"),
    [
        ("other", ["c", "d"], [5, 6], "from other"),
        ("compass", ["a", "b"], [90, 0], "features unlike theirs"),
        ("compass", ["a.jpg", "b.jpg"], [0, 90], "under other ids"),
        ("compass", ["c"], [5, 6], "a row of features per id"),
        ("compass", ["c"], ["nan"], "NaN"),
    ],
)
def test_a_pool_that_would_give_a_wrong_number_is_refused(photos, encoder, ids, angles, message):
    with pytest.raises(ValueError, match=message):
        pool = Pool("mine", encoder, ids, Compass().point(angles).numpy())
        score_images({"a": "0", "b": "90"}, photos(a=0, b=90), Compass(), pool=pool)


def test_a_pool_of_only_the_scored_images_changes_no_score(photos):
    arguments = {"a": "0", "b": "10"}, photos(a=0, b=90), Compass()
    pooled = score_images(*arguments, pool=image_pool(arguments[1], Compass()))
    assert pooled.corpus == score_images(*arguments).corpus


def test_pickles_are_not_opened(tmp_path):
    (tmp_path / "pool.pkl").write_bytes(pickle.dumps({"a": [1.0]}))
    np.savez(tmp_path / "pool.npz", features=np.ones((1, 2)), ids=np.array([{}]), encoder="compass")
    for name in ("pool.pkl", "pool.npz"):
        with pytest.raises(ValueError, match="convert a pickle"):
            Pool.load(tmp_path / name)


def plain_perplexity(folder, caption):
    from transformers import AutoModelForCausalLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder)
    ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer(caption)["input_ids"]]])
    return AutoModelForCausalLM.from_pretrained(folder)(ids, labels=ids).loss.exp().item()


def test_batched_perplexity_equals_the_plain_one(tmp_path, monkeypatch):
    from transformers import GPT2Config, GPT2LMHeadModel, GPT2Tokenizer

    vocabulary = {token: id for id, token in enumerate([*"abcĠ", "<|endoftext|>"])}
    GPT2Tokenizer(vocab=vocabulary, merges=[]).save_pretrained(tmp_path)
    sizes = {"vocab_size": 5, "n_positions": 16, "n_embd": 8, "n_layer": 1, "n_head": 1}
    torch.manual_seed(0)
    GPT2LMHeadModel(GPT2Config(**sizes, initializer_range=0.5)).save_pretrained(tmp_path)
    monkeypatch.setattr(perplexity, "BATCH_TOKENS", 12)

    candidates = {1: "ab cab", 2: "c", 3: "abc abc a", 4: "ba", 5: "c"}
    expected = [plain_perplexity(tmp_path, caption) for caption in candidates.values()]
    scores = score_perplexity(candidates | {6: " "}, tmp_path)
    np.testing.assert_allclose(scores.per_image["perplexity"], [*expected, np.nan], rtol=1e-5)
    assert scores.corpus["perplexity"] == pytest.approx(np.mean(expected), rel=1e-5)
    with pytest.raises(ValueError, match="16 tokens at most.*ids 7"):
        score_perplexity({7: "a" * 17}, tmp_path)


@pytest.mark.slow
def test_gpt2_perplexity_equals_the_plain_one():
    from richcap.models.hub import find_model

    candidates = {1: "a man riding a wave on a surfboard", 2: "wave a on man riding"}
    folder = find_model(perplexity.GPT2).folder
    expected = [plain_perplexity(folder, caption) for caption in candidates.values()]
    np.testing.assert_allclose(score_perplexity(candidates).per_image["perplexity"], expected, 1e-3)
    assert expected[0] < expected[1]
