"""Loading a sheet in memory that is proportional to its values.

calamine allocates the whole rectangle around a sheet's values, and copies a shared string into each cell. So the XML
is measured first, and a sheet whose rectangle is mostly empty is loaded without its empty rows and columns.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial, reduce
from operator import itemgetter
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

from python_calamine import CalamineSheet, CalamineWorkbook

from clx.errors import require
from clx.io.archives import check_growth, open_zip
from clx.io.workbooks.parts import FILLED_CELL, Element, WorkbookParts, column_letters, column_of, open_parts, select

_MAX_CELLS = 30_000_000  # in the rectangle that calamine allocates
_NEGLIGIBLE_CELLS = 100_000
_OVERLAP_BYTES = 500
# A pattern that starts with a literal is searched faster.
_FILLED_CELL_ADDRESS = re.compile(rb"""r(?<=\sr)\s*=\s*["']([A-Za-z]{1,20}+)(\d{1,20}+)["'][^>]*+(?<!/)>""")
_SHARED_STRING = re.compile(rb"<(?:\w+:)?si[\s/>]")
_SHARED_CELL = re.compile(rb"""t\s*=\s*["']s["'][^>]*+>\s*+<(?:\w+:)?v[^>]*+>\s*+(\d{1,20})""")


class LoadedSheet(NamedTuple):
    """A sheet's values, with Excel's number, from 1, for each row and column of `values.iter_rows()`."""

    values: CalamineSheet
    row_numbers: Sequence[int]
    column_numbers: Sequence[int]

    def get_column_indices(self) -> dict[int, int]:
        """Return the index within a row for each column number."""
        return {number: index for index, number in enumerate(self.column_numbers)}


def find_sparse_parts(path: Path, file: IO[bytes]) -> set[str]:
    """Return the parts of the sheets that must be compacted. Raise ClxError if shared strings expand too far."""
    sparse_parts = set()
    with open_zip(path, file) as archive:
        parts, packed_size, unpacked_size = WorkbookParts(path, archive), file.seek(0, 2), 0
        string_parts = [name for name in archive.namelist() if name.lower().endswith("sharedstrings.xml")]
        string_sizes = list(map(len, _SHARED_STRING.split(b"".join(map(archive.read, string_parts)))[1:]))
        for part in parts.related(parts.workbook, "worksheet"):
            height, row_count, columns = 0, 0, set[bytes]()
            for chunk in _read_overlapping_chunks(parts, part):
                if addresses := _FILLED_CELL_ADDRESS.findall(chunk):
                    numbers = set(map(itemgetter(1), addresses))
                    height = max(height, *map(int, numbers))
                    row_count += len(numbers)
                    columns.update(map(itemgetter(0), addresses))
                string_indices = map(int, _SHARED_CELL.findall(chunk))
                unpacked_size += sum(string_sizes[index] for index in string_indices if index < len(string_sizes))
                check_growth(path, packed_size, unpacked_size)
            width = max((reduce(lambda n, letter: 26 * n + letter % 32, code, 0) for code in columns), default=0)
            if height * width > min(2 * row_count * len(columns) + _NEGLIGIBLE_CELLS, _MAX_CELLS):
                sparse_parts.add(part)
    return sparse_parts


def load_sheet(path: Path, book: CalamineWorkbook, name: str, sparse_parts: Collection[str]) -> LoadedSheet:
    """Load the sheet `name` of `book`, which was opened from `path`."""
    if sparse_parts:
        with open_parts(path) as parts:
            if (part := parts.sheet_part(name)[1]) in sparse_parts:
                return _load_compacted_sheet(parts, part, name)
    values = book.get_sheet_by_name(name, load_merged_cells=True)
    bottom, right = values.end or (-1, -1)
    return _select_loaded_range(values, range(1, bottom + 2), range(1, right + 2))


def _read_overlapping_chunks(parts: WorkbookParts, part: str) -> Iterator[bytes]:
    """The chunks overlap, so that each cell's opening tag is whole in one."""
    overlap = b""
    for chunk in parts.chunks(part):
        yield overlap + chunk
        overlap = chunk[-_OVERLAP_BYTES:]


def _load_compacted_sheet(parts: WorkbookParts, part: str, name: str) -> LoadedSheet:
    """Load a temporary copy that has only the rows and columns with a value. Merged ranges keep Excel's addresses."""
    rows: set[int] = set()
    columns: set[int] = set()
    with parts.reading(part), TemporaryFile() as copy:
        for batch in parts.sheet(part):
            rows.update(map(int, select(batch, f"x:row[{FILLED_CELL}]/@r")))
            columns.update(map(column_of, select(batch, f"x:row/{FILLED_CELL}/@r")))
        require(
            len(rows) * len(columns) <= _MAX_CELLS,
            f"The sheet {name!r} of {parts.path} has values in {len(rows):,} rows and {len(columns):,} columns, and "
            f"the limit is {_MAX_CELLS:,} cells. Save it as CSV.",
        )
        row_numbers, column_numbers = sorted(rows), sorted(columns)
        new_rows = {old: str(new) for new, old in enumerate(row_numbers, 1)}
        new_columns = {old: column_letters(new) for new, old in enumerate(column_numbers, 1)}
        parts.edit_sheet(part, partial(map, partial(_move_cells, new_rows, new_columns)))
        parts.save(copy)
        copy.seek(0)
        values = CalamineWorkbook.from_filelike(copy).get_sheet_by_name(name, load_merged_cells=True)
    return _select_loaded_range(values, row_numbers, column_numbers)


def _move_cells(new_rows: dict[int, str], new_columns: dict[int, str], batch: Element) -> Element:
    """Move each cell of `batch` to its new row and column. A cell that has none is empty, and is removed."""
    for row in select(batch, "x:row"):
        if (new_row := new_rows.get(int(row.get("r")))) is None:
            batch.remove(row)
            continue
        row.set("r", new_row)
        for cell in row.findall("{*}c"):
            if new_column := new_columns.get(column_of(cell.get("r"))):
                cell.set("r", new_column + new_row)
            else:
                row.remove(cell)
    return batch


def _select_loaded_range(
    values: CalamineSheet, row_numbers: Sequence[int], column_numbers: Sequence[int]
) -> LoadedSheet:
    """calamine's rows start at the sheet's first row, but at its first column with a value."""
    left = values.start[1] if values.start else 0
    return LoadedSheet(values, row_numbers, column_numbers[left : left + values.width])
