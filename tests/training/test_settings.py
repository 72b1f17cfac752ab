"""The stages' constants, the estimator's defaults, and settings that would have no effect."""

import json

import numpy as np
import pytest
from hydra import compose, initialize_config_dir

import clx
from clx.data.settings import SAMPLE
from clx.training.config import CONF, defaults, register_stages, resolved, stage_defaults

TICKETS = f"data.train={SAMPLE / 'tickets.csv'} data.language=en"
CHOICES = [
    *({group: path.stem} for group in ("method", "features", "experiment") for path in (CONF / group).glob("*.yaml")),
    {"method": "lrcj_l1", "optimizer": "proximal_adagrad", "features": "words"},
    {"experiment": "ferreira_lrcj_l1", "method": "sentcca", "optimizer": "sgd", "data": "files"},
]


def test_the_estimators_defaults_are_those_that_hydra_composes():
    register_stages()
    with initialize_config_dir(str(CONF), version_base="1.3"):
        for choices in CHOICES:
            assert defaults(choices) == resolved(compose("train", list(map("=".join, choices.items())))), choices


def test_a_stages_constant_can_be_swept_and_the_model_records_it(command, tmp_path, model, sample):
    arguments = "-m", "refit.weight=0,0.7", "data.languages=de", "device=cpu", "threads=1", "output=models"
    assert command("train", *arguments).status == 0
    without, usual = (clx.load(tmp_path / "models" / job) for job in "01")
    np.testing.assert_array_equal(usual.heads["de"].table, model.heads["de"].table)
    assert abs(without.heads["de"].table - model.heads["de"].table).max() > 0.1
    assert without.about["settings"]["refit"]["weight"] == 0
    assert {group: usual.about["settings"][group] for group in stage_defaults()} == stage_defaults()


def test_a_stages_constant_can_be_tuned_from_python(sample):
    settings = {"tuning.grid": {"refit.weight": [0, 1]}, "split.folds": 4, "detector.doubt": -3}
    classifier = clx.Classifier(languages=["de"], settings=settings)
    classifier.fit(*([row[key] for row in sample.tickets] for key in ("text", "label")), pairs=SAMPLE / "memory.tsv")
    tried = classifier.outcomes_["de"]["tuning"]["tried"]
    assert tried[0]["value"] != tried[1]["value"]
    assert classifier.model_.about["settings"]["split"]["folds"] == 4
    assert classifier.model_.detector.rule.doubt == -3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("method.correct=false method.refit=true", "method.refit would have no effect"),
        ("method.correct=false refit.weight=0.5", "refit.weight would have no effect"),
        ("method.target_ridge=0.1", "untied table"),
        ("method.dimensions=8 method.evidence=true", "method.evidence would have no effect"),
        ("data.labels=label method.evidence=false", "method.evidence would have no effect"),
        ("method=lri optimizer=adagrad", "optimizer would have no effect, as this method has an SVM solver"),
        ("method=majority optimizer.steps=5", "optimizer.steps would have no effect"),
        ("method=majority features=words", "reads no text"),
        ("method=polybow method.tune_thresholds=true", "the data has one label"),
        ("optimizer=primal_dual optimizer.width=1", "the objective is smooth"),
        ("self_train.rounds=2", "data.unlabelled is not given"),
        ("detector.rarest=0", "detector.rarest must be from 1e-30 to 1"),
        ("refit.borrowed_weight=0.5", "a tied table"),
        ("refit.weight=0 refit.neighbours=2", "refit.weight is 0"),
        ("split.max_few_shot=5", "no target of the pairs has labels"),
        ("tuning.grid={refit.weight:[0.1,0.9]} refit.weight=0.5", "tuning.grid chooses it"),
        ("few_shot.ridge=2", "no language has a few labels"),
        ("tuning.by=documents", "there is no tuning.grid"),
        (f"{TICKETS} method.mu=3", "there are no pairs"),
        (f"{TICKETS} tuning.grid={{method.mu:[1,3]}}", "there are no pairs"),
        ("self_train.rounds=0", "self_train.rounds must be at least 1, not 0"),
        ("refit.wieght=1", "Did you mean refit.weight?"),
    ],
)
def test_a_setting_that_cannot_work_is_refused_before_training(command, settings, message):
    result = command("train", *settings.split())
    assert message in str(result.status)
    assert "Learning" not in result.err


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_weights_that_are_not_finite_are_never_saved(command, tmp_path):
    assert "not finite" in command("train", "projection.ridge=1e30", "data.languages=de", "output=model").status
    assert not list(tmp_path.rglob("*.safetensors"))


def test_a_users_file_and_the_estimator_are_checked_too(command, write):
    write("mine/experiment/mine.yaml", "# @package _global_\n" + json.dumps({"method": {"target_ridge": 0.1}}))
    assert "method.target_ridge would have" in command("train", "--config-dir", "mine", "experiment=mine").status
    with pytest.raises(clx.ClxError, match="optimizer would have no effect"):
        clx.Classifier("polybow", optimizer="sgd").fit(["a b", "c d"], ["x", "y"])


def test_a_default_or_a_switch_that_is_off_is_never_refused(command):
    settings = f"{TICKETS} method.correct=false method.refit=false method.dimensions=4 method.evidence=false"
    assert command("train", *settings.split()).status == 0
    assert command("train", *TICKETS.split(), "experiment=ferreira_lrcj_frob", "optimizer.steps=1").status == 0
