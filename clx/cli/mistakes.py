"""How a user's mistake becomes one message and an exit status."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from clx.errors import ClxError

# How torch's allocator, Python's threads and the loader of libraries say that memory was refused.
_NO_MEMORY = re.compile(
    "can't allocate memory|not enough memory|bad_alloc|can't start new thread|failed to map segment"
)


@contextmanager
def reporting_mistakes() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # The reader has all it wants, as in `clx predict … | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except Exception as error:
        if not is_mistake(error):
            raise
        sys.exit(f"Error: {describe(error)}")


def is_mistake(error: Exception) -> bool:
    """Whether the user can act on it. Anything else is a fault in clx, and keeps its traceback."""
    return isinstance(error, ClxError | OSError) or _is_lack_of_memory(error)


def describe(error: Exception) -> str:
    if _is_lack_of_memory(error):
        return "Out of memory. Give clx more, or raise `ulimit -v`, or use less data, as with data.most_pairs=N."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error)


def _is_lack_of_memory(error: BaseException) -> bool:
    reported = isinstance(error, RuntimeError | ImportError | OSError) and _NO_MEMORY.search(str(error))
    return isinstance(error, MemoryError) or bool(reported or (error.__cause__ and _is_lack_of_memory(error.__cause__)))
