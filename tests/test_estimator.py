import pickle
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from fixed_scope import IN_SCOPE, OUT_OF_SCOPE, save_with_fixed_scope
from hydra import compose, initialize_config_dir
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.metrics import get_scorer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, MultiLabelBinarizer
from sklearn.utils.estimator_checks import check_do_not_raise_errors_in_init_or_set_params, check_set_params

import clx
from clx.data.settings import SAMPLE
from clx.training.workers import Run

GERMAN = ["Die Rechnung wurde doppelt abgebucht", "Mein Paket ist nicht angekommen"]
ENGLISH = ["The invoice is wrong", "My parcel has not arrived"]
QUICK = {"settings": {"optimizer.steps": 15}, "threads": 1}


@pytest.fixture(scope="module")
def tickets(sample):
    return [row["text"] for row in sample.tickets], [row["label"] for row in sample.tickets]


@pytest.fixture(scope="module")
def fitted(tickets):
    return clx.Classifier(device="cpu").fit(*tickets, pairs=SAMPLE / "memory.tsv")


def test_out_of_scope_examples_lower_the_scope_of_similar_texts(tickets):
    topics = ["printer", "parcel", "invoice", "password", "refund", "order", "account", "delivery"]
    examples = [f"Sponsorship proposal for your {topic} team, round {index}" for topic in topics for index in range(5)]
    text = "Sponsorship proposal for your payment team"
    classifier = clx.Classifier(language="en", **QUICK)
    [default_segment] = classifier.fit(*tickets).model_.segments(text)
    [segment] = classifier.fit(*tickets, out_of_scope=examples).model_.segments(text)
    assert segment.scope < default_segment.scope


def test_out_of_scope_text_gets_the_outlier_label(fitted, tmp_path, monkeypatch):
    monkeypatch.setattr(fitted, "model_", clx.load(save_with_fixed_scope(fitted.model_, tmp_path)))
    with pytest.warns(UserWarning, match="out of scope.*'': 1 of 2"):
        assert fitted.predict([OUT_OF_SCOPE, IN_SCOPE]).tolist() == ["", "billing"]
    with pytest.warns(UserWarning, match="1 of 1"):
        assert fitted.predict([OUT_OF_SCOPE]).tolist() == [""]


def test_it_learns_the_model_of_the_command(fitted, model, sample):
    texts = [row["text"] for row in sample.test]
    assert fitted.classes_.tolist() == model.classes
    assert fitted.predict_proba(texts) == pytest.approx(model.predict_proba(texts), abs=1e-4)
    assert fitted.predict(texts).tolist() == model.predict(texts)
    assert fitted.outcomes_["de"]["pairs"] == len(sample.memory)


@pytest.mark.parametrize(
    "kind",
    [
        tuple,
        np.array,
        pd.Series,
        pl.Series,
        lambda texts: np.array(texts)[:, None],
        lambda texts: pd.DataFrame({"body": texts}, index=[7, 3]),
        lambda texts: pl.DataFrame({"id": [1, 2], "text": texts, "language": ["de", None]}),
    ],
)
def test_it_predicts_on_any_kind_of_column(fitted, kind):
    assert fitted.predict(kind(GERMAN)).tolist() == ["billing", "shipping"]


def test_it_survives_pickling_and_saving(fitted, tmp_path):
    expected = fitted.predict_proba(GERMAN)
    assert np.array_equal(pickle.loads(pickle.dumps(fitted)).predict_proba(GERMAN), expected)
    fitted.save(tmp_path / "model")
    (tmp_path / "model/metrics.json").write_text("of another model")
    fitted.save(tmp_path / "model")
    assert [path.name for path in tmp_path.glob("model/[!.]*")] == ["model.safetensors"]
    assert np.array_equal(clx.load(tmp_path / "model").predict_proba(GERMAN), expected)
    with pytest.raises(clx.ClxError, match="holds files"):
        fitted.save(tmp_path)


def test_it_fits_on_tables_with_pairs_and_unlabelled_texts_in_memory(tickets, sample):
    frame = pl.DataFrame({"text": tickets[0], "language": "en"})
    pairs, inbox = pd.DataFrame(sample.memory)[["en", "de"]], [row["text"] for row in sample.test[:40]]
    classifier = clx.Classifier(**QUICK).fit(frame, pl.Series(tickets[1]) == "billing", pairs, inbox)
    assert classifier.model_.languages == ["en", "de"]
    assert classifier.predict(GERMAN).dtype == bool
    assert classifier.predict(GERMAN).tolist() == [True, False]


