"""Telling a field with line breaks from rows that lie between two stray quotes.

A text that opens with a quote, and a later one that ends in `24"`, make one valid field of all the rows between them.
"""

import re
from collections.abc import Sequence
from functools import cached_property

import pyarrow as pa

from clx.io.lines import Lines
from clx.io.tables.headers import Cells

_FEWEST_ROWS = 3  # rows that a field must seem to hold, in a file that also has well-quoted fields
_DIGITS = re.compile(r"\d+")


def are_tsv_rows(lines: Sequence[str], width: int) -> bool:
    """Texts seldom hold tabs, so lines are rows if most have as many tabs as a row."""
    lines = [line for line in lines if line.strip()]
    return width > 1 and sum(line.count("\t") == width - 1 for line in lines) > max(1, len(lines) / 2)


class StrayQuotes:
    """Finds rows between stray quotes in a block of CSV. Texts do hold commas, so this needs more evidence."""

    def __init__(self, block: Lines, table: pa.Table, delimiter: str) -> None:
        self._block, self._table, self._delimiter = block, table, delimiter

    def are_rows(self, row: int, start: int, end: int) -> bool:
        """Whether these lines of the block, which were read as one `row`, would be rows without its quotes."""
        lines = [line.rstrip("\r\n") for line in self._block[start:end].with_ends() if line.strip()]
        width = self._table.num_columns
        mark, in_prose = self._delimiter, f"{self._delimiter} "
        wide = [line for line in lines if line.count(mark) - line.count(in_prose) >= width - 1]
        if width == 1 or len(wide) <= max(1, len(lines) / 2):
            return False
        if self._has_no_other_quotes and all(self._is_bare_row(line, width) for line in lines):
            return True
        if len(wide) < _FEWEST_ROWS:
            return False
        record = [column[row].as_py() for column in self._table.columns]
        column = max(range(width), key=lambda number: record[number].count(self._block.newline.decode()))
        rows = sum(self._fits_columns(line, record, column) for line in wide)
        return rows >= _FEWEST_ROWS and rows > len(lines) / 2

    def _is_bare_row(self, line: str, width: int) -> bool:
        """Whether the line has several words and exactly a row's delimiters, none followed by a space."""
        cells = line.split(self._delimiter)
        return " " in line and len(cells) == width and all(cell[:1].strip() for cell in cells[1:])

    def _fits_columns(self, line: str, record: Cells, quoted: int) -> bool:
        """Whether the cells on either side of the `quoted` column are labels that other rows have, or are like ids."""
        cells = line.split(self._delimiter)
        cells[quoted : len(cells) - len(record) + quoted + 1] = [record[quoted]]
        return any(cell for column, cell in enumerate(cells) if column != quoted) and all(
            cell in self._values[column] or _is_like_id(cell, record[column])
            for column, cell in enumerate(cells)
            if column != quoted
        )

    @cached_property
    def _has_no_other_quotes(self) -> bool:
        return sum('"' in line for line in self._block.with_ends()) == 2

    @cached_property
    def _values(self) -> list[set[str]]:
        return [set(column.to_pylist()) for column in self._table.columns]


def _is_like_id(cell: str, known: str) -> bool:
    """Whether they differ only in their numbers, and `cell` is no shorter. A list item's number is shorter."""
    return len(cell) >= len(known) and _DIGITS.sub("0", cell) == _DIGITS.sub("0", known)
