"""A copy of the user's workbook with columns added to one sheet.

The sheet is streamed twice: once to find where the columns fit, and once to add them.
"""

import math
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import lru_cache, partial
from html import escape
from itertools import chain, islice, pairwise
from operator import attrgetter
from pathlib import Path
from typing import IO

from lxml import etree

from clx.errors import ClxError, require
from clx.io.files import Note
from clx.io.tables.cells import free_name
from clx.io.workbooks.parts import (
    CONTENT_TYPES,
    FILLED_CELL,
    HAS_VALUE,
    LONGEST_CELL,
    MOST_COLUMNS,
    MOST_ROWS,
    OTHER_FORMAT,
    CellRange,
    Element,
    WorkbookParts,
    add_child,
    column_letters,
    column_of,
    escaped,
    open_parts,
    parse_written,
    select,
    unescaped,
)
from clx.io.workbooks.tables import ExcelTable, widen

_PLAIN_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet.main+xml"
_MACRO_TYPE = "application/vnd.ms-excel.sheet.macroEnabled.main+xml"
_MAX_GAP = 100  # empty columns, beyond which a value is a stray one and no part of the table
_NARROWEST, _WIDEST = 12, 60  # characters, of a new column
_BATCH = 1000  # new rows at a time, below the sheet's last

NewRow = tuple[int, Sequence[str | float | None]]


def copy_workbook(
    source: Path,
    sheet: str,
    header_rows: Sequence[int],
    names: Sequence[str],
    renamed: Mapping[str, str],
    rows: Iterable[NewRow],
    file: IO[bytes],
    macros: bool,
    note: Note = lambda _: None,
) -> None:
    """Write `source` to `file`, with the columns `names` to the right of what `sheet` holds.

    `rows` has the new cells by row number, ascending and below the first of `header_rows`, which each get `names`.
    Rows are numbered from 1, as in Excel.
    `renamed` maps texts of header cells to new texts. The copy is an .xlsm if `macros`, and otherwise an .xlsx.
    """
    with open_parts(source) as parts:
        _set_file_type(parts, macros, note)
        position, part = parts.sheet_part(sheet)
        with parts.reading(part):
            page = _GrowingSheet(parts, part, header_rows)
            left = page.free_column(len(names))
            require(
                left + len(names) - 1 <= MOST_COLUMNS,
                f"The sheet {sheet!r} of {source} has values or merged cells as far as column "
                f"{column_letters(left - 1)}, which leaves no room for {len(names):,} more. {OTHER_FORMAT}",
            )
            page.rename(renamed)
            page.add_headers(left, names)
            for stuck in page.extend_ranges(position):
                note(
                    f"The {stuck} in {source} could not be extended to the new columns, so sorting it will not move "
                    "them. Extend it before you sort."
                )
        parts.edit_sheet(part, partial(page.with_rows, rows))
        parts.save(file)


def _set_file_type(parts: WorkbookParts, macros: bool, note: Note) -> None:
    """Excel refuses a file whose content type, or whose macros, do not suit the end of its name."""
    types = parts.tree(CONTENT_TYPES)
    for entry in types:
        if entry.get("ContentType", "").endswith(".main+xml"):
            entry.set("ContentType", _MACRO_TYPE if macros else _PLAIN_TYPE)
    if macros:
        return
    require(
        not any(link.kind.endswith("Macrosheet") for link in parts.relationships(parts.workbook)),
        f"{parts.path} has Excel 4 macro sheets, which an .xlsx cannot hold. Write .xlsm instead.",
    )
    if parts.related(parts.workbook, "vbaProject"):
        parts.remove(parts.workbook, "vbaProject")
        note(f"Left out the macros of {parts.path}. Write .xlsm to keep them.")


