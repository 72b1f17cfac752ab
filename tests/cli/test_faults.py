"""A kill while writing, runs that share an output, and a model that is replaced while it is in use.

test_resume.py has signals and the full disk.
"""

import json
import os
import shutil
import subprocess
import sys
import threading
import time
from dataclasses import replace

import pytest

import clx
from clx import atomic
from clx.atomic import replacing, sole_writer
from clx.cli.jobs.progress import ProgressLine
from clx.model import tensors
from clx.model.storage import save

QUICK = ["method=majority", "data.languages=[de]", "overwrite=true"]


def test_a_kill_while_saving_leaves_the_earlier_model_and_the_next_run_clears_up(sample_folder, tmp_path, train):
    folder = shutil.copytree(sample_folder, tmp_path / "model")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    script = """
import dataclasses, os, pathlib, signal, clx.atomic, clx.model.storage as storage
clx.atomic._open_unnamed = lambda _: None  # as on a system that has no such files
os.fsync = lambda _: signal.raise_signal(signal.SIGKILL)
storage.save(dataclasses.replace(storage.load("model"), classes=list("abcd")), pathlib.Path("model"))
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=False).returncode == -9
    [left] = set(folder.iterdir()) - before.keys()
    assert left.match(".*.partial")
    assert {path: path.read_bytes() for path in before} == before
    train(*QUICK)
    assert not left.exists()


def test_a_run_waits_for_another_that_is_writing_its_output(train, sample_folder, tmp_path, monkeypatch):
    folder, saving, holding = tmp_path / "model", threading.Event(), threading.Event()
    monkeypatch.setattr(ProgressLine, "stage", lambda self, text: text == "Saving the model" and saving.set())

    def other():
        with sole_writer(folder):
            shutil.copy(sample_folder / "model.safetensors", folder)
            holding.set()
            saving.wait(200)
            time.sleep(0.5)  # A run that did not wait would have saved by now.
            shutil.copy(sample_folder / "metrics.json", folder)
            shutil.copy(sample_folder / "model.safetensors", folder)

    thread = threading.Thread(target=other)
    thread.start()
    holding.wait()
    train(*QUICK)
    thread.join()
    assert clx.load(folder).languages == list(json.loads((folder / "metrics.json").read_text())["languages"])
    assert clx.load(folder).languages == ["en", "de"]


def test_a_killed_prediction_leaves_nothing(sample_folder, tmp_path):
    if (probe := atomic._open_unnamed(tmp_path)) is None:
        pytest.skip("needs files that have no name")
    probe.close()
    command = [sys.executable, "-m", "clx", "predict", sample_folder, "-o", "out.csv"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE) as process:
        process.stdin.write(b"Die Rechnung ist falsch\n" * 500_000)  # It returns once most has been read.
        process.kill()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("unnamed", [True, False])
def test_a_file_that_is_being_written_is_not_taken_for_abandoned(write, tmp_path, monkeypatch, unnamed):
    if not unnamed:
        monkeypatch.setattr(atomic, "_open_unnamed", lambda _: None)
    path = write("out [1].csv", "old")
    path.chmod(0o600)
    write(".out [1].csv.0123abcd.partial", "of a killed writer")
    with replacing(path) as slow:
        slow.write(b"slow")
        with replacing(path) as quick:
            quick.write(b"quick")
    assert (list(tmp_path.iterdir()), path.read_text(), path.stat().st_mode & 0o777) == ([path], "slow", 0o600)


@pytest.fixture
def in_use(model, tmp_path):
    """A model's file, and that of another of the same size, which gives other answers."""
    opposite = {code: replace(head, table=-head.table) for code, head in model.heads.items()}
    save(replace(model, about=model.about | {"run": 1}), tmp_path / "first")
    save(replace(model, heads=opposite, about=model.about | {"run": 2}), tmp_path / "second")
    return tmp_path / "first/model.safetensors", tmp_path / "second/model.safetensors"


def copy_with_same_time(source, target):
    before = target.stat()
    shutil.copyfile(source, target)
    os.utime(target, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.parametrize("copy", [shutil.copyfile, copy_with_same_time, lambda _, target: target.write_bytes(b"")])
def test_a_copy_over_a_loaded_model_gives_its_own_answers_or_an_error(in_use, copy):
    loaded = clx.load(in_use[0])
    assert loaded.predict(["Die Rechnung"], "de") == ["billing"]
    copy(*reversed(in_use))
    assert loaded.predict(["Mein Paket"], "de") == ["shipping"]
    with pytest.raises(clx.ClxError, match="was changed after it was loaded"):
        loaded.predict(["La factura"], "es")


@pytest.mark.parametrize("windows", [False, True])
def test_a_loaded_model_outlives_its_file(in_use, monkeypatch, windows):
    monkeypatch.setattr(tensors, "_READ_AT_ONCE", windows)
    loaded = clx.load(in_use[0])
    (shutil.copyfile if windows else os.replace)(*reversed(in_use))
    assert loaded.predict(["La factura"], "es") == ["billing"] != clx.load(in_use[0]).predict(["La factura"], "es")
