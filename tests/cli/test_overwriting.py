"""No command writes over its inputs, and no model loses anything unless that is asked for."""

import json
import os
import shutil
import subprocess
import sys

import pytest

import clx
from clx.cli.jobs.progress import ProgressLine
from clx.data.settings import SAMPLE

QUICK = ["method=majority"]
GERMAN = [f"data.parallel={SAMPLE / 'memory.tsv'}", "data.languages=[de]"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and ".hydra" not in path.parts}


@pytest.fixture
def folder(tmp_path, sample_folder, sample, write):
    """The working folder, with the sample's `model`, and labelled documents under names that clx also writes."""
    shutil.copytree(sample_folder, tmp_path / "model")
    for name in ("checked.json", "out/evaluation.json", "out/metrics.json"):
        write(name, json.dumps(sample.test))
    shutil.copy(SAMPLE / "tickets.csv", tmp_path / "out/metrics.csv")
    (tmp_path / "link.json").symlink_to("checked.json")
    (tmp_path / "weights.csv").symlink_to("model/model.safetensors")
    return tmp_path


@pytest.mark.parametrize(
    "line",
    [
        "evaluate model=model data.test=checked.json output=checked.json",
        "evaluate model=model data.test=checked.json output=out/../link.json",
        "evaluate model=model data.test={de:check*.json} output=checked.json",
        "evaluate model=model data.test=out/evaluation.json output=out",
        "evaluate model=model data.test=out/metrics.json data.train=checked.json output=checked.json",
        "evaluate model=model data.test=checked.json output=model/metrics.json",
        "predict model checked.json -o link.json",
        "predict model out -o out/metrics.csv",
        "predict model checked.json -o weights.csv",
        "suggest model checked.json -o checked.json",
        "train data.train=out/metrics.csv data.language=en hydra.run.dir=out",
        "train data.train=checked.json data.test=out/metrics.json hydra.run.dir=out",
    ],
)
def test_an_input_is_never_written_over(command, folder, line):
    before = contents(folder)
    assert "is also the input" in command(*line.split()).status
    assert contents(folder) == before


def test_standard_output_is_not_appended_to_the_input(sample_folder, write):
    path = write("in.jsonl", '{"text": "Die Rechnung"}\n')
    with path.open("ab") as file:
        command = [sys.executable, "-m", "clx", "predict", sample_folder, path]
        result = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, text=True, check=False, timeout=200)
    assert "Standard output is also the input" in result.stderr
    assert path.read_text() == '{"text": "Die Rechnung"}\n'


def test_the_sample_replaces_its_own_model_and_no_other(command, train, folder, write):
    train("method=majority")
    mine = write("mine.csv", (SAMPLE / "tickets.csv").read_text("utf-8").replace(",billing", ",money"))
    assert "money" in train(f"data.train={mine}", GERMAN[0], *QUICK).model.classes
    before = contents(folder / "model")
    result = command("train", "output=model")
    assert all(part in result.status for part in ("money", "data.train=", "overwrite=true"))
    assert "Learning" not in result.err
    assert contents(folder / "model") == before
    assert "billing" in train("overwrite=true", *QUICK).model.classes


def test_languages_are_dropped_only_when_asked(command, train, folder):
    before, fewer = contents(folder / "model"), [f"data.train={SAMPLE / 'tickets.csv'}", *GERMAN, *QUICK]
    result = command("train", *fewer, "output=model")
    assert all(part in result.status for part in ("has es, which would be lost", "extend=", "overwrite=true"))
    assert "Learning" not in result.err
    assert contents(folder / "model") == before
    assert train(*fewer, "overwrite=true").model.languages == ["en", "de"]
    assert train(*fewer, "seed=1").model.about["settings"]["seed"] == 1


def test_a_model_that_appears_during_training_is_kept_and_so_is_the_training(command, folder, monkeypatch):
    def save_another(self, stage):
        if stage == "Saving the model":
            shutil.copytree(folder / "model", folder / "shared", dirs_exist_ok=True)

    monkeypatch.setattr(ProgressLine, "stage", save_another)
    result = command("train", "data.languages=[de]", "optimizer.steps=2", "output=shared", "hydra.run.dir=run")
    assert "has es, which would be lost" in result.status
    assert clx.load("shared").languages == ["en", "de", "es"]
    assert command("train", "resume=run", "output=mine").status == 0
    assert "had no checkpoint" not in (folder / "mine/metrics.json").read_text()
    assert clx.load("mine").languages == ["en", "de"]


@pytest.mark.parametrize("place", ["output=models", "hydra.sweep.dir=models"])
def test_a_second_sweep_is_refused_before_any_job(command, write, tmp_path, place):
    tickets = write("tickets.csv", "text,label\nMy invoice is wrong,billing\nThe parcel is late,shipping\n")
    sweep = ["train", "-m", *QUICK, f"data.train={tickets}", "data.language=en", place]
    assert command(*sweep, "seed=0,1").status == 0
    before = contents(tmp_path / "models")
    result = command(*sweep, "seed=2,3,4")
    assert all(part in result.status for part in (os.path.join("models", "1"), "overwrite=true"))
    assert contents(tmp_path / "models") == before
    assert command(*sweep, "seed=2,3", "overwrite=true").status == 0
    saved = sorted(tmp_path.glob("models/**/model.safetensors"))
    assert [clx.load(path).about["settings"]["seed"] for path in saved] == [2, 3]


def test_the_estimator_drops_no_language_either(folder, sample):
    tickets = [row["text"] for row in sample.tickets], [row["label"] for row in sample.tickets]
    classifier = clx.Classifier("majority", language="en").fit(*tickets)
    with pytest.raises(clx.ClxError, match=r"has de, es, which would be lost.*overwrite=True"):
        classifier.save(folder / "model")
    classifier.save(folder / "model", overwrite=True)
    assert clx.load(folder / "model").languages == ["en"]
