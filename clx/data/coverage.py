"""Choosing a few texts that cover the words of each class: greedy maximisation of a saturating coverage."""

import heapq
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from clx.sparse.copies import copy_groups
from clx.text.featuriser import Features

_FIRST_OF_CLASS = 20.0  # This many mentions saturate a class's own column, which makes its first text worth the most.


def most_covering(texts: Sequence[str], classes: csr_array, taken: Sequence[int] = ()) -> Iterator[int]:
    """The texts' numbers, the most useful first, without near copies and without those that are `taken` already.

    `classes` is texts × classes. A word's value to a class is its tf-idf there, and a share 1 − exp(−mentions) of that
    is covered.
    """
    words = Features(ngram=0, min_texts=1).fit(texts).matrix(texts)
    if not words.nnz:
        return
    rows, sizes = _by_class(words, classes)
    values = rows.sum(0) / np.sqrt(sizes)
    values = np.r_[values, np.full(classes.shape[1], values.sum())]
    rows = hstack([rows / words.data.mean(), _FIRST_OF_CLASS * classes], format="csr")
    rows.data = -np.expm1(-rows.data)
    groups, met = copy_groups(words), set()

    def take(row: int) -> None:
        values[rows.indices[_span(rows, row)]] *= 1 - rows.data[_span(rows, row)]
        met.add(groups[row])

    for row in taken:
        take(row)
    gains = rows @ values
    heap = [(-gains[row], row) for row in np.flatnonzero(np.diff(words.indptr)).tolist()]
    heapq.heapify(heap)
    while heap:  # A gain only falls, so only the first one needs to be brought up to date.
        _, row = heapq.heappop(heap)
        if groups[row] in met:
            continue
        gain = rows.data[_span(rows, row)] @ values[rows.indices[_span(rows, row)]]
        if heap and gain < -heap[0][0]:
            heapq.heappush(heap, (-gain, row))
        else:
            take(row)
            yield row


def _by_class(words: csr_array, classes: csr_array) -> tuple[csr_array, NDArray[np.floating]]:
    """The rows with a column for each word of each class, and the size of each column's class."""
    texts, numbers = classes.nonzero()
    repeated = words[texts].tocoo()
    keys, columns = np.unique(
        numbers[repeated.row].astype(np.int64) * words.shape[1] + repeated.col, return_inverse=True
    )
    rows = csr_array((repeated.data.astype(float), (texts[repeated.row], columns)), (words.shape[0], len(keys)))
    return rows, classes.sum(0)[keys // words.shape[1]]


def _span(rows: csr_array, row: int) -> slice:
    return slice(rows.indptr[row], rows.indptr[row + 1])
