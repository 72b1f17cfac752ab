"""What training does to its process: slow imports, held signals, and putting everything back for a Python caller."""

import gc
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any

_TURN = threading.Lock()
_FROZEN_BY_PYTHON = 1000  # If more objects are frozen, the caller has frozen some, and they stay so.


@contextmanager
def lasting_objects() -> Iterator[None]:
    """Imports make a million objects that stay. Searching them for cycles, then and later, would take seconds."""
    modules = len(sys.modules)
    gc.disable()
    try:
        yield
    finally:
        if len(sys.modules) > modules:
            gc.freeze()
        gc.enable()


def imports_deeply[F: Callable[..., Any]](function: F) -> F:
    """Give a function a large frame, for which CPython allocates its stack of frames in one large chunk.

    With the usual small chunks, each call across a chunk's end maps and unmaps memory. That slows torch's deep imports.
    """
    function.__code__ = function.__code__.replace(co_stacksize=2**16)
    return function


@cache
def lightning_imported() -> Future[None]:
    """The first call starts the import in a thread, so that featurising can pass meanwhile."""
    from clx.threads import in_background

    @imports_deeply
    def load() -> None:
        with lasting_objects():
            for name in ("lightning", "torch._dynamo"):  # Lightning would import the second in the first fit.
                import_module(name)

    return in_background(load)


@dataclass
class HeldSignal:
    """`number` is the signal that is waiting, or 0."""

    number: int = 0

    def __call__(self, number: int, frame: object) -> None:
        self.number = number


@contextmanager
def held_signals() -> Iterator[HeldSignal]:
    """Ctrl-C or SIGTERM during the block is delivered at its end, when the work is in a state that can be saved."""
    held, numbers = HeldSignal(), (signal.SIGINT, signal.SIGTERM)
    heeded = [number for number in numbers if signal.getsignal(number) not in (signal.SIG_IGN, None)]
    main = threading.current_thread() is threading.main_thread()  # No other thread gets signals.
    handlers = {number: signal.signal(number, held) for number in heeded if main}
    try:
        yield held
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if held.number:
            signal.raise_signal(held.number)
            raise SystemExit(128 + held.number)  # The work has stopped, even if the handler would let it go on.


@contextmanager
def borrowed_process() -> Iterator[None]:
    """Train inside another program, and leave its state as it was. Threads share that state, so they take turns."""
    with _TURN, ExitStack() as stack:
        stack.callback(_restore_environment, dict(os.environ))
        stack.enter_context(warnings.catch_warnings())
        stack.callback(gc.enable if gc.isenabled() else gc.disable)
        if gc.get_freeze_count() < _FROZEN_BY_PYTHON:
            stack.callback(gc.unfreeze)
            gc.freeze()  # A large fit ends with a collection, which need not search the caller's objects.
        with lasting_objects():
            import torch
        lightning_imported().result()
        stack.callback(torch.set_num_threads, torch.get_num_threads())
        stack.enter_context(torch.random.fork_rng(devices=[]))
        yield


def _restore_environment(before: dict[str, str]) -> None:
    for name in os.environ.keys() - before.keys():
        del os.environ[name]
    os.environ.update(before.items() - os.environ.items())
