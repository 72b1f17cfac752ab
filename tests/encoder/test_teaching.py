"""Training with an encoder, and the cascade, on invented languages whose truth is known."""

import csv
import json
import pickle
import shlex
import shutil
import signal
import subprocess
import sys
from contextlib import chdir

import numpy as np
import pytest
from common import NO_FOLDS, QUICK, run_main
from invented import CLASSES, documents, numbers, save_encoder, spelt
from scipy.special import softmax
from sklearn.metrics import f1_score

import clx
from clx.data.settings import SAMPLE
from clx.encoder.encoder import _load
from clx.encoder.network import Network
from clx.encoder.settings import PRESETS
from clx.training import pipeline
from clx.training.config import defaults

FAST = ("features=words", "data.check_pairs=false", "data.language=en", NO_FOLDS)


def messages(language, count, seed, **options):
    """The encoder can read the telling words. Only the inbox shows what the unpaired ones mean."""
    options = {"length": 12, "telling": 0.3, "unpaired": 0.2 * (language != "en")} | options
    return documents(count, seed, language=language, **options)


def pairs(language):
    rng = np.random.default_rng(0)
    sentences = numbers(rng, rng.integers(CLASSES, size=1500), 10, telling=0.3)
    return {code: spelt(sentences, code) for code in ("en", language)}


LABELLED = messages("en", 400, 0)
NEW = {code: messages(code, 600, 1) for code in ("en", "ru", "el", "ka", "hy")}


def fitted(encoder, labels=LABELLED.labels, texts=LABELLED.texts, settings=(), **data):
    settings = {"data.check_pairs": False, "assess.validated_documents": 1, **dict(settings)}
    encoder = encoder and str(encoder)
    return clx.Classifier(features="words", encoder=encoder, language="en", settings=settings).fit(
        texts, labels, **data
    )


def accuracy(model, code, stated=False, **options):
    given = model.predict(NEW[code].texts, code if stated else None, **options)
    return np.mean([label == str(truth) for label, truth in zip(given, NEW[code].labels, strict=True)])


def save_table(path, **columns):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory, encoder):
    """English labels, no pairs, and an inbox in Russian and Greek that names neither."""
    folder = tmp_path_factory.mktemp("taught")
    save_table(folder / "labels.csv", text=LABELLED.texts, label=LABELLED.labels)
    save_table(folder / "inbox.csv", text=messages("ru", 700, 2).texts + messages("el", 700, 3).texts)
    with chdir(folder):
        data = "data.train=labels.csv", "data.unlabelled=inbox.csv"
        assert run_main("train", *data, f"encoder={encoder}", *FAST, "output=model") == 0
    return folder


@pytest.fixture(scope="module")
def taught(folder):
    return clx.load(folder / "model")


@pytest.fixture(scope="module")
def alone(encoder):
    """From the labels and nothing else."""
    return fitted(encoder).model_


@pytest.fixture
def encoded(monkeypatch):
    """The texts that reach the network."""
    texts, encode = [], Network.encode
    monkeypatch.setattr(
        Network, "encode", lambda self, some, threads: texts.extend(some) or encode(self, some, threads)
    )
    return texts


def test_labels_alone_serve_every_language_that_the_encoder_knows(alone):
    assert alone.languages == ["en"]
    assert accuracy(alone, "ru") == accuracy(alone, "ru", stated=True) > 0.7
    assert accuracy(alone, "hy") < 0.35
    assert alone.classify([NEW["ru"].texts[0], " "], "rus").languages == ["ru", "ru"]
    assert alone.predict([" ", "", "12345 ?!", "😀"]) == [None] * 4
    assert alone.predict(NEW["ru"].texts[:1], "ru", encoder="never") == [None]


def test_a_mixed_inbox_teaches_a_table_that_beats_the_encoder(taught, alone, encoded):
    assert taught.languages == ["en", "mul"]
    never = [accuracy(taught, "ru", encoder="never"), accuracy(taught, "el", stated=True, encoder="never")]
    assert not encoded
    assert min(never) > max(accuracy(alone, "ru"), accuracy(alone, "el")) + 0.05
    assert accuracy(taught, "ka") == accuracy(alone, "ka")


