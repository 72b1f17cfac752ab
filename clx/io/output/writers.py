"""Writing rows in the format that a file's name asks for."""

import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO

from clx.atomic import replacing
from clx.errors import require
from clx.io.files import TABLES, Note
from clx.io.output.delimited import write_delimited
from clx.io.output.json_lines import write_json_lines, write_json_list
from clx.io.output.widened import Widened
from clx.io.tables.rows import ArrowRows

OUTPUTS = list(TABLES)
_MOST_KEYS = 16_000  # that become columns
_MOST_CELLS = 16_000_000  # in a block

OpenOutput = Callable[[Path], AbstractContextManager[BinaryIO]]


def write_rows(
    blocks: Iterable[Widened], path: Path | None, note: Note = lambda _: None, open_output: OpenOutput = replacing
) -> int:
    """Write JSON Lines to standard output, or the format of `path`. Returns how many formulas were guarded.

    There must be a block, if only an empty one, to show the added columns. `open_output(path)` opens the file.
    """
    if path is None:
        write_json_lines(blocks, sys.stdout.buffer)
        return 0
    suffix = path.suffix.lower()
    require(suffix in OUTPUTS and not path.is_dir(), f"{path}: the output must end in one of {', '.join(OUTPUTS)}.")
    with open_output(path) as file:
        blocks = _saving(blocks, file)
        match TABLES[suffix]:  # The libraries for workbooks and Parquet are imported only for such a file.
            case "JSON Lines":
                write_json_lines(blocks, file)
            case "JSON":
                write_json_list(blocks, file)
            case "Parquet":
                from clx.io.output.parquet import write_parquet

                write_parquet(_for_columns(blocks), file, path.resolve().parent)
            case "Excel workbook":
                from clx.io.output.workbook import write_workbook

                write_workbook(_for_columns(blocks), file, path, note)
            case _:
                return write_delimited(_for_columns(blocks), file, path, note)
    return 0


def _saving(blocks: Iterable[Widened], file: BinaryIO) -> Iterator[Widened]:
    """Have the disk start on each block's output at once, so that the end need not wait for all of it."""
    for block in blocks:
        yield block
        if sys.platform == "linux":
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _for_columns(blocks: Iterable[Widened]) -> Iterator[Widened]:
    """The blocks for a format that has a cell for every row and column.

    Those with neither are left out, unless there are no others. Objects with thousands of keys come a few at a time.
    """
    keys: set[str] = set()
    told = False
    for block in blocks:
        rows = block.rows
        told |= bool(rows or rows.names)
        if isinstance(rows, ArrowRows) or rows.has_header:
            yield from [block] * bool(rows.names)
            continue
        keys.update(rows.names)
        require(len(keys) <= _MOST_KEYS, f"The rows have over {_MOST_KEYS:,} different keys. Write .jsonl instead.")
        step = _MOST_CELLS // max(len(keys), 1)
        for start in range(0, len(rows), step):
            span = slice(start, start + step)
            yield block if len(rows) <= step else Widened(rows.get_slice(span), block.added[span])
    if not told:
        yield block
