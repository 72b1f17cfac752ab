"""Reading the table of an Excel workbook."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from clx.errors import ClxError, abridged, require
from clx.io.archives import open_seekable
from clx.io.files import Note, place
from clx.io.tables.cells import as_text, column_key, distinct_names
from clx.io.tables.headers import TITLE_LINES, Cells, Match, MatchHeader, NoHeaderError, note_title, rival_header
from clx.io.tables.later_headers import HeaderDetector, count_used_columns
from clx.io.tables.rows import BATCH, ObjectRows
from clx.io.workbooks.cells import read_displayed_rows
from clx.io.workbooks.loading import LoadedSheet, find_sparse_parts, load_sheet

_MAX_LISTED_ROWS = 5

NumberedRow = tuple[int, list[Any]]


class SheetTable(NamedTuple):
    """Where a table was read from."""

    path: Path
    sheet: str
    headers: dict[int, Cells]
    """The header rows by row number. Later ones are added as the sheet is read."""


@dataclass(eq=False)
class WorkbookRows(ObjectRows):
    """A sheet's columns may mix numbers, dates and text."""

    has_header = True
    origin: SheetTable
    header_cells: Cells

    @property
    def layouts(self) -> dict[tuple[str, ...], Sequence[int]]:
        return {tuple(distinct_names(self.header)): range(len(self))}

    @property
    def header(self) -> Cells:
        return self.header_cells

    def get_slice(self, span: slice) -> "WorkbookRows":
        return WorkbookRows(self.numbers[span], self.objects[span], self.origin, self.header_cells)


def read_workbook(
    path: Path, match_header: MatchHeader, note: Note, sheet_name: str | None = None
) -> Iterator[WorkbookRows]:
    """Read `sheet_name`. By default, the first visible sheet that has the header, or else that may be an export."""
    with open_seekable(path) as file:
        sparse_parts = find_sparse_parts(path, file)
        file.seek(0)
        try:
            book = CalamineWorkbook.from_filelike(file)
            shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
            names = [sheet.name for sheet in book.sheets_metadata if (sheet.typ, sheet.visible) == shown]
            if sheet_name:
                listing = ", ".join(map(repr, names))
                names = [name for name in names if column_key(name) == column_key(sheet_name)]
                require(names, f"{path} has no visible sheet {sheet_name!r}. It has {listing}.")
            failures = []
            for least, name in product((Match.POSSIBLE, Match.GUESSED), names):
                try:
                    sheet = load_sheet(path, book, name, sparse_parts)
                    table = _read_sheet(path, sheet, match_header, least, note)
                except NoHeaderError as failure:
                    failures.append(failure)
                    continue
                if others := ", ".join(repr(other) for other in names if other != name):
                    note(f"Read only the sheet {name!r} of {path}, and not {others}.")
                return table
        except CalamineError as error:
            raise ClxError(f"{path} is cut short, damaged or not a workbook ({error}).") from None
    require(any(failure.columns for failure in failures), f"{path} is empty.")
    raise max(failures, key=lambda failure: len(failure.columns))


def _read_sheet(
    path: Path, sheet: LoadedSheet, match_header: MatchHeader, least: Match, note: Note
) -> Iterator[WorkbookRows]:
    rows = read_displayed_rows(path, sheet)
    above: list[Cells] = []
    for number, row in rows:
        if number > TITLE_LINES:
            break
        above += [[]] * (number - 1 - len(above))  # A compacted sheet lacks its empty rows.
        cells = [as_text(cell) for cell in row]
        if (match := match_header(cells)) >= least:
            if rival := rival_header(above, cells, match):
                raise NoHeaderError(list(filter(None, rival)), place(path, number))
            note_title(above, place(path, number), note)
            origin = SheetTable(path, sheet.values.name, {number: cells})
            filled_rows = _fill_merged_cells(rows, number, sheet) if sheet.values.merged_cell_ranges else rows
            return _read_blocks(origin, filled_rows, match_header, note)
        above.append(cells)
    raise NoHeaderError(max((list(filter(None, cells)) for cells in above), key=len, default=[]))


def _fill_merged_cells(rows: Iterator[NumberedRow], header_row: int, sheet: LoadedSheet) -> Iterator[NumberedRow]:
    """Copy each merged cell below `header_row`, which is stored in its first row only, to its other rows.

    A row with nothing else in it stays empty, as it only makes the one above taller.
    """
    merges, column_indices = defaultdict(list), sheet.get_column_indices()
    for (top, left), (bottom, _) in sheet.values.merged_cell_ranges:  # These count from 0.
        if header_row <= top < bottom and left + 1 in column_indices:
            merges[top + 1].append((column_indices[left + 1], bottom + 1))
    latest_merges: dict[int, tuple[int, Any]] = {}  # by column index, the last row number and the value
    for number, row in rows:
        if latest_merges and count_used_columns(row):
            for column, (bottom, value) in latest_merges.items():
                if number <= bottom and row[column] == "":
                    row[column] = value
        for column, bottom in merges.get(number, ()):
            latest_merges[column] = bottom, row[column]
        yield number, row


def _read_blocks(
    origin: SheetTable, rows: Iterator[NumberedRow], match_header: MatchHeader, note: Note
) -> Iterator[WorkbookRows]:
    """Yield the `rows` under each header. A header with no rows gives an empty block, to show its columns.

    As a blank line of CSV is, an empty row is skipped unless the table has one column.
    """
    [(previous_number, header)] = origin.headers.items()
    detector, skipped_count = HeaderDetector(header, match_header), 0
    batch: list[NumberedRow] = []
    ambiguous_rows = []
    for number, row in rows:
        if not row[0] and 1 < len(row) == row.count(""):
            continue
        gap = number - previous_number - 1
        skipped_count += gap
        previous_number = number
        has_name = not detector.spellings.isdisjoint(row)  # Other rows need not be converted to text.
        if has_name and detector.is_header(cells := list(map(as_text, row)), header, follows_empty_row=gap > 0):
            origin.headers[number] = cells
            if cells != header:
                yield _build_block(origin, header, batch)
                header, batch = cells, []
            continue
        if has_name and gap and match_header(cells):
            ambiguous_rows.append(str(number))
        if len(batch) == BATCH:
            yield _build_block(origin, header, batch)
            batch = []
        batch.append((number, row))
    yield _build_block(origin, header, batch)
    if skipped_count:
        note(f"Empty rows of {origin.path} skipped: {skipped_count:,}.")
    if later_rows := list(map(str, origin.headers))[1:]:
        note(f"Headers of further tables in {origin.path}: row {abridged(later_rows, _MAX_LISTED_ROWS)}.")
    if ambiguous_rows:
        note(
            f"warning: {origin.path} may have the header of another table in row "
            f"{abridged(ambiguous_rows, _MAX_LISTED_ROWS)}, which is read as data. If so, the rows below it are read "
            "under the wrong columns: give both tables the same header, or move one to another file."
        )


def _build_block(origin: SheetTable, header: Cells, rows: list[NumberedRow]) -> WorkbookRows:
    """Leave out the columns on the right that have neither a name nor a value: another table may be wider."""
    if not header[-1]:
        header = header[: max(map(count_used_columns, [header, *(row for _, row in rows)]))]
    names = distinct_names(header)
    objects = [dict(zip(names, _whole_numbers(row), strict=False)) for _, row in rows]
    return WorkbookRows([number for number, _ in rows], objects, origin, header)


def _whole_numbers(cells: Sequence[Any]) -> list[Any]:
    """Excel keeps every number as a float."""
    return [int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < 2**53 else cell for cell in cells]