def test_the_cascade_encodes_the_share_that_training_foretold_and_loses_little(taught, folder, encoded):
    texts = NEW["ru"].texts + NEW["el"].texts
    answers = taught.classify(texts)
    asked = np.equal(answers.answered_by, "encoder")
    assert sorted(encoded) == sorted(np.array(texts)[asked])
    foretold = json.loads((folder / "model/metrics.json").read_text())["languages"]["mul"]["teaching"]["encoded"]
    assert 0 < foretold < 0.7
    assert asked.mean() == pytest.approx(foretold, abs=0.07)
    sure = softmax(taught.decide(texts, None, 1, "never").scores, axis=1).max(1)
    assert sure[asked].max() < sure[~asked].min()
    assert accuracy(taught, "ru") > accuracy(taught, "ru", encoder="always") - 0.015
    assert np.mean(answers.confidences[:600]) == pytest.approx(accuracy(taught, "ru"), abs=0.07)


def test_an_answer_does_not_depend_on_its_batch_or_on_pickling(taught):
    texts = [text for code in NEW for text in NEW[code].texts[:12]]
    singly = [taught.predict_proba([text], threads=1)[0] for text in texts]
    np.testing.assert_allclose(pickle.loads(pickle.dumps(taught)).predict_proba(texts), singly, atol=2e-3)
    assert [taught.predict([text])[0] for text in texts] == taught.predict(texts)


@pytest.mark.parametrize("code", ["ru", "hy"])
def test_pairs_and_the_encoder_count_as_far_as_they_hold_up(encoder, alone, code):
    both, without = fitted(encoder, pairs=pairs(code)), fitted(None, pairs=pairs(code)).model_
    weight = both.outcomes_[code]["teaching"]["weight"]
    assert weight < 0.02 if code == "hy" else weight > 0.3
    assert accuracy(both.model_, code, True) > max(accuracy(without, code, True), accuracy(alone, code)) - 0.01
    assert accuracy(both.model_, code, True, encoder="never") == accuracy(without, code, True)


def test_of_a_huge_inbox_only_a_part_is_encoded_and_all_is_learned_from(encoder, encoded):
    settings = {"self_train.sample_size_encoder": 300, "distil.unsure_documents": 50, "encoder.cache_gb": 0}
    inbox = messages("ru", 3000, 2).texts
    whole = fitted(encoder, settings=settings, unlabelled=inbox)
    assert len(set(encoded) & set(inbox)) == 350
    assert whole.outcomes_["mul"]["adapted"] > 2900
    part = fitted(encoder, settings=settings, unlabelled=inbox[:300])
    assert accuracy(whole.model_, "ru", encoder="never") > accuracy(part.model_, "ru", encoder="never") + 0.01


@pytest.mark.parametrize("inbox", [NEW["ru"].texts[:25], [f"{NEW['ru'].texts[0]} {'!' * n}" for n in range(30)]])
def test_a_tiny_inbox_leaves_every_text_to_the_encoder(encoder, alone, inbox):
    model = fitted(encoder, unlabelled={"text": inbox, "language": ["ru"] * len(inbox)}).model_
    assert set(model.classify(NEW["ru"].texts, "ru").answered_by) == {"encoder"}
    assert accuracy(model, "ru", True) > accuracy(alone, "ru") - 0.02


def test_a_few_labels_teach_a_language_that_has_nothing_else(encoder):
    few = messages("hy", 100, 4)
    table = {"text": LABELLED.texts + few.texts, "language": ["en"] * 400 + ["hy"] * 100}
    inbox = {"text": messages("hy", 600, 2).texts, "language": ["hy"] * 600}
    model = fitted(encoder, np.r_[LABELLED.labels, few.labels], table, unlabelled=inbox).model_
    assert accuracy(model, "hy", True) > 0.8


@pytest.mark.parametrize("seed", range(3))
def test_a_handful_of_held_out_labels_neither_silence_the_encoder_nor_replace_the_estimate(encoder, seed):
    few = messages("ru", 30, seed + 4)
    table = {"text": LABELLED.texts + few.texts, "language": ["en"] * 400 + ["ru"] * 30}
    inbox = {"text": messages("ru", 100, 2).texts, "language": ["ru"] * 100}
    outcome = fitted(encoder, np.r_[LABELLED.labels, few.labels], table, unlabelled=inbox).outcomes_["ru"]
    assert outcome["teaching"]["weight"] > 0.7
    assert outcome["quality"]["basis"] == "unlabelled"


