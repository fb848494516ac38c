import copy

import pytest
import torch
import transformers

from richcap.losses import IGNORE
from richcap.models.cache import FeatureCache
from richcap.models.loading import load_captioner
from richcap.pretraining.bert import start_from_bert
from richcap.pretraining.masks import contrast_mask, generation_mask, matching_mask
from richcap.pretraining.objectives import ThreeObjectives, contrast_loss, hard_negatives
from richcap.pretraining.qformer import QFormer
from richcap.training.loop import train
from richcap.training.objective import Example
from richcap.training.schedule import Schedule
from support.tiny_models import LAYERS, WIDE, byte_tokenizer


@pytest.fixture
def model():
    torch.manual_seed(0)
    config = transformers.Blip2QFormerConfig(**LAYERS, **WIDE, encoder_hidden_size=32)
    return QFormer(config, queries=3, tokenizer=byte_tokenizer([])).eval()


def influence(model, mask):
    """(outputs, inputs): does changing the image (input 0) or a token change an output?"""
    features, texts = torch.randn(1, 5, 32), model.token_ids(["abc"])
    inputs = [(torch.randn(1, 5, 32), texts)]
    inputs += [(features, texts.index_fill(1, torch.tensor(place), 9)) for place in range(4)]
    usual, *changed = (torch.cat(model.read(*x, mask), 1)[0] for x in [(features, texts), *inputs])
    return torch.stack([(each != usual).any(dim=1) for each in changed], dim=1)


QUERIES, TEXT, IMAGE, TOKENS = slice(0, 3), slice(3, None), 0, slice(1, None)


def test_under_the_contrast_mask_neither_side_sees_the_other(model):
    moved = influence(model, contrast_mask)
    assert moved[QUERIES, IMAGE].all() and moved[TEXT, TOKENS].all()
    assert not moved[QUERIES, TOKENS].any() and not moved[TEXT, IMAGE].any()


def test_under_the_matching_mask_everything_sees_everything(model):
    assert influence(model, matching_mask).all()


def test_under_the_generation_mask_a_word_sees_the_image_and_not_the_future(model):
    moved = influence(model, generation_mask)
    assert moved[:, IMAGE].all() and not moved[QUERIES, TOKENS].any()
    assert moved[TEXT, TOKENS].equal(torch.ones(5, 4, dtype=torch.bool).tril(-1))


def test_a_words_logits_never_depend_on_that_word(model):
    features = torch.randn(1, 5, 32).expand(2, -1, -1)
    first, second = model.word_logits(features, model.token_ids(["abcd", "abXd"]))
    assert torch.isclose(first, second, atol=1e-5).all(dim=1).tolist() == [1, 1, 1, 0, 0]


def test_reading_each_side_alone_equals_reading_both_under_the_contrast_mask(model):
    features, texts = torch.randn(2, 5, 32), model.token_ids(["a", "a longer one"])
    queries, text = model.read(features, texts, contrast_mask)
    torch.testing.assert_close(model.read(features, None, contrast_mask)[0], queries)
    torch.testing.assert_close(model.read(None, texts, contrast_mask)[1], text)


def test_padding_changes_nothing(model):
    features, texts = torch.randn(1, 5, 32), model.token_ids(["abc"])
    padded = torch.nn.functional.pad(texts, (0, 4), value=IGNORE)
    torch.testing.assert_close(
        model.match_logits(features, padded), model.match_logits(features, texts)
    )
    torch.testing.assert_close(
        model.similarity(features, padded), model.similarity(features, texts)
    )


def test_the_text_branch_starts_as_bert(model):
    tokenizer = model.tokenizer
    tokenizer.cls_token, tokenizer.sep_token = "<pad>", "Z"
    config = transformers.BertConfig(**LAYERS, **WIDE, vocab_size=len(tokenizer))
    bert = transformers.BertModel(config).eval()
    start_from_bert(model, bert)
    expected = bert(tokenizer("<pad>a dogZ", return_tensors="pt").input_ids).last_hidden_state
    torch.testing.assert_close(
        model.read(None, model.token_ids(["a dog"]), contrast_mask)[1], expected
    )


def test_contrast_is_blips_mix_of_the_pairs_and_the_teacher():
    torch.manual_seed(0)
    logits, teacher = torch.randn(2, 4, 4)
    entropy = torch.nn.functional.cross_entropy
    pairs = sum(entropy(z, torch.arange(4)) for z in (logits, logits.T)) / 2
    taught = (entropy(logits, teacher.softmax(1)) + entropy(logits.T, teacher.T.softmax(1))) / 2
    torch.testing.assert_close(
        contrast_loss(logits, teacher, torch.eye(4), 0.4), 0.6 * pairs + 0.4 * taught
    )


def test_a_hard_negative_is_the_confusable_one_and_never_the_true_one():
    logits = torch.tensor([[99.0, 0, 50], [50, 99, 0], [0, 50, 99]])
    assert hard_negatives(logits).tolist() == [2, 0, 1]


def test_the_teacher_trails_the_model_and_resumes_with_it(model, tiny_folder, photos, tmp_path):
    features = FeatureCache(load_captioner(tiny_folder("blip2"), "float32"))
    examples = [Example(path, "", [f"photo {n}", "x" * n]) for n, path in enumerate(photos)]
    unbroken, broken, resumed = (
        ThreeObjectives(copy.deepcopy(model), features, 0.4, 0.5) for _ in range(3)
    )
    schedule = Schedule(epochs=2, batch_size=3, lr=1e-2)  # each epoch ends on a lone photo
    expected = train(unbroken, examples, schedule)
    start, teacher, end = (m.query_tokens for m in (model, unbroken.teacher, unbroken.model))
    assert 0 < (teacher - start).norm() < (end - start).norm()

    def stop(step):
        return {} if step < 3 else 1 / 0

    options = {"checkpoint": tmp_path / "state.pt", "checkpoint_seconds": 0}
    with pytest.raises(ZeroDivisionError):
        train(broken, examples, schedule, stop, **options)
    history = train(resumed, examples, schedule, **options)
    assert [row["loss"] for row in history[1:]] == pytest.approx(
        [row["loss"] for row in expected[1:]], 1e-6
    )


@pytest.mark.whole
def test_each_of_the_three_objectives_can_be_learned(model, tiny_folder, photos):
    features = FeatureCache(load_captioner(tiny_folder("blip2"), "float32"))
    examples = [
        Example(path, "", [letter * 2]) for path, letter in zip(photos, "abcd", strict=False)
    ]
    objective = ThreeObjectives(model, features, alpha=0.4, momentum=0.5)
    train(objective, examples, Schedule(epochs=150, batch_size=4, lr=5e-3))
    # Blind guesses give 1.39 for contrast, 0.64 for matching and 0.46 for generation.
    assert max(term.item() for term in objective.terms(examples).values()) < 0.2
