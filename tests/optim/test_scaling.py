import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import f1_score

from clx.optim.linear import centre
from clx.optim.scaling import platt_scaling, temperature_scaling, tune_thresholds


def test_temperature_scaling_finds_the_scale_that_made_the_labels():
    rng = np.random.default_rng(0)
    scores, log_prior = rng.normal(size=(20_000, 3)) / 4, np.log([0.6, 0.3, 0.1])
    labels = (5 * scores + log_prior + rng.gumbel(size=scores.shape)).argmax(1)
    assert temperature_scaling(scores, labels, log_prior).scale == pytest.approx(5, rel=0.05)


def test_the_slope_of_the_log_odds_is_the_one_that_made_the_labels():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(10_000, 8)) / 3
    log_prior, thresholds = np.linspace(-4, -1, 8), np.linspace(0, 1, 8)
    truth = 4 * scores + log_prior + 0.5 + rng.logistic(size=scores.shape) > 0
    scale, bias, offsets = platt_scaling(scores, truth, log_prior, thresholds)
    assert scale == pytest.approx(4, rel=0.05)
    np.testing.assert_allclose(bias + offsets, log_prior + 0.5, atol=0.1)
    np.testing.assert_allclose(scale * thresholds + bias, 0, atol=1e-6)


def test_centring_keeps_a_tables_zeros():
    rng = np.random.default_rng(0)
    table, mean = (rng.normal(size=(20, 4)) * (rng.random((20, 4)) < [0, 0.3, 0.6, 1])).astype("f4"), rng.random(20)
    centred = centre(table, mean)
    assert ((centred == 0) == (table == 0)).all()
    np.testing.assert_allclose(mean @ centred, 0, atol=1e-5)


def test_a_few_right_answers_do_not_give_certainty():
    scores = np.eye(2)[[0, 1, 0, 1]] / 2
    assert softmax(temperature_scaling(scores, np.array([0, 1, 0, 1]), np.log([0.5, 0.5])).scale * scores[0])[0] < 0.95


def test_thresholds_follow_an_offset_that_grows_with_rarity():
    generator = np.random.default_rng(0)
    shares = np.geomspace(0.2, 0.005, 30)
    truth = generator.random((2, 2000, 30)) < shares
    scores = generator.normal(3 * truth) + 0.8 * np.log(shares)
    thresholds = tune_thresholds(scores[0], truth[0], (2000 * shares).astype(int), 1 / 3, 0.01)

    def f1(cut):
        return sum(f1_score(truth[1], scores[1] > cut, average=kind) for kind in ("macro", "micro"))

    assert f1(thresholds) > 0.1 + max(map(f1, np.linspace(-2, 1, 10)))
