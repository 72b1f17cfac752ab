"""A run that is stopped, and `resume=RUN`."""

import json
import os
import pickle
import shutil
import signal
import time
import zipfile
from pathlib import Path

import pytest
from common import QUICK
from processes import Python, two_ranks

import clx
from clx.cli.jobs.progress import ProgressLine
from clx.data.settings import SAMPLE
from clx.training.lightning import ObjectiveModule

RUN = "hydra.run.dir=run"
FILES = {"train": "tickets.csv", "parallel": "memory.tsv", "unlabelled": "test.csv"}
FEW = [*QUICK, "device=cpu", "threads=1", "optimizer.steps=6"]


@pytest.fixture
def steps(monkeypatch):
    """The steps that are really taken. A signal is sent during the one numbered `stop`."""

    class Steps:
        taken, stop, number = 0, None, signal.SIGTERM

    step = ObjectiveModule.training_step

    def counted(self, batch):
        journalled = self._report.__self__.journal  # Cross-validation and the like are done again.
        if journalled and self.trainer.global_step != getattr(self, "counted", None):
            self.counted, Steps.taken = self.trainer.global_step, Steps.taken + 1
            if Steps.taken == Steps.stop:
                os.kill(os.getpid(), Steps.number)
                time.sleep(0.05)  # The main thread may be another.
        return step(self, batch)

    monkeypatch.setattr(ObjectiveModule, "training_step", counted)
    return Steps


def contents(folder):
    languages = json.loads((folder / "metrics.json").read_text())["languages"]
    return (folder / "model.safetensors").read_bytes(), languages


@pytest.mark.parametrize(
    "settings",
    [
        [f"data.{key}={SAMPLE / name}" for key, name in FILES.items()],
        ["optimizer=adagrad", "optimizer.document_batch=20", "method.keep_best_every=2"],
        ["optimizer=proximal_adagrad", "tuning.grid={method.mu:[1,3]}", "features=paper"],
        ["method=lrcj_l1", "optimizer.round_steps=2"],
        ["method=sentcca", "optimizer=sgd", "method.dimensions=8", "method.lsa_dimensions=16", "features=stems"],
    ],
    ids=["adapted", "adagrad", "tuned", "lrcj_l1", "sentcca"],
)
def test_a_run_stopped_twice_reaches_the_same_model_and_repeats_no_step(command, train, steps, tmp_path, settings):
    train(*FEW, *settings, "hydra.run.dir=whole", output="expected")
    total, steps.taken, steps.stop = steps.taken, 0, 9
    stopped = command("train", *FEW, *settings, RUN, "output=model")
    assert stopped.status == 143
    assert "To go on: clx train resume=run" in stopped.err
    steps.stop, steps.number = total - 2, signal.SIGINT
    assert command("train", "resume=run").status == 130
    assert not list(tmp_path.glob("[mr]*/**/*.safetensors"))
    assert command("train", "resume=run").status == 0
    assert contents(tmp_path / "model") == contents(tmp_path / "expected")
    assert steps.taken == total
    assert not (tmp_path / "run/checkpoint").exists()
    curves = [(tmp_path / run / "metrics.csv").read_text().splitlines()[:-1] for run in ("run", "whole")]
    assert curves[0] == curves[1]


def test_languages_side_by_side_are_all_saved(command, train, steps, tmp_path):
    settings = ["device=cpu", "threads=2", "optimizer=adagrad", "optimizer.steps=12"]
    train(*settings, output="expected")
    total, steps.taken, steps.stop = steps.taken, 0, 30
    assert command("train", *settings, RUN, "output=model").status == 143
    assert command("train", *settings, "resume=run", "output=model").status == 0
    assert contents(tmp_path / "model") == contents(tmp_path / "expected")
    assert abs(steps.taken - total) <= 2  # The count is not locked.


