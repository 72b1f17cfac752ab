"""Reading the records of CSV and TSV.

Fields are quoted as in RFC 4180. TSV is also written with no quoting at all, so there a quote that cannot be quoting
is part of the text. Arrow reads what is regular. It names no line, so Python's `csv` reads the rest.
"""

import codecs
import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import compute

from clx.errors import ClxError, abridged, require
from clx.io.files import LONGEST_LINE, Note, display_name, place
from clx.io.lines import Lines, Saved
from clx.io.tables.formulas import remove_guards, remove_header_guards
from clx.io.tables.headers import Cells, MatchHeader
from clx.io.tables.later_headers import HeaderDetector
from clx.io.tables.regular_records import Parsed, quoted_records, unquoted_records
from clx.io.tables.rows import ArrowRows
from clx.io.tables.stray_quotes import StrayQuotes, are_tsv_rows
from clx.text import arrow

BARE_BREAK = "a field holds a line break but is not in double quotes."
_MOST_LISTED = 5
_QUOTING = 'put the whole field in double quotes, and write each quote inside it as ""'
_UNCLOSED = f"a field opens with a quote that does not close at its end. To mend it, {_QUOTING}."


class Dialect(NamedTuple):
    """How a file was saved. The defaults are how one is written if the input is of another format."""

    delimiter: str
    spaced: bool = False
    """A header typed as `id, text, label` has rows such as `1, "a, b", c`."""
    line_end: str = "\r\n"
    saved: Saved = Saved()
    announced: bool = False
    """Whether the first line names the delimiter for Excel, as `sep=;` does."""
    suffix: str = ""
    header: str = ""
    """As it was written, with its line end."""

    def reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        return csv.reader(lines, delimiter=self.delimiter, skipinitialspace=self.spaced, strict=strict)

    def first_cells(self, line: str) -> list[str]:
        """The cells of one line, even if a quote does not close in it."""
        return next(self.reader([re.split("[\r\n]", line)[0]]), [])


@dataclass(eq=False)
class DelimitedRows(ArrowRows):
    has_header = True
    dialect: Dialect
    records: arrow.Strings
    """As `Parsed.written`."""

    def take(self, indices: Sequence[int]) -> "DelimitedRows":
        rows = super().take(indices)
        return DelimitedRows(rows.numbers, rows.table, self.dialect, arrow.take(self.records, indices))


_Record = tuple[list[str], int, int, bool]
"""Its cells, the indices of its first line and of the line after its last, and whether it is regular."""