@pytest.mark.filterwarnings("ignore:Texts that are empty")
def test_numbers_stay_numbers_and_a_text_without_evidence_gets_no_class(tickets):
    numbers = {"billing": 10, "shipping": 2, "account": -1, "technical": -1}  # As strings, they sort otherwise.
    labels = pd.Series([*map(numbers.get, tickets[1]), None], dtype="Int64")
    classifier = clx.Classifier(**QUICK).fit([*tickets[0], "no label"], labels)
    texts = [*ENGLISH, "", None]
    assert classifier.classes_.tolist() == [-1, 2, 10]
    with pytest.warns(UserWarning, match="outlier label -2: 2 of 4"):
        assert classifier.predict(texts).tolist() == [10, 2, -2, -2]
    assert [classifier.predict([text]).item() for text in texts] == [10, 2, -2, -2]
    assert classifier.predict_proba(ENGLISH).argmax(1).tolist() == [2, 1]
    assert classifier.predict_proba(texts)[2].tolist() == [1 / 3] * 3
    assert get_scorer("accuracy")(classifier, texts, [10, 2, -1, -1]) == 0.5
    assert get_scorer("roc_auc_ovr")(classifier, texts, [10, 2, -1, -1]) == 1
    assert any("with no label: 1" in note for note in classifier.notes_)


@pytest.mark.filterwarnings("ignore:Texts that are empty")
def test_other_languages_and_empty_texts_are_wrong_whatever_their_class(fitted):
    texts = [GERMAN[0], "我的发票有错误", "Je ne peux pas me connecter à mon compte depuis hier", ""]
    assert fitted.predict(texts).tolist() == ["billing", "", "", ""]
    assert [fitted.score(texts[1:], [label] * 3) for label in fitted.classes_] == [0] * 4


@pytest.mark.filterwarnings("ignore:Texts that are empty")
@pytest.mark.parametrize(
    ("yes", "no", "wanted", "outlier"),
    [(True, False, None, -1), (1, 0, 0, 0), ("y", "n", "unknown", "unknown"), ("y", "n", "most_frequent", "n")],
)
def test_the_outlier_label(tickets, yes, no, wanted, outlier):
    labels = [yes if label == "billing" else no for label in tickets[1]]
    classifier = clx.Classifier(outlier_label=wanted, **QUICK).fit(tickets[0], labels)
    assert classifier.predict([*ENGLISH, ""]).tolist() == [yes, no, outlier]
    assert classifier.score(ENGLISH, pd.Series([yes, yes], dtype=object)) == 0.5


@pytest.mark.parametrize("check", [check_set_params, check_do_not_raise_errors_in_init_or_set_params])
def test_parameters_are_checked_only_by_fit(check):
    check("Classifier", clx.Classifier())


def test_missing_labels_among_lists_are_not_taken_for_no_class(tickets):
    labels = [None if row % 2 == 0 else [label] for row, label in enumerate(tickets[1])]
    with pytest.raises(clx.ClxError, match="80 of the 160 rows of X and y have their labels blank"):
        clx.Classifier().fit(tickets[0], labels)


@pytest.mark.filterwarnings("ignore:Texts that are empty")
def test_several_labels_come_back_in_the_form_that_they_had(tickets):
    texts, labels = tickets
    sets = [{name, "order"} if name in ("billing", "shipping") else {name} for name in labels]
    listed = clx.Classifier(**QUICK).fit(texts, sets)
    assert listed.predict([*ENGLISH, ""]).tolist() == [["billing", "order"], ["order", "shipping"], []]
    assert listed.score(ENGLISH, [{"order", "billing"}, {"shipping"}]) == 0.5
    assert listed.score([""], [[]]) == 0

    binarizer = MultiLabelBinarizer(classes=["unused", *listed.classes_])
    matrix = clx.Classifier(**QUICK).fit(texts, binarizer.fit_transform(sets))
    assert np.array_equal(matrix.predict(texts), binarizer.transform(listed.predict(texts)))
    assert np.array_equal(matrix.predict_proba(texts)[:, 1:], listed.predict_proba(texts))
    assert get_scorer("f1_micro")(matrix, texts, binarizer.transform(sets)) > 0.9


