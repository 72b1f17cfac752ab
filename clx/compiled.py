"""How the numba kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from llvmlite import ir
from numba import njit
from numba.core import caching, cgutils
from numba.core.registry import cpu_target
from numpy.typing import NDArray

Array = NDArray[Any]

_SOURCES = ("compiled.py", "text/kernels/*.py", "sparse/cpu.py", "sparse/scatter.py")
"""The files whose kernels other files' kernels call. numba alone would miss a change in a callee's file."""
_CONSTANT_SOURCES = ("phrases.py", "headers.py")
"""The files, in a kernel's own directory, from which constants are compiled into it."""


def kernel[R](function: Callable[..., R]) -> Callable[..., R]:
    """Kernels release the GIL and allocate nothing, so they go without numba's reference counting."""
    compiled = njit(nogil=True, error_model="numpy", _nrt=False)(function)
    compiled._cache = _KernelCache(function)
    return compiled  # type: ignore[no-any-return]


def inlined[R](function: Callable[..., R]) -> Callable[..., R]:
    return njit(inline="always")(function)  # type: ignore[no-any-return]


def merged[R](function: Callable[..., R]) -> Callable[..., R]:
    """Like `inlined`, but LLVM does it, which is quicker. Only kernels can call the result."""
    options = {"_nrt": False, "error_model": "numpy", "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return njit(forceinline=True, **options)(function)  # type: ignore[no-any-return]


def compiled_for[R](function: Callable[..., R], *arguments: Any) -> Callable[..., R]:
    """A kernel's code for arguments of these types. It saves time by not checking them, so they must not differ."""
    dispatcher: Any = function
    return dispatcher.compile(tuple(map(dispatcher.typeof_pyval, arguments)))  # type: ignore[no-any-return]


def converts_float16() -> bool:
    """Whether the kernels can load float16. Without an instruction for that, they would call a missing function."""
    machine, cpu_name, feature_list = cpu_target.target_context.codegen().magic_tuple()
    if machine.startswith(("aarch64", "arm64")):
        return True
    features = set(feature_list.split(","))
    if cpu_name in ("x86-64-v3", "x86-64-v4"):  # These levels include both features, unless one is disabled.
        return features.isdisjoint({"-avx", "-f16c"})
    return {"+avx", "+f16c"} <= features


def prefetch(builder: Any, address: Any) -> None:
    """Emit a hint that `address` will soon be read."""
    address = builder.bitcast(address, cgutils.voidptr_t)
    flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # for reading, into every cache, as data
    kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), [address, *flags])


@cache
def _stamp(source: str) -> bytes:
    files = [Path(source), *(path for name in _SOURCES for path in sorted(Path(__file__).parent.glob(name)))]
    files += filter(Path.exists, map(Path(source).with_name, _CONSTANT_SOURCES))
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).digest()


class _InstalledLocator(caching.InTreeCacheLocator):  # type: ignore[misc]
    """Finds the cache beside the package, even if that is read-only."""

    def ensure_cache_path(self) -> None:
        pass


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """numba's cache, which also reads what was compiled into a read-only install, and needs no writable folder."""

    class _impl_class(caching.CompileResultCacheImpl):  # type: ignore[misc]
        _locator_classes = (*caching.CacheImpl._locator_classes, _InstalledLocator)

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        source = function.__code__.co_filename
        self._cache_file, self._installed = (
            caching.IndexDataCacheFile(folder, self._impl.filename_base, _stamp(source))
            for folder in (self.cache_path, _InstalledLocator(function, source).get_cache_path())
        )

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first load its whole compiler, which takes a third of the time to a first prediction.
        key = self._index_key(signature, context.codegen())
        for file in (self._cache_file, self._installed):
            with suppress(OSError):
                if (data := file.load(key)) is not None:
                    return self._impl.rebuild(context, data)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)
