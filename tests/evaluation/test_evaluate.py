import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import (
    accuracy_score,
    cohen_kappa_score,
    confusion_matrix,
    f1_score,
    precision_recall_fscore_support,
)
from torchmetrics.functional.classification import binary_calibration_error

from clx.data.labelled import Labelled
from clx.evaluation.metrics import evaluate, f1, score
from clx.stages.select import kappa

GERMAN, SPANISH = "Die Rechnung wurde doppelt abgebucht", "Mi paquete no ha llegado y el seguimiento no cambia"


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from([*"abcd", None])), min_size=1, max_size=30))
def test_scores_equal_scikit_learn(cases):
    truths, answers = zip(*cases, strict=True)
    ours = score([[truth] for truth in truths], answers, "abcd")
    names = sorted({*truths, *answers} - {None})
    answers = [answer or "none" for answer in answers]
    assert ours["accuracy"] == pytest.approx(accuracy_score(truths, answers))
    for average in ("macro", "micro"):
        assert ours[f"{average}_f1"] == pytest.approx(f1_score(truths, answers, labels=names, average=average))
    theirs = precision_recall_fscore_support(truths, answers, labels=names, average=None, zero_division=0)
    for measure, values in zip(("precision", "recall", "f1", "documents"), theirs, strict=True):
        assert [ours["classes"][name][measure] for name in names] == pytest.approx(values)
    matrix = [[ours["confusion"].get(row, {}).get(column, 0) for column in [*"abcd", ""]] for row in "abc"]
    assert matrix == confusion_matrix(truths, answers, labels=[*"abcd", "none"])[:3].tolist()


LABEL_SETS = st.lists(st.sampled_from("abcd"), unique=True)


@given(st.lists(st.tuples(LABEL_SETS, st.none() | LABEL_SETS), min_size=1, max_size=20))
def test_multilabel_scores_equal_scikit_learn(cases):
    truths, answers = zip(*cases, strict=True)
    ours = score(truths, answers, "abcde")
    truth, given = (np.array([[name in (row or []) for name in "abcde"] for row in side]) for side in (truths, answers))
    answered = np.array([answer is not None for answer in answers])
    assert ours["accuracy"] == pytest.approx(accuracy_score(np.c_[truth, answered | True], np.c_[given, answered]))
    assert ours["micro_f1"] == pytest.approx(f1_score(truth, given, average="micro", zero_division=1))
    assert ours["padded_macro_f1"] == pytest.approx(f1_score(truth, given, average="macro", zero_division=1))
    if truth.any() or given.any():
        assert ours["macro_f1"] == pytest.approx(f1_score(truth, given, average="macro", zero_division=np.nan))


def test_f1_takes_numbers_and_arrays():
    hits, predicted, true = [1, 0, 0, 3], [1, 2, 0, 3], [4, 0, 0, 3]
    assert list(map(f1, hits, predicted, true)) == f1(*np.array([hits, predicted, true])).tolist() == [0.4, 0, 1, 1]


def test_a_missed_label_is_confused_with_each_that_was_given_in_its_place():
    truths, answers = ["ab", "a", "", "c", ""], [[*"acd"], [*"ab"], ["b"], None, []]
    assert score(truths, answers, "abcd")["confusion"] == {
        "": {"b": 2},
        "a": {"a": 2},
        "b": {"c": 1, "d": 1},
        "c": {"": 1},
    }


def test_calibration_error_equals_torchmetrics():
    random = np.random.default_rng(0)
    sure = random.uniform(0.2, 1, 500)
    right = random.random(500) < np.sin(3 * sure) ** 2
    answers = ["a" if hit else "b" for hit in right]
    ours = score([["a"]] * 501, [*answers, None], "ab", [*sure, None])["calibration"]
    theirs = binary_calibration_error(torch.tensor(sure), torch.tensor(right), n_bins=10)
    assert ours["error"] == pytest.approx(theirs.item())
    assert [bin["answers"] for bin in ours["bins"]] == np.histogram(sure, 8, (0.2, 1))[0].tolist()
    assert score([["a"]], [None], "ab", [None])["calibration"] is None
    assert [bin["high"] for bin in score([["a"]] * 2, ["a", "b"], "ab", [0.3, 1])["calibration"]["bins"]] == [0.3, 1]


