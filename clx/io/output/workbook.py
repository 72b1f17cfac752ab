"""Writing rows as an Excel workbook: a copy of the one that they all came from, or else a new one."""

import datetime
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, BinaryIO

from clx.errors import ClxError, require
from clx.io.files import Note
from clx.io.output.spool import Spool
from clx.io.output.widened import Widened
from clx.io.tables.cells import as_text, column_key, encodable, free_name, plain_numbers
from clx.io.tables.rows import Row
from clx.io.workbooks.copy import NewRow, copy_workbook
from clx.io.workbooks.parts import LONGEST_CELL, MOST_COLUMNS, MOST_ROWS, OTHER_FORMAT
from clx.io.workbooks.reading import SheetTable, WorkbookRows


def write_workbook(blocks: Iterable[Widened], file: BinaryIO, path: Path, note: Note) -> None:
    headings: dict[str, str] = {}
    origins: list[SheetTable | None] = []
    added, count = [], 0
    with Spool[Widened](path.resolve().parent) as spool:
        for block in blocks:
            origin = block.rows.origin if isinstance(block.rows, WorkbookRows) else None
            if not origins or origin is not origins[-1]:
                origins.append(origin)
            headings, added = headings | block.headings, block.added.column_names
            count += len(block.rows)
            require(count < MOST_ROWS, f"A workbook holds {MOST_ROWS:,} rows. {OTHER_FORMAT}")
            spool.append(block)
        macros = path.suffix.lower() == ".xlsm"
        if len(origins) == 1 and (origin := origins[0]):
            renamed = _rename_colliding_headers(set(chain.from_iterable(origin.headers.values())), added)
            copy_workbook(
                origin.path, origin.sheet, list(origin.headers), added, renamed, _answers(spool), file, macros, note
            )
        else:
            require(not macros, f"{path}: only a copy of one workbook can be an .xlsm. Write .xlsx instead.")
            rows = chain.from_iterable(map(Widened.as_objects, spool))
            _write_new(rows, headings | dict(zip(added, added, strict=True)), file)


def _rename_colliding_headers(header: Collection[str], added: Sequence[str]) -> dict[str, str]:
    """The names in one of Excel's tables must differ by more than their case."""
    return {name: free_name(f"input_{name}", header) for name in header if column_key(name) in added}


def _answers(blocks: Iterable[Widened]) -> Iterator[NewRow]:
    for block in blocks:
        for number, row in zip(block.rows.numbers, block.added_objects(), strict=True):
            yield number, [as_text(cell) if isinstance(cell, list) else cell for cell in row.values()]


def _write_new(rows: Iterable[Row], headings: dict[str, str], file: BinaryIO) -> None:
    """A text is always a string cell, whatever it looks like."""
    from xlsxwriter import Workbook
    from xlsxwriter.exceptions import FileCreateError

    require(len(headings) <= MOST_COLUMNS, f"A workbook holds {MOST_COLUMNS:,} columns. {OTHER_FORMAT}")
    with TemporaryDirectory() as folder:
        book = Workbook(file, {"constant_memory": True, "tmpdir": folder, "use_zip64": True})
        page = book.add_worksheet()
        page.freeze_panes(1, 0)
        times = {datetime.date: "yyyy-mm-dd", datetime.datetime: "yyyy-mm-dd hh:mm:ss"}
        styles = {kind: book.add_format({"num_format": style}) for kind, style in times.items()}
        columns = {name: column for column, name in enumerate(headings)}
        for number, row in enumerate(chain([headings], rows)):
            for name, value in row.items():
                _write_cell(page, number, columns[name], value, styles)
        try:
            book.close()
        except FileCreateError as error:
            raise error.args[0] from None


def _write_cell(page: Any, row: int, column: int, value: Any, styles: dict[type[datetime.date], Any]) -> None:
    value = value if isinstance(value, str | list | dict) else plain_numbers(value)
    kind = type(value)
    if kind is bool:
        page.write_boolean(row, column, value)
    elif kind in (int, float) and abs(value) < 1e15:  # Excel would round a longer id.
        page.write_number(row, column, value)
    elif kind in styles and value.year > 1900 and not getattr(value, "tzinfo", None):
        page.write_datetime(row, column, value, styles[kind])
    elif text := encodable(value):
        if len(text) > LONGEST_CELL:
            raise ClxError(f"Row {row:,} has a text too long for a cell's {LONGEST_CELL:,} characters. {OTHER_FORMAT}")
        page.write_string(row, column, text)
