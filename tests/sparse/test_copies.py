import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components
from sklearn.preprocessing import normalize

from clx.sparse.copies import copy_groups


def test_groups_are_those_of_comparing_all_rows():
    rng = np.random.default_rng(0)
    originals = (rng.random((300, 2000)) < 0.015) * (1 + rng.random((300, 2000)))
    originals[:5] = 0
    rows = originals[rng.integers(300, size=900)]
    rows = normalize(rows + rows.any(1)[:, None] * (rng.random(rows.shape) < 0.0003)).astype(np.float32)
    _, expected = connected_components(rows @ rows.T >= 0.9)
    found = copy_groups(csr_array(rows), 0.9)
    assert found.tolist() == [expected.tolist().index(group) for group in expected]
