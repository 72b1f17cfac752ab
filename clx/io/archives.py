"""Files compressed with gzip, xz or zip. A zip is treated as a folder, so `pairs.zip/corpus.en` is a path."""

import gzip
import lzma
import sys
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import lru_cache
from io import BufferedIOBase, BytesIO
from pathlib import Path, PurePosixPath
from typing import IO, Any, cast

from clx.errors import ClxError, require

STANDARD_INPUT = Path("-")
_COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".xz": lzma.open}
# Text shrinks 3 to 10 times, and the XML of a translation memory up to 50 times.
_MOST_GROWTH = 500
_ALLOWANCE = 16_000_000  # bytes that any file may unpack to
_LARGEST_HELD = 1_000_000_000  # bytes that are unpacked into memory, for a format that needs to seek
_DAMAGED = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile, NotImplementedError)


def uncompressed(path: Path) -> Path:
    """The name without `.gz` or `.xz`."""
    return path.with_suffix("") if path.suffix.lower() in _COMPRESSED else path


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def on_disk(path: Path) -> Path:
    """The zip that holds `path`, or else `path`."""
    return next(filter(is_zip, path.parents), path)


def members(archive: Path) -> list[Path]:
    """The files in a zip that are not hidden."""
    with unpacking(archive):
        return [archive / name for name in sorted(_members(archive)[1])]


def most_unpacked(packed: int) -> int:
    return _ALLOWANCE + _MOST_GROWTH * packed


def check_growth(path: Path, packed: int, unpacked: int) -> None:
    if unpacked > most_unpacked(packed):
        raise ClxError(f"{path} unpacks to over {_MOST_GROWTH} times its size, which is the limit.")


@contextmanager
def unpacking(path: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGED as error:
        raise ClxError(f"{path} is cut short, damaged, or not what its name ends in ({error}).") from None


def open_zip(path: Path, file: IO[bytes] | Path) -> zipfile.ZipFile:
    """zipfile reads no more of a member than its stated size, so the limit can be checked at once."""
    archive = zipfile.ZipFile(file)
    entries = archive.infolist()
    require(not any(entry.flag_bits & 1 for entry in entries), f"{path} needs a password. Unpack it first.")
    size = file.stat().st_size if isinstance(file, Path) else file.seek(0, 2)
    check_growth(path, size, sum(entry.file_size for entry in entries))
    return archive


@contextmanager
def open_bytes(path: Path) -> Iterator[BufferedIOBase]:
    if path == STANDARD_INPUT:
        yield cast(BufferedIOBase, sys.stdin.buffer)
        return
    with unpacking(path), _open_stored(path) as file:
        if opener := _COMPRESSED.get(path.suffix.lower()):
            packed = _Counted(file)
            with opener(packed) as unpacked:
                yield _Counted(unpacked, lambda count: check_growth(path, packed.count, count))
        else:
            yield file


@contextmanager
def open_seekable(path: Path) -> Iterator[IO[bytes]]:
    with open_bytes(path) as file:
        if path == uncompressed(path) == on_disk(path):
            yield cast(IO[bytes], file)
            return
        held = BytesIO()
        while chunk := file.read1(1 << 20):
            held.write(chunk)
            require(held.tell() <= _LARGEST_HELD, f"{path} unpacks to over {_LARGEST_HELD:,} bytes. Unpack it first.")
        held.seek(0)
        yield held


def _open_stored(path: Path) -> BufferedIOBase:
    if (holder := on_disk(path)) == path:
        return path.open("rb")
    archive, entries = _members(holder)
    return cast(BufferedIOBase, archive.open(entries[path.relative_to(holder).as_posix()]))


def _members(path: Path) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
    status = path.stat()
    return _listed(path.absolute(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=1)  # Listing is slow for a zip that holds a file for each document.
def _listed(path: Path, *_version: int) -> tuple[zipfile.ZipFile, dict[str, zipfile.ZipInfo]]:
    archive, entries = open_zip(path, path), {}
    for entry in archive.infolist():
        parts = PurePosixPath(entry.filename.replace("\\", "/").lstrip("/")).parts
        if parts and not entry.is_dir() and not any(part.startswith((".", "__MACOSX")) for part in parts):
            entries["/".join(parts)] = entry
    return archive, entries


class _Counted(BufferedIOBase):
    """A file that counts the bytes read, and calls `check` with the total after each read."""

    def __init__(self, file: BufferedIOBase, check: Callable[[int], None] = lambda _: None) -> None:
        self.count, self._file, self._check = 0, file, check

    def read1(self, size: int = -1) -> bytes:
        return self.read(size)

    def read(self, size: int | None = -1) -> bytes:
        chunk = self._file.read(size)
        self.count += len(chunk)
        self._check(self.count)
        return chunk
