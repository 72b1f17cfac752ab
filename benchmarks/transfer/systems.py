"""clx and its peers. Each gives its answers under every setting that it is tried with."""

import ctypes
import tempfile
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import regex
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

import clx
from benchmarks.encoders import PeerEncoder
from benchmarks.projected_fasttext import fit as fit_fasttext
from benchmarks.transfer.tasks import Case, Rows
from clx.data.corpus import Documents
from clx.model.head import Head
from clx.stages.adapted import AdaptedHead
from clx.stages.self_train import self_train
from clx.stages.settings import SelfTrainingSettings
from clx.stages.split import Task
from clx.stages.vocabulary import extend_vocabulary
from clx.text.featuriser import Features
from clx.text.phi import Phi
from clx.text.texts import Texts
from clx.text.vocabulary import SparseRows

Answers = NDArray[np.bool_]
"""Documents × the case's classes."""
System = Callable[[Case], Iterator[tuple[str, Answers]]]

_PERTURB = -6
_COSTS = (1, 10, 100)
_THRESHOLDS = (-2.5, -2, -1.5, -1, -0.5, 0)  # for several labels, in log odds
_FASTTEXT: dict[str, dict[str, Any]] = {
    "words": {"lr": 0.5},
    "n-grams": {"lr": 1.0, "epoch": 10, "minn": 2, "maxn": 4, "bucket": 200_000, "dim": 20},
}


def trained(
    case: Case,
    unlabelled: Sequence[str] | None = None,
    few_shot: Rows | None = None,
    *,
    stated: bool = True,
    **settings: Any,
) -> Any:
    """A fitted `clx.Classifier`, whose model has been saved and loaded. `few_shot` are labelled target texts.

    Unless their language is `stated`, clx detects that of the `unlabelled` texts.
    """
    few_shot = few_shot or Rows([], [])
    languages = ["en"] * len(case.train.texts) + [case.language] * len(few_shot.texts)
    inbox = unlabelled and {"text": unlabelled, "language": [case.language] * len(unlabelled)}
    classifier = clx.Classifier(settings={"data.check_pairs": False, **settings}).fit(
        {"text": case.train.texts + few_shot.texts, "language": languages},
        case.train.labels + few_shot.labels,
        pairs={"en": list(case.pairs.source), case.language: list(case.pairs.target)} if case.pairs.source else None,
        unlabelled=inbox if stated else unlabelled,
    )
    with tempfile.TemporaryDirectory() as folder:
        classifier.save(folder)
        classifier.model_ = clx.load(folder)
    return classifier


def answers(case: Case, classifier: Any) -> Answers:
    return case.indicator(classifier.model_.predict(case.scored.texts, case.language))


def ours(adapted: bool, settings: dict[str, Any]) -> System:
    def system(case: Case) -> Iterator[tuple[str, Answers]]:
        yield "", answers(case, trained(case, case.scored.texts if adapted else None, **settings))

    return system


def encoded(encoders: Sequence[PeerEncoder], adapted: bool) -> System:
    """Logistic regression on sentence vectors. Adapted, it goes through the same code as clx's own heads."""

    def system(case: Case) -> Iterator[tuple[str, Answers]]:
        truth = case.indicator(case.train.labels)
        for encoder in encoders:
            train, scored = (encoder.encode(rows.texts) for rows in (case.train, case.scored))
            for cost in _COSTS:
                table, bias = _logistic(train, truth, case.multilabel, cost)
                name = f"{encoder.tokens} tokens, C = {cost}"
                if not adapted:
                    yield from _decided(case, name, scored @ table + bias)
                for size in (0.01, 1) if adapted else ():
                    yield from _decided(case, f"{name}, vectors × {size}", _adapted(case, scored, size, table, bias))

    return system


def projected_svm(case: Case) -> Iterator[tuple[str, Answers]]:
    phi, labels = Features(ngram=4, min_texts=2).fit(case.pairs.target), _projected(case)
    rows, scored = phi.matrix(case.pairs.target), phi.matrix(case.scored.texts)
    for cost, weights in [(0.1, None)] if case.multilabel else [(0.1, None), (0.1, "balanced"), (1, "balanced")]:
        yield from _decided(case, f"C = {cost}, {weights}", _svm(rows, labels, scored, case, cost, weights), 0.4)


