"""Writing rows as JSON."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import compute

from clx.io.output.widened import Widened, with_keys
from clx.io.tables.cells import JSON, as_text
from clx.io.tables.json_rows import JsonRows
from clx.io.tables.rows import ArrowRows, python_values
from clx.text import arrow

_ESCAPES = {byte: json.dumps(chr(byte))[1:-1].encode() for byte in b'\\"' + bytes(range(32))}  # the backslash first

Parts = list[arrow.Strings | str]


def write_json_lines(blocks: Iterable[Widened], file: BinaryIO) -> None:
    for block in blocks:
        left = _objects(block, "\n")
        while left:  # Under `python -u`, standard output may take only a part.
            left = left[file.write(left) :]
        file.flush()


def write_json_list(blocks: Iterable[Widened], file: BinaryIO) -> None:
    file.write(b"[")
    for number, block in enumerate(block for block in blocks if block.rows):
        file.writelines([b",\n" if number else b"\n", _objects(block, ",\n")[:-2]])
    file.write(b"\n]\n")


def json_cells(column: Any, null: str = "null") -> Any:
    """Each cell as JSON, for `arrow.joined`. A number, a label or a language that recurs is encoded once."""
    column = arrow.whole(column)
    if pa.types.is_integer(column.type) or column.type == pa.bool_():
        return arrow.filled(column.cast(pa.string()), null)
    if pa.types.is_floating(column.type):
        numbers = (column if column.type == pa.float64() else column.cast(pa.float32())).dictionary_encode()
        texts = _encoded(values := python_values(numbers.dictionary))
        if null != "null" and not np.isfinite(values).all():  # JSON has no infinity, but a cell of CSV may.
            texts = arrow.from_strings(list(map(as_text, values)))
        return arrow.with_null_as(numbers.indices, texts, null)
    if arrow.holds_strings(column):
        if pa.types.is_dictionary(column.type) and len(column.dictionary) < len(column):
            return arrow.with_null_as(column.indices, json_cells(column.dictionary), null)
        return arrow.filled(arrow.joined('"', _escaped(arrow.plain_strings(column)), '"'), null)
    return _encoded(python_values(column))


def _objects(block: Widened, end: str) -> memoryview:
    rows = block.rows
    if not rows:
        return memoryview(b"")
    added = _members(block.added.column_names, block.added.columns)
    if isinstance(rows, ArrowRows) and rows.names:
        parts = ["{", *_members(block.names, rows.table.columns), ",", *added, "}" + end]
    else:
        records = _renamed(rows, block.renamed) if isinstance(rows, JsonRows) else None
        data, offsets = arrow.to_buffer(_encoded(block.input_objects()) if records is None else records)
        opened = arrow.from_ranges(data, offsets[:-1], offsets[1:] - 1)
        empty = np.diff(offsets) == len("{}")
        comma = arrow.take(arrow.from_strings([",", ""]), empty.astype(int)) if empty.any() else ","
        parts = [opened, comma, *added, "}" + end]
    return arrow.to_buffer(arrow.joined(*parts))[0].data


def _members(names: Sequence[str], columns: Sequence[Any]) -> Parts:
    parts: Parts = []
    for name, column in zip(names, columns, strict=True):
        key = f"{',' * bool(parts)}{json.dumps(name, ensure_ascii=False)}:"
        if column.type == pa.string() and not column.null_count:  # This spares a long text one copy.
            parts += [key + '"', _escaped(arrow.whole(column)), '"']
        else:
            parts += [key, json_cells(column)]
    return parts


def _renamed(rows: JsonRows, renamed: dict[str, str]) -> arrow.Strings:
    """The records as they were written, but for these keys. Where a key may be nested too, they are written anew."""
    records = rows.records
    for name, new in renamed.items():
        expected = np.zeros(len(rows), int)
        for keys, indices in rows.layouts.items():
            expected[indices] = (len(new) - len(name)) * (name in keys)
        wider = compute.replace_substring(records, f'"{name}":', f'"{new}":')
        if (np.diff(arrow.to_buffer(wider)[1]) - np.diff(arrow.to_buffer(records)[1]) != expected).any():
            return _encoded(with_keys(rows.fields(), renamed))
        records = wider
    return records


def _escaped(strings: arrow.Strings) -> arrow.Strings:
    data = arrow.to_buffer(strings)[0]
    return arrow.escaped(strings, np.flatnonzero((data < 0x20) | (data == ord('"')) | (data == ord("\\"))), _ESCAPES)


def _encoded(values: Sequence[Any]) -> arrow.Strings:
    try:
        lines = JSON.encode_lines(values)
    except (ValueError, TypeError):  # msgspec rejects lone surrogates. They become their JSON escapes again.
        return arrow.from_strings([as_text([value])[1:-1] for value in values])
    ends = arrow.places_of(np.frombuffer(lines, np.uint8), b"\n")
    return arrow.from_ranges(lines, np.append(0, ends + 1)[:-1], ends)