class _GrowingSheet:
    """The sheet that gains columns. It holds the header rows, and all of the sheet's XML that is not rows."""

    def __init__(self, parts: WorkbookParts, part: str, header_rows: Sequence[int]) -> None:
        self._parts, self._part, self._top = parts, part, header_rows[0]
        self._title_columns: set[int] = set()  # the columns with a value above the first header
        self._body_columns: set[int] = set()  # and from it down
        self._headers: dict[int, Element] = {}  # by row number
        self._root: Element = None
        self._scan_rows(set(header_rows))
        self._texts = _read_header_texts(parts, self._headers)
        self._merged = list(map(_range, select(self._root, "x:mergeCells/x:mergeCell")))
        self._tables = [ExcelTable(parts, part, table) for table in parts.related(part, "table")]
        self._data_tables = [(row, table) for table in self._tables for row in header_rows if table.is_under(row)]
        self._filters: list[tuple[int, Element]] = []  # each with its header row, as in `_data_tables`
        for autofilter in select(self._root, ".//x:autoFilter[@ref]"):  # Each saved view has its own.
            cells = _range(autofilter)
            self._filters += [(row, autofilter) for row in header_rows if cells.top <= row <= cells.bottom][:1]
        self._dimensions = [(found, _range(found)) for found in select(self._root, "x:dimension")]
        self._left, self._right = 1, 0  # of the new columns
        self._totals_rows: set[int] = set()

    def _scan_rows(self, header_rows: set[int]) -> None:
        """Find the `header_rows`, the root, and the columns with a value. Those within the table may be left out."""
        last = table_right = 0
        for batch in self._parts.sheet(self._part):
            numbers = list(map(int, select(batch, "x:row/@r")))
            if any(above >= below for above, below in pairwise([last, *numbers])):
                raise ValueError("its rows are out of order")
            for number in sorted(header_rows.intersection(numbers)):
                self._headers[number] = deepcopy(batch[bisect_left(numbers, number)])
            for row in batch[: bisect_left(numbers, self._top)]:
                self._title_columns.update(map(column_of, select(row, f"{FILLED_CELL}/@r")))
                batch.remove(row)
            ends = select(batch, f"x:row/x:c[last()][{HAS_VALUE}]/@r")
            if len(ends) < len(numbers):
                ends = select(batch, f"x:row/{FILLED_CELL}[last()]/@r")
            if max(map(column_of, ends), default=0) > table_right:
                self._body_columns.update(map(column_of, select(batch, f"x:row/{FILLED_CELL}/@r")))
                table_right = self._find_table_right(self._body_columns)
            last, self._root = max(numbers, default=last), batch
        if missing_rows := header_rows - self._headers.keys():
            raise KeyError(f"row {min(missing_rows)}")

    def _find_table_right(self, columns: set[int]) -> int:
        """Return the last of `columns` that no gap of over _MAX_GAP separates from the first header's first cell."""
        header = self._headers.get(self._top)
        right = 0 if header is None else column_of(select(header, f"string({FILLED_CELL}/@r)") or "A1")
        for column in sorted(columns):
            if right < column <= right + _MAX_GAP + 1:
                right = column
        return right

    def free_column(self, count: int) -> int:
        """The first of `count` columns that lie to the right of the table, clear of values and of merged cells."""
        columns = self._body_columns | self._title_columns
        # A long title must not part the new columns from a table or a filter, which can have no gap.
        if self._data_tables or self._filters:
            columns = self._body_columns
        left = 1 + max([self._find_table_right(columns), *(table.cells.right for table in self._tables)])
        obstacles = [*self._merged, *(CellRange(self._top, column, MOST_ROWS, column) for column in columns)]
        for obstacle in sorted(obstacles, key=attrgetter("left")):
            if obstacle.overlaps(CellRange(self._top, left, MOST_ROWS, left + count - 1)):
                left = obstacle.right + 1
        return left

    def rename(self, renamed: Mapping[str, str]) -> None:
        new_names = {row: self._rename_header_cells(row, renamed) for row in self._headers}
        for row, table in self._data_tables:
            if table.has_header:
                table.rename(new_names[row])

    def _rename_header_cells(self, row: int, renamed: Mapping[str, str]) -> dict[int, str]:
        """Return the new names by column."""
        changed: dict[int, str] = {}
        spanning = [_range(formula) for formula in select(self._headers[row], "x:c/x:f[contains(@ref, ':')]")]
        for cell in select(self._headers[row], "x:c"):
            text = self._texts.get((row, column := _column(cell)), "")
            if not (name := renamed.get(text) or renamed.get(text.strip())):  # Readers may drop the spaces.
                continue
            require(
                not any(cells.left <= column <= cells.right for cells in spanning),
                f"The header {text!r} of {self._parts.path} must make way for a new column of that name, but it "
                "comes from a formula that fills other cells too. Give it another name.",
            )
            if select(cell, "x:f"):  # Excel rebuilds this list of formulas, but calls a stale one damage.
                self._parts.remove(self._parts.workbook, "calcChain")
            changed[column] = free_name(name, changed.values())
            self._set_header(row, column, changed[column], cell.get("s"))
        return changed

    def add_headers(self, left: int, names: Sequence[str]) -> None:
        self._left, self._right = left, left + len(names) - 1
        for row, header in self._headers.items():
            style = select(header, f"string({FILLED_CELL}[last()]/@s)")
            for column, name in enumerate(names, left):
                self._set_header(row, column, name, style)
        for column, name in enumerate(names, left):
            _show_column(self._root, column, width=min(max(len(name) + 4, _NARROWEST), _WIDEST))

    def _set_header(self, row: int, column: int, text: str, style: str | None) -> None:
        [new_row] = _new_rows(self._headers[row], [(row, [text])], column)
        if style and len(new_row):
            new_row[0].set("s", style)
        _put_cells(self._headers[row], new_row, column)
        self._texts[row, column] = text

    def extend_ranges(self, position: int) -> list[str]:
        """Extend the table or the filters over the data to the new columns, and name those that cannot be.

        `position` is the sheet's among the tabs.
        """
        stuck = []
        # A table may not overlap a filter, or have a formula for a header.
        obstacles = [CellRange.parse(found) for found in select(self._root, "x:autoFilter/@ref")]
        for header in self._headers.values():
            obstacles += map(CellRange.parse, select(header, "x:c[x:f]/@r"))
        for row, table in self._data_tables:
            names = self._get_names_after(row, table.cells, obstacles)
            if names is None or not table.can_take(names):
                stuck.append(f"table {table.name!r}")
                continue
            table.extend(names)
            if table.has_totals:
                self._totals_rows.add(table.cells.bottom)
        for row, found in self._filters:
            if self._get_names_after(row, _range(found)) is None:
                stuck.append("filter")
                continue
            widen(found, self._right)
            if found.getparent() is self._root:
                for order in select(self._root, "x:sortState"):
                    if _range(order).overlaps(_range(found)):
                        widen(order, self._right)
                path = f"x:definedNames/x:definedName[@name = '_xlnm._FilterDatabase' and @localSheetId = {position}]"
                for name in select(self._parts.tree(self._parts.workbook), path):
                    name.text = re.sub(r"(?<=!)[$:\w]+$", _range(found).reference("$"), name.text or "")
        return list(dict.fromkeys(stuck))

    def _get_names_after(self, row: int, cells: CellRange, obstacles: Sequence[CellRange] = ()) -> list[str] | None:
        """The headers in `row` from the end of `cells` to that of the new columns, or None if more than data is there.

        A column with no header sets side notes apart from the data, and a sort must not shuffle those.
        """
        names = [self._texts.get((row, column), "") for column in range(cells.right + 1, self._right + 1)]
        gained = cells._replace(left=cells.right + 1, right=self._right)
        taken = [*obstacles, *self._merged, *(table.cells for table in self._tables)]
        blocked = names and any(map(gained.overlaps, taken))
        return names if all(names) and not blocked else None

    def with_rows(self, rows: Iterable[NewRow], batches: Iterator[Element]) -> Iterator[Element]:
        """The stream of the sheet, with the new cells in it."""
        waiting = _WaitingRows(row for row in rows if row[0] not in self._totals_rows)
        bottom = self._top
        for batch in batches:
            if present := {int(row.get("r")): row for row in select(batch, "x:row")}:
                for number in present.keys() & self._headers.keys():
                    batch.replace(present[number], self._headers[number])
                bottom = max(bottom, *present)
                due = waiting.take(bottom)
                with self._parts.reading(self._part):
                    self._add_cells(batch, present, due)
                etree.strip_attributes(batch, "spans")  # an optional hint of the columns in use
                yield batch
                empty = batch.makeelement(batch.tag, nsmap=batch.nsmap)
        while below := waiting.take(MOST_ROWS, _BATCH):
            empty[:] = _new_rows(empty, below, self._left)
            bottom = below[-1][0]
            yield empty
        for dimension, old in self._dimensions:
            corner = max(old.bottom, bottom), max(old.right, self._right, *self._title_columns, *self._body_columns)
            dimension.set("ref", CellRange(min(old.top, self._top), old.left, *corner).reference())
        yield self._root

    def _add_cells(self, batch: Element, present: dict[int, Element], rows: list[NewRow]) -> None:
        for (number, _), new in zip(rows, _new_rows(batch, rows, self._left), strict=True):
            if (row := present.get(number)) is not None:
                _put_cells(row, new, self._left)
            elif len(new):
                batch.insert(bisect_left(batch, number, key=lambda row: int(row.get("r"))), new)


