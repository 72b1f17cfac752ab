"""The detector's rule: each field has an effect and a range, and a model keeps the rule that it was fitted with."""

import re
import subprocess
import sys
from dataclasses import fields, replace
from itertools import compress, pairwise

import numpy as np
import pytest

import clx
from clx.model.detection.detector import UNSTATED, Detector
from clx.model.detection.rule import DetectionRule
from clx.model.head import SPLIT_SCOPE, Doubt
from clx.model.storage import save
from clx.text.texts import Texts

NAMES = [field.name for field in fields(DetectionRule)]


@pytest.fixture(scope="module")
def training(sample):
    chinese = ["我的发票错了", "我的包裹还没有到", "我忘记了密码"]
    return {code: [row[code] for row in sample.memory] for code in ("en", "de")} | {"zh": chinese}


@pytest.fixture(scope="module")
def detector(training):
    return Detector.fit(training)


@pytest.fixture(scope="module")
def mixtures(sample):
    """Short texts of words from known and unknown languages, many of which are close to being refused."""
    words = " ".join(row[code] for row in sample.memory[:40] for code in row).split()
    words += ["我的", "发票很贵", "科学家的包裹", "שלום", "לא"] * 30
    generator = np.random.default_rng(0)
    return [" ".join(words[at] for at in row) for row in generator.integers(len(words), size=(2000, 5))]


@pytest.mark.parametrize("name", NAMES)
def test_each_field_of_the_rule_changes_what_is_detected(name, training, detector, mixtures):
    texts = Texts.of([*mixtures, *map(". ".join, pairwise(mixtures[:300]))])
    stated = np.resize([UNSTATED, UNSTATED, 0], len(texts))

    def found(rule):
        fitted = Detector.fit(training, rule=rule, targets=["de"])
        languages, mixed = fitted.identify(texts, stated, np.zeros(len(texts), np.uint8), 1)
        passages, columns = fitted.segment(texts[mixed], 1)
        return languages.tolist(), passages.bounds.tolist(), columns.tolist()

    value = {"syllabic_from": 0, "certainty": 0.0, "plain": 1.0, "slack": 6.0}.get(
        name, 3 * getattr(detector.rule, name)
    )
    assert found(DetectionRule(**{name: value})) != found(detector.rule)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *((name, float("nan")) for name in NAMES),
        ("seen_score", -1),
        ("syllabic_from", -1),
        ("certainty", -9),
        ("rarest", 0),
        ("rarest", 2),
    ],
)
def test_a_value_out_of_range_is_refused_by_name(name, value):
    with pytest.raises(clx.ClxError, match=rf"^detector\.{name} must be"):
        DetectionRule(**{name: value})


def test_a_rule_is_saved_with_the_model(model, mixtures, tmp_path):
    strict = replace(model, detector=replace(model.detector, rule=DetectionRule(doubt=3, rarest=1e-5)))
    save(strict, tmp_path)
    loaded = clx.load(tmp_path)
    assert loaded.detector.rule == strict.detector.rule
    assert loaded.detect(mixtures) == strict.detect(mixtures) != model.detect(mixtures)


def test_an_added_language_is_fitted_with_the_earlier_rule(training):
    rule, english, german = DetectionRule(rarest=1e-4), {"en": training["en"]}, {"de": training["de"]}
    extended = Detector.fit(german, earlier=Detector.fit(english, rule=rule), rule=DetectionRule(rarest=1e-8))
    together = Detector.fit(english | german, rule=rule)
    assert extended.rule == rule
    np.testing.assert_array_equal(extended.head.table, together.head.table)
    np.testing.assert_array_equal(extended.usual, together.usual)


def test_the_rule_imports_no_large_library():
    script = "import sys, clx.model.detection.rule; sys.exit('numpy' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_glossary_is_enough_to_detect_its_language(sample):
    terms = ["Rechnung", "Paket", "Konto", "Passwort", "Lieferung", "Fehler"]
    detector = Detector.fit({"en": [row["text"] for row in sample.tickets], "de": terms})
    found = detector.detect([row["text"] for row in sample.test if row["language"] == "de"])
    assert found.count("de") > 0.9 * len(found)


@pytest.mark.parametrize("utf8", [False, True])
def test_the_passages_are_the_best_path_through_the_words(detector, mixtures, utf8):
    generator, joints = np.random.default_rng(0), [" ", ". ", "\n", "。", ".", "! \n", " 😀 ", "] "]
    strings = ["".join(mixtures[at] + generator.choice(joints) for at in range(row, 300, 100)) for row in range(100)]
    data = [text.encode() for text in strings]
    encoded = Texts.encoded(np.frombuffer(b"".join(data), np.uint8), np.cumsum([0, *map(len, data)]))
    passages, columns = detector.segment(encoded if utf8 else Texts.of(strings), 1)
    assert len(columns) > 1.5 * len(strings)
    for text, (first, end) in zip(strings, pairwise(passages.bounds), strict=True):
        assert "".join(passages.texts[first:end]) == text
        words = re.findall("[^ \n。]*[ \n。]|[^ \n。]+", text)
        totals = np.empty((len(words), len(detector.languages) + 1), np.float32)
        detector.screen(Texts.of(words), 1, totals=totals)
        scores = np.where(totals == 0, -totals[:, -1:], totals).astype(float)
        kinds = [0.25 if word[-1] == "\n" else 0.5 if re.search("[.!?\\]] |。", word) else 1.5 for word in words]
        costs, best = detector.rule.switch * np.array(kinds[:-1]), scores[0]
        for cost, row in zip(costs, scores[1:], strict=True):
            best = np.maximum(best, best.max() - cost) + row
        path = np.repeat(columns[first:end], passages.texts[first:end].measure().lengths)
        path = path[np.cumsum(list(map(len, words))) - 1]
        assert scores[np.arange(len(path)), path].sum() - costs @ (np.diff(path) != 0) == pytest.approx(best.max())


@pytest.mark.parametrize("doubt", [Doubt(), Doubt(3, 200, 0.3)])
def test_a_single_text_of_several_languages_gets_the_answer_of_a_batch(model, sample, mixtures, doubt):
    model = replace(model, heads={code: replace(model.heads[code], doubt=doubt) for code in model.languages})
    generator = np.random.default_rng(0)
    pieces = [row[code] for row in sample.memory[:60] for code in row] + mixtures[:40] + ["😀", "", "שלום לא " * 6] * 5
    texts = [
        generator.choice([" ", ". ", "\n"]).join(pieces[at] for at in generator.integers(len(pieces), size=size))
        for size in generator.integers(1, 5, 1000)
    ]
    texts += [f"{texts[0]} שלום לא " * times for times in (20, 400)]
    assert model._tables.read(Texts.of(texts), UNSTATED, 1).scored.segments.is_partial.sum() > 500
    assert [model.predict([text])[0] for text in texts] == model.predict(texts)
    whole = np.diff(model.detector.segment(Texts.of(texts), 1)[0].bounds) == 1
    plain = [text for text, one, code in zip(texts, whole, model.detect(texts), strict=True) if one and code]
    assert len(plain) > 100
    is_in_scope = model.decide(plain, None, 1, "never").scope >= SPLIT_SCOPE
    is_whole = np.array([len(model.segments(text)) == 1 for text in plain])
    assert None not in [
        model._tables.chooser().choose(text, UNSTATED) for text in compress(plain, is_in_scope & is_whole)
    ]