def test_a_search_tunes_a_methods_setting_inside_a_pipeline(tickets):
    classifier = clx.Classifier(**QUICK)
    pipeline = Pipeline([("strip", FunctionTransformer(np.char.strip)), ("clx", classifier)])
    search = GridSearchCV(pipeline, {"clx__method__ridge": np.array([1e-3, 1e-2])}, cv=2, error_score="raise")
    chosen = search.fit(*tickets).best_estimator_["clx"]
    assert is_classifier(search)
    assert chosen.model_.about["settings"]["method"]["ridge"] == search.best_params_["clx__method__ridge"]
    assert chosen.get_params()["method__ridge"] == search.best_params_["clx__method__ridge"]
    assert classifier.settings == {"optimizer.steps": 15}
    with pytest.raises(NotFittedError):
        clone(chosen).predict(ENGLISH)


def test_cross_validation_passes_the_pairs_on(tickets):
    classifier, pairs = clx.Classifier(languages=["de"], **QUICK), {"pairs": SAMPLE / "memory.tsv"}
    assert cross_val_score(classifier, *tickets, cv=2, params=pairs, error_score="raise").min() > 0.6


@pytest.mark.parametrize(
    ("parameters", "change", "message"),
    [
        ({"method": "lrcj"}, {}, "no method=lrcj. The choices are"),
        ({"settings": {"method.muu": 1}}, {}, "Did you mean method.mu"),
        ({"settings": {"mu": 1}}, {}, "no setting mu"),
        ({"settings": {"trainer.devices": 2}}, {}, "`clx train` alone"),
        ({"settings": 3}, {}, "settings must be a dict"),
        ({"outlier_label": -1}, {}, "must be a string"),
        ({}, {"y": ["a", "b"]}, "differ in length"),
        ({}, {"y": None}, "Give a label"),
        ({}, {"y": [1, "a"] * 80}, "all strings"),
        ({}, {"X": np.zeros((160, 3))}, "texts themselves"),
        ({}, {"X": "tickets.csv"}, "must be a list"),
    ],
)
def test_mistakes_get_a_message(tickets, parameters, change, message):
    with pytest.raises(clx.ClxError, match=message):
        clx.Classifier(**parameters).fit(**{"X": tickets[0], "y": tickets[1], **change})


def test_it_fits_inside_a_hydra_application(tickets, write):
    with initialize_config_dir(str(write("theirs/app.yaml", "answer: 42").parent), version_base="1.2"):
        clx.Classifier("majority").fit(*tickets)
        assert compose("app").answer == 42


def test_a_fit_leaves_the_process_as_it_was(tmp_path):
    script = f"""
import gc, logging, os, random, signal, sys, warnings
import numpy as np, pandas as pd, torch
from hydra.core.global_hydra import GlobalHydra
from omegaconf import OmegaConf
import clx

def state():
    return (
        torch.get_num_threads(), torch.get_rng_state().tolist(), torch.are_deterministic_algorithms_enabled(),
        random.getstate(), np.random.get_state()[1].tolist(), np.geterr(), dict(os.environ), list(warnings.filters),
        list(map(signal.getsignal, (signal.SIGINT, signal.SIGTERM))), gc.isenabled(), gc.get_freeze_count(),
        logging.root.level, list(logging.root.handlers), GlobalHydra.instance().is_initialized(),
        OmegaConf.has_resolver("now"), sys.argv[:],
    )

tickets, classifier = pd.read_csv({str(SAMPLE / "tickets.csv")!r}), clx.Classifier(threads=2)
torch.set_num_threads(3)
torch.use_deterministic_algorithms(True, warn_only=True)
before = state()
with torch.no_grad():
    classifier.fit(tickets["text"], tickets["label"], pairs={str(SAMPLE / "memory.tsv")!r})
assert [number for number, (old, new) in enumerate(zip(before, state())) if old != new] == []
assert classifier.predict({GERMAN!r}).tolist() == ["billing", "shipping"]
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, cwd=tmp_path, check=False)
    assert (result.returncode, result.stdout, result.stderr, list(tmp_path.iterdir())) == (0, "", "", [])


def test_ctrl_c_reaches_the_caller(tickets, monkeypatch):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background starts with it ignored.
    monkeypatch.setattr(Run, "step", lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        clx.Classifier(**QUICK).fit(*tickets)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
