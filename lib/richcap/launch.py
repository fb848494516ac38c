"""Build a notebook's runs on several GPUs or machines. The notebook then finds them finished.

accelerate launch -m richcap.launch 04_hybrid -p preset paper -p lam 0.5
"""

import argparse
from functools import partial

from richcap import processes
from richcap.experiment import Experiment
from richcap.losses import hybrid_loss, smile_loss
from richcap.parameters import ParameterError
from richcap.paths import shown
from richcap.pretraining.phase_one import PhaseOne
from richcap.pretraining.settings import PretrainingSettings
from richcap.runs import Run
from richcap.settings import Settings

NOTEBOOKS = ["02_mle", "03_smile", "04_hybrid", "07_blip2_pretraining"]


def build(notebook: str, parameters: dict[str, str]) -> list[Run]:
    if notebook == "07_blip2_pretraining":
        return [PhaseOne(PretrainingSettings.create(**parameters)).run()]
    settings = Settings.create(**parameters)
    experiment = Experiment(settings)
    if notebook == "02_mle":
        return [experiment.mle(), *([experiment.untuned()] if settings.untuned else [])]
    loss = smile_loss if notebook == "03_smile" else partial(hybrid_loss, lam=settings.lam)
    return [experiment.mle(), experiment.train(loss)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="richcap.launch", description=__doc__)
    parser.add_argument("notebook", choices=NOTEBOOKS)
    parser.add_argument("-p", nargs=2, action="append", default=[], metavar=("NAME", "VALUE"))
    arguments = parser.parse_args()
    try:
        runs = build(arguments.notebook, dict(arguments.p))
    except ParameterError as error:
        parser.error(str(error))
    processes.say("\n".join(f"{run.label}: {shown(run.folder)}" for run in runs))
    processes.state().destroy_process_group()


if __name__ == "__main__":
    main()
