"""Calls a kernel with stored arguments. Converting a dozen arrays takes as long as reading a short text.

A stored call is two addresses of code, that of `_unpack` for its types and that of the kernel, and then the arguments.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from clx.compiled import Array, compiled_for, inlined, kernel
from clx.text.kernels.intrinsics import view_at

_HEAD = 2  # machine words before the arguments


@intrinsic
def _write(_: Any, address: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        builder.store(arguments[1], builder.inttoptr(arguments[0], arguments[1].type.as_pointer()), align=8)

    return types.void(address, value), generate


@intrinsic
def _read(_: Any, address: Any, kind: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = context.get_value_type(signature.return_type).as_pointer()
        return builder.load(builder.inttoptr(arguments[0], pointer), align=8)

    return kind.instance_type(address, kind), generate


@intrinsic
def _jump(_: Any, code: Any, values: Any) -> Any:
    """Call the kernel at `code`. It must take exactly these types, and return an int64."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        calls, unpacked = context.call_conv, [builder.extract_value(arguments[1], at) for at in range(len(values))]
        function = builder.inttoptr(arguments[0], calls.get_function_type(types.int64, values).as_pointer())
        status, result = calls.call_function(builder, function, types.int64, values, unpacked)
        with builder.if_then(status.is_error, likely=False):
            calls.return_status_propagate(builder, status)
        return result

    return types.int64(code, values), generate


@kernel
def _store(memory: Array, arguments: Any) -> None:
    _write(memory[_HEAD:].ctypes.data, arguments)


@kernel
def _unpack(call: int, kinds: Any) -> Any:
    """`kinds` only gives the arguments' types. Its value is never read."""
    return _jump(view_at(call, _HEAD, np.int64)[1], _read(call + 8 * _HEAD, kinds))


@inlined
def make_call(call: Any) -> Any:
    """Make the stored call at this address, from a kernel."""
    return _jump(view_at(call, _HEAD, np.int64)[0], (call, np.int64))


@inlined
def make_call_on(call: Any, first: int) -> Any:
    """The same, with a new value for its first argument, which is an int64."""
    _write(call + 8 * _HEAD, first)
    return make_call(call)


class StoredCall:
    """A kernel that returns an int64, with its arguments. Python calls `run()`, and kernels `make_call`."""

    def __init__(self, function: Any, *arguments: Any) -> None:
        kinds = tuple(map(function.typeof_pyval, arguments))
        unpack: Any = _unpack
        signature = types.int64, types.TypeRef(types.Tuple(kinds))
        memory = np.empty(_HEAD + _size(arguments), np.int64)
        memory[:_HEAD] = _code(unpack, signature), _code(function, kinds)
        compiled_for(_store, memory, arguments)(memory, arguments)
        self.address: int = memory.ctypes.data
        # The unread argument keeps alive all that the stored addresses point to.
        self.run: Callable[[], int] = partial(unpack.compile(signature), self.address, (memory, arguments))


def _code(function: Any, kinds: tuple[Any, ...]) -> int:
    function.compile(kinds)
    compiled = function.overloads[kinds]
    if compiled.signature.return_type != types.int64:
        raise TypeError(f"{function.__name__} returns {compiled.signature.return_type}, not int64")
    return int(compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name))


def _size(value: Any) -> int:
    """The machine words that a value takes at most. An array has five, and two for each dimension."""
    return sum(map(_size, value)) if isinstance(value, tuple) else 5 + 2 * np.ndim(value)
