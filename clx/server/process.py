"""The server's process: its event loop, its limit on open files, and its exit after a signal."""

import faulthandler
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

from clx.server.http_server import HttpServer

if sys.platform == "win32":
    from asyncio import new_event_loop
else:
    import resource

    from uvloop import new_event_loop

EXIT_TIMEOUT = 19  # seconds after the signal. The documented limit is 20.


def serve_until_signal(server: HttpServer) -> NoReturn:
    """Serve until SIGTERM or SIGINT, shut down, and exit. A second SIGINT exits at once."""
    loop, exit_status = new_event_loop(), 0

    def handle_signal(number: int, _: object) -> None:
        nonlocal exit_status
        if not exit_status:
            exit_status = 128 + number
            # This timer needs no GIL, so it also ends a process whose event loop is blocked.
            faulthandler.dump_traceback_later(EXIT_TIMEOUT, exit=True)
            loop.call_soon_threadsafe(server.shutdown_requested.set)
        elif number == signal.SIGINT:
            os._exit(exit_status)

    max_connections = _raise_open_file_limit() * 3 // 4  # The rest is for models and uploads.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handle_signal)
    loop.run_until_complete(server.serve_until_shutdown(max_connections))
    os._exit(exit_status)  # A normal exit would join the worker threads, which cannot be interrupted.


def _raise_open_file_limit() -> int:
    """Raise the soft limit, which is often only 1,024, to the hard limit, and return it."""
    if sys.platform == "win32":
        return sys.maxsize
    hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    with suppress(ValueError):  # macOS may refuse an infinite limit.
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard_limit, hard_limit))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0] % (sys.maxsize + 1)  # RLIM_INFINITY may be -1.
