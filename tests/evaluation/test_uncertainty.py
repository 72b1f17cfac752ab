import numpy as np
import pytest
from scipy.stats import binomtest, bootstrap
from sklearn.metrics import f1_score

from clx.evaluation.metrics import score
from clx.evaluation.uncertainty import thresholds


@pytest.mark.parametrize(("right", "count"), [(0, 7), (11, 100), (83, 100), (40, 40)])
def test_the_interval_of_accuracy_is_wilsons(right, count):
    found = score([["a"]] * count, ["a"] * right + ["b"] * (count - right), ["a", "b"])
    assert found["interval"] == pytest.approx(binomtest(right, count).proportion_ci(method="wilson"), abs=1e-4)


def test_the_interval_of_micro_f1_is_the_bootstraps():
    rng, names = np.random.default_rng(0), np.array(list("abcdef"))
    truth = rng.random((600, 6)) < [0.5, 0.3, 0.2, 0.2, 0.1, 0.1]
    given = truth ^ (rng.random((600, 6)) < 0.4 * rng.random((600, 1)))
    found = score(*([names[row].tolist() for row in side] for side in (truth, given)), names, multilabel=True)

    def micro(rows):
        return 2 * (truth & given)[rows].sum() / (truth[rows].sum() + given[rows].sum())

    expected = bootstrap((np.arange(600),), micro, n_resamples=1000, method="percentile", rng=rng).confidence_interval
    assert found["interval"] == pytest.approx(expected, abs=0.006)
    assert found["majority"] == pytest.approx(f1_score(truth, np.tile(names == "a", (600, 1)), average="micro"))


def test_a_threshold_reaches_its_precision_and_a_lower_one_does_not():
    rng = np.random.default_rng(0)
    sure = rng.random(3000)
    right = rng.random(3000) < 0.93 * sure
    found = thresholds([*sure, *[None] * 1000], [*right, *[False] * 1000])
    least = found[0]["min_confidence"]
    assert right[sure >= least].mean() >= 0.8 > right[sure >= least - 0.02].mean()
    assert found[0]["kept"] == pytest.approx((sure >= least).sum() / 4000, abs=1e-3)
    assert thresholds([0.99] * 5, [True] * 5)[2] == {"precision": 0.95, "min_confidence": None, "kept": 0}