def test_a_method_with_its_own_solver_keeps_its_finished_languages(command, train, monkeypatch, tmp_path):
    train("method=monobow", "threads=1", output="expected")
    with monkeypatch.context() as patch:
        patch.setattr(ProgressLine, "stage", lambda self, text: "3 of 3" in text and signal.raise_signal(signal.SIGINT))
        assert command("train", "method=monobow", "threads=1", RUN, "output=model").status == 130
    assert len(clx.load(tmp_path / "run/checkpoint/languages").languages) == 2
    assert command("train", "resume=run").status == 0
    assert contents(tmp_path / "model") == contents(tmp_path / "expected")


def test_a_full_disk_costs_neither_the_earlier_model_nor_the_training(command, train, steps, monkeypatch, tmp_path):
    train(*FEW, "method.mu=2")
    earlier, sync = contents(tmp_path / "model"), os.fsync

    def full(file):
        if Path(f"/proc/self/fd/{file}").resolve().parent == tmp_path / "model":
            raise OSError(28, "No space left on device")
        sync(file)

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "model.safetensors: No space left" in command("train", *FEW, RUN, "output=model").status
    assert contents(tmp_path / "model") == earlier
    assert not list(tmp_path.rglob("*.partial"))
    steps.taken = 0
    assert command("train", "resume=run", "output=elsewhere").status == 0
    assert steps.taken == 0
    assert clx.load("elsewhere").about["settings"]["method"]["mu"] != 2


def test_other_data_or_settings_are_refused(command, steps, write, tmp_path):
    tickets, memory = (write(name, (SAMPLE / name).read_bytes()) for name in ("tickets.csv", "memory.tsv"))
    steps.stop = 2
    assert command("train", *FEW, RUN, "data.train=tickets.csv", "data.parallel=memory.tsv").status == 143
    for setting, message in (("method.mu=7", "method settings"), ("seed=1", "another seed")):
        assert message in command("train", "resume=run", setting).status
    for path in (memory, tickets):
        path.write_text(path.read_text().replace("order", "odor", 1))
        assert ("data.train" if path == tickets else "data.parallel") in command("train", "resume=run").status


def test_a_checkpoint_with_damaged_weights_is_refused(command, steps, tmp_path):
    steps.stop = 3
    assert command("train", *FEW, RUN, "output=model").status == 143
    path = tmp_path / "run/checkpoint/state"
    with zipfile.ZipFile(path) as archive:
        largest_member = max(archive.infolist(), key=lambda member: member.file_size)
    with path.open("r+b") as file:
        file.seek(largest_member.header_offset + largest_member.file_size // 2)
        file.write(b"\x01" * 16)
    assert "is damaged" in command("train", "resume=run").status


def test_what_is_not_a_checkpoint_is_refused_and_runs_no_code(command, write, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    assert "not the folder of a run" in command("train", "resume=run").status
    write("run/.hydra/overrides.yaml", "[]")
    for content in (pickle.dumps(Payload(), 2), b"", b"PK\x03\x04"):
        write("run/checkpoint/state", content)
        assert "damaged" in command("train", "resume=run").status
    assert not (tmp_path / "ran").exists()
    shutil.rmtree(tmp_path / "run/checkpoint")
    write("run/metrics.json", "{}")
    assert "has finished" in command("train", "resume=run").status


def test_two_ranks_stop_together_and_resume(tmp_path, write, monkeypatch):
    """Only the first is signalled, and each has different multipliers."""
    script = """
import os, signal
from clx.cli.main import main
from clx.cli.jobs.progress import ProgressLine
if os.environ.get("LOCAL_RANK", "0") == "0":
    ProgressLine.step = lambda self, step, value: step == 9 and signal.raise_signal(signal.SIGTERM)
main()
"""
    monkeypatch.chdir(tmp_path)

    def statuses(*settings):
        return [result.status for result in two_ranks("LOCAL_RANK", "-m", "clx", "train", *settings)]

    settings = [*FEW, "method=lrcj_l1", "optimizer.round_steps=2", "trainer.devices=2"]
    assert statuses(*settings, "output=expected") == [0, 0]
    stopped = Python(write("stop.py", script), "train", *settings, RUN, "output=model").finish()
    assert (stopped.status, stopped.output.count("To go on"), "Traceback" in stopped.output) == (143, 1, False)
    assert statuses("resume=run") == [0, 0]
    assert contents(tmp_path / "model") == contents(tmp_path / "expected")