@pytest.mark.parametrize("examples_per_class", [2, 3])
def test_a_few_examples_give_no_estimate_and_a_usable_confidence(encoder, examples_per_class):
    labelled = messages("en", 100, 5, length=40, telling=0.6)
    rows = np.concatenate([np.flatnonzero(labelled.labels == label)[:examples_per_class] for label in range(CLASSES)])
    unlabelled, test = (messages("ru", 300, seed, length=40, telling=0.6) for seed in (6, 7))
    texts = [labelled.texts[row] for row in rows]
    model = fitted(encoder, labelled.labels[rows], texts, unlabelled={"ru": unlabelled.texts}).model_
    labels, confidences, _ = model.classify(test.texts, "ru")
    test_accuracy = np.mean(np.array(labels) == test.labels.astype(str))
    assert model.about["verdicts"]["ru"].startswith("Not known")
    assert test_accuracy > 0.8
    assert np.mean(confidences) == pytest.approx(test_accuracy, abs=0.15)


def test_assessment_settings_change_no_weight_or_cascade_threshold(encoder):
    unlabelled = {"ru": messages("ru", 400, 2).texts}
    first, second = (
        fitted(encoder, settings={"assess.vote_gain_encoder": gain}, unlabelled=unlabelled) for gain in (0, 10)
    )
    assert first.outcomes_["ru"]["quality"]["low"] < second.outcomes_["ru"]["quality"]["low"]
    assert first.model_.cascade.heads["ru"].threshold == second.model_.cascade.heads["ru"].threshold
    for use in ("never", "always"):
        np.testing.assert_array_equal(
            *(classifier.model_.decide(NEW["ru"].texts, "ru", 1, use).scores for classifier in (first, second))
        )


def test_dev_labels_calibrate_the_table_and_the_encoder(encoder, tmp_path):
    """Half of the dev labels are wrong, which the unlabelled texts cannot show."""
    dev = messages("ru", 400, 8)
    y_true = ((dev.labels + np.arange(400) % 2) % CLASSES).astype(str)
    path = save_table(tmp_path / "dev.csv", text=dev.texts, label=y_true, language=["ru"] * 400)
    model = fitted(encoder, settings={"data.dev": str(path)}, unlabelled={"ru": messages("ru", 400, 2).texts}).model_
    for use in ("never", "unsure", "always"):
        labels, confidences, _ = model.classify(dev.texts, "ru", encoder=use)
        assert np.mean(confidences) == pytest.approx(np.mean(np.array(labels) == y_true), abs=0.03)


def test_several_labels(encoder, tmp_path):
    def matrix(labels):
        return np.c_[labels[:, None] == np.arange(CLASSES), labels < 2].astype(int)

    classifier = fitted(encoder, matrix(LABELLED.labels), unlabelled=messages("ru", 800, 2).texts)
    classifier.save(tmp_path / "model")
    classifier.model_ = clx.load(tmp_path / "model")
    for code, use in (("ru", "unsure"), ("ru", "never"), ("ru", "always"), ("el", "unsure"), ("en", "unsure")):
        texts, truth = NEW[code].texts, matrix(NEW[code].labels)
        assert f1_score(truth, classifier.predict(texts, encoder=use), average="micro") > (
            0.85 if code == "ru" else 0.8
        )
        np.testing.assert_allclose(classifier.predict_proba(texts, encoder=use).mean(0), truth.mean(0), atol=0.08)
    quality, found = classifier.outcomes_["mul"]["quality"], classifier.predict(NEW["ru"].texts)
    assert quality["low"] < f1_score(matrix(NEW["ru"].labels), found, average="micro") < quality["high"]


def test_the_commands_say_who_answered(command, folder, tmp_path):
    texts, labels = NEW["ru"].texts[:60] + NEW["ka"].texts[:20], [*NEW["ru"].labels[:60], *NEW["ka"].labels[:20]]
    new = save_table(tmp_path / "new.csv", text=[*texts, ""], label=[*labels, ""], language=[""] * 60 + ["ka"] * 21)

    def column(name, *options):
        return [json.loads(line)[name] for line in command("predict", folder / "model", new, *options).out.splitlines()]

    assert {*column("answered_by")[:60]} == {"table", "encoder"}
    assert column("answered_by")[60:] == ["encoder"] * 20 + [None]
    assert column("answered_by", "--encoder", "never")[60:] == [None] * 21
    assert column("answered_by", "--encoder", "always")[:80] == ["encoder"] * 80
    assert column("language")[59:61] == ["mul", "ka"]
    assert set(column("language", "--language", "ru")) == {"ru"}
    scores = {}
    for use in ("unsure", "never"):
        assert not command(
            "evaluate", f"model={folder}/model", f"data.test={new}", "--encoder", use, "output=e.json"
        ).status
        scores[use] = json.loads((tmp_path / "e.json").read_text())["languages"]["ka"]["accuracy"]
    assert scores["unsure"] > 0.6 > scores["never"] == 0
    assert len(command("suggest", folder / "model", new, "-n", "70").out.splitlines()) == 70
    assert "the table's answer" in command("explain", folder / "model", texts[0]).out
    assert "cannot be explained" in command("explain", folder / "model", texts[-1]).status
    assert "with the checksum" in command("info", folder / "model").out


