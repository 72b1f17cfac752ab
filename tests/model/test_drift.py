"""The summary and the comparison, on invented languages whose truth is known."""

import pickle
import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from common import QUICK
from invented import CLASSES, WORDS, spelt

import clx
from clx.data.settings import SAMPLE
from clx.model import drift
from clx.model.classifier import Model
from clx.model.head import Head, Scope
from clx.model.storage import save
from clx.model.summary import Mean, Summary


def numbers(count, seed, shares=None, common=range(300)):
    """Labels, and texts of twelve words: four of the class's hundred, and eight `common` ones, by Zipf's law."""
    rng, chances = np.random.default_rng(seed), 1 / np.arange(1, len(common) + 1)
    labels = rng.choice(CLASSES, count, p=shares)
    telling = 400 + 100 * labels[:, None] + rng.integers(100, size=(count, 4))
    return labels, np.c_[telling, rng.choice(common, (count, 8), p=chances / chances.sum())]


def same_task(language, count=500, seed=1, **options):
    return spelt(numbers(count, seed, **options)[1], language)


def other_task(language):
    """Its words are in the pairs, but have nothing to do with the classes."""
    return spelt(np.random.default_rng(2).integers(300, 400, (500, 12)), language)


LABELS, LABELLED = numbers(300, 0)
INBOX = same_task("ru", 400, 3)


def fitted(labels=LABELS, paired=("ru", "el"), unlabelled=INBOX, texts=None, **options):
    """English has labels, Russian has an inbox, and Greek has pairs alone."""
    sentences = np.r_[numbers(1000, 4)[1], np.random.default_rng(5).integers(400, size=(500, 12))]
    pairs = {code: spelt(sentences, code) for code in ("en", *paired)} if paired else None
    settings = {"data.check_pairs": False, "assess.validated_documents": 1}
    classifier = clx.Classifier(features="words", language="en", settings=settings, **options)
    return classifier.fit(texts or spelt(LABELLED, "en"), labels, pairs=pairs, unlabelled=unlabelled).model_


@pytest.fixture(scope="module")
def invented():
    return fitted()


def compared(model, texts, language=None):
    return drift.compare(model, drift.observe(model, texts, language))


def raised(model, texts, language=None):
    found = compared(model, texts, language)
    names = {name for name, signal in found.signals.items() if signal.raised}
    assert (found.raised, list(found.signals)) == (bool(names), list(drift.LIMITS))
    return names


@pytest.mark.parametrize("most", [2000, 100])
def test_unknown_words_are_counted_with_each_document_left_out(monkeypatch, most):
    monkeypatch.setattr("clx.stages.trust.summarise._MOST_WORDS", most)
    model, counts = fitted(paired=(), unlabelled=None), Counter(word for row in LABELLED for word in set(row))
    needed = next(count for count in range(2, 99) if sum(n >= count for n in counts.values()) <= most)
    shares = [np.mean([counts[word] - 1 < needed for word in row]) for row in LABELLED]
    expected = np.mean(shares), np.std(shares) / np.sqrt(len(shares))
    assert model.summary.profiles["en"].unknown_words == pytest.approx(expected, abs=1e-6)
    new = numbers(50, 1)[1]
    observed = drift.observe(model, spelt(new, "en"), "en")["unknown_words"]
    assert observed == pytest.approx([np.mean([counts[word] < needed for word in row]) for row in new], abs=1e-6)


@pytest.mark.parametrize("language", ["en", "ru"])
def test_the_summary_stands_for_new_text_and_not_for_the_training_text(invented, language):
    profile, new = invented.summary.profiles[language], same_task(language, 2000)
    assert np.mean(invented.classify(new, language).confidences) == pytest.approx(profile.confidence.value, abs=0.04)
    trained = spelt(LABELLED, "en") if language == "en" else INBOX
    unknown = [drift.observe(invented, texts)["unknown_words"].mean() for texts in (new, trained)]
    assert unknown[0] == pytest.approx(profile.unknown_words.value, abs=0.015)
    assert unknown[1] < profile.unknown_words.value - 0.03


@pytest.mark.parametrize("languages", [["en"], ["ru"], ["el"], ["en", "ru", "el"]])
@pytest.mark.parametrize("shares", [None, [0.55, 0.26, 0.13, 0.06]])
def test_the_same_task_is_no_drift_in_any_mix_of_languages(invented, languages, shares):
    texts = [text for code in languages for text in same_task(code, 2000, shares=shares)]
    observed, rng = drift.observe(invented, texts), np.random.default_rng(0)
    assert not any(drift.compare(invented, rng.choice(observed, size)).raised for size in [60, 500, 5000] * 10)


