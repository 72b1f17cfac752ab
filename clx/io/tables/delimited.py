"""Reading CSV and TSV: finding the header and the dialect. `records.py` reads what is under the header."""

import csv
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from clx.errors import require
from clx.io.files import LONGEST_LINE, Note, display_name, ending, place
from clx.io.lines import Lines
from clx.io.tables.formulas import remove_header_guards
from clx.io.tables.headers import TITLE_LINES, Match, MatchHeader, NoHeaderError, note_title, rival_header
from clx.io.tables.records import BARE_BREAK, DelimitedRows, Dialect, Records

DELIMITERS = {".csv": ",;\t", ".tsv": "\t,;", ".tab": "\t,;"}  # the usual one first
_HEADER_LINES = 200  # lines that a header may span, if its names hold line breaks


def read_delimited(
    path: Path, blocks: Iterator[Lines], delimiters: str, match_header: MatchHeader, note: Note
) -> Iterator[DelimitedRows]:
    """The header is the first record that matches, under any of `delimiters`."""
    csv.field_size_limit(max(LONGEST_LINE, csv.field_size_limit()))
    top = _FirstLines(path, blocks)
    first: list[str] = []
    for start, line in enumerate(top.lines(0, TITLE_LINES)):
        dialects = [_dialect(line, delimiter) for delimiter in delimiters]
        records = [(*top.record(start, dialect), dialect) for dialect in dialects]
        for cells, end, dialect in sorted(records, key=lambda record: -len(record[0])):
            first = first or cells
            if match := match_header(remove_header_guards(cells, dialect.delimiter)):
                lines = list(top.lines(0, end))
                if len(cells) == 1 and not start:
                    dialect = dialect._replace(delimiter=_unused_delimiter(top.held[end:], dialect, delimiters))
                dialect = dialect._replace(
                    line_end="\r\n" if lines[-1].endswith("\r\n") else lines[-1][-1],
                    saved=top.held.saved,
                    announced=start > 0 and lines[0].strip('"\r\n').lower() == f"sep={dialect.delimiter}",
                    suffix=ending(path),
                    header="".join(lines[start:]),
                )
                if start:
                    _refuse_row_as_header(lines, dialect, delimiters, match, place(path, start + 1))
                note_title(list(dialect.reader(lines[dialect.announced : start])), place(path, start + 1), note)
                return Records(path, dialect, cells, match_header, note).rows(chain([top.held[end:]], blocks))
    require(first, f"{display_name(path)} is empty.")
    raise NoHeaderError(first)


def _dialect(header: str, delimiter: str) -> Dialect:
    return Dialect(delimiter, spaced=0 < header.count(delimiter) == header.count(f"{delimiter} "))


def _unused_delimiter(body: Lines, dialect: Dialect, delimiters: str) -> str:
    """The delimiter of a table with one column. Where Excel separates by semicolons, it quotes no comma.

    If every row would have more fields, and not as prose has, then the header lacks a name.
    """
    if delimiters[0] != ",":
        return dialect.delimiter
    lines = body.with_ends()
    for delimiter in delimiters:
        with suppress(csv.Error):
            rows = [row for row in dialect._replace(delimiter=delimiter).reader(lines) if row]
            if not any("".join(row[1:]).strip() for row in rows):
                return delimiter
            if all(len(row) > 1 and not row[1].startswith(" ") for row in rows):
                break
    return dialect.delimiter


def _refuse_row_as_header(lines: list[str], dialect: Dialect, delimiters: str, match: Match, where: str) -> None:
    """`lines` end with the supposed header. Refuse it if, under any delimiter, it may be data."""
    rivals = []
    for delimiter in delimiters:
        *above, cells = dialect._replace(delimiter=delimiter).reader(lines)
        if (delimiter == dialect.delimiter or len(cells) > 1) and (rival := rival_header(above, cells, match)):
            rivals.append(rival)
    if rivals:
        raise NoHeaderError(max(rivals, key=len), where)


class _FirstLines:
    """Reads no more of a file than is asked for, as a pipe may be slow."""

    def __init__(self, path: Path, blocks: Iterator[Lines]) -> None:
        self._path, self._blocks, self.held = path, blocks, Lines.none()

    def lines(self, start: int, end: int) -> Iterator[str]:
        for at in range(start, end):
            while at >= len(self.held):
                if (block := next(self._blocks, None)) is None:
                    return
                self.held += block
            yield self.held[at : at + 1].data.decode()

    def record(self, start: int, dialect: Dialect) -> tuple[list[str], int]:
        """The cells of the record that starts at a line, and the line after it. A stray quote joins no lines."""
        reader = dialect.reader(self.lines(start, start + _HEADER_LINES), strict=True)
        try:
            return next(reader), start + reader.line_num
        except csv.Error as error:
            require("new-line" not in str(error), f"{place(self._path, start + 1)}: {BARE_BREAK}")
            return dialect.first_cells(next(self.lines(start, start + 1))), start + 1
