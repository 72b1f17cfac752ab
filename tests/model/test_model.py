import gc
import json
import os
import pickle
import platform
import shutil
import subprocess
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from common import save_with_checksums
from safetensors import safe_open
from safetensors.numpy import load_file
from scipy.special import softmax

import clx
from clx import ClxError
from clx.compiled import converts_float16
from clx.model.storage import save
from clx.sparse.cpu import narrowed

GERMAN, SPANISH = "Die Rechnung wurde doppelt abgebucht", "Mi paquete no ha llegado y el seguimiento no cambia"
FINNISH = "Tilaamani tuotteet eivät vieläkään ole saapuneet, ja haluaisin tietää milloin lähetys toimitetaan. " * 3


def test_probabilities_are_the_softmax_of_features_times_table(model, sample):
    texts, head = [row["text"] for row in sample.test[:20]], model.heads["de"]
    sharpness = model.decide(texts, "de", 1, "never").sharpness[:, None]
    expected = softmax(sharpness * (head.featuriser.matrix(texts).toarray() @ head.table + head.bias), axis=1)
    expected += head.doubt.misled * (1 / 4 - expected)
    scope, top = model.decide(texts, "de", 1, "never").scope[:, None], expected.max(1, keepdims=True)
    expected = 1 / 4 + (expected - 1 / 4) * ((scope * top - 1 / 4) / (top - 1 / 4)).clip(0.01)
    np.testing.assert_allclose(model.predict_proba(texts, "de"), expected, atol=1e-5)
    labels, confidences, _ = model.classify(texts, "de")
    assert labels == model.predict(texts, "de") == [model.classes[n] for n in expected.argmax(1)]
    np.testing.assert_allclose(confidences, expected.max(1), atol=1e-5)


def test_languages_are_detected(model, sample):
    assert model.detect([row["text"] for row in sample.test]) == [row["language"] for row in sample.test]
    assert model.predict([GERMAN, SPANISH]) == ["billing", "shipping"]


def test_a_language_for_each_text(model):
    predictions = model.classify([GERMAN, SPANISH, GERMAN, GERMAN, "App"], ["DE-at", None, "fr", "spa", "spa"])
    assert predictions.languages == ["de", "es", None, "de", "es"]
    assert predictions.labels[:3] == ["billing", "shipping", None]


@pytest.mark.parametrize("language", [None, "de"])
@pytest.mark.parametrize("text", ["", "  \n", "?!", "ฉันชอบแมว", None, float("nan")])
def test_no_evidence_gives_no_label(model, text, language):
    assert model.classify([text, GERMAN], language).labels == [None, "billing"]
    assert model.classify([text], language).confidences == [None]
    assert model.predict_proba([text], language).tolist() == [[0.25] * 4]


def test_a_language_that_the_model_lacks(model):
    assert model.classify([FINNISH]) == ([None], [None], [None])
    with pytest.raises(ClxError, match=r"no language 'fi'\. It has en, de, es"):
        model.predict([FINNISH], "fi")


def test_no_texts(model):
    assert model.predict([]) == model.predict([], "de") == []
    assert model.predict_proba([]).shape == (0, 4)


@pytest.mark.parametrize(("texts", "message"), [(GERMAN, "not one str"), ([GERMAN, 7], "Item 1 is of type int")])
def test_things_that_are_not_lists_of_texts(model, texts, message):
    with pytest.raises(ClxError, match=message):
        model.predict(texts)


def test_scores_depend_on_neither_batch_nor_order_nor_threads(model, sample):
    texts = [row["text"] for row in sample.test]
    alone = np.concatenate([model.predict_proba([text], threads=1) for text in texts])
    order = np.random.default_rng(0).integers(len(texts), size=10_000)
    assert (model.predict_proba(np.array(texts)[order], threads=3) == alone[order]).all()


def test_saving_and_loading_change_nothing(model, sample_folder, tmp_path):
    save(model, tmp_path)
    assert (tmp_path / "model.safetensors").read_bytes() == (sample_folder / "model.safetensors").read_bytes()
    assert (clx.load(tmp_path).predict_proba([GERMAN, SPANISH]) == model.predict_proba([GERMAN, SPANISH])).all()


def test_a_pickled_model_needs_no_file(sample_folder, tmp_path):
    folder = shutil.copytree(sample_folder, tmp_path / "copy")
    travelling = pickle.dumps(clx.load(folder))
    shutil.rmtree(folder)
    assert pickle.loads(travelling).predict([GERMAN]) == ["billing"]


