"""Temporary files, for when later rows change how the earlier ones must be written."""

import pickle
import shutil
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO, Self


class Spool[T]:
    """A list on disk."""

    def __init__(self, folder: Path) -> None:
        self._file, self._count = TemporaryFile(dir=folder), 0  # noqa: SIM115

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def __len__(self) -> int:
        return self._count

    def append(self, item: T) -> None:
        """Nothing may be appended once it has been read."""
        pickle.dump(item, self._file)
        self._count += 1

    def __iter__(self) -> Iterator[T]:
        self._file.seek(0)
        return (pickle.load(self._file) for _ in range(self._count))


def moved(file: BinaryIO, start: int, size: int, folder: Path) -> BinaryIO:
    """A temporary file with what `file` has from `start` on. `file` is cut to `size`."""
    copy = TemporaryFile(dir=folder)  # noqa: SIM115
    file.seek(start)
    shutil.copyfileobj(file, copy)
    copy.seek(0)
    file.seek(file.truncate(size))
    return copy
