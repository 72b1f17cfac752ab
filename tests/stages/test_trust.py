"""Ranges, verdicts and confidence, on invented languages whose truth is known."""

import json

import numpy as np
import pytest
from common import NO_FOLDS
from invented import CLASSES, documents, numbers, spelt
from sklearn.feature_extraction.text import CountVectorizer

import clx
from clx.evaluation.verdict import verdict
from clx.model.head import Doubt, Head
from clx.text.featuriser import Features
from clx.text.texts import Texts

SHORT = {"length": 12, "telling": 0.3}
NEW, SOURCE = documents(1500, 1, **SHORT), documents(600, 0, language="en", unpaired=0, **SHORT)
INBOX = documents(500, 2, **SHORT).texts


def sides(kind):
    """Pairs `elsewhere` agree well with each other, but have few of the words that tell the classes."""
    rng = np.random.default_rng(0)
    rows = rng.integers(430 if kind == "elsewhere" else 800, size=(100 if kind == "few" else 2000, 10))
    return {"en": spelt(rows, "en"), "ru": spelt(rng.permutation(rows) if kind == "shuffled" else rows, "ru")}


def fitted(kind, inbox=None, **settings):
    classifier = clx.Classifier(
        language="en", threads=1, settings={"data.check_pairs": False, "features.ngram": 0} | settings
    )
    return classifier.fit(
        *SOURCE, pairs=sides(kind), unlabelled=inbox and {"text": inbox, "language": ["ru"] * len(inbox)}
    )


def accuracy_and_confidence(model):
    labels, confidences, _ = model.classify(NEW.texts, "ru")
    return np.equal(labels, NEW.labels.astype(str).astype(object)).mean(), np.nanmean(np.array(confidences, float))


@pytest.mark.parametrize("kind", ["many", "few", "elsewhere", "shuffled"])
def test_the_range_and_the_confidence_follow_the_true_accuracy(kind):
    classifier = fitted(kind, INBOX)
    quality, (truth, confidence) = classifier.outcomes_["ru"]["quality"], accuracy_and_confidence(classifier.model_)
    assert quality["low"] - 0.05 < truth < quality["high"] + 0.12  # Here the inbox has words that are worth much.
    assert quality["high"] - quality["low"] <= 0.25
    assert confidence == pytest.approx((quality["low"] + quality["high"]) / 2, abs=0.08)


@pytest.mark.parametrize(("kind", "inbox"), [("many", None), ("few", INBOX)])
def test_the_surest_answers_of_a_transfer_leave_room_for_a_mistranslation(kind, inbox):
    def surest(model):
        labels, confidences, _ = model.classify(NEW.texts, "ru")
        assert model.predict_proba(NEW.texts, "ru").sum(1) == pytest.approx(1)
        return labels, max(filter(None, confidences)), accuracy_and_confidence(model)[1]

    ours, without = (surest(fitted(kind, inbox, **{"doubt.misled": share}).model_) for share in (0.2, 0))
    assert ours[0] == without[0]
    assert ours[1] < without[1] - 0.01
    assert ours[2] == pytest.approx(without[2], abs=0.02)


def test_assessment_settings_change_the_confidence_but_no_weight():
    first, second = (fitted("few", INBOX, **{"assess.vote_gain": gain}).model_ for gain in (0, 12))
    np.testing.assert_array_equal(first.heads["ru"].table, second.heads["ru"].table)
    np.testing.assert_array_equal(first.heads["ru"].bias, second.heads["ru"].bias)
    assert first.predict(NEW.texts, "ru") == second.predict(NEW.texts, "ru")
    assert accuracy_and_confidence(first)[1] < accuracy_and_confidence(second)[1] - 0.05


def test_mean_confidence_on_new_texts_equals_the_estimate():
    classifier = fitted("few", INBOX)
    quality = classifier.outcomes_["ru"]["quality"]
    mean_confidence = accuracy_and_confidence(classifier.model_)[1]
    assert mean_confidence == pytest.approx((quality["low"] + quality["high"]) / 2, abs=0.03)


@pytest.mark.parametrize("criterion", ["auto", "pairs"])
def test_dev_labels_calibrate_whatever_the_tuning_criterion(criterion, tmp_path):
    dev = documents(300, 3, **SHORT)
    y_true = ((dev.labels + np.arange(300) % 2) % CLASSES).astype(str)
    path = tmp_path / "dev.json"
    path.write_text(json.dumps([{"text": text, "label": label} for text, label in zip(dev.texts, y_true, strict=True)]))
    settings = {"data.dev": str(path), "tuning.by": criterion, "tuning.grid": {"refit.weight": [0.6, 0.7]}}
    labels, confidences, _ = fitted("many", **settings).model_.classify(dev.texts, "ru")
    assert np.mean(confidences) == pytest.approx(np.mean(np.array(labels) == y_true), abs=0.03)


def test_without_target_text_there_is_no_range():
    classifier = fitted("many")
    assert [classifier.outcomes_["ru"]["quality"][end] for end in ("low", "high")] == [None, None]
    assert classifier.model_.about["verdicts"]["ru"].startswith("Not known")