def test_a_failed_save_leaves_the_earlier_model(model, tmp_path, monkeypatch):
    (tmp_path / "model.safetensors").write_bytes(b"earlier")

    def full(_):
        raise OSError("No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        save(model, tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"earlier"]


def altered(folder, target, tensors=lambda _: {}, **header):
    with safe_open(folder / "model.safetensors", "np") as file:
        header = json.loads(file.metadata()["clx"]) | header
    original = load_file(folder / "model.safetensors")
    save_with_checksums(target / "model.safetensors", header, original | tensors(original))
    return target


def test_a_newer_format_is_named(sample_folder, tmp_path):
    with pytest.raises(ClxError, match=r"has format 99.*Upgrade clx"):
        clx.load(altered(sample_folder, tmp_path, format=99))


def test_a_file_cut_short_is_named(sample_folder, write):
    with pytest.raises(ClxError, match="cut short"):
        clx.load(write("model.safetensors", (sample_folder / "model.safetensors").read_bytes()[:-100]))


@pytest.mark.parametrize(
    "name", ["detector/folding", "en/folding", "de/keys", "de/idf", "de/table", "de/bias", "detector/usual"]
)
def test_a_tensor_of_the_wrong_size_never_reaches_a_kernel(sample_folder, tmp_path, name):
    folder = altered(sample_folder, tmp_path, lambda tensors: {name: tensors[name][:2]})
    with pytest.raises(ClxError, match="damaged"):
        clx.load(folder).predict([GERMAN])


def test_only_the_tables_of_a_batchs_languages_are_read(sample_folder, tmp_path):
    model = clx.load(altered(sample_folder, tmp_path, lambda tensors: {"es/table": tensors["es/table"][:2]}))
    assert model.classify([GERMAN, "Where is my parcel?"]).labels == ["billing", "shipping"]
    with pytest.raises(ClxError, match="damaged"):
        model.classify([SPANISH])


def test_one_text_a_call_gets_the_answers_of_a_batch(model, sample):
    texts = [row["text"] for row in sample.test] + ["", "猫", "   Rechnung " * 900, "zzzz qqqq xxxx " * 30]
    for language in (None, "de"):
        assert [model.predict([text], language)[0] for text in texts] == model.predict(texts, language)
        alone = [next(zip(*model.classify([text], language), strict=True)) for text in texts]
        assert alone == list(zip(*model.classify(texts, language), strict=True))


def test_threads_that_each_ask_for_one_text_do_not_mix_them_up(model, sample):
    texts = [row["text"] * (1 + number % 40) for number, row in enumerate(sample.test * 5)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda text: model.predict([text])[0], texts)) == model.predict(texts)


def test_a_model_that_has_answered_one_text_can_be_pickled_and_freed(sample_folder):
    model = clx.load(sample_folder)
    assert model.predict([GERMAN]) == pickle.loads(pickle.dumps(model)).predict([GERMAN]) == ["billing"]
    table = weakref.ref(model.heads["de"].table)
    del model
    gc.collect()
    assert table() is None


@pytest.mark.parametrize("classes", [33, 70, 77, 150])
@pytest.mark.parametrize("last", [-65504, 2**-24, 0.1, 1e5])
def test_a_wide_table_is_read_as_float16_only_if_that_changes_no_score(model, sample, classes, last):
    texts, head = [row["text"] for row in sample.test[:20]], model.heads["de"]
    rows = head.featuriser.matrix(texts)
    table = np.random.default_rng(0).normal(size=(len(head.table), classes)).astype(np.float16).astype(np.float32)
    table[rows.indices.max(), -1] = last
    assert (narrowed(table) is not table) == (last in (-65504, 2**-24) and converts_float16())
    scores, _ = replace(head, table=table, bias=table[0]).scores(texts)
    np.testing.assert_allclose(scores, rows.toarray() @ table.astype(float) + table[0], rtol=1e-5, atol=1e-5)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs an x86-64 processor")
@pytest.mark.parametrize(
    ("cpu_name", "features", "expected"),
    [("x86-64-v3", "", True), ("x86-64-v3", "-f16c", False), ("x86-64-v2", "", False), ("generic", "", False)],
)
def test_float16_follows_the_cpu_that_numba_compiles_for(cpu_name, features, expected):
    script = "from clx.compiled import converts_float16; print(converts_float16())"
    environment = os.environ | {"NUMBA_CPU_NAME": cpu_name, "NUMBA_CPU_FEATURES": features}
    assert subprocess.check_output([sys.executable, "-c", script], env=environment, text=True) == f"{expected}\n"
