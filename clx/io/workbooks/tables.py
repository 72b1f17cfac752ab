"""Excel's tables (ListObjects), and the formulas that name their columns, as in `Tickets[language]`."""

import re
from collections.abc import Mapping, Sequence
from functools import partial

from clx.io.workbooks.parts import CellRange, Element, WorkbookParts, add_child, escaped, select, unescaped

_LONGEST_NAME = 255  # characters, of a table's column
_NAME = r"(?:'.|[^\[\]'])*+"  # An apostrophe escapes the next character.
# XlsxWriter stores `[@language]` as `[[#This Row],language]`.
_COLUMN = re.compile(rf"(\[@?|(?<=\]),)({_NAME})\]", re.DOTALL)
_TOKEN = re.compile(
    rf""" "[^"]*+" | '[^']*+'  # a text, or the name of a sheet
    | \[\d+\]! [\w.\\]*+ \[ {_NAME} (?: \[{_NAME}\] {_NAME} )*+ \]  # a table in another workbook
    | (?P<table>[\w.\\]*+) (?P<columns> \[ {_NAME} (?: \[{_NAME}\] {_NAME} )*+ \] )
    | [\w.\\]++""",
    re.VERBOSE | re.DOTALL,
)
_FORMULAS = ("f", "formula", "formula1", "formula2", "definedName", "calculatedColumnFormula", "totalsRowFormula")


def widen(element: Element, right: int) -> None:
    """Extend a table or an autofilter to the column `right`, along with the filter and the sort order within it."""
    for ranged in select(element, ". | x:autoFilter | .//x:sortState[not(@columnSort = 1 or @columnSort = 'true')]"):
        cells = CellRange.parse(ranged.attrib["ref"])
        if cells.right < right:
            ranged.set("ref", cells._replace(right=right).reference())


class ExcelTable:
    """A table on the sheet in the part `sheet`.

    Excel calls a file damaged unless a table's names are distinct, and the same as the texts of its header cells.
    """

    def __init__(self, parts: WorkbookParts, sheet: str, part: str) -> None:
        self._parts, self._sheet, self._part, self._root = parts, sheet, part, parts.tree(part)
        self._columns = select(self._root, "x:tableColumns/x:tableColumn")
        self._renamed: dict[str, str] = {}  # by the old name in lower case
        with parts.reading(part):
            self.name: str = self._root.attrib["displayName"]
            self.cells = CellRange.parse(self._root.attrib["ref"])
            self.has_header = int(self._root.get("headerRowCount", 1)) > 0
            self.has_totals = int(self._root.get("totalsRowCount", 0)) > 0
            if len(self._columns) != self.cells.right - self.cells.left + 1:
                raise ValueError("the table's columns do not fit its range")

    def is_under(self, header_row: int) -> bool:
        """Whether the table starts at that row, or just below it if it has no header of its own."""
        return self.cells.top in (header_row, header_row + (not self.has_header))

    def rename(self, headers: Mapping[int, str]) -> None:
        """Rename columns, here and in every formula. `headers` has the new names by column of the sheet."""
        for number, column in enumerate(self._columns, self.cells.left):
            if number in headers:
                self._renamed[_name(column).lower()] = headers[number]
                column.set("name", _in_attribute(headers[number]))
        if self._renamed:
            self._update_workbook()

    def can_take(self, names: Sequence[str]) -> bool:
        every = [*map(_name, self._columns), *names]
        return len(set(map(str.lower, every))) == len(every) and all(0 < len(name) <= _LONGEST_NAME for name in names)

    def extend(self, names: Sequence[str]) -> None:
        """Take in the columns to the right, whose header cells hold `names`."""
        with self._parts.reading(self._part):
            listing = self._columns[0].getparent()
            first = max(int(column.attrib["id"]) for column in self._columns) + 1
            added = [
                add_child(listing, "tableColumn", id=number, name=_in_attribute(name))
                for number, name in enumerate(names, first)
            ]
            listing.set("count", str(len(listing)))
            widen(self._root, self.cells.right + len(names))
            if self._root.get("tableType", "worksheet") != "worksheet":
                for column in added:
                    column.set("uniqueName", column.get("id"))
        for part in self._parts.related(self._part, "queryTable"):
            with self._parts.reading(part):
                for fields in select(self._parts.tree(part), "x:queryTableRefresh/x:queryTableFields"):
                    _add_unbound_fields(fields, added)

    def _update_workbook(self) -> None:
        parts = self._parts
        self._update(parts.workbook, parts.tree(parts.workbook))
        for sheet in parts.related(parts.workbook, "worksheet"):
            for table in parts.related(sheet, "table"):
                self._update(table, parts.tree(table))
            if any(b"[" in chunk for chunk in parts.chunks(sheet)):
                parts.edit_sheet(sheet, partial(map, partial(self._update, sheet)))

    def _update(self, part: str, element: Element) -> Element:
        """Use the new names in the formulas under `element`, which is from `part`."""
        for formula in element.iter(*(f"{{*}}{name}" for name in _FORMULAS)):
            if "[" in (formula.text or ""):
                address = formula.getparent().get("r") if part == self._sheet else None
                inside = part == self._part or bool(address and self.cells.overlaps(CellRange.parse(address)))
                formula.text = self._updated(formula.text, inside)
        return element

    def _updated(self, formula: str, inside: bool) -> str:
        """A formula inside the table may leave out the table's name."""

        def column(found: re.Match[str]) -> str:
            name = self._renamed.get(re.sub("'(.)", r"\1", found[2]).lower())
            return f"{found[1]}{_in_formula(name)}]" if name else found[0]

        def token(found: re.Match[str]) -> str:
            ours = found["columns"] and (found["table"].lower() == self.name.lower() if found["table"] else inside)
            return found["table"] + _COLUMN.sub(column, found["columns"]) if ours else found[0]

        return _TOKEN.sub(token, formula)


def _add_unbound_fields(fields: Element, columns: Sequence[Element]) -> None:
    """A table that a query fills lists its columns again, with those that the query does not fill as unbound."""
    refresh = fields.getparent()
    first = max([int(refresh.get("nextId", 1)), *(int(field.attrib["id"]) + 1 for field in fields)])
    for number, column in enumerate(columns, first):
        add_child(fields, "queryTableField", id=number, dataBound=0, tableColumnId=column.get("id"))
        column.set("queryTableFieldId", str(number))
    fields.set("count", str(len(fields)))
    refresh.set("nextId", str(first + len(columns)))
    refresh.set("unboundColumnsRight", str(int(refresh.get("unboundColumnsRight", 0)) + len(columns)))


def _name(column: Element) -> str:
    return unescaped(column.get("name", ""))


def _in_attribute(name: str) -> str:
    return escaped(name).replace("\n", "_x000a_").replace("\t", "_x0009_")


def _in_formula(name: str) -> str:
    return re.sub(r"[\[\]#'@]", r"'\g<0>", name)
