import copy
from dataclasses import replace
from functools import partial

import pytest
import torch

from richcap.losses import hybrid_loss, mle_loss, random_subset
from richcap.models.adapters import add_adapter, trained_weights
from richcap.models.loading import load_captioner
from richcap.training.loop import train
from richcap.training.objective import CaptionObjective, Example
from richcap.training.schedule import Schedule

SCHEDULE = Schedule(epochs=2, batch_size=3, lr=1e-2, validations=2)  # 7 photos: 3, 3 and 1


@pytest.fixture
def examples(photos):
    """Captions of very uneven number and length, on which a mean of means goes wrong."""
    return [
        Example(path, "go", [f"photo {n} " + "with more " * (n * k) for k in range(1 + n % 3)])
        for n, path in enumerate(photos)
    ]


@pytest.fixture
def objective(tiny_folder):
    def build(loss=partial(hybrid_loss, lam=0.5)):  # noqa: B008
        captioner = load_captioner(tiny_folder("smolvlm"), "float32")
        add_adapter(captioner, rank=2)
        return CaptionObjective(captioner, loss)

    return build


def test_training_lowers_the_loss_and_leaves_frozen_weights_alone(captioner, examples):
    objective, before = CaptionObjective(captioner, mle_loss), copy.deepcopy(captioner.state_dict())
    untrained = objective(examples).item()
    train(objective, examples, SCHEDULE)
    assert objective(examples).item() < 0.9 * untrained
    changed = {name for name, w in captioner.state_dict().items() if not w.equal(before[name])}
    assert changed == set(trained_weights(captioner))
    assert not any("vis" in name for name in changed)


@pytest.mark.parametrize("micro_batch", [1, 2])
def test_accumulation_equals_one_large_batch(objective, examples, micro_batch):
    whole, split = objective(), objective()
    expected = train(whole, examples, SCHEDULE)
    history = train(split, examples, replace(SCHEDULE, micro_batch=micro_batch))
    assert [row["loss"] for row in history[1:]] == pytest.approx(
        [row["loss"] for row in expected[1:]], 1e-5
    )
    torch.testing.assert_close(trained_weights(split), trained_weights(whole), atol=1e-4, rtol=0)


def killed_at(step, objective):
    calls = iter(range(1, 100))

    def hook(_module, _inputs):
        if next(calls) == step:
            raise KeyboardInterrupt

    objective.register_forward_pre_hook(hook)
    return objective


@pytest.mark.parametrize("step", [1, 3, 4, 6])
def test_a_resumed_run_equals_an_unbroken_one(objective, examples, tmp_path, step):
    loss = partial(hybrid_loss, lam=0.5, subset=random_subset)  # so that random numbers matter
    options = {"validate": lambda step: {"score": step}, "checkpoint_seconds": 0}
    run = partial(train, examples=examples, schedule=SCHEDULE, **options)
    unbroken = objective(loss)
    expected = run(unbroken)

    with pytest.raises(KeyboardInterrupt):
        run(killed_at(step, objective(loss)), checkpoint=tmp_path / "state.pt")
    resumed = killed_at(8 - step, objective(loss))  # one step more than is left
    assert run(resumed, checkpoint=tmp_path / "state.pt") == expected
    torch.testing.assert_close(trained_weights(resumed), trained_weights(unbroken), atol=0, rtol=0)
    assert [row["step"] for row in expected if "score" in row] == [0, 3, 6]


def test_a_cut_checkpoint_starts_the_run_again(objective, examples, tmp_path, capsys):
    path = tmp_path / "state.pt"
    expected = train(objective(), examples, SCHEDULE, checkpoint=path, checkpoint_seconds=0)
    path.write_bytes(path.read_bytes()[:5000])
    assert train(objective(), examples, SCHEDULE, checkpoint=path) == expected
    assert "is damaged" in capsys.readouterr().out


@pytest.mark.parametrize(
    "broken", [lambda z, y: mle_loss(z, y) / 0, lambda z, y: (0 * mle_loss(z, y)).sqrt()]
)
def test_a_non_finite_loss_or_gradient_stops_before_it_reaches_the_weights(
    objective, examples, broken
):
    model = objective(broken)
    with pytest.raises(FloatingPointError, match="stopped at step 1.*not finite"):
        train(model, examples, SCHEDULE)
    assert all(weight.isfinite().all() for weight in model.parameters())


def test_gradients_are_clipped(objective, examples):
    def movement(clip):
        model = objective()
        train(model, examples, Schedule(1, 7, lr=1e-2, clip=clip))
        return sum(w.abs().sum() for name, w in model.named_parameters() if "lora_B" in name)

    # Adam undoes any scaling of the gradient until it sinks below Adam's epsilon.
    assert movement(clip=1e-10) < 0.01 * movement(clip=1.0)


def test_lora_plus_moves_the_b_matrices_faster(objective, examples):
    model = objective()
    train(model, examples, Schedule(1, 7, lr=1e-3, lora_b_ratio=8))
    steps = [w.abs().max().item() for name, w in model.named_parameters() if "lora_B" in name]
    assert max(steps) == pytest.approx(8e-3, rel=1e-3)  # Adam's first step is the learning rate


def test_each_epoch_takes_every_example_once_in_a_new_order():
    first, second = (
        sum((SCHEDULE.batch_at(s, 7) for s in steps), []) for steps in ([0, 1, 2], [3, 4, 5])
    )
    assert sorted(first) == sorted(second) == list(range(7))
    assert first != second


def test_the_learning_rate_warms_up_and_then_decays():
    cosine = Schedule(epochs=2, batch_size=1, lr=1.0, warmup=0.2)
    assert [cosine.lr_at(step, 10) for step in (0, 3, 4, 12)] == pytest.approx([0.25, 1, 1, 0.5])
    stepped = replace(cosine, decay_per_epoch=0.9)
    assert [stepped.lr_at(step, 10) for step in (9, 10)] == [1.0, 0.9]
