"""Progress on standard error: one live line in a terminal, and plain lines in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

_QUIET_SECONDS = 30


class ProgressLine:
    def __init__(self, display: Progress) -> None:
        self._display = display
        self._task = display.add_task("")
        self._stage = ""
        self._printed = 0.0

    def stage(self, description: str) -> None:
        self._stage = description
        self._show(description, log=True)

    def step(self, number: int, objective: float) -> None:
        due = time.monotonic() - self._printed > _QUIET_SECONDS
        self._show(f"{self._stage}: step {number}, objective {objective:.4f}", log=due)

    def _show(self, text: str, log: bool) -> None:
        self._display.update(self._task, description=text)
        if log and self._display.disable:
            self._display.console.print(text, markup=False, highlight=False, soft_wrap=True)
            self._printed = time.monotonic()


@contextmanager
def progress_line(silent: bool) -> Iterator[ProgressLine]:
    console = Console(stderr=True, quiet=silent)
    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=console, transient=True, disable=not console.is_interactive) as display:
        yield ProgressLine(display)