def projected_fasttext(case: Case) -> Iterator[tuple[str, Answers]]:
    labels = [" ".join(f"__label__{n}" for n in np.flatnonzero(row)) or "__label__-1" for row in _projected(case)]
    targets, scored = (
        [" ".join(regex.findall(r"[\p{L}\p{M}\p{N}]+", text.lower())) for text in texts]
        for texts in (case.pairs.target, case.scored.texts)
    )
    for name, settings in _FASTTEXT.items():
        ctypes.CDLL(None).mallopt(_PERTURB, 255)  # fastText leaves part of its table unset. This makes it zeros.
        model = fit_fasttext(targets, labels, 1, settings)
        ctypes.CDLL(None).mallopt(_PERTURB, 0)
        chances = np.full((len(scored), len(case.classes) + 1), 1e-9)  # The last stands for no label.
        for row, (found, values) in enumerate(zip(*model.predict(scored, k=-1), strict=True)):
            chances[row, [int(label.removeprefix("__label__")) for label in found]] = values
        yield from _decided(case, name, np.log(chances[:, :-1]), 2)


def _projected(case: Case) -> Answers:
    """The labels that a linear SVM gives the pairs' English side."""
    phi = Features(ngram=4, min_texts=1).fit(case.train.texts)
    rows, sources = phi.matrix(case.train.texts), phi.matrix(case.pairs.source)
    scores = _svm(rows, case.indicator(case.train.labels), sources, case, 1, "balanced")
    return scores > 0 if case.multilabel else _highest(scores)


def _svm(rows: csr_array, truth: Answers, scored: csr_array, case: Case, cost: float, weights: str | None) -> Any:
    """One class against the rest. A class with no example scores lowest."""
    scores = np.full((scored.shape[0], len(case.classes)), -np.inf)
    for number in np.flatnonzero(truth.any(0) & ~truth.all(0)):
        svm = LinearSVC(C=cost, class_weight=weights, dual=True, tol=1e-2, random_state=0)
        scores[:, number] = svm.fit(rows, truth[:, number]).decision_function(scored)
    return scores


def _logistic(vectors: Any, truth: Answers, multilabel: bool, cost: float) -> tuple[Any, Any]:
    with warnings.catch_warnings(action="ignore"):  # of the limit on steps
        if multilabel:  # With no hidden layer this is logistic regression, for all classes at once.
            model = MLPClassifier((), solver="lbfgs", alpha=1 / cost, max_iter=300, random_state=0).fit(vectors, truth)
            return model.coefs_[0], model.intercepts_[0]
        model = LogisticRegression(alpha=1 / cost, max_iter=300).fit(vectors, truth.argmax(1))
    sides = np.array([-0.5, 0.5]) if truth.shape[1] == 2 else 1
    return model.coef_.T * sides, model.intercept_ * sides


@dataclass(frozen=True, eq=False)
class _Known(Phi):
    """The rows of some texts, made beforehand."""

    numbers: dict[str, int]
    made: csr_array

    @property
    def size(self) -> int:
        return int(self.made.shape[1])

    def rows(self, chunk: Sequence[str]) -> SparseRows:
        matrix = self.made[[self.numbers[text] for text in chunk]]
        return SparseRows(matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data)


def _adapted(case: Case, vectors: Any, size: float, table: Any, bias: Any) -> Any:
    """The documents vote by their words, and by their vectors at `size` beside those."""
    texts, truth = Texts.of(case.scored.texts), case.indicator(case.train.labels)
    empty = Features(ngram=4, min_texts=1).fit(texts[:1])
    blank, settings = Head(empty, np.zeros((empty.size, 1), "f4"), np.zeros(1, "f4")), SelfTrainingSettings()
    words = extend_vocabulary(blank, texts, 1, settings.min_idf).featuriser
    rows = hstack([words.matrix(texts), csr_array(size * vectors)], format="csr", dtype=np.float32)
    phi = _Known({text: row for row, text in enumerate(texts)}, rows)
    head = Head(phi, np.r_[np.zeros((words.size, len(bias))), table / size].astype("f4"), bias.astype("f4"))
    labelled = Documents(case.train.texts, truth if case.multilabel else truth.argmax(1))
    task = Task.build(["en"], len(case.classes), {"en": labelled}, {}, 0)
    return self_train(task, case.language, AdaptedHead(head, head), texts, settings, 1).head.log_odds(texts)


def _decided(case: Case, name: str, scores: Any, unit: float = 1) -> Iterator[tuple[str, Answers]]:
    if not case.multilabel:
        yield name, _highest(scores)
    for threshold in _THRESHOLDS if case.multilabel else ():
        yield f"{name}, above {unit * threshold:g}", scores > unit * threshold


def _highest(scores: Any) -> Answers:
    return scores.argmax(1)[:, None] == np.arange(scores.shape[1])  # type: ignore[no-any-return]
