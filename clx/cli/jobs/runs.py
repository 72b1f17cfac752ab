"""Where the runs' folders go: in `runs`, or under the system's temporary folder if the working folder is read-only."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from clx.atomic import can_write_in

_VARIABLE = "CLX_RUNS"  # conf/run.yaml reads it, also in the processes of further ranks and of a sweep's jobs.
_PREFIX = "clx-runs-"


@contextmanager
def writable_runs() -> Iterator[None]:
    if _VARIABLE in os.environ or can_write_in(Path("runs")):
        yield
        return
    folder = os.environ[_VARIABLE] = tempfile.mkdtemp(prefix=_PREFIX)  # Only its owner can read it.
    try:
        yield
    finally:
        del os.environ[_VARIABLE]
        with suppress(OSError):
            os.rmdir(folder)  # It is empty if nothing ran, as after --help.


def is_temporary(run: Path) -> bool:
    """Whether a run's folder is temporary, and so no place to keep a model."""
    runs = Path(os.environ.get(_VARIABLE, ""))
    return runs.name.startswith(_PREFIX) and run.is_relative_to(runs)
