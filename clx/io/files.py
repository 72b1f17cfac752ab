"""Finding users' files, naming places in them, and checking that no command writes over them."""

import glob
import os
import stat
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from clx.errors import ClxError, require
from clx.io.archives import STANDARD_INPUT, is_zip, members, on_disk, uncompressed
from clx.io.tables.frames import Frame
from clx.paths import user_path

# The format of each file ending that holds a table.
TABLES = {".csv": "CSV", ".tsv": "TSV", ".tab": "TSV", ".jsonl": "JSON Lines", ".ndjson": "JSON Lines", ".json": "JSON"}
TABLES |= {".parquet": "Parquet", ".pq": "Parquet", ".xlsx": "Excel workbook", ".xlsm": "Excel workbook"}
LONGEST_LINE = 20_000_000  # characters
SAFE_XML: dict[str, Any] = {"resolve_entities": "internal", "no_network": True, "load_dtd": False}  # for lxml

Source = Path | Frame
Note = Callable[[str], None]  # tells the user of something that was skipped or assumed
STANDARD_OUTPUT = Path("-")


def listed(places: Any) -> list[Any]:
    return places if isinstance(places, list) else [] if places is None else [places]


def find_files(places: Any, where: str) -> dict[Path, bool]:
    """The files of a path, a folder, a zip, a glob or a list of those, each with whether the user named it itself."""
    found: dict[Path, tuple[Path, bool]] = {}
    for place in listed(places):
        require(place not in ("", None) and not isinstance(place, list | dict), f"{where}: {place!r} is not a path.")
        path = user_path(place)
        files = [file for match in _matches(path) for file in _inside(match)]
        require(files, f"{where}: there is no file at {path}.")
        for file in files:
            found.setdefault(file.resolve(), (file, file == path))
    return dict(found.values())


def _matches(path: Path) -> list[Path]:
    """A path that exists is not a pattern, so `[2024]` and `?` can be part of a name."""
    if path.exists():
        return [path]
    if (archive := on_disk(path)) != path:
        pattern = str(path.relative_to(archive)).replace("[", "[[]")
        return [
            file for file in members(archive) if file.is_relative_to(path) or file.relative_to(archive).match(pattern)
        ]
    folder = next(parent for parent in path.parents if parent.exists())
    pattern = str(path.relative_to(folder))
    names = glob.glob(pattern.replace("[", "[[]"), root_dir=folder, recursive=True)
    return [folder / name for name in sorted(names or glob.glob(pattern, root_dir=folder, recursive=True))]


def _inside(path: Path) -> list[Path]:
    files = [path]
    if path.is_dir():  # glob leaves out hidden files. Excel keeps a ~$ file beside a workbook that is open.
        files = [path / name for name in sorted(glob.glob("**", root_dir=path, recursive=True))]
        files = [file for file in files if file.is_file() and not file.name.startswith("~$")]
    return [member for file in files for member in (members(file) if is_zip(file) else [file])]


def ending(path: Path) -> str:
    """`.csv` for `a.CSV` and `a.csv.gz`."""
    return uncompressed(path).suffix.lower()


def display_name(source: Source) -> str:
    return "standard input" if source == STANDARD_INPUT else str(source)


def place(source: Source, number: int) -> str:
    rows = isinstance(source, Frame) or TABLES.get(ending(source)) in ("Parquet", "Excel workbook")
    return f"{display_name(source)}, {'row' if rows else 'line'} {number}"


def refuse_overwriting(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Files are compared by device and inode, so links and other spellings of a path are caught."""
    existing = {identity: path for path in outputs if (identity := _identity(1 if path == STANDARD_OUTPUT else path))}
    for path in inputs if existing else ():
        identity = _identity(0 if path == STANDARD_INPUT else on_disk(path))
        if identity in existing:
            name = "Standard output" if existing[identity] == STANDARD_OUTPUT else existing[identity]
            raise ClxError(f"{name} is also the input, and would be written over. Write to another place.")


def _identity(file: Path | int) -> tuple[int, int] | None:
    """None for what holds no data to lose: a terminal, a pipe, or a file that is not there."""
    try:
        status = os.stat(file)
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None
