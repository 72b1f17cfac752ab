"""The Aspects task in this process, for timing the parts of a run."""

from pathlib import Path

from hydra import compose, initialize_config_dir
from scipy.sparse import csr_array

from clx.stages.split import Task, split
from clx.training.config import CONF, build, register_stages, resolved
from clx.training.job import read
from clx.training.settings import TrainSettings


def settings(root: Path, *overrides: str) -> TrainSettings:
    register_stages()
    with initialize_config_dir(str(CONF), version_base="1.3"):
        return build(TrainSettings, resolved(compose("train", ["data=aspects", f"data.root='{root}'", *overrides])))


def last_task(chosen: TrainSettings) -> Task:
    return split(read(chosen).corpus, chosen.method.scope, [], chosen.seed, chosen.split, 1)[-1]


def documents(root: Path, *overrides: str) -> tuple[Task, csr_array]:
    """The training task, and its documents as features."""
    chosen = settings(root, *overrides)
    task = last_task(chosen)
    return task, chosen.method.featurise(task, chosen.features, 1).documents
