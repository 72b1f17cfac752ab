"""Past one thread, one process and one machine."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from common import QUICK
from processes import Python, two_ranks

import clx
from clx.text.featuriser import Features
from clx.text.texts import Texts
from clx.training.cache import Cache, CachedFeatures
from clx.training.gpus import claim

TRAIN = ["-m", "clx", "train", "device=cpu", "threads=1", *QUICK]
EXACT = "optimizer.tolerance=1e-8"


@pytest.fixture(scope="module")
def texts(sample):
    return [row["text"] for row in sample.test if row["language"] == "de"]


def outcome(folder):
    return json.loads((folder / "metrics.json").read_text())


@pytest.mark.parametrize("nodes", [1, 2])
def test_two_ranks_reach_the_objective_of_one(train, tmp_path, texts, nodes):
    one = train("device=cpu", *QUICK, EXACT)
    command = [*TRAIN, EXACT, "output=two", f"trainer.devices={2 // nodes}", f"trainer.num_nodes={nodes}"]
    results = two_ranks("NODE_RANK", *command) if nodes == 2 else [Python(*command).finish()]
    assert [result.status for result in results] == [0] * nodes
    assert "".join(result.output for result in results).count("Learned 4 classes") == 1
    objective = one.metrics["languages"]["de"]["objective"]
    assert outcome(tmp_path / "two")["languages"]["de"]["objective"] == pytest.approx(objective, rel=1e-5)
    np.testing.assert_allclose(clx.load("two").predict_proba(texts), one.model.predict_proba(texts), atol=0.01)


@pytest.mark.parametrize("launcher", [["joblib", "n_jobs=2"], ["submitit_local", "timeout_min=4"]])
def test_a_launcher_gives_the_models_of_single_runs(train, tmp_path, texts, launcher):
    single = train("device=cpu", "threads=1", *QUICK, "method.mu=10")
    options = [f"hydra/launcher={launcher[0]}", f"hydra.launcher.{launcher[1]}", "hydra.sweep.dir=sweep"]
    subprocess.run([sys.executable, *TRAIN, "-m", "method.mu=1,10", *options], check=True, timeout=280)
    assert {job["job"] for job in json.loads((tmp_path / "sweep/summary.json").read_text())} == {"0", "1"}
    assert (clx.load("sweep/1/model").predict_proba(texts) == single.model.predict_proba(texts)).all()
    assert not (tmp_path / "sweep/.shared").exists()


def test_a_sweep_refuses_several_ranks(command):
    assert "takes one device" in command("train", "-m", "seed=0,1", "trainer.devices=2").err


def test_languages_side_by_side_are_as_if_learned_in_turn(train, sample):
    in_turn, together = (train("device=cpu", f"threads={count}", output=f"m{count}") for count in (1, 2))
    texts = [row["text"] for row in sample.test]
    assert together.model.languages == in_turn.model.languages
    assert (together.model.predict_proba(texts) == in_turn.model.predict_proba(texts)).all()


def test_a_sweep_featurises_once_for_each_kind_of_features(command, monkeypatch):
    calls, learn = [], Features.learn
    monkeypatch.setattr(Features, "learn", lambda self, *given: calls.append(self) or learn(self, *given))
    assert command("train", "-m", *QUICK, "method.mu=1,3", "features=ngrams,words", "optimizer.steps=1").status == 0
    assert calls.count(Features(4, 2)) == calls.count(Features(0, 2)) == 2  # English, and German


def test_the_cache_tells_texts_apart_by_their_content(tmp_path):
    features = CachedFeatures(Features(0, 1), Cache(tmp_path))
    for words in (["ab ab", "cd cd"], ["ab cd", "ef gh"], ["ab ab", "cd cd"]):
        assert features.learn([("en", Texts.of(words))]).size == len(set(" ".join(words).split()))
    assert len(list(tmp_path.iterdir())) == 2


def test_jobs_claim_the_gpus_that_are_free(tmp_path):
    def gpu(job):
        return claim(["a", "b"], tmp_path, job)

    with gpu(0) as first:
        with gpu(2) as second, gpu(3) as third:
            assert (first, second, third) == (0, 1, 1)
        with gpu(4) as freed:
            assert freed == 1


def test_the_manual_s_recipe_predicts_on_dask(model, sample_folder, sample, write, tmp_path):
    texts = [row["text"] for row in sample.test]
    for part in (0, 1):
        write(f"inbox/{part}.txt", "\n".join(texts[40 * part : 40 * (part + 1)]))
    (tmp_path / "model").symlink_to(sample_folder)
    recipe = (Path(__file__).parents[2] / "docs/scale.md").read_text().split("```python")[1].split("```")[0]
    printed = subprocess.check_output([sys.executable, write("recipe.py", recipe)], cwd=tmp_path, text=True)
    assert printed.strip() == str(model.predict(texts[:80]))


@pytest.mark.parametrize("way", [["-m", "seed=0,1", "hydra.sweep.dir=sweep"], ["trainer.devices=2"]])
def test_sigterm_leaves_no_cache_and_no_traceback(tmp_path, monkeypatch, way):
    monkeypatch.chdir(tmp_path)
    run = Python(*TRAIN, "optimizer=adagrad", "optimizer.steps=100000", *way)
    next(line for line in run.output if line.startswith("Learning de"))
    time.sleep(2)
    run.process.terminate()
    result = run.finish()
    assert (result.status, "Traceback" in result.output) == (143, False)
    assert not (tmp_path / "sweep/.shared").exists()
