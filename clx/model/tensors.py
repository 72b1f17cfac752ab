"""Reads a safetensors file one tensor at a time.

The file stays open, so a model that is saved to the same path does not affect it: saving renames a new file over the
old one. `cp` instead writes into the open file, which `validate_unchanged` detects.
"""

import os
import sys
from pathlib import Path
from typing import Any

from numpy.typing import NDArray
from safetensors import safe_open

from clx.errors import require

_READ_AT_ONCE = sys.platform == "win32"  # There, a file that is open cannot be replaced.


class TensorFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._initial_status = path.stat()
        reader: Any = safe_open(path, framework="np", backend="pread")  # A mapped file that shrinks is a crash.
        self.metadata: dict[str, str] = reader.metadata() or {}
        self.names = set(reader.keys())
        self._read_tensor = reader.get_tensor
        if _READ_AT_ONCE:
            with reader:
                self._read_tensor = {name: reader.get_tensor(name) for name in self.names}.__getitem__

    def read_tensor(self, name: str) -> NDArray[Any]:
        tensor: NDArray[Any] = self._read_tensor(name)
        return tensor

    def validate_unchanged(self) -> None:
        """Raise ClxError if `path` is still the open file, and that was written to after it was opened."""
        try:
            status = self.path.stat()
        except OSError:
            return
        require(
            not os.path.samestat(status, self._initial_status)
            or status.st_ctime_ns == self._initial_status.st_ctime_ns,
            f"{self.path} was changed after it was loaded. Load it again. To replace a model that is in use, "
            "copy the new file beside it and then rename it.",
        )