class _WaitingRows:
    """The new rows that are still to be written."""

    def __init__(self, rows: Iterator[NewRow]) -> None:
        self._rows, self._next = rows, next(rows, None)

    def take(self, last: int, most: int = MOST_ROWS) -> list[NewRow]:
        """Up to `most` of the rows up to the number `last`."""
        taken: list[NewRow] = []
        while self._next and self._next[0] <= last and len(taken) < most:
            taken.append(self._next)
            self._next = next(self._rows, None)
        return taken


def _range(element: Element) -> CellRange:
    return CellRange.parse(element.get("ref", "A1"))


def _column(cell: Element) -> int:
    """A row may end in an extension list, which has no address and stays last."""
    return column_of(cell.get("r", "ZZZ"))


def _read_header_texts(parts: WorkbookParts, headers: Mapping[int, Element]) -> dict[tuple[int, int], str]:
    """Return the cells of `headers` that hold text, by row number and column."""
    texts, string_indices = {}, {}
    for row, header in headers.items():
        for string in select(header, "x:c/x:is"):
            texts[row, _column(string.getparent())] = _text(string)
        for cell in select(header, "x:c[@t = 'str']"):
            texts[row, _column(cell)] = unescaped(select(cell, "string(x:v)"))
        for cell in select(header, "x:c[@t = 's'][x:v != '']"):
            string_indices[row, _column(cell)] = int(select(cell, "string(x:v)"))
    if required_indices := set(string_indices.values()):
        part = next(iter(parts.related(parts.workbook, "sharedStrings")), "xl/sharedStrings.xml")
        items = islice(chain.from_iterable(parts.batches(part, "sst")), max(required_indices) + 1)
        strings = {index: _text(item) for index, item in enumerate(items) if index in required_indices}
        texts |= {address: strings.get(index, "") for address, index in string_indices.items()}
    return texts