def test_agreement_is_cohens_kappa():
    one, noise = np.random.default_rng(0).choice(4, (2, 200), p=[0.6, 0.2, 0.1, 0.1])
    other = np.where(np.arange(200) % 3, one, noise)
    assert kappa(np.eye(4, dtype=bool)[one], np.eye(4, dtype=bool)[other]) == pytest.approx(
        cohen_kappa_score(one, other)
    )


def test_the_command_prints_and_saves_each_language_and_class(command, sample_folder, write, tmp_path):
    rows = [f"{GERMAN},Billing ,de", f"{GERMAN},[red]legal,", f"{SPANISH},shipping,es", "Bonjour,billing,fr"]
    path = write("checked.csv", "\n".join(["text,label,language", *rows]))
    result = command("evaluate", f"model={sample_folder}", f"data.test={path}", "output=scores.json")
    saved = json.loads((tmp_path / "scores.json").read_text())
    assert {code: language["accuracy"] for code, language in saved["languages"].items()} == {"de": 0.5, "es": 1.0}
    assert (saved["mean"]["accuracy"], saved["all"]["accuracy"]) == pytest.approx((0.75, 2 / 3))
    assert saved["languages"]["de"]["classes"]["billing"]["precision"] == 0.5
    [mistake] = saved["mistakes"]
    assert (mistake["document"], mistake["truth"], mistake["answer"]) == (1, ["[red]legal"], ["billing"])
    error = f"{100 * abs(mistake['confidence'] - 0.5):.1f}"  # Both German rows have the same text.
    assert ["de", "2", "0", "50.0", "33.3", "50.0", "9.5", "to", "90.5", "50.0", error] in map(
        str.split, result.out.splitlines()
    )
    assert ["[red]legal", "billing", "1"] in map(str.split, result.out.splitlines())
    assert "never saw the label '[red]legal': 1" in result.out
    assert "the model has no fr: 1" in result.out


def test_what_is_missing_is_named(command, sample_folder):
    assert "model= must be given" in command("evaluate").status
    assert "data.test=FILE" in command("evaluate", f"model={sample_folder}").status
    assert "no model at nowhere" in command("evaluate", "model=nowhere", "data=sample").status


def test_a_text_that_states_no_language_is_detected_beside_those_that_do(model):
    documents = Labelled([GERMAN, SPANISH], [["billing"], ["shipping"]], languages=["de", None])
    assert list(evaluate(model, documents, "data.test")["languages"]) == ["de", "es"]


def test_one_text_that_is_taken_for_another_language_weighs_as_one_text_in_the_mean(
    command, sample_folder, sample, write
):
    rows = [{"text": row["text"], "label": row["label"]} for row in sample.test if row["language"] == "de"]
    file = write("a.jsonl", "\n".join(map(json.dumps, [*rows, {"text": "Where is my parcel?", "label": "account"}])))
    result = command("evaluate", f"model={sample_folder}", f"data.test={file}", "output=scores.json")
    scores = json.loads(file.with_name("scores.json").read_text())
    assert scores["languages"]["de"]["accuracy"] > scores["mean"]["accuracy"] == scores["all"]["accuracy"]
    assert "so few were taken for en: 1" in result.out
    misstated = command("evaluate", f"model={sample_folder}", f"data.test={file}", "data.language=en", "output=en.json")
    assert "said to be in en, but read as de, as they plainly are: 40" in misstated.out
    assert json.loads(file.with_name("en.json").read_text())["languages"]["de"] == scores["languages"]["de"]


def test_documents_whose_language_is_not_detected_lower_the_mean(command, sample_folder, sample, write, tmp_path):
    rows = [{"text": row["text"], "label": row["label"]} for row in sample.test]
    rows += [{"text": "我的发票有错误", "label": "billing"}] * 20
    test = write("test.json", json.dumps(rows))
    assert command("evaluate", f"model={sample_folder}", f"data.test={test}", "output=scores.json").status == 0
    scores = json.loads((tmp_path / "scores.json").read_text())
    assert [language["accuracy"] for language in scores["languages"].values()] == [1, 1, 0]
    assert scores["mean"]["accuracy"] == pytest.approx(0.8)
