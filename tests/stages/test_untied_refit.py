"""The default recipe on an untied table, which is what a memory of over 3,000 pairs gets."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

import clx
from clx.text.featuriser import Features

GERMAN = [
    "Die Rechnung wurde doppelt abgebucht",
    "Mein Paket ist nicht angekommen",
    "Ich habe mein Passwort vergessen",
    "Die App zeigt einen Fehler",
]


def fitted(sample, settings=None, labels=None, few=(), **options):
    rows = [row | {"language": "en"} for row in sample.tickets] + list(few)
    table = {column: [row[column] for row in rows] for column in ("text", "language")}
    pairs = {code: [row[code] for row in sample.memory] for code in ("en", "de")}
    classifier = clx.Classifier(device="cpu", threads=1, settings={"method.tied": False, **(settings or {})})
    return classifier.fit(table, list(map(labels or (lambda row: row["label"]), rows)), pairs=pairs, **options)


def lrcj_by_scipy(documents, truth, sources, targets):
    """A and B at the optimum of the default objective, without `evidence`."""
    (count, classes), pairs, width = truth.shape, len(sources), documents.shape[1]

    def objective(point):
        intercept, a, b = np.split(point.reshape(-1, classes), [1, 1 + width])
        log_probabilities, residual = log_softmax(documents @ a + intercept, axis=1), sources @ a - targets @ b
        errors = (np.exp(log_probabilities) - truth) / count
        value = -(truth * log_probabilities).sum() / count + (residual**2).sum() / pairs / 2
        value += 0.25 / count * (a**2).sum() / 2 + (b**2).sum() / pairs / 2
        by_a = documents.T @ errors + sources.T @ residual / pairs + 0.25 / count * a
        return value, np.vstack([errors.sum(0), by_a, (b - targets.T @ residual) / pairs]).ravel()

    start = np.zeros((1 + width + targets.shape[1]) * classes)
    found = minimize(objective, start, jac=True, method="L-BFGS-B", tol=1e-12).x
    return np.split(found.reshape(-1, classes), [1, 1 + width])[1:]


def ridge_solution(rows, weights, right):
    ridge = 70 * np.sqrt((rows > 0).sum(0).clip(1) / len(rows)) * (rows**2).sum(1).mean()
    return np.linalg.solve(rows.T * weights @ rows + np.diag(ridge), right)


def standardised(scores):
    return (scores - scores.mean(0)) / (scores - scores.mean(0)).std()


def without_mean(table, mean):
    return table - np.outer(mean, mean @ table) / (mean @ mean)


def distance(ours, theirs):
    """Relative to the first table, after the best positive scaling of the second."""
    scale = max((ours * theirs).sum() / (theirs**2).sum(), 0)
    return np.linalg.norm(ours - scale * theirs) / np.linalg.norm(ours)


def test_the_table_is_that_of_dense_algebra(sample):
    settings = {"features.ngram": 0, "method.evidence": False, "method.gloss": False, "optimizer.tolerance": 1e-9}
    head = fitted(sample, settings).model_.heads["de"]
    tickets = [row["text"] for row in sample.tickets]
    english, german = ([row[code] for row in sample.memory] for code in ("en", "de"))
    source_phi, target_phi = (Features(0, 2).learn([part]) for part in (("en", tickets + english), ("de", german)))
    documents, sources, targets = (
        phi.matrix(texts).toarray().astype(float)
        for phi, texts in ((source_phi, tickets), (source_phi, english), (target_phi, german))
    )
    truth = np.eye(4)[np.unique([row["label"] for row in sample.tickets], return_inverse=True)[1]]
    a, b = lrcj_by_scipy(documents, truth, sources, targets)

    scores = standardised(sources @ a)
    gaps = abs(np.subtract.outer(np.arange(len(scores)), np.arange(len(scores))))
    context = ((gaps > 0) & (gaps <= 5)) @ scores
    scores = standardised(scores + context * max((context * scores).sum() / (context**2).sum(), 0))
    lengths = (targets > 0).sum(1) / (targets > 0).sum(1).mean()
    regressed = ridge_solution(targets, lengths, targets.T * lengths @ standardised(softmax(scores, axis=1)))
    mixed = 0.3 * b + 0.7 * regressed * (targets @ b).std(0).mean() / (targets @ regressed).std(0).mean()
    mean = targets.T @ sources @ ridge_solution(sources, 1, documents.mean(0))

    learned, borrowed = np.split(head.table, [target_phi.size])
    np.testing.assert_array_equal(head.featuriser.keys[: target_phi.size], target_phi.keys)
    assert distance(learned, without_mean(mixed, mean)) < 0.03
    assert distance(learned, without_mean(b, mean)) > 0.15  # so the test would notice a missing refit

    lacking = ~np.isin(source_phi.keys, target_phi.keys)
    np.testing.assert_array_equal(head.featuriser.keys[target_phi.size :], source_phi.keys[lacking])
    assert distance(borrowed, without_mean(a, documents.mean(0))[lacking]) < 0.01


# With seed 0: the highest log odds of each German text, and the low end of the range or else the simulated score.
# A change that is not meant to alter the recipe must reproduce them.
SEEDED = {
    "transfer": [4.665, 5.120, 3.621, 5.767, 0.952],
    "adapted": [6.797, 7.515, 5.397, 7.724, 0.803],
    "several labels": [4.932, 5.053, 3.814, 4.459, 0.796],
}


@pytest.mark.parametrize("case", SEEDED)
def test_seeded_scores_do_not_drift(sample, case):
    german = [row for row in sample.test if row["language"] == "de"]
    options = {
        "transfer": {},
        "adapted": {"few": german[::5], "unlabelled": [row["text"] for row in german]},
        "several labels": {"labels": lambda row: [row["label"], *["mine"] * (" my " in row["text"])]},
    }
    classifier = fitted(sample, **options[case])
    quality = classifier.outcomes_["de"]["quality"]
    found = [*classifier.model_.heads["de"].log_odds(GERMAN).max(1), quality["low"] or quality["simulated"]]
    np.testing.assert_allclose(found, SEEDED[case], rtol=0.01)