def test_checked_labels_overrule_the_estimate_and_change_no_label(train, command, write, tmp_path):
    """Half of the target's documents mean something else by their label, which no estimate can see."""

    def table(name, **columns):
        return write(
            name, json.dumps([dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)])
        )

    checked = documents(200, 3, **SHORT)
    labels = ((checked.labels + np.arange(200) % 2) % CLASSES).astype(str).tolist()
    table("dev.json", text=checked.texts, label=labels, language=["ru"] * 200)
    files = {
        "train": table("train.json", text=SOURCE.texts, label=SOURCE.labels.tolist()),
        "parallel": table("pairs.json", **sides("many")),
        "unlabelled": table("inbox.json", text=INBOX),
    }
    given = (
        *(f"data.{name}={path}" for name, path in files.items()),
        "data.language=en",
        "data.check_pairs=false",
        NO_FOLDS,
    )
    guessed, measured = train(*given, "data.test=dev.json", output="guessed"), train(*given, "data.dev=dev.json")
    before, after = (result.model.classify(checked.texts, "ru") for result in (guessed, measured))
    truth, quality = np.equal(after.labels, labels).mean(), measured.metrics["languages"]["ru"]["quality"]
    assert before.labels == after.labels
    assert np.mean(before.confidences) > truth + 0.2
    assert np.mean(after.confidences) == pytest.approx(truth, abs=0.03)
    assert (quality["low"], quality["high"]) == pytest.approx((truth - 0.07, truth + 0.07), abs=0.01)

    line = measured.model.about["verdicts"]["ru"]
    assert "measured on 200 documents of data.dev" in line
    for shown in (measured.out, command("info", "model").out, (tmp_path / "model/report.html").read_text()):
        assert line in shown
    assert line.replace("data.dev", "data.test") in guessed.out
    assert "estimated on" in guessed.model.about["verdicts"]["ru"]


@pytest.mark.parametrize(
    ("low", "high", "opening"),
    [
        (0.8, 0.95, "Good"),
        (0.6, 0.8, "Fair"),
        (0.35, 0.55, "Poor"),
        (0.25, 0.45, "Perhaps no better"),
        (0.1, 0.3, "No better"),
    ],
)
def test_a_verdict_is_set_beside_the_largest_class(low, high, opening):
    found = verdict({"low": low, "high": high, "majority": 0.3, "basis": "dev", "documents": 50}, multilabel=False)
    assert found.startswith(opening)
    assert found.endswith("would score 30.")


def test_sharpness_follows_its_formula():
    known, texts = ["aa bb", "aa cc", "aa"], ["aa", "bb bb zz", "cc aa yy zz", "zz"]
    head = Head(Features(0, 1).fit(known), np.zeros((3, 2), "f4"), np.zeros(2, "f4"), doubt=Doubt(1.5, 2.0))
    counts = CountVectorizer().fit(known).transform(texts).toarray()
    values = (counts > 0) * (1 + np.log(counts.clip(1))) * (1 + np.log(4 / np.array([4, 2, 2])))
    squares, shares = np.square(values).sum(1), counts.sum(1) / [1, 3, 4, 1]
    np.testing.assert_allclose(
        head.decide(Texts.of(texts), 1)[2],
        1.5 * np.minimum(shares**0.5, 2**0.5 * shares) * squares / (squares + 2),
        rtol=1e-5,
    )


def test_confidence_falls_on_a_text_that_says_little_or_is_mostly_unknown(model):
    unknown = " ".join(spelt(numbers(np.random.default_rng(0), np.zeros(1, int), 30), "en"))
    ticket = "I was charged twice on my invoice"
    bare, clear, buried = model.classify(["the", ticket, f"invoice {unknown}"], "en").confidences
    assert bare < 0.5
    assert buried < 0.5 < 0.9 < clear


def test_two_labels_do_not_vouch_for_useless_pairs():
    pairs, classifier = (
        sides("shuffled"),
        clx.Classifier(language="en", threads=1, settings={"data.check_pairs": False}),
    )
    pairs["en"][:2] = SOURCE.texts[:2]
    classifier.fit(*SOURCE, pairs=pairs, unlabelled={"text": INBOX, "language": ["ru"] * len(INBOX)})
    assert classifier.outcomes_["ru"]["quality"]["low"] < accuracy_and_confidence(classifier.model_)[0] + 0.1


def test_a_small_glossary_gives_no_range_as_its_halves_know_other_words():
    words = np.random.default_rng(0).permutation(800)[:60, None]
    classifier = clx.Classifier(language="en", threads=1, settings={"data.check_pairs": False, "features.ngram": 0})
    inbox = {"text": INBOX, "language": ["ru"] * len(INBOX)}
    classifier.fit(*SOURCE, pairs={code: spelt(words, code) for code in ("en", "ru")}, unlabelled=inbox)
    assert classifier.model_.about["verdicts"]["ru"].startswith("Not known")


def test_fewer_labels_in_another_language_add_to_a_languages_own():
    new = documents(1500, 4, language="en", unpaired=0, **SHORT)

    def english(count):
        table = {"text": SOURCE.texts[:100] + NEW.texts[:count], "language": ["en"] * 100 + ["ru"] * count}
        classifier = clx.Classifier(threads=1, settings={"data.check_pairs": False, "features.ngram": 0})
        classifier.fit(table, np.r_[SOURCE.labels[:100], NEW.labels[:count]], pairs=sides("many"))
        return np.equal(classifier.model_.predict(new.texts, "en"), new.labels.astype(str).astype(object)).mean()

    assert english(40) > english(0) + 0.06


@pytest.mark.parametrize("examples_per_class", [2, 4])
def test_confidence_is_usable_when_no_document_can_be_held_out(examples_per_class):
    labelled, test = (documents(400, seed, language="en", length=200, telling=0.6, unpaired=0) for seed in (0, 1))
    rows = np.concatenate([np.flatnonzero(labelled.labels == label)[:examples_per_class] for label in range(4)])
    classifier = clx.Classifier(language="en").fit([labelled.texts[row] for row in rows], labelled.labels[rows])
    accuracy = classifier.score(test.texts, test.labels)
    assert classifier.model_.about["verdicts"]["en"].startswith("Not known")
    assert accuracy > 0.9
    assert classifier.predict_proba(test.texts).max(1).mean() == pytest.approx(accuracy, abs=0.15)
