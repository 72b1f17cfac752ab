"""What numba lacks: raw addresses, vector moves and hints to the processor."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy import uint64 as u64

from clx.compiled import prefetch

STRIDE = u64(16)


@intrinsic
def view_at(typing: Any, address: Any, size: Any, dtype: Any) -> Any:
    """The array of `size` numbers at `address`. `numba.carray` would need reference counting."""
    kind = types.Array(dtype.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, item = context.make_array(kind)(context, builder), cgutils.intp_t(kind.dtype.bitwidth // 8)
        data = builder.inttoptr(arguments[0], array.data.type)
        context.populate_array(array, data=data, shape=[arguments[1]], strides=[item], itemsize=item, meminfo=None)
        return array._getvalue()

    return kind(types.uint64, types.intp, dtype), generate


@intrinsic
def characters_of(typing: Any, identity: Any) -> Any:
    """The address, length and width of the characters of the string with this `id`. It needs no GIL."""
    triple = types.UniTuple(types.uint64, 3)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        api, word = context.get_python_api(builder), cgutils.intp_t
        _, data, length, width, *_ = api.string_as_string_size_and_kind(builder.inttoptr(arguments[0], api.pyobj))
        return context.make_tuple(builder, triple, [builder.ptrtoint(data, word), length, builder.zext(width, word)])

    return triple(identity), generate


@intrinsic
def copy_stride(typing: Any, source: Any, start: Any, target: Any, at: Any) -> Any:
    """`target[at : at + STRIDE] = source[start : start + STRIDE]`, as vector moves."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        origin, destination = (
            builder.gep(context.make_array(source)(context, builder, arguments[i]).data, [arguments[i + 1]])
            for i in (0, 2)
        )
        cgutils.raw_memcpy(builder, destination, origin, cgutils.intp_t(int(STRIDE)), source.dtype.bitwidth // 8)

    return types.void(source, start, target, at), generate


@intrinsic
def fetch_ahead(typing: Any, array: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
        prefetch(builder, address)

    return types.void(array, types.uint64), generate


@intrinsic
def count_bits(typing: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.uint64(types.uint64), generate


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The place of the lowest bit that is set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], cgutils.false_bit)

    return types.uint64(types.uint64), generate


@intrinsic
def rarely_called(typing: Any) -> Any:
    """Keep the calling function out of its caller's loop, whose values would otherwise not stay in registers."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.function.attributes.add("noinline")
        builder.function.attributes.add("cold")

    return types.void(), generate


def _vector_of(array: Any) -> Any:
    return ir.VectorType(ir.IntType(array.dtype.bitwidth), int(STRIDE))


def _lanes_at(context: Any, builder: Any, array: Any, arguments: Any) -> Any:
    address = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])
    return builder.bitcast(address, _vector_of(array).as_pointer())


def _load_lanes(context: Any, builder: Any, array: Any, arguments: Any) -> Any:
    return builder.load(_lanes_at(context, builder, array, arguments), align=1)


def _in_each_lane(builder: Any, number: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(None), builder.trunc(number, vector.element), cgutils.int32_t(0))
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, int(STRIDE))(None))


def _as_bits(builder: Any, truths: Any) -> Any:
    return builder.zext(builder.bitcast(truths, ir.IntType(int(STRIDE))), cgutils.intp_t)


@intrinsic
def fill_stride(typing: Any, target: Any, at: Any, number: Any) -> Any:
    """`target[at : at + STRIDE] = number`, as vector moves."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = _lanes_at(context, builder, target, arguments)
        builder.store(_in_each_lane(builder, arguments[2], _vector_of(target)), place, align=1)

    return types.void(target, types.uint64, types.uint64), generate


@intrinsic
def lanes_between(typing: Any, text: Any, at: Any, low: Any, high: Any) -> Any:
    """Bit i says whether `low <= text[at + i] <= high`, for STRIDE items, by one vector comparison."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        items = _load_lanes(context, builder, text, arguments)
        lowest, highest = (_in_each_lane(builder, number, items.type) for number in arguments[2:])
        return _as_bits(builder, builder.icmp_unsigned("<=", builder.sub(items, lowest), builder.sub(highest, lowest)))

    return types.uint64(text, types.uint64, types.uint64, types.uint64), generate


@intrinsic
def lanes_with(typing: Any, numbers: Any, at: Any, bits: Any) -> Any:
    """Bit i says whether `numbers[at + i]` has any of the `bits`, for STRIDE items."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        items = _load_lanes(context, builder, numbers, arguments)
        chosen = builder.and_(items, _in_each_lane(builder, arguments[2], items.type))
        return _as_bits(builder, builder.icmp_unsigned("!=", chosen, items.type(None)))

    return types.uint64(numbers, types.uint64, types.uint64), generate
