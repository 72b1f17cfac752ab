"""The format promise: a model that an earlier clx saved gives the same answers. formats/make.py makes a fixture."""

import json
import runpy
import tarfile
from dataclasses import astuple, fields, replace
from pathlib import Path

import numpy as np
import pytest
from safetensors import safe_open
from scipy.special import softmax

import clx
from clx.data.settings import SAMPLE
from clx.model import drift, header, storage
from clx.model.detection.rule import DetectionRule
from clx.model.header import FORMAT

FIXTURES = Path(__file__).with_name("formats")
FORMAT_2_MAIL_ROWS = (5, 6)  # HTML with a quote, and two languages above a notice. Their segments are weighed anew.


def unpack(version, write):
    """The expected answers of a format's models, and each model's path."""
    with tarfile.open(FIXTURES / f"{version}.tar.xz") as tar:
        paths = {name: write(name, tar.extractfile(name).read()) for name in tar.getnames()}
    return json.loads((FIXTURES / f"{version}.json").read_bytes()), paths


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_each_format_has_saved_models_that_still_give_their_scores(version, write):
    fixture, paths = unpack(version, write)
    assert paths.keys() == fixture["models"].keys() != set()
    for name, expected in fixture["models"].items():
        with safe_open(paths[name], "np") as file:
            assert json.loads(file.metadata()["clx"])["format"] == version
        model = clx.load(paths[name])
        rows = [row for row in range(len(fixture["texts"])) if version != 2 or row not in FORMAT_2_MAIL_ROWS]
        texts = [fixture["texts"][row] for row in rows]
        assert model.classes == expected["classes"]
        assert model.detect(texts) == [expected["detected"][row] for row in rows]
        for code, probabilities in expected["probabilities"].items():
            assert model.predict(texts, code, encoder="never") == [expected["labels"][code][row] for row in rows]
            np.testing.assert_allclose(
                model.predict_proba(texts, code, encoder="never"),
                np.array(probabilities)[rows],
                atol=1e-5,
                err_msg=name,
            )
            assert model.lexicons[code].words
        if "read" in expected:
            detected_probabilities = np.array(expected["read"])[rows]
            np.testing.assert_allclose(model.predict_proba(texts, encoder="never"), detected_probabilities, atol=1e-5)
        encoded = runpy.run_path(str(FIXTURES / "make.py"))["encoder_scores"](model, fixture["texts"])
        assert encoded == {key: pytest.approx(scores, abs=1e-5) for key, scores in expected.get("encoded", {}).items()}


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_new_defaults_of_the_detection_rule_change_no_saved_model(version, write, monkeypatch):
    fixture, paths = unpack(version, write)
    texts, detected = fixture["texts"][:5], fixture["models"]["ngrams"]["detected"][:5]
    saved_rule = clx.load(paths["ngrams"]).detector.rule

    defaults = {field.name: field.default / 2 for field in fields(DetectionRule)} | {"doubt": 99.0, "certainty": 99.0}
    monkeypatch.setattr(DetectionRule.__init__, "__defaults__", tuple(defaults.values()))
    for field in fields(DetectionRule):
        monkeypatch.setattr(field, "default", defaults[field.name])
        monkeypatch.setattr(DetectionRule, field.name, defaults[field.name])

    # The reader's module is run again, in case it copies the defaults when it is imported.
    monkeypatch.setattr(storage, "read_header", runpy.run_path(header.__file__)["read_header"])
    model = clx.load(paths["ngrams"])
    assert (model.detector.rule, model.detect(texts)) == (saved_rule, detected)
    assert replace(model.detector, rule=DetectionRule()).detect(texts) != detected


def test_format_1_keeps_the_rule_of_its_time_also_when_it_is_saved_again(write, tmp_path):
    storage.save(clx.load(unpack(1, write)[1]["ngrams"]), tmp_path)
    assert (clx.load(tmp_path).boilerplate.size, clx.load(tmp_path).summary) == (0, None)
    seen_weights, unseen_weights = (0.7, 1.75, 2.8, 0.37, -0.55, 0, 0), (-2.1, -2.0, -1.15, 0.13, 0, 0, 0)
    weights = *seen_weights, *unseen_weights, 0, 0, 0, 0.57, 3.9, 0.3, 0.58
    assert astuple(clx.load(tmp_path).detector.rule) == (*weights, 0x590, -1.2, 0, 8.0, 1e9, 0, 0, 0, 1e-6)


@pytest.mark.parametrize("version", [1, 2])
def test_an_older_model_weighs_a_mails_segments_and_rejects_no_text(version, write):
    model = clx.load(unpack(version, write)[1]["ngrams"])
    request, other = "My parcel has not been delivered.", "I was charged twice, and the invoice is wrong."
    mails = [f"Any update?\n\n> {request}", f"{request}\n\n> {other}", f"<p>{request}</p>"]
    assert model.predict(mails, "en") == model.predict([request] * 3, "en") != model.predict([other] * 3, "en")
    assert model.decide(["I am out of the office until Monday.", *mails], "en", 1, "never").scope.tolist() == [1] * 4


def test_format_1_reads_plain_text_whole_and_in_its_stated_language(write):
    model = clx.load(unpack(1, write)[1]["ngrams"])
    text = "Wo ist mein Paket?\n\nI was charged twice, and the invoice is wrong. 😡"
    assert model.own_words([text]) == [text]
    for code in model.languages:
        scores, _ = model.heads[code].scores([text])
        np.testing.assert_allclose(model.predict_proba([text], [code]), softmax(scores, axis=1), atol=1e-6)


def test_a_language_is_added_to_format_1_whose_own_keep_their_scores(write, train, sample):
    fixture, paths = unpack(1, write)
    tickets = write("tickets.jsonl", "\n".join(map(json.dumps, sample.tickets[::4])))
    data = f"data.train={tickets}", f"data.parallel={SAMPLE / 'memory.tsv'}", "data.language=en"
    model = train(f"extend={paths['ngrams']}", *data).model
    for code, probabilities in fixture["models"]["ngrams"]["probabilities"].items():
        np.testing.assert_allclose(model.predict_proba(fixture["texts"], code), probabilities, atol=1e-5)
    assert list(model.summary.profiles) == ["es"]
    assert not drift.compare(model, drift.observe(model, [row["text"] for row in sample.test])).raised
    assert model.classify(["Mi paquete no ha llegado todavía"])[::2] == (["shipping"], ["es"])


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
@pytest.mark.parametrize("zeroed_fraction", [0.25, 0.001])
def test_a_file_whose_end_is_zeroed_is_refused_in_every_format(version, zeroed_fraction, write):
    for path in unpack(version, write)[1].values():
        content = path.read_bytes()
        path.write_bytes(content[: -int(zeroed_fraction * len(content))].ljust(len(content), b"\0"))
        with pytest.raises(clx.ClxError, match="damaged"):
            storage.load_whole(path) if version > 2 else clx.load(path)


def test_format_2_keeps_the_checksum_that_identifies_it(write):
    path = unpack(2, write)[1]["ngrams"]
    with safe_open(path, "np") as file:
        assert storage.load_whole(path)[1] == json.loads(file.metadata()["clx"])["checksum"]


def test_the_encoder_of_format_2_is_checked_on_the_files_that_it_covered_also_when_saved_again(write, tmp_path):
    storage.save(clx.load(unpack(2, write)[1]["taught"]), tmp_path)
    assert clx.load(tmp_path).cascade.encoder.identity.file_patterns == ("*.safetensors", "*.json", "*.txt", "*.model")
