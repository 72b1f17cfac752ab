"""Writing CSV and TSV, in the dialect of the input.

Arrow's own writer would quote every text, and cannot keep a record as it was written.
"""

import codecs
import csv
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute

from clx.io.files import Note, ending
from clx.io.lines import Saved
from clx.io.output.json_lines import json_cells
from clx.io.output.spool import Spool, moved
from clx.io.output.widened import Widened
from clx.io.tables.cells import as_text
from clx.io.tables.delimited import DELIMITERS
from clx.io.tables.formulas import find_formulas, guard_formulas
from clx.io.tables.records import DelimitedRows, Dialect
from clx.io.tables.rows import BLOCK_BYTES, ArrowRows, Row, Rows, python_values
from clx.text import arrow


def write_delimited(blocks: Iterable[Widened], file: BinaryIO, path: Path, note: Note) -> int:
    """Returns how many formulas were guarded."""
    first, folder = next(blocks := iter(blocks)), path.resolve().parent
    dialect = _dialect(first.rows, ending(path))
    writer, saved = _DelimitedWriter(dialect, first.added.column_names), dialect.saved
    file.write(saved.mark if saved.encoding == "utf-8" else b"")
    writer.write(chain([first], blocks), file, folder)
    if saved.encoding != "utf-8" and not _transcode(file, saved, folder):
        note(f"Wrote UTF-8, as the input's encoding, {saved.encoding}, lacks some of the output's characters.")
    return writer.formulas


def _dialect(rows: Rows, suffix: str) -> Dialect:
    """That of the input, unless the output's name asks for another separator. A CSV file that has tabs keeps them."""
    usual = DELIMITERS[suffix][0]
    if not isinstance(rows, DelimitedRows):
        return Dialect(usual)
    own = rows.dialect
    if (own.delimiter == "\t") == (usual == "\t") or own.suffix == suffix == ".csv":
        return own
    # Excel splits UTF-16 only at tabs.
    saved = Saved(mark=codecs.BOM_UTF8) if own.saved.mark else own.saved
    return Dialect(usual, line_end=own.line_end, saved=saved)


