"""Keeps native libraries' reports out of a command's last lines."""

import atexit
import os
import sys
from functools import cache


@cache
def silence_native_stderr_at_exit() -> None:
    """Redirect file descriptor 2 to the null device at exit, while `sys.stderr` keeps writing to the terminal.

    Commands freeze their imported objects, as collecting them takes up to a second. Triton's nanobind module, which
    PyTorch imports for training and for an encoder, would report those objects as leaks.
    """

    @atexit.register
    def redirect_stderr() -> None:
        if "triton" in sys.modules:
            sys.stderr = open(os.dup(2), "w", 1, errors="backslashreplace")  # noqa: SIM115
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