def test_each_kind_of_drift_raises_its_signal(invented):
    assert raised(invented, other_task("en")) == {"unknown_words"}  # The table knows no word, and gives no answer.
    assert raised(invented, other_task("ru")) >= {"confidence", "unknown_words"}
    assert raised(invented, other_task("el")) - {"classes"} == {"confidence"}
    assert raised(invented, same_task("ru", shares=[0, 0, 1, 0])) == {"classes"}
    assert raised(invented, same_task("ru", 300) + same_task("hy", 200)) == {"languages"}
    assert raised(invented, same_task("hy"), "ru") == {"languages"}
    assert raised(invented, same_task("en"), "ru") == {"languages"}


def test_a_shift_is_what_lies_beyond_two_standard_errors_of_both_sides(invented):
    observed = drift.observe(invented, other_task("en")[:100] + same_task("ru", 300) + same_task("el", 50), "en")
    observed["language"] = np.repeat([invented.languages.index(code) for code in ("en", "ru", "el")], [100, 300, 50])
    observed["unknown_words"] = seen = np.linspace(0.2, 1, 450)
    profiles = {
        code: replace(invented.summary.profiles[code], unknown_words=mean)
        for code, mean in {"en": Mean(0.1, 0.08), "ru": Mean(0.3, 0.04), "el": None}.items()
    }
    found = drift.compare(replace(invented, summary=Summary(profiles)), observed)
    variance = seen[:400].var() / 400 + 0.02**2 + 0.03**2
    assert found.signals["unknown_words"].value == pytest.approx(seen[:400].mean() - 0.25 - 2 * variance**0.5)
    assert "56% of the words are rare or unknown (usually 25%)" in found.message


def test_thousands_of_classes_are_no_drift_until_a_few_take_the_traffic(invented):
    rng, chances = np.random.default_rng(0), 1 / np.arange(1, 5001)
    counts = rng.multinomial(2000, chances / chances.sum()).astype(np.float32)
    summary = Summary({"en": replace(invented.summary.profiles["en"], classes=counts)})
    model = replace(invented, classes=list(map(str, range(5000))), summary=summary)
    observed = drift.observe(invented, same_task("en"))
    observed["best"] = rng.choice(5000, 500, p=chances / chances.sum())
    assert drift.compare(model, observed).signals["classes"].value < 0.02
    observed["best"][:300] = 4321
    assert "60% of the answers are '4321' (usually 0%)" in drift.compare(model, observed).message


def test_blank_and_repeated_texts_do_not_count(invented):
    texts, odd = same_task("ru", 100), other_task("ru")[0]
    padded = [*texts, *["", None, " 42 ", "😡"] * 100, *(f"{odd} {number}" for number in range(500)), *texts]
    assert compared(invented, padded) == compared(invented, [*texts, f"{odd} 0"])
    assert compared(invented, padded)[:2] == (101, False)
    assert compared(invented, texts[: drift.FEWEST - 1] * 9) is compared(invented, []) is None
    assert compared(invented, iter(texts[: drift.FEWEST])).rows == drift.FEWEST


def test_repeats_in_training_do_not_make_new_text_seem_familiar():
    texts = spelt(LABELLED, "en")
    once, thrice = (fitted(np.tile(LABELS, n), (), None, texts * n).summary.profiles["en"] for n in (1, 3))
    assert thrice.unknown_words == pytest.approx(once.unknown_words)


def test_languages_that_the_inbox_had_are_usual():
    model = fitted(paired=["ru"], unlabelled=INBOX + same_task("hy", 400, 3) + list(map(str, range(100))))
    assert model.summary.foreign == pytest.approx((0.5, 0.5 / 800**0.5))
    assert not raised(model, same_task("ru", 250) + same_task("hy", 250))
    assert "100% of the texts are in an unexpected language (usually 50%)" in compared(model, same_task("hy")).message


def test_texts_that_the_detector_refused_in_training_are_usual(monkeypatch):
    def coded(seed):
        """A third of the texts are codes, for which the detector has no room."""
        codes = np.random.default_rng(seed).choice(list("qwxzkj0123456789"), (100, 5, 9))
        return spelt(numbers(300, seed)[1], "en")[:200] + [" ".join(map("".join, row)) for row in codes]

    monkeypatch.setattr("clx.model.detection.detector._FEATURES_EACH", 2000)
    model = fitted(paired=(), unlabelled=None, texts=coded(0))
    assert model.detect(coded(1)).count(None) > 90
    assert not raised(model, coded(1))


