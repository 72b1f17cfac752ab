"""The compiled CSR products, shared by training and prediction. They need neither torch nor SciPy."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from clx.compiled import Array, converts_float16, inlined, kernel, prefetch

TILES = (4, 8, 16)  # the widths that `gram` works on; the last is a cache line
_AHEAD = 24  # non-zeros by which prefetching runs ahead
_WIDEST = 64  # columns that are summed at once
HALVED_FROM = 32  # columns; with fewer, float16 gains little
_CACHE_LINE = 64  # bytes
_ROUNDING = 1e-6  # the rounding error of an entry in a row of unit length


class _RowLoops:
    """Emits loops over the rows ("lines") of a dense table that a sparse row picks, in vectors of `lanes` numbers.

    Sums stay in registers, and lines are fetched ahead of their use. numba does neither with a plain loop.
    """

    def __init__(self, context: Any, builder: Any, signature: Any, arguments: Any, lanes: int) -> None:
        self.builder, self.lanes, self.item = builder, lanes, signature.args[2].dtype.bitwidth // 8
        self.indices, self.values, self.table = (
            context.make_array(signature.args[i])(context, builder, arguments[i]) for i in range(3)
        )
        self.start, self.end = cgutils.unpack_tuple(builder, arguments[3])
        self.width = builder.extract_value(self.table.shape, 1)
        self.vector = ir.VectorType(context.get_data_type(signature.args[1].dtype), lanes)

    def spread(self, scalar: Any) -> Any:
        one = self.builder.insert_element(ir.VectorType(scalar.type, self.lanes)(None), scalar, cgutils.int32_t(0))
        return self.builder.shuffle_vector(one, one, ir.VectorType(cgutils.int32_t, self.lanes)(None))

    def call(self, name: str, returns: Any, *operands: Any) -> Any:
        kind = ir.FunctionType(returns, [operand.type for operand in operands])
        return self.builder.call(cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}"), operands)

    def address(self, at: Any, column: Any) -> Any:
        builder = self.builder
        line = builder.zext(builder.load(builder.gep(self.indices.data, [at])), cgutils.intp_t)
        return builder.gep(self.table.data, [builder.add(builder.mul(line, self.width), column)])

    def add_term(self, total: Any, at: Any, factor: Any) -> Any:
        value = self.spread(self.builder.load(self.builder.gep(self.values.data, [at])))
        return self.builder.fadd(total, self.builder.fmul(value, factor))

    def combine(self, column: Any, load: Callable[[Any], Any], fetched: int) -> Any:
        """The row's product with the lines' vectors at `column`. `fetched` numbers of each line are fetched ahead."""
        builder, intp = self.builder, cgutils.intp_t
        total = cgutils.alloca_once_value(builder, self.vector(None))
        last = builder.sub(self.indices.nitems, intp(1))
        with cgutils.for_range(builder, self.end, self.start) as loop:
            later = self.address(self.call("umin.i64", intp, builder.add(loop.index, intp(_AHEAD)), last), column)
            for offset in range(0, fetched, _CACHE_LINE // self.item):
                prefetch(builder, builder.gep(later, [intp(offset)]))
            builder.store(self.add_term(builder.load(total), loop.index, load(self.address(loop.index, column))), total)
        return builder.load(total)


def _compatible(indices: Any, values: Any, *others: Any) -> bool:
    contiguous = all(array.layout == "C" for array in (indices, values, *others))
    return contiguous and all(array.dtype == values.dtype for array in others)


_ROW = types.UniTuple(types.intp, 2)


@intrinsic(prefer_literal=True)
def _combine(typing: Any, indices: Any, values: Any, dense: Any, row: Any, column: Any, span: Any, out: Any) -> Any:
    """`out[columns] = values[start:end] @ dense[indices[start:end], columns]`, where `row` is `(start, end)`.

    It takes up to `span` columns, from `column` on. `dense` may be the result of `narrowed`.
    """
    halved = dense.dtype == types.uint16

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lines, first = _RowLoops(context, builder, signature, arguments, span.literal_value), arguments[4]
        int32, vector, masked = cgutils.int32_t, lines.vector, f"v{lines.lanes}f{values.dtype.bitwidth}.p0"
        left = lines.spread(builder.trunc(builder.sub(lines.width, first), int32))
        options = int32(values.dtype.bitwidth // 8), builder.icmp_signed("<", left.type(list(range(lines.lanes))), left)

        def load(address: Any) -> Any:
            if not halved:
                return lines.call(f"masked.load.{masked}", vector, address, *options, vector(None))
            halves = ir.VectorType(ir.HalfType(), lines.lanes).as_pointer()  # AVX2 has no mask for these.
            return builder.fpext(builder.load(builder.bitcast(address, halves), align=lines.item), vector)

        total = lines.combine(first, load, lines.lanes + 1)  # Lines are not aligned, so one more may be needed.
        target = builder.gep(context.make_array(out)(context, builder, arguments[6]).data, [first])
        lines.call(f"masked.store.{masked}", ir.VoidType(), total, target, *options)

    if _compatible(indices, values, out) and dense.layout == "C" and (halved or dense.dtype == values.dtype):
        return types.void(indices, values, dense, _ROW, types.intp, span, out), generate
    return None


@intrinsic(prefer_literal=True)
def _add_gram(typing: Any, indices: Any, values: Any, tile: Any, row: Any, weight: Any, span: Any) -> Any:
    """`tile[:, span:] += weight · dᵀ (d @ tile[:, :span])`, for the sparse row d."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        lines = _RowLoops(context, builder, signature, arguments, span.literal_value)
        lines.width = cgutils.intp_t(2 * lines.lanes)

        def pointer(address: Any) -> Any:
            return builder.bitcast(address, lines.vector.as_pointer())

        def load(address: Any) -> Any:
            return builder.load(pointer(address), align=lines.item)

        total = builder.fmul(lines.combine(cgutils.intp_t(0), load, 2 * lines.lanes), lines.spread(arguments[4]))
        with cgutils.for_range(builder, lines.end, lines.start) as loop:
            address = lines.address(loop.index, cgutils.intp_t(lines.lanes))
            builder.store(lines.add_term(load(address), loop.index, total), pointer(address), align=lines.item)

    if _compatible(indices, values, tile):
        return types.void(indices, values, tile, _ROW, values.dtype, span), generate
    return None


