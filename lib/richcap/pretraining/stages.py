"""Phase 1's two stages: teach the Q-Former to see, then teach it to speak to the language model."""

from collections.abc import Callable
from functools import partial

import torch
import transformers

from richcap.data import Record
from richcap.files import write_json
from richcap.losses import mle_loss
from richcap.models.bridge import Bridge, BridgedCaptioner, assemble, save_bridge
from richcap.models.decoding import Decoding, write_captions
from richcap.models.hub import find_model, load_weights, quietly
from richcap.pretraining.bert import start_from_bert
from richcap.pretraining.objectives import ThreeObjectives
from richcap.pretraining.qformer import QFormer
from richcap.pretraining.retrieval import text_to_image_recall
from richcap.pretraining.settings import PretrainingSettings
from richcap.processes import is_main
from richcap.runs import Run
from richcap.training import room
from richcap.training.checkpoint import History
from richcap.training.leaks import note_training_photos
from richcap.training.loop import train
from richcap.training.objective import CaptionObjective, examples_of
from richcap.training.schedule import Schedule

Splits = dict[str, list[Record]]


def build(run: Run, bridge: Bridge, settings: PretrainingSettings, splits: Splits) -> None:
    note_training_photos(run, splits, earlier=[])
    for part in (bridge.vision, bridge.language):
        room.check_model_fits(part, settings.precision)
    torch.manual_seed(settings.seed)
    captioner = assemble(bridge, settings.precision)
    learn_to_speak = _get_ready_to_speak(captioner, settings, splits, run)

    qformer = _new_qformer(captioner, settings)
    history = _learn_to_see(qformer, captioner, settings, splits, run)
    scores = text_to_image_recall(qformer, captioner.features, splits["test"])
    # The text branch and the heads have done their job. The queries' path moves into the BLIP-2.
    for name, weight in captioner.bridge_weights().items():
        if not name.startswith("language_projection"):
            weight.data.copy_(qformer.get_parameter(name))
    del qformer
    projection = learn_to_speak()

    shown = splits["test"][:6]
    written = write_captions(captioner, [r.path for r in shown], decoding=Decoding(max_tokens=30))
    if is_main():
        save_bridge(captioner, run.folder)
        write_json(run.folder / "history.json", history)
        write_json(run.folder / "projection_history.json", projection)
        run.save_captions({r.id: beams[0].text for r, beams in zip(shown, written, strict=True)})
        run.finish(scores)


def _new_qformer(captioner: BridgedCaptioner, settings: PretrainingSettings) -> QFormer:
    config = captioner.model.config.qformer_config
    if settings.bert == "none":
        return QFormer(config, settings.queries, captioner.tokenizer).to(captioner.device)
    files = find_model(settings.bert)
    with quietly(files):
        tokenizer = files.load(transformers.AutoTokenizer)
    qformer = QFormer(config, settings.queries, tokenizer)
    start_from_bert(qformer, load_weights(transformers.BertModel, files, add_pooling_layer=False))
    return qformer.to(captioner.device)


def _learn_to_see(
    qformer: QFormer,
    captioner: BridgedCaptioner,
    settings: PretrainingSettings,
    splits: Splits,
    run: Run,
) -> History:
    features = captioner.features
    objective = ThreeObjectives(qformer, features, settings.alpha, settings.momentum)
    room.check_checkpoints_fit(objective, run.folder)
    held_out = examples_of(splits["val"], "")[: settings.batch_size]

    def validate(_step: int) -> dict[str, float]:
        torch.manual_seed(0)  # the same captions and nearly the same negatives each time
        with torch.no_grad():
            terms = {name: float(term) for name, term in objective.terms(held_out).items()}
        return terms | text_to_image_recall(qformer, features, splits["val"])

    # No micro-batches: a photo's negatives are the rest of its batch.
    schedule = Schedule(
        settings.epochs,
        settings.batch_size,
        settings.lr,
        decay_per_epoch=0.9,
        validations=8,
        seed=settings.seed,
    )
    examples, checkpoint = examples_of(splits["train"], ""), run.folder / "unfinished-seeing.pt"
    return train(objective, examples, schedule, validate, checkpoint, expect=objective.expect)


def _get_ready_to_speak(
    captioner: BridgedCaptioner, settings: PretrainingSettings, splits: Splits, run: Run
) -> Callable[[], History]:
    """Stage 2, as a call to make later. It needs the most memory, so its checks come first."""
    for weight in captioner.bridge_weights().values():
        weight.requires_grad = True
    objective = CaptionObjective(captioner, mle_loss)
    examples = examples_of(splits["train"], captioner.default_prompt)
    sizes = settings.projection_epochs, settings.projection_batch_size
    schedule = Schedule(*sizes, settings.projection_lr, settings.micro_batch, seed=settings.seed)
    paths = [record.path for records in splits.values() for record in records]
    room.get_ready(objective, examples, paths, schedule, run.folder, settings.checkpointing)
    checkpoint = run.folder / "unfinished-speaking.pt"
    return partial(train, objective, examples, schedule, None, checkpoint, expect=objective.expect)
