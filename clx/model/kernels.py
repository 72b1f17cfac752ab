"""Compiled scoring. Each text's features stay in the processor's cache."""

from typing import Any

import numpy as np
from numpy import uint64 as u64

from clx.compiled import Array, inlined, kernel
from clx.sparse.cpu import find_argmax, multiply_row
from clx.sparse.scatter import add_row
from clx.text.kernels.calls import make_call, make_call_on
from clx.text.kernels.intrinsics import view_at
from clx.text.kernels.reader import (
    open_reader,
    weigh,
    will_read,
)

NONE = -1  # the index of no class, or of no language
UNUSUAL = NONE - 1  # stands for the class of a text that `choose` leaves to its caller
LOCATE, FIND_BOILERPLATE, DETECT, MIXED, SCORERS = range(5)  # places in the `plan` of `choose`
_RUN = 64  # classes


@inlined
def _highest_of_many(scores: Array) -> int:
    """Few runs of scores hold a new highest, and vectors can test a run for that."""
    best = find_argmax(scores[:_RUN])
    for first in range(_RUN, len(scores), _RUN):
        run, top, higher = scores[first : first + _RUN], scores[best], 0
        for column in range(u64(len(run))):
            higher |= run[column] > top
        best = first + find_argmax(run) if higher else best
    return best


@inlined
def _move_forward(indices: Array, values: Array, limit: int) -> int:
    """Put the features under this limit first, and return their number."""
    count = 0
    for at in range(len(indices)):
        index, value = indices[at], values[at]
        indices[at], values[at] = indices[count], values[count]
        indices[count], values[count] = index, value
        count += index < limit
    return count


@inlined
def _dot(indices: Array, values: Array, weights: Array) -> Any:
    total = np.float32(0)
    for at in range(u64(len(indices))):
        total += values[at] * weights[np.uint32(indices[at])]
    return total


@kernel
def score(
    spans: Array, folding: Array, ngram: int, slots: Array, keys: Array, idf: Array, table: Array, sparse: Any,
    bias: Array, padding: float, scope_weights: Array, scope_bias: float, limits: Any,
    arena: Array, counts: Array, indices: Array, values: Array,
    scores: Array, best: Array, familiarity: Array, scope: Array,
) -> int:  # fmt: skip
    """Write `scores = φ(text)·table + bias`, and in `best` the highest's index, or NONE if no feature is known.

    Returns `best[0]`, or UNUSUAL if the first text may be rejected or split. `limits` has MAX_THRESHOLD,
    LINE_SPLIT_SCOPE and MIN_SPLIT_LENGTH. `Scope` defines `scope`, which is written only if there are `scope_weights`.
    Those are also the last column of `table`, and `values` has room for a row of it beyond the features.
    `Doubt` defines `familiarity`, which is written only if there is a `padding`.
    `sparse` is None, or the parts of a `SparseTable` that is added. Then `table` may have only the first rows.
    """
    reader = open_reader(spans, folding, ngram, slots, keys, len(keys) - 1, arena)
    sums = values[len(values) - table.shape[1] :]
    if sparse is None:
        will_read(reader, table)
    for row in range(len(spans)):
        written, known, squares = weigh(reader, spans, row, idf, counts, indices, values)
        size = np.int64(written)
        if padding:
            familiarity[row] = np.sqrt(known * min(2 * known, 1)) * squares / (squares + padding)
        held = size if sparse is None else _move_forward(indices[:size], values, len(table))
        multiply_row(indices[:held], values, (0, held), table, sums)
        if len(scope_weights):
            total = sums[-1] if sparse is None else sums[-1] + _dot(indices[held:size], values[held:], scope_weights)
            scope[row] = 1 / (1 + np.exp(np.float32(-np.sqrt(known) * total - scope_bias))) if size else 1
        if sparse is not None:
            add_row(indices[:size], values, sparse, sums[: len(bias)])
        for column in range(len(bias)):
            scores[row, column] = sums[column] + bias[column]
        best[row] = _highest_of_many(scores[row]) if size else NONE
    if not len(spans):
        return NONE
    threshold, split_scope, min_split_length = limits
    limit = split_scope if spans[0, 1] >> u64(3) >= min_split_length else threshold
    if len(scope_weights) and scope[0] < limit:
        return UNUSUAL
    return int(best[0])


@kernel
def choose(identity: int, language: int, plan: Array) -> int:
    """The best class of the string with this `id`, or NONE, or UNUSUAL. A negative `language` is detected.

    `plan` has the address of each stored call, or 0 if there is none. At MIXED is that of the detector's flag.
    """
    if make_call_on(plan[LOCATE], identity) or (plan[FIND_BOILERPLATE] and make_call(plan[FIND_BOILERPLATE])):
        return UNUSUAL
    if language < 0:
        if not plan[DETECT]:
            return UNUSUAL
        mixed = view_at(plan[MIXED], 1, np.uint8)
        mixed[0] = 0
        language = make_call(plan[DETECT])
        if mixed[0] or language == NONE:
            return UNUSUAL if mixed[0] else NONE
    return make_call(plan[SCORERS + language]) if plan[SCORERS + language] else UNUSUAL