@inlined
def find_argmax(scores: Array) -> int:
    best = 0
    for column in range(1, len(scores)):
        best = column if scores[column] > scores[best] else best
    return best


@inlined
def multiply_row(indices: Array, values: Array, bounds: tuple[int, int], dense: Array, out: Array) -> None:
    for column in range(0, dense.shape[1], _WIDEST):
        left = dense.shape[1] - column
        if left <= 8:
            _combine(indices, values, dense, bounds, column, 8, out)
        elif left <= 16:
            _combine(indices, values, dense, bounds, column, 16, out)
        elif left <= 32:
            _combine(indices, values, dense, bounds, column, 32, out)
        else:
            _combine(indices, values, dense, bounds, column, _WIDEST, out)


def halved(weights: Array) -> Array:
    """The weights as float16, if that changes none."""
    with np.errstate(over="ignore"):
        if (weights[:1].astype(np.float16) != weights[:1]).any():  # Most tables fail at once.
            return weights
        halves = weights.astype(np.float16)
    return halves if np.array_equal(halves, weights) else weights


def narrowed(dense: Array) -> Array:
    """A wide float32 table as the bits of float16, if that changes no value. `multiply_row` then reads half as much."""
    if dense.shape[1] < HALVED_FROM or not converts_float16() or (halves := halved(dense)) is dense:
        return dense
    padded = np.append(halves, np.zeros(_WIDEST, np.float16))  # Loads pass the end.
    return padded[: dense.size].reshape(dense.shape).view(np.uint16)


@kernel
def multiply(indptr: Array, indices: Array, values: Array, dense: Array, out: Array) -> None:
    """`out = CSR(indptr, indices, values) @ dense`. `indptr` may be a slice of a longer one."""
    for row in range(len(indptr) - 1):
        multiply_row(indices, values, (indptr[row], indptr[row + 1]), dense, out[row])


@kernel
def gram(indptr: Array, indices: Array, values: Array, weights: Array, dense: Array, first: int, tile: Array) -> None:
    """`Dᵀ diag(weights) D` times some columns of `dense`, from `first` on, in one pass over D.

    `tile` is twice as wide as one of TILES. Its left half gets those columns and its right half the result,
    so that each non-zero adds to the cache line that it has just read.
    """
    span = tile.shape[1] // 2
    for line in range(len(dense)):
        tile[line] = 0
        for column in range(min(span, dense.shape[1] - first)):
            tile[line, np.uint64(column)] = dense[line, np.uint64(first + column)]
    for row in range(len(indptr) - 1):
        bounds, weight = (indptr[row], indptr[row + 1]), weights[row]
        if weight == 0:
            continue
        if span == 4:
            _add_gram(indices, values, tile, bounds, weight, 4)
        elif span == 8:
            _add_gram(indices, values, tile, bounds, weight, 8)
        else:
            _add_gram(indices, values, tile, bounds, weight, 16)


@kernel
def add_squares(indices: Array, values: Array, squares: Array) -> None:
    for at in range(len(indices)):
        squares[np.uint64(indices[at])] += values[at] ** 2


@kernel
def subtract(left: Any, right: Any, implied: Any, row: Array, squares: Array, out: Any) -> None:
    """`out = (left − right)(I − implied)`, each a CSR triple. `squares` gains the column squares of `left − right`.

    A row that has a column must have every column that it implies. `row` is scratch, and is zero between calls.
    """
    starts, parts, ratios = implied
    indptr, columns, sums = out
    size = indptr[0] = 0
    for number in range(len(indptr) - 1):
        sides = (np.float32(1), left), (np.float32(-1), right)
        for sign, (bounds, indices, values) in sides:
            for at in range(np.uint32(bounds[number]), np.uint32(bounds[number + 1])):
                column = np.uint32(indices[at])
                before = row[column]
                row[column] = before + sign * values[at]
                squares[column] += row[column] ** 2 - before**2
        for sign, (bounds, indices, values) in sides:
            for at in range(np.uint32(bounds[number]), np.uint32(bounds[number + 1])):
                column = np.uint32(indices[at])
                for part in range(np.uint32(starts[column]), np.uint32(starts[column + 1])):
                    row[np.uint32(parts[part])] -= sign * values[at] * ratios[part]
        for _, (bounds, indices, _) in sides:
            for at in range(np.uint32(bounds[number]), np.uint32(bounds[number + 1])):
                column = np.uint32(indices[at])
                columns[size], sums[size] = column, row[column]
                size += abs(row[column]) > _ROUNDING
                row[column] = 0
        indptr[number + 1] = size
