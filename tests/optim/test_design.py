import numpy as np

from clx.optim.design import most_informative


def test_each_point_is_the_one_that_leaves_the_least_weighted_variance():
    rng = np.random.default_rng(0)
    points, weights = rng.normal(size=(30, 12)), rng.random(30)
    kernel = points @ points.T / 12

    def variance(chosen):
        explained = kernel[:, chosen] @ np.linalg.solve(
            kernel[chosen][:, chosen] + 0.1 * np.eye(len(chosen)), kernel[chosen]
        )
        return weights @ (kernel - explained).diagonal()

    expected = []
    for _ in range(15):
        expected.append(min(set(range(30)) - set(expected), key=lambda point: variance([*expected, point])))
    assert list(most_informative(kernel.astype("f4"), weights, 0.1, 15)) == expected


def test_no_point_is_chosen_twice_even_if_none_helps():
    assert sorted(most_informative(np.ones((4, 4), "f4"), np.zeros(4), 0.1, 9)) == [0, 1, 2, 3]
