"""Which of torch's operations training and a small search spend their time in."""

import time
from collections import Counter
from collections.abc import Callable
from functools import partial

from torch.utils._python_dispatch import TorchDispatchMode

from richcap.describe.voices import committed
from richcap.losses import hybrid_loss
from richcap.models.adapters import load_adapter
from richcap.models.decoding import write_captions
from richcap.models.loading import load_captioner
from richcap.training.loop import train
from richcap.training.objective import CaptionObjective, examples_of
from richcap.training.schedule import Schedule
from standard import SMOLVLM
from workload import photos

PARTS = {
    "frozen linear layers": ["_linear_pointwise"],
    "attention": ["bmm", "softmax", "_softmax", "_softmax_backward_data"],
    "the LoRA's products": ["linear", "mm", "addmm_"],
}
PART_OF = {operation: part for part, operations in PARTS.items() for operation in operations}


class Stopwatch(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.seconds, self.calls = Counter(), 0

    def __torch_dispatch__(self, function, types, arguments=(), options=None):
        start = time.perf_counter()
        result = function(*arguments, **options or {})
        part = PART_OF.get(function.overloadpacket.__name__, "the rest")
        self.seconds[part] += time.perf_counter() - start
        self.calls += 1
        return result


def report(name: str, job: Callable[[], object]) -> None:
    job()  # to warm up
    with Stopwatch() as watch:
        job()
    print(f"{name}: {watch.calls:,} operations")
    for part, seconds in watch.seconds.most_common():
        print(f"  {seconds / watch.seconds.total():4.0%}  {part}")


def main() -> None:
    captioner, records = load_captioner(SMOLVLM), photos(16)
    load_adapter(captioner, committed("mle.safetensors"))
    report("Captioning 16 photos", partial(write_captions, captioner, [r.path for r in records]))
    objective = CaptionObjective(captioner, partial(hybrid_loss, lam=0.5))
    examples = examples_of(records, captioner.default_prompt)
    report("Training on them", partial(train, objective, examples, Schedule(1, 8, 1e-4)))


if __name__ == "__main__":
    main()