def _text(string: Element) -> str:
    """The runs of a string, without the phonetic guides of Japanese."""
    return unescaped("".join(select(string, "x:t/text() | x:r/x:t/text()")))


def _show_column(root: Element, column: int, width: int) -> None:
    """Give a column the width, unless the user sees it at a width of their own."""
    if (columns := root.find("{*}cols")) is None:
        root.find("{*}sheetData").addprevious(columns := add_child(root, "cols"))
    for group in select(root, f"x:cols/x:col[@min <= {column} and {column} <= @max]"):
        columns = group.getparent()
        if select(group, "@width > 0 and not(@hidden = 1 or @hidden = 'true')"):
            return
        if int(group.attrib["max"]) > column:
            group.addnext(after := deepcopy(group))
            after.set("min", str(column + 1))
        if int(group.attrib["min"]) < column:
            group.set("max", str(column - 1))
        else:
            columns.remove(group)
    before = len(select(columns, f"x:col[@min < {column}]"))
    columns.insert(before, add_child(columns, "col", min=column, max=column, width=width, customWidth=1))


def _new_rows(like: Element, rows: Iterable[NewRow], left: int) -> list[Element]:
    """Rows with cells from the column `left` on. Parsing their markup is quicker than building each element."""
    markup = [f'<sheetData xmlns="{escape(etree.QName(like).namespace or "")}">']
    for number, values in rows:
        markup.append(f'<row r="{number}">')
        for column, value in enumerate(values, left):
            if isinstance(value, str):
                if len(value) > LONGEST_CELL:
                    raise ClxError(
                        f"Row {number:,} has a text too long for a cell's {LONGEST_CELL:,} characters. {OTHER_FORMAT}"
                    )
                if value:
                    markup.append(f'<c r="{column_letters(column)}{number}" t="inlineStr">{_string(value)}</c>')
            elif value is not None and math.isfinite(value):
                markup.append(f'<c r="{column_letters(column)}{number}"><v>{float(value)}</v></c>')
        markup.append("</row>")
    return list(parse_written("".join(markup) + "</sheetData>"))


@lru_cache(maxsize=1024)  # Labels and languages repeat.
def _string(text: str) -> str:
    space = ' xml:space="preserve"' if text != text.strip() or "\n" in text else ""
    return f"<is><t{space}>{escape(escaped(text), quote=False)}</t></is>"


def _put_cells(row: Element, new: Element, left: int) -> None:
    """Move the cells of `new`, which start at the column `left`, into `row`, in place of any at their addresses."""
    if not len(row) or _column(row[-1]) < left:
        row.extend(new)
        return
    cells = list(row)
    at = bisect_left(cells, left, key=_column)
    for cell in list(new):
        column = _column(cell)
        while at < len(cells) and _column(cells[at]) < column:
            at += 1
        if at == len(cells):
            row.append(cell)
        elif _column(cells[at]) == column:
            row.replace(cells[at], cell)
            at += 1
        else:
            cells[at].addprevious(cell)
