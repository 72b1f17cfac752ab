"""A path whose file is in memory, so that the readers of files can read an upload that is never written to disk."""

import errno
from io import BufferedReader, BytesIO
from os import PathLike
from pathlib import Path
from typing import Any, NoReturn


class MemoryPath(Path):
    """`open` reads `content`. Other file system access fails, so the name never refers to a file of the server's."""

    def __init__(self, name: str, content: bytes = b"") -> None:
        super().__init__(name)
        self._content = content

    def open(self, *_: Any, **__: Any) -> BufferedReader:  # type: ignore[override]
        return BufferedReader(BytesIO(self._content))

    def with_segments(self, *segments: str | PathLike[str]) -> "MemoryPath":
        return MemoryPath(str(Path(*segments)))

    def __fspath__(self) -> NoReturn:
        raise FileNotFoundError(errno.ENOENT, "The file is only in memory", str(self))
