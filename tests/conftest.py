import csv
import gc
import json
import os
import shutil
from contextlib import chdir
from functools import cache
from importlib.metadata import entry_points
from types import SimpleNamespace

import numpy as np
import pytest
from common import run_main
from hypothesis import settings
from invented import save_encoder

import clx
from clx.cli.shutdown import silence_native_stderr_at_exit
from clx.data.corpus import Documents
from clx.data.memory import Pairs
from clx.data.settings import SAMPLE

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=150, database=None)
settings.load_profile("seeded")
os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")  # as `clx train` does, before torch is imported


def pytest_collection_finish():
    gc.freeze()  # A large fit ends with a collection, which need not search the imported libraries.
    silence_native_stderr_at_exit()


@pytest.fixture(scope="session", autouse=True)
def _less_repeated_setup():
    """Skips two look-ups that give the same answer in each of hundreds of runs. Tests in other processes make them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hydra._internal.hydra.Hydra.get_mode", lambda *_, **__: None)  # It composes the config again.
        patch.setattr("lightning.fabric.utilities.registry.entry_points", cache(entry_points))
        yield


@pytest.fixture
def command(tmp_path, monkeypatch, capfd):
    """`clx …` in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        status = run_main(*arguments)
        out, err = capfd.readouterr()
        return SimpleNamespace(status=status, out=out, err=err)

    return run


@pytest.fixture
def train(command, tmp_path):
    """`clx train …`, which must succeed. Gives the model and its metrics."""

    def run(*settings, output="model"):
        result = command("train", f"output={output}", *settings)
        assert result.status == 0
        result.model = clx.load(tmp_path / output)
        result.metrics = json.loads((tmp_path / output / "metrics.json").read_text())
        return result

    return run


@pytest.fixture
def write(tmp_path):
    def make(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return make


@pytest.fixture(scope="session")
def sample_folder(tmp_path_factory):
    """The sample's model. Rounding depends on the threads for each language, so an exact comparison needs threads=1."""
    folder = tmp_path_factory.mktemp("sample")
    with chdir(folder):
        assert run_main("train", "output=model", "device=cpu", "threads=1") == 0
    return folder / "model"


@pytest.fixture(scope="session")
def model(sample_folder):
    return clx.load(sample_folder)


@pytest.fixture(scope="session")
def sample():
    def rows(name, delimiter=","):
        with (SAMPLE / name).open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file, delimiter=delimiter))

    return SimpleNamespace(tickets=rows("tickets.csv"), memory=rows("memory.tsv", "\t"), test=rows("test.csv"))


@pytest.fixture(scope="session")
def task(sample):
    """The sample's, from English to German."""
    from clx.stages.split import Task  # Most tests need not wait for torch.

    labels = np.unique([row["label"] for row in sample.tickets], return_inverse=True)[1]
    documents = {"en": Documents([row["text"] for row in sample.tickets], labels)}
    pairs = {"en": Pairs([row["en"] for row in sample.memory], [row["de"] for row in sample.memory])}
    return Task.build(["de"], 4, documents, pairs, seed=0)


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """The folder of a tiny encoder. Its vectors stay out of the user's cache."""
    folder = tmp_path_factory.mktemp("encoder")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("clx.encoder.remembering.user_cache_path", lambda name: folder / name)
        yield save_encoder(folder / "tiny")


@pytest.fixture
def misleading(write, sample):
    """German documents, labelled so that a better transfer scores worse. They state a language only if given one."""
    following = {"account": "billing", "billing": "shipping", "shipping": "technical", "technical": "account"}
    rows = [{"text": row["text"], "label": following[row["label"]]} for row in sample.test if row["language"] == "de"]
    return lambda **columns: write("wrong.jsonl", "\n".join(json.dumps(row | columns) for row in rows))


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