def test_the_table_alone_needs_no_torch(folder):
    script = """
import sys
from clx.cli.main import main
main(["predict", "model", "inbox.csv", "--encoder", "never"])
assert not sys.modules.keys() & {"torch", "transformers", "huggingface_hub"}
"""
    result = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout.count('"answered_by":"table"') > 1300) == (0, True), result.stderr


def test_predicting_with_the_encoder_prints_nothing_after_its_summary(folder):
    command = [sys.executable, "-m", "clx", "predict", "model", "--encoder", "always"]
    result = subprocess.run(command, cwd=folder, input=NEW["ru"].texts[0], capture_output=True, text=True, check=True)
    assert json.loads(result.stdout)["answered_by"] == "encoder"
    assert result.stderr.endswith("Rows labelled: 1; read by the encoder: 1.\n")


def test_the_device_option_keeps_the_encoder_off_a_gpu(command, folder, monkeypatch):
    from clx import devices

    requested_devices = []
    find_device = devices.find_device
    monkeypatch.setattr(devices, "find_device", lambda name: requested_devices.append(name) or find_device(name))
    model_path = folder / "model"
    evaluate = ["evaluate", f"model={model_path}", f"data.test={folder / 'labels.csv'}", "--encoder=always"]
    for arguments in (
        ["predict", model_path, folder / "labels.csv", "--encoder=always", "--device", "cpu"],
        [*evaluate, "--device", "cpu"],
        [*evaluate, "device=cpu"],
    ):
        _load.cache_clear()
        assert command(*arguments).status == 0
    _load.cache_clear()
    clx.load(model_path, device="cpu").predict(NEW["ru"].texts[:2], encoder="always")
    assert requested_devices == ["cpu"] * 4


def test_a_wrong_device_is_an_error_before_any_text_needs_the_encoder(command, folder):
    assert "device=cuda:63, but" in command("predict", folder / "model", "--device", "cuda:63").status
    assert "device=cuda:63, but" in command("serve", folder / "model", "--port", "0", "--device", "cuda:63").status
    with pytest.raises(clx.ClxError, match="must be auto, cpu, cuda or cuda:N, not 'gpu'"):
        clx.load(folder / "model", device="gpu")


def test_a_missing_or_changed_encoder_is_an_error_and_a_moved_one_can_be_named(
    command, train, folder, encoder, tmp_path, monkeypatch
):
    shutil.copytree(encoder, tmp_path / "mine")
    train(f"data.train={folder}/labels.csv", "encoder=mine", *FAST)
    predict = "predict", "model", folder / "inbox.csv"
    expected = command(*predict).out
    (tmp_path / "mine").rename(tmp_path / "moved")
    missing = command(*predict, "-o", "out.csv")
    assert "--encoder never" in missing.status
    assert not (tmp_path / "out.csv").exists()
    more = f"data.train={folder}/labels.csv", f"data.unlabelled={folder}/inbox.csv"
    assert "Name it with encoder=" in command("train", "extend=model", *more, *FAST).status
    assert command(*predict, "--encoder-model", "moved").out == expected
    assert "is not the one" in command(*predict, "--encoder-model", save_encoder(tmp_path / "other", seed=1)).status
    monkeypatch.setattr("clx.encoder.files.find_spec", lambda _: None)
    assert "[encoder]" in command(*predict, "--encoder-model", "moved").status
    assert command(*predict, "--encoder", "never").status == 0


def test_a_model_without_an_encoder_says_so(model):
    assert model.classify(["Die Rechnung ist falsch", ""]).answered_by == ["table", None]
    for use, message in (("always", "no encoder"), ("sometimes", "unsure, never or always")):
        with pytest.raises(clx.ClxError, match=message):
            model.predict(["Rechnung"], encoder=use)