class _DelimitedWriter:
    def __init__(self, dialect: Dialect, added: Sequence[str]) -> None:
        self.formulas = 0
        self._dialect, self._delimiter, self._added = dialect, dialect.delimiter, added
        self._headings: dict[str, str] = {}

    def write(self, blocks: Iterable[Widened], file: BinaryIO, folder: Path) -> None:
        """Write rows under the columns seen so far. If more columns come, the earlier rows are widened at the end."""
        start, header, width = file.tell(), b"", None
        with Spool[tuple[int, int, NDArray[np.integer]]](folder) as written:
            for block in blocks:
                self._headings |= block.headings
                if width is None:
                    file.write(header := self._header())
                    width = len(self._headings)
                if block.rows:
                    own, added = self._own_cells(block), self._separated(block.added)
                    gap = self._delimiter * bool(self._headings)
                    data, offsets = arrow.to_buffer(arrow.joined(own, gap, *added, self._dialect.line_end))
                    file.write(data.data)
                    written.append((len(self._headings), len(data), offsets[:-1] + np.diff(arrow.to_buffer(own)[1])))
            if width != len(self._headings):
                with moved(file, start + len(header), start, folder) as narrow:
                    file.write(self._header())
                    for columns, size, places in written:
                        file.writelines(
                            _inserted(narrow.read(size), places, self._delimiter * (len(self._headings) - columns))
                        )
        self.formulas += int(self._find_formulas(arrow.from_strings([*self._headings.values(), *self._added])).sum())

    def _header(self) -> bytes:
        dialect, own = self._dialect, list(self._headings.values())
        headings, formulas = guard_formulas(arrow.from_strings([*own, *self._added]), self._delimiter)
        cells = self._quoted(headings).to_pylist()
        with suppress(csv.Error):
            unchanged = own and list(dialect.reader([dialect.header], strict=True)) == [own]
            if unchanged and not (formulas.any() or dialect.spaced):
                cells[: len(own)] = [dialect.header.removesuffix(dialect.line_end)]
        lines = [f"sep={self._delimiter}"] * dialect.announced + [self._delimiter.join(cells)]
        return "".join(line + dialect.line_end for line in lines).encode()

    def _own_cells(self, block: Widened) -> arrow.Strings:
        """Each row's cells under the headings so far."""
        rows, names = block.rows, block.names
        if not isinstance(rows, ArrowRows) or not names or names != list(self._headings)[: len(names)]:
            return self._sparse_texts(block.input_objects())
        if isinstance(rows, DelimitedRows) and rows.dialect.delimiter == self._delimiter:
            texts = self._kept_records(rows)
        else:
            texts = self._row_texts(rows.table)
        lacking = len(self._headings) - len(names)
        return arrow.joined(texts, self._delimiter * lacking) if lacking else texts

    def _kept_records(self, rows: DelimitedRows) -> arrow.Strings:
        """The records as they were written, except those that are irregular or need a guard."""
        formulas = [self._find_formulas(arrow.whole(column)) for column in rows.table.columns]
        changed = np.logical_or.reduce([arrow.to_numpy(rows.records.is_null()), *formulas])
        if not changed.any():
            return rows.records
        mask = arrow.from_numpy(changed)
        return compute.replace_with_mask(rows.records, mask, self._row_texts(rows.table.filter(mask)))

    def _row_texts(self, table: pa.Table) -> arrow.Strings:
        return arrow.joined(*self._separated(table))

    def _separated(self, table: pa.Table) -> list[Any]:
        return arrow.separated(list(map(self._cells, table.columns)), self._delimiter)

    def _sparse_texts(self, objects: Sequence[Row]) -> arrow.Strings:
        """Only the cells that a row has are made, as its keys may be few among thousands."""
        places = {name: place for place, name in enumerate(self._headings)}
        last = max(len(places) - 1, 0)
        columns = np.fromiter((places[name] for row in objects for name in row), np.int64)
        owners = np.repeat(np.arange(len(objects)), list(map(len, objects)))
        cells = self._cells(arrow.from_strings([as_text(cell) for row in objects for cell in row.values()]))
        # Counted through the whole block, so many delimiters stand before each cell.
        before = owners * last + columns
        order = np.lexsort((columns, owners))
        data, offsets = arrow.to_buffer(arrow.take(cells, order))
        text = np.full(len(data) + len(objects) * last, ord(self._delimiter), np.uint8)
        text[np.repeat(before[order], np.diff(offsets)) + np.arange(len(data))] = data
        bounds = np.arange(len(objects) + 1)
        return arrow.from_buffer(text, offsets[owners.searchsorted(bounds)] + bounds * last)

    def _cells(self, column: Any) -> Any:
        """Each cell as it is written, for `arrow.joined`."""
        column = arrow.whole(column)
        if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
            return json_cells(column, null="")
        plain = arrow.holds_strings(column)
        if plain and pa.types.is_dictionary(column.type) and len(column.dictionary) < len(column):
            distinct = arrow.filled(arrow.plain_strings(column.dictionary))
            if not self._find_formulas(distinct).any():  # Those are counted row by row.
                return arrow.with_null_as(column.indices, self._quoted(distinct), "")
        texts = arrow.plain_strings(column) if plain else arrow.from_strings(list(map(as_text, python_values(column))))
        texts, formulas = guard_formulas(arrow.filled(texts), self._delimiter)
        self.formulas += int(formulas.sum())
        return self._quoted(texts)

    def _find_formulas(self, cells: arrow.Strings) -> NDArray[np.bool_]:
        return find_formulas(cells, self._delimiter)

    def _quoted(self, texts: arrow.Strings) -> arrow.Strings:
        data, offsets = arrow.to_buffer(texts)
        places = arrow.places_of(data, f'"\r\n{self._delimiter}'.encode())
        if not len(places):
            return texts
        quotes = arrow.take(arrow.from_strings(["", '"']), np.diff(places.searchsorted(offsets)).clip(max=1))
        return arrow.joined(quotes, arrow.escaped(texts, places, {ord('"'): b'""'}), quotes)


def _inserted(data: bytes, places: NDArray[np.integer], text: str) -> list[memoryview | bytes]:
    padded = arrow.joined(arrow.from_buffer(data, np.append(0, places)), text)
    return [arrow.to_buffer(padded)[0].data, data[places[-1] :]]


def _transcode(file: BinaryIO, saved: Saved, folder: Path) -> bool:
    """Turn UTF-8 into this encoding if it has every character. If not, add the mark by which Excel knows UTF-8."""
    with moved(file, 0, 0, folder) as utf8:
        with suppress(UnicodeEncodeError):
            file.write(saved.mark)
            texts = codecs.iterdecode(iter(partial(utf8.read, BLOCK_BYTES), b""), "utf-8")
            file.writelines(codecs.iterencode(texts, saved.encoding))
            return True
        file.seek(file.truncate(utf8.seek(0)))
        file.write(codecs.BOM_UTF8)
        shutil.copyfileobj(utf8, file)
    return False
