import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import LogisticRegression

from clx.optim.linear import Link
from clx.optim.logistic import logistic_regression


@pytest.mark.parametrize("multilabel", [False, True])
@pytest.mark.parametrize("kind", [np.asarray, csr_array])
def test_soft_labels_give_what_scikit_learn_gives_for_weighted_copies(kind, multilabel):
    rng, link = np.random.default_rng(0), Link(multilabel)
    rows, weights = rng.normal(size=(80, 6)).astype("f4"), rng.integers(3, size=80).astype(float)
    targets = link.probabilities(rows @ rng.normal(size=(6, 3)) + rng.normal(size=(80, 3)))
    table, bias = logistic_regression(kind(rows), targets, weights, 0.5, link)

    def oracle(soft):
        copies = np.repeat(rows, soft.shape[1], 0), np.tile(range(soft.shape[1]), 80), (soft * weights[:, None]).ravel()
        return LogisticRegression(alpha=2, tol=1e-8).fit(*copies).predict_proba(rows)

    expected = np.array([oracle(np.c_[1 - one, one])[:, 1] for one in targets.T]).T if multilabel else oracle(targets)
    np.testing.assert_allclose(link.probabilities(rows @ table + bias), expected, atol=0.01)
