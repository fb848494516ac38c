"""The narrative stage's training: LoRA+ on the shared loop, then a merge that is checked."""

from collections.abc import Sequence

import torch

from richcap.cian.narration.settings import CaptionSettings
from richcap.files import write_json
from richcap.losses import mle_loss
from richcap.models.adapters import add_adapter, merge_adapter, save_adapter
from richcap.models.captioner import Captioner
from richcap.models.decoding import Decoding, write_captions
from richcap.runs import Run
from richcap.training import room
from richcap.training.loop import train
from richcap.training.objective import CaptionObjective, Example
from richcap.training.schedule import Schedule

MOST_MERGE_ERROR = 0.1  # as a share of what the adapter changes
PROBES = 8  # photos that a merge is checked on


def build(
    run: Run,
    captioner: Captioner,
    examples: Sequence[Example],
    held_out: dict[str, Example],
    schedule: Schedule,
    settings: CaptionSettings,
) -> None:
    objective, watched = CaptionObjective(captioner, mle_loss), list(held_out.values())
    probes = [*watched, *examples][:PROBES]
    before = _losses(objective, probes)

    def validate(step: int) -> dict[str, float]:
        return {"val_loss": float(_losses(objective, watched).mean())} if watched else {}

    add_adapter(captioner, settings.rank, layers=None, seed=schedule.seed)
    photos = [example.path for example in [*examples, *watched]]
    room.get_ready(objective, examples, photos, schedule, run.folder, settings.checkpointing)
    checkpoint = run.folder / "unfinished-training.pt"
    history = train(objective, examples, schedule, validate, checkpoint, expect=objective.expect)
    write_json(run.folder / "history.json", history)
    save_adapter(captioner, run.adapter)

    # A few validation captions, to show what was learnt.
    shown = dict(list(held_out.items())[:PROBES])
    paths, prompts = [e.path for e in shown.values()], [e.prompt for e in shown.values()]
    written = write_captions(captioner, paths, prompts, Decoding(beams=1))
    run.save_captions({id: best.text for id, (best,) in zip(shown, written, strict=True)})

    run.finish(history[-1] | _try_merging(objective, probes, before))


def _try_merging(
    objective: CaptionObjective, probes: Sequence[Example], before: torch.Tensor
) -> dict[str, float]:
    """bfloat16 keeps 8 bits of a weight, so a merge can round a small update away in silence."""
    apart = _losses(objective, probes)
    merge_adapter(objective.captioner)
    merged = _losses(objective, probes)
    effect, error = (float((losses - apart).abs().mean()) for losses in (before, merged))
    survives = error < MOST_MERGE_ERROR * effect
    if not survives:
        print(
            f"The adapter moves the loss by {effect:.2g}, and merging it would move the loss by "
            f"{error:.2g}. It stays beside the weights, which is slower but exact."
        )
    return {"adapter_effect": effect, "merge_error": error, "merged": float(survives)}


@torch.no_grad()
def _losses(objective: CaptionObjective, examples: Sequence[Example]) -> torch.Tensor:
    return torch.tensor([float(objective([example])) for example in examples])