def test_the_message_says_where_little_can_be_seen_and_has_none_of_the_text(invented):
    assert "easily missed in el," in compared(invented, same_task("el")).message
    assert "missed" not in compared(invented, same_task("ru") + same_task("el", 20)).message
    message = compared(invented, other_task("en")).message
    assert not any(word in message for word in WORDS["en"])


def test_batches_threads_and_a_language_for_each_text_change_nothing(invented, monkeypatch):
    texts, languages = same_task("en", 40) + same_task("ru", 40), ["en"] * 40 + [None] * 40
    whole = drift.observe(invented, texts)
    monkeypatch.setattr(Model, "batch_size", 7)
    assert drift.observe(invented, np.array(texts), languages, threads=2).tolist() == whole.tolist()


def test_several_labels():
    def labels(rows):
        return [[str(row[0] // 100), *["common"] * int(0 in row)] for row in rows]

    model = fitted(labels(LABELLED))
    assert not any(raised(model, same_task(code)) for code in ("en", "ru", "el"))
    assert "unknown_words" in raised(model, other_task("ru"))
    assert model.summary.profiles["el"].confidence is None


def test_a_model_with_an_encoder_is_judged_without_it(encoder, monkeypatch):
    unlabelled = {"text": INBOX + same_task("ka", 25), "language": ["ru"] * len(INBOX) + ["ka"] * 25}
    model = fitted(paired=(), unlabelled=unlabelled, encoder=str(encoder))
    monkeypatch.delattr("clx.encoder.encoder.Encoder.find")
    assert not any(raised(model, same_task(code), code) for code in ("en", "ru"))
    assert "unknown_words" in raised(model, same_task("ru", common=range(300, 0, -1)))
    assert raised(model, same_task("el"), "ru") == {"languages"}
    assert not raised(model, same_task("ru", 100) + same_task("el"))
    for language in (None, "el"):
        observations = drift.observe(model, same_task("el"), language)
        assert drift.compare(model, observations) is None
        assert drift.compare(model, observations, "never").signals["languages"].raised


def test_out_of_scope_texts_lower_the_mean_confidence(invented):
    head = invented.heads["ru"]
    rejecting_scope = Scope(np.zeros(head.featuriser.size, np.float32), bias=-10.0, threshold=0.5)
    model = replace(invented, heads={**invented.heads, "ru": replace(head, scope=rejecting_scope)})
    assert raised(model, same_task("ru")) == {"confidence"}
    assert "the mean confidence is 0%" in compared(model, same_task("ru")).message


def test_a_table_that_answers_nothing_is_judged_by_its_words(invented):
    blank = Head.blank(np.zeros(CLASSES), language="ru")
    model = replace(invented, heads={**invented.heads, "ru": blank})
    assert (raised(model, same_task("ru")), raised(model, other_task("ru"))) == (set(), {"unknown_words"})


def test_checked_documents_move_the_usual_confidence_with_the_real_one(train, model, misleading, sample):
    data = f"data.train={SAMPLE / 'tickets.csv'}", f"data.parallel={SAMPLE / 'memory.tsv'}"
    refitted = train(*data, f"data.dev={misleading(language='de')}", *QUICK).model
    texts = [row["text"] for row in sample.test if row["language"] == "de"]
    old, new = (np.mean(one.classify(texts, "de").confidences) for one in (model, refitted))
    usual = [one.summary.profiles["de"].confidence.value for one in (model, refitted)]
    assert new < old - 0.2
    assert usual[1] - usual[0] == pytest.approx(new - old, abs=0.1)


def test_saving_and_pickling_keep_the_summary(invented, tmp_path):
    save(invented, tmp_path)
    loaded, texts = clx.load(tmp_path), other_task("ru") + same_task("el") + same_task("hy", 50)
    assert compared(invented, texts) == compared(loaded, texts) == compared(pickle.loads(pickle.dumps(loaded)), texts)
    assert compared(replace(invented, summary=None), texts) is None


def test_the_sample_s_test_set_is_no_drift_and_no_heavy_library_is_imported(sample_folder, sample):
    script = """
import sys, clx
from clx.model.drift import compare, observe
model = clx.load(sys.argv[1])
assert not compare(model, observe(model, sys.argv[2:])).raised
assert not {"torch", "scipy.sparse", "scipy.special", "pandas"} & {*sys.modules}
"""
    subprocess.run([sys.executable, "-c", script, sample_folder, *(row["text"] for row in sample.test)], check=True)