def test_extending_keeps_the_encoder_and_the_old_answers(train, command, folder, taught, tmp_path):
    georgian = save_table(tmp_path / "ka.csv", text=messages("ka", 700, 2).texts)
    settings = f"extend={folder}/model", f"data.train={folder}/labels.csv", f"data.unlabelled={{ka:{georgian}}}", *FAST
    model = train(*settings).model
    assert model.languages == ["en", "mul", "ka"]
    assert accuracy(model, "ka", encoder="never") > accuracy(taught, "ka") + 0.05
    np.testing.assert_array_equal(*(one.predict_proba(NEW["ru"].texts, "mul") for one in (model, taught)))
    assert "can have only one" in command("train", *settings, f"encoder={save_encoder(tmp_path / 'other', 1)}").status


def test_a_stopped_run_reaches_the_same_model_and_encodes_nothing_again(
    command, folder, encoder, tmp_path, monkeypatch, encoded
):
    distil = pipeline.distil

    def stopping(task, language, *arguments):
        if language == "mul":
            signal.raise_signal(signal.SIGINT)
        return distil(task, language, *arguments)

    data = f"data.train={folder}/labels.csv", f"data.unlabelled={folder}/inbox.csv"
    with monkeypatch.context() as patch:
        patch.setattr(pipeline, "distil", stopping)
        assert command("train", *data, f"encoder={encoder}", *FAST, "output=model", "hydra.run.dir=run").status == 130
    assert (tmp_path / "run/checkpoint/languages").exists()
    assert command("train", "resume=run").status == 0
    assert (tmp_path / "model/model.safetensors").read_bytes() == (folder / "model/model.safetensors").read_bytes()
    assert not encoded


def test_a_sweep_shares_its_vectors_and_ranks_by_what_the_encoder_gives(command, folder, encoder, tmp_path, encoded):
    data = f"data.train={folder}/labels.csv", f"data.unlabelled={folder}/inbox.csv", f"encoder.cache={tmp_path}/cache"
    result = command("train", "-m", *data, f"encoder={encoder}", *FAST, "teach.cost=0.5,1")
    assert "Ranked by expected accuracy" in result.out
    assert len(encoded) == len(set(encoded)) == 1800 + 600  # the documents, and a sample of the English background


def test_a_sweep_compares_an_encoder_with_none_on_dev(command, folder, encoder, write, tmp_path):
    write("mine/encoder/tiny.yaml", f"defaults: [none]\nmodel: {encoder}")
    save_table(tmp_path / "pairs.csv", **pairs("ru"))
    save_table(tmp_path / "dev.csv", text=NEW["ru"].texts, label=NEW["ru"].labels, language=["ru"] * 600)
    data = f"data.train={folder}/labels.csv", f"data.unlabelled={folder}/inbox.csv", "data.parallel=pairs.csv"
    out = command(
        "train", "-m", "--config-dir=mine", "encoder=none,tiny", *data, "data.dev=dev.csv", "encoder.cache_gb=0", *FAST
    ).out
    assert out.count("Ranked by accuracy on data.dev") == 1
    assert "encoder=none" in out
    assert "encoder=tiny" in out


def test_the_presets_agree_with_their_files(command):
    assert {name: defaults({"encoder": name})["encoder"]["model"] for name in PRESETS} == PRESETS
    assert "by name" in command("train", "encoder=true").status


def test_the_labelled_language_is_found_from_its_stop_words(train, command, folder, encoder):
    result = train(f"data.train={SAMPLE / 'tickets.csv'}", f"encoder={encoder}", NO_FOLDS)
    assert result.model.languages == ["en"]
    assert "needs encoder" in result.out
    assert "data.language=en" in command("train", f"data.train={folder}/labels.csv", f"encoder={encoder}").status


def test_the_last_screen_gives_the_command_where_an_encoder_would_help(train, write):
    memory = write("few pairs.tsv", "\n".join((SAMPLE / "memory.tsv").read_text("utf-8").splitlines()[:60]))
    settings = f"data.train={SAMPLE / 'tickets.csv'}", f"data.parallel={memory}", *QUICK
    out = train(*settings).out
    assert "An encoder would probably help in de" in out
    assert shlex.split(out.partition("GB:\n")[2].splitlines()[0])[1:] == [
        "train",
        "output=model",
        *settings,
        "encoder=labse",
    ]


@pytest.mark.parametrize("setting", ["teach.cost=2", "encoder.tokens=64", "distil.tolerance=0.1"])
def test_an_encoders_settings_need_one(command, setting):
    assert "would have no effect" in command("train", setting).status
