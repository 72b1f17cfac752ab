"""`clx COMMAND` calls `main` in the module of that name."""

import atexit
import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

import clx
from clx.cli.mistakes import reporting_mistakes
from clx.cli.shutdown import silence_native_stderr_at_exit
from clx.errors import require

_HELP = """\
clx: a text classifier for other languages, from labels in one language and translations.

usage: clx COMMAND [--help]

  inspect       clx inspect tickets.csv memory.tmx
  train         clx train data.train=tickets.csv data.parallel=memory.tmx output=model
  predict       clx predict model inbox.csv -o sorted.csv
  explain       clx explain model "Die Rechnung wurde doppelt abgebucht"
  suggest       clx suggest model inbox.csv -n 50 -o to-label.csv
  to-translate  clx to-translate tickets.csv --to de -n 300 -o order.xlf
  evaluate      clx evaluate model=model data.test=checked.csv
  serve         clx serve model --port 8000
  info          clx info model
  nearest       clx nearest model Rechnung

`clx train` alone learns from a bundled sample."""
COMMANDS = ("inspect", "train", "predict", "explain", "suggest", "to-translate", "evaluate", "serve", "info", "nearest")


def main(arguments: Sequence[str] | None = None) -> None:
    command, *rest = (sys.argv[1:] if arguments is None else arguments) or ["--help"]
    if command in ("-h", "--help", "--version"):
        print(f"clx {clx.__version__}" if command == "--version" else _HELP)
        return
    for stop in (signal.SIGINT, signal.SIGTERM):  # Raising an exception lets partial files be removed.
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    if isinstance(sys.stdout, io.TextIOWrapper):  # A terminal that cannot show a label must not fail the run.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Arrow's own allocator reserves a gigabyte, which counts against `ulimit -v`.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # torch's threads would spin between its operations, on the cores that clx's kernels and other programs need.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    with reporting_mistakes():
        require(command in COMMANDS, f"There is no command {command!r}. The commands are {', '.join(COMMANDS)}.")
        name = f"clx.cli.{command.replace('-', '_')}"
        (_imported_for_good(name) if arguments is None else import_module(name)).main(rest)


def _imported_for_good(name: str) -> ModuleType:
    """Modules last as long as the process. Searching them for garbage, then and at the exit, would take 0.1 s."""
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.freeze)
        silence_native_stderr_at_exit()