class Records:
    """The records under a header. A later header starts a file that was joined to this one."""

    def __init__(self, path: Path, dialect: Dialect, header: Cells, match_header: MatchHeader, note: Note) -> None:
        self._path, self._dialect, self._match_header, self._note = path, dialect, match_header, note
        self._delimiter, self._header = dialect.delimiter, header
        self._detector = HeaderDetector(header, match_header)
        self._later_headers: list[str] = []  # their lines
        self._unquoted = False  # Some line has shown that the file's writer does not quote.

    def rows(self, blocks: Iterator[Lines]) -> Iterator[DelimitedRows]:
        unclosed = Lines.none()  # the lines of a record that goes on in the next block
        for block in blocks:
            lines = unclosed + block if block else block
            parts, used = self._parse_regular(lines) or self._parse(lines)
            yield from parts
            unclosed = lines[used:] if block else unclosed
        require(not unclosed, f"{place(self._path, unclosed.first)}: {_UNCLOSED}")
        if self._later_headers:
            where = abridged(self._later_headers, _MOST_LISTED)
            self._note(f"Lines of {display_name(self._path)} read as the header of a file that was joined on: {where}.")

    def _parse_regular(self, lines: Lines) -> tuple[list[DelimitedRows], int] | None:
        """What `_parse` gives, or None if the lines need a closer look."""
        if self._dialect.spaced or _marked(lines):
            return None
        shape = lines, self._delimiter, len(self._header)
        parsed = quoted_records(*shape)
        if self._delimiter == "\t" and (not parsed or parsed.doubtful) and (parsed := unquoted_records(*shape)):
            parsed = self._with_quoted_lines(lines, parsed)
        if not (parsed and len(parsed.table)) or self._has_header(parsed.table):
            return None
        return [self._checked(lines, parsed)], parsed.used

    def _with_quoted_lines(self, lines: Lines, parsed: Parsed) -> Parsed | None:
        """Read the doubtful lines of TSV again. None unless each is then a whole record."""
        texts, records = lines.with_ends(), []
        for start in parsed.starts[parsed.doubtful].tolist():
            cells, _, end, _ = record = next(self._records(texts, lines.first, start), ([], 0, 0, False))
            if end != start + 1 or len(cells) != len(self._header):
                return None
            records.append(record)
        again, mask = (
            self._gathered(lines, records),
            arrow.from_numpy(np.isin(range(len(parsed.table)), parsed.doubtful)),
        )
        written, *columns = (
            compute.replace_with_mask(arrow.whole(old), mask, arrow.whole(new))
            for old, new in zip(
                [parsed.written, *parsed.table.columns], [again.written, *again.table.columns], strict=True
            )
        )
        return parsed._replace(table=pa.Table.from_arrays(columns, self._header), written=written, doubtful=[])

    def _has_header(self, table: pa.Table) -> bool:
        names, named = arrow.from_strings(list(self._detector.spellings)), np.zeros(len(table), np.int64)
        longest = np.diff(arrow.to_buffer(names)[1]).max(initial=0)
        for column in map(arrow.whole, table.columns):
            short = np.diff(arrow.to_buffer(column)[1]) <= longest
            named[short] += arrow.to_numpy(compute.is_in(column.filter(arrow.from_numpy(short)), names))
        rows = ([cells[row].as_py() for cells in table.columns] for row in np.flatnonzero(named > 1))
        # Arrow has dropped the blank lines, so `_parse` decides.
        return any(self._detector.is_header(cells, self._header, follows_empty_row=True) for cells in rows)

    def _parse(self, lines: Lines) -> tuple[list[DelimitedRows], int]:
        """The whole records under each header, and how many lines they take."""
        parts, records, used, texts = [], list[_Record](), 0, lines.with_ends()
        marked = {at for at in _marked(lines) if self._match_header(self._dialect.first_cells(texts[at][1:]))}
        for at in marked:
            texts[at] = texts[at][1:]
        for cells, start, used, regular in self._records(texts, lines.first):
            width = len(self._header)
            follows_empty_row = start > 0 and not texts[start - 1].strip(f"{self._delimiter}\r\n")
            if start in marked or self._detector.is_header(cells, self._header, follows_empty_row):
                self._later_headers.append(str(lines.first + start))
                if cells != self._header:
                    parts.append(self._checked(lines, self._gathered(lines, records)))
                    self._header, records = cells, []
            elif len(cells) > width and any(map(str.strip, cells[width:])):
                raise ClxError(
                    f"{place(self._path, lines.first + start)}: {len(cells)} fields, but the header has {width}. "
                    f"Put double quotes around a field that holds {self._delimiter!r}."
                )
            elif cells or width == 1:
                regular = regular and len(cells) == width and not self._dialect.spaced
                records.append((cells if regular else (cells + [""] * width)[:width], start, used, regular))
        return [*parts, self._checked(lines, self._gathered(lines, records))], used

    def _gathered(self, lines: Lines, records: Sequence[_Record]) -> Parsed:
        cells, *rest = zip(*records, strict=True) if records else [()] * 4
        starts, ends, regular = (np.array(values, np.int64) for values in rest)
        columns = zip(*cells, strict=True) if records else [[]] * len(self._header)
        table = pa.Table.from_arrays(list(map(arrow.from_strings, columns)), self._header)
        bounds = np.stack([starts, ends], 1).ravel()  # Other lines lie between the records.
        written = arrow.take(lines.strings(bounds), np.where(regular, np.arange(0, len(bounds), 2), -1))
        # Only a field of CSV that has a delimiter with no space after it can hide a row.
        bare = re.compile(f"{self._delimiter}(?! )").search
        spanning = np.flatnonzero((ends - starts > 1) & (self._delimiter != "\t")).tolist()
        return Parsed(table, written, starts, ends, [row for row in spanning if bare("".join(cells[row]))])

    def _checked(self, lines: Lines, parsed: Parsed) -> DelimitedRows:
        """Refuse the block if one of the doubtful records is really several rows."""
        table, written, starts, ends, doubtful, _ = parsed
        quotes = StrayQuotes(lines, table, self._delimiter)
        for row in doubtful:
            if quotes.are_rows(row, starts[row], ends[row]):
                raise ClxError(self._joined_rows_message(lines.first + starts[row], lines.first + ends[row] - 1))
        columns = [remove_guards(arrow.whole(column), self._delimiter) for column in table.columns]
        table = pa.Table.from_arrays(columns, remove_header_guards(self._header, self._delimiter))
        return DelimitedRows((lines.first + starts).tolist(), table, self._dialect, written)

    def _records(self, lines: list[str], first: int, at: int = 0) -> Iterator[_Record]:
        """A record that the lines do not finish is left."""
        tsv = self._delimiter == "\t"
        while at < len(lines):
            start = at
            reader = self._dialect.reader(map(lines.__getitem__, range(start, len(lines))), strict=True)
            try:
                for cells in reader:
                    end, width = start + reader.line_num, len(self._header)
                    if tsv and end - at > 1 and "\t" in "".join(cells) and are_tsv_rows(lines[at:end], width):
                        require(self._unquoted, self._joined_rows_message(first + at, first + end - 1))
                        break
                    if len(cells) < width and end - at == 1 and self._is_tsv_row(lines[at]):
                        break
                    yield cells, at, end, True
                    at = end
                else:
                    return
            except csv.Error as error:
                cause, where = str(error), place(self._path, first + at)
                require("new-line" not in cause, f"{where}: {BARE_BREAK}")
                spanned, width = lines[at : start + reader.line_num], len(self._header)
                stray = self._is_tsv_row(lines[at]) and (len(spanned) == 1 or are_tsv_rows(spanned, width))
                if not (stray and (self._unquoted or "expected after" in cause)):
                    require("limit" not in cause, f"{where}: past {LONGEST_LINE:,} characters, {_UNCLOSED}")
                    require("end of data" in cause, f"{where}: {_UNCLOSED}")
                    return
            self._unquoted = True
            yield lines[at][:-1].removesuffix("\r").split("\t"), at, at + 1, False
            at += 1

    def _is_tsv_row(self, line: str) -> bool:
        return self._delimiter == "\t" and line.count("\t") == len(self._header) - 1

    def _joined_rows_message(self, first: int, last: int) -> str:
        return (
            f"{place(self._path, first)}: a quote opens here and closes in line {last}, but these lines look like "
            f"rows. If they are, {_QUOTING}. If they are one field, save the table as JSON Lines or xlsx."
        )


def _marked(lines: Lines) -> set[int]:
    """The lines that start with a byte-order mark, as a file that was joined on may."""
    maybe = np.flatnonzero(lines.array[lines.offsets[:-1]] == codecs.BOM_UTF8[0]).tolist()
    return {line for line in maybe if lines.data.startswith(codecs.BOM_UTF8, lines.offsets[line])}
