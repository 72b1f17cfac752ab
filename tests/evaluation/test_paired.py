import numpy as np
import pytest
from scipy.stats import binomtest, bootstrap, permutation_test

from benchmarks.comparison import coverage, failures, simulated
from clx.evaluation.paired import Paired, judge


def counted(fixed, broken, right=0, wrong=0):
    hits = np.repeat([[0.0, 1, 1, 0], [1, 0, 1, 0]], [fixed, broken, right, wrong], axis=1)
    return Paired(hits, np.ones_like(hits))


@pytest.mark.parametrize(("fixed", "broken", "right", "wrong"), [(1, 7, 1, 12), (0, 0, 30, 0), (40, 25, 900, 35)])
def test_the_interval_of_accuracy_is_bonett_and_prices(fixed, broken, right, wrong):
    size = fixed + broken + right + wrong + 2
    gain, loss = (fixed + 1) / size, (broken + 1) / size
    spread = 1.96 * np.sqrt((gain + loss - (gain - loss) ** 2) / size)
    assert counted(fixed, broken, right, wrong).interval() == pytest.approx(gain - loss + np.array([-spread, spread]))


@pytest.mark.parametrize(("fixed", "broken"), [(0, 1), (0, 6), (7, 1), (5, 5), (400, 470)])
def test_the_p_value_of_accuracy_is_mcnemars_exact_one(fixed, broken):
    expected = binomtest(max(fixed, broken), fixed + broken, alternative="greater").pvalue
    assert counted(fixed, broken, 50, 9).p_value() == pytest.approx(expected)


def test_micro_f1_agrees_with_the_paired_bootstrap_and_the_permutation_test():
    random = np.random.default_rng(0)
    pair = simulated(random, 800, 0.2, 0.15, multilabel=True)
    hits, totals, rows = pair.hits.ravel(), pair.totals.ravel(), (np.arange(800), np.arange(800, 1600))

    def difference(old, new, axis):
        return hits[new].sum(axis) / totals[new].sum(axis) - hits[old].sum(axis) / totals[old].sum(axis)

    expected = bootstrap(rows, difference, paired=True, n_resamples=4000, method="percentile", rng=random)
    assert pair.interval() == pytest.approx(expected.confidence_interval, abs=0.002)
    swapped = permutation_test(rows, difference, permutation_type="samples", n_resamples=4000, rng=random)
    assert 0.005 < swapped.pvalue < 0.9
    assert pair.p_value() == pytest.approx(swapped.pvalue / 2, rel=0.3)


def test_documents_without_labels_or_answers_prove_nothing():
    empty = Paired(np.zeros((2, 5)), np.zeros((2, 5)))
    assert (empty.scores(), empty.interval(), judge([empty])) == ([1, 1], [-1, 1], ["unclear"])


@pytest.mark.parametrize("multilabel", [False, True])
def test_the_interval_covers_the_truth_also_with_few_changes(multilabel):
    assert min(coverage(np.random.default_rng(0), 400, [20, 200], multilabel)) > 0.92


@pytest.mark.parametrize("multilabel", [False, True])
def test_one_worse_language_in_many_is_caught_and_false_alarms_are_rare(multilabel):
    random = np.random.default_rng(0)
    assert failures(random, 200, 20, 300, 0, multilabel) <= 0.05
    assert failures(random, 30, 20, 300, 0.3, multilabel) >= 0.9


def test_only_languages_that_changed_raise_the_bar():
    worse, same, changed = counted(0, 6, 20), counted(0, 0, 20), counted(1, 0, 20)
    assert judge([worse, same, same]) == ["worse", "unclear", "unclear"]
    assert judge([worse, changed]) == ["unclear", "unclear"]
    assert judge([counted(7, 0), changed]) == ["better", "unclear"]
