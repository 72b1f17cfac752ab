"""Writing a file so that it appears whole or not at all, and so that a killed process leaves no part of it behind."""

import glob
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

_OPEN_FILES = Path("/proc/self/fd")


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Open a new file that replaces `path` if the block succeeds. Until then, `path` is untouched.

    On Linux the file has no name while it is written, so a kill leaves nothing. Elsewhere it has a hidden name, and
    the next writer of `path` removes it.
    """
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    for leftover in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.partial"):
        _remove_if_abandoned(leftover)
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        unnamed = _open_unnamed(path.parent)
        with unnamed or partial.open("xb+") as file:
            _lock(file)
            if path.exists() and not unnamed:
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
            if unnamed:
                link = _OPEN_FILES / str(file.fileno())
                if path.exists():
                    shutil.copymode(path, link)
                # Given any descriptor, Python calls linkat, which follows `link`.
                os.link(link, partial, src_dir_fd=file.fileno())
            if sys.platform == "win32":  # Windows renames no open file. Elsewhere the lock must last until the rename.
                file.close()
            partial.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, str(partial)):  # A full disk names no file.
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def _open_unnamed(folder: Path) -> BinaryIO | None:
    if sys.platform == "linux" and _OPEN_FILES.is_dir():
        with suppress(OSError):  # Not every file system has such files.
            return open(os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666), "rb+")
    return None


def _lock(file: BinaryIO) -> bool:
    """Take a lock that ends with the process, unless another has it. Windows needs none: it deletes no open file."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError:
            return False
    return True


def _remove_if_abandoned(partial: Path) -> None:
    with suppress(OSError):
        with partial.open("rb+") as file:
            abandoned = _lock(file)
        if abandoned:
            partial.unlink()


@contextmanager
def sole_writer(folder: Path) -> Iterator[None]:
    """Wait until no other process is writing to `folder`."""
    from filelock import FileLock  # Prediction is spared this import.

    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".lock"):
        yield


def write_json(path: Path, value: object) -> None:
    with replacing(path) as file:
        file.write(json.dumps(value, indent=2).encode() + b"\n")


def nearest_existing(path: Path) -> Path:
    return next(place for place in (path, *path.absolute().parents) if place.exists())


def can_write_in(folder: Path) -> bool:
    """Try to make a file in `folder` or its nearest ancestor. Permissions do not tell on every file system."""
    try:
        TemporaryFile(dir=nearest_existing(folder)).close()
    except OSError:
        return False
    return True
