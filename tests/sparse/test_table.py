import numpy as np
import pytest
from scipy.sparse import csr_array, random_array

from clx.optim import blocks
from clx.optim.linear import centre
from clx.sparse.table import SparseTable, dense, is_bounded, rounded, spread_rows, stacked

FEATURES, CLASSES = 30, 70


def made(seed, rank=2):
    """A sparse table, and the array that it stands for."""
    rng = np.random.default_rng(seed)
    matrix = random_array((FEATURES, CLASSES), density=0.1, rng=rng, dtype=np.float32).tocsr()
    left, right = rng.normal(size=(FEATURES, rank)), rng.normal(size=(rank, CLASSES))
    return SparseTable.of(matrix, left, right), (matrix.toarray() + left @ right).astype(np.float32)


ROWS = random_array((9, FEATURES), density=0.3, rng=0, dtype=np.float32).tocsr()
BY_CLASS, BY_FEATURE = np.linspace(-1, 2, CLASSES), np.linspace(-1, 2, FEATURES)
OPERATIONS = {
    "sparse rows": lambda table, _: ROWS @ table,
    "one dense row": lambda table, _: BY_FEATURE @ table,
    "a number": lambda table, _: np.float32(3) * table,
    "by class": lambda table, _: table * BY_CLASS,
    "by feature": lambda table, _: BY_FEATURE[:, None] * table,
    "sum": lambda table, other: table + other,
    "rows": lambda table, _: table[[4, 2, 4]],
    "masked rows": lambda table, _: table[BY_FEATURE > 0],
    "no rows": lambda table, _: table[FEATURES:],
    "columns": lambda table, _: table[:, 3:40:2],
    "cells": lambda table, _: table[[5, 1], CLASSES - 1],
    "stacked": lambda table, other: stacked([table[:7], other]),
    "spread": lambda table, _: spread_rows(table, 2 * np.arange(FEATURES)[::-1], 2 * FEATURES),
}


@pytest.mark.parametrize("rank", [0, 2])
@pytest.mark.parametrize("name", OPERATIONS)
def test_each_operation_gives_what_it_does_for_an_array(name, rank):
    found, expected = map(OPERATIONS[name], made(0, rank), made(1))
    np.testing.assert_allclose(dense(found) if isinstance(found, SparseTable) else found, expected, atol=1e-4)


def test_a_table_is_the_sum_of_its_dense_rows_and_the_rest():
    array = made(0, rank=0)[1]
    array[:5] = 1
    first, rest = SparseTable.of(csr_array(array)).split()
    assert 5 <= len(first) < FEATURES
    np.testing.assert_array_equal(np.r_[first, np.zeros((FEATURES - len(first), CLASSES))] + dense(rest), array)


def test_centring_projects_out_the_mean():
    table, array = made(0)
    mean = np.abs(BY_FEATURE)
    expected = array - np.outer(mean, mean @ array) / (mean @ mean)
    np.testing.assert_allclose(dense(centre(table, mean)), expected, atol=1e-4)


def test_pruning_by_blocks_keeps_the_largest_weights_of_the_whole(monkeypatch):
    monkeypatch.setattr(blocks, "_CELLS", 1)
    whole = np.random.default_rng(0).normal(size=(20, 1000)).astype(np.float32) * np.linspace(1, 2, 1000, dtype="f4")
    table = blocks.by_blocks(lambda block: whole[:, block], whole.shape, sparse=True)
    least = np.sort(np.abs(whole), axis=None)[-64 * 20]
    np.testing.assert_array_equal(dense(table), np.where(np.abs(whole) >= least, whole, 0))
    np.testing.assert_array_equal(blocks.by_blocks(lambda block: whole[:, block], whole.shape, sparse=False), whole)

    whole[3, 5] = np.nan
    assert not is_bounded(blocks.by_blocks(lambda block: whole[:, block], whole.shape, sparse=True))


def test_a_weight_too_large_for_float16_is_not_rounded_to_infinity():
    np.testing.assert_array_equal(rounded(np.float32([[1e5, 0.1]])), np.float32([[1e5, 0.1]]))
    np.testing.assert_array_equal(rounded(np.float32([[2049, 1 + 2**-12]])), [[2048, 1]])
