"""Writing rows as Parquet. Columns that were read by Arrow keep their types."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from clx.io.output.spool import Spool, moved
from clx.io.output.widened import Widened
from clx.io.tables.cells import as_text, encodable, plain_numbers
from clx.io.tables.rows import BLOCK_BYTES, ArrowRows, Row, python_values
from clx.text import arrow

_GROUP = BLOCK_BYTES // 2  # bytes at least. While a larger group was written, the threads would run out of rows.
_LONG = 50  # bytes a cell. Such texts seldom recur, so a dictionary of them only takes time.


def write_parquet(blocks: Iterable[Widened], file: BinaryIO, folder: Path) -> None:
    """Rows are written as they come. If the columns or their types change on the way, all are written again."""
    start = next(blocks := iter(blocks))
    first, tables = _table(start), map(_table, blocks)
    schemas = [first.schema]
    with Spool[pa.Table](folder) as later:

        def alike() -> Iterator[pa.Table]:
            for table in chain([first], tables):
                if table.schema != schemas[-1]:
                    schemas.append(table.schema)
                if len(schemas) > 1:
                    later.append(table)
                else:
                    yield table

        _write(alike(), first, file)
        if later:
            with moved(file, 0, 0, folder) as earlier:
                reader = parquet.ParquetFile(earlier)

                def every() -> Iterator[pa.Table]:
                    return chain(map(reader.read_row_group, range(reader.num_row_groups)), later)

                schema = _common_schema(schemas, every(), start.added.column_names)
                _write((_conformed(table, schema) for table in every()), _conformed(first, schema), file)


def _write(tables: Iterable[pa.Table], sample: pa.Table, file: BinaryIO) -> None:
    short = [name for name, column in zip(sample.column_names, sample.columns, strict=True) if not _is_long(column)]
    with parquet.ParquetWriter(file, sample.schema, use_dictionary=short) as writer:
        waiting, size = [], 0
        for table in tables:
            waiting.append(table)
            if (size := size + table.nbytes) > _GROUP:
                writer.write_table(pa.concat_tables(waiting))
                waiting, size = [], 0
        if size:
            writer.write_table(pa.concat_tables(waiting))


def _is_long(column: Any) -> bool:
    return column.type in (pa.string(), pa.large_string(), pa.string_view()) and column.nbytes > _LONG * len(column)


def _table(block: Widened) -> pa.Table:
    if isinstance(block.rows, ArrowRows):
        table, metadata = block.rows.table.rename_columns(block.names), block.rows.table.schema.metadata or {}
        for name, new in block.renamed.items():  # pandas and Hugging Face describe the columns there, by name.
            before, after = (json.dumps(text).encode() for text in (name, new))
            metadata = {key: value.replace(before, after) for key, value in metadata.items()}
        table = table.replace_schema_metadata(metadata)
    else:
        table = _typed(block.input_objects())
    added = [arrow.plain_strings(column) if arrow.holds_strings(column) else column for column in block.added.columns]
    fields = [pa.field(name, column.type) for name, column in zip(block.added.column_names, added, strict=True)]
    return pa.Table.from_arrays(
        [*table.columns, *added], schema=pa.schema([*table.schema, *fields], table.schema.metadata)
    )


def _typed(objects: Sequence[Row]) -> pa.Table:
    """Only the cells that a row has are converted, as its keys may be few among thousands."""
    columns: dict[str, tuple[list[int], list[Any]]] = defaultdict(lambda: ([], []))
    for number, row in enumerate(objects):
        for name, cell in row.items():
            owners, cells = columns[name]
            owners.append(number)
            cells.append(cell)
    arrays = {}
    for name, (owners, cells) in columns.items():
        places = np.full(len(objects), -1)
        places[owners] = range(len(owners))
        arrays[encodable(name)] = arrow.take(_array(cells), places)
    return pa.table(arrays)


def _array(cells: list[Any]) -> Any:
    """A column with no one type is text. So is one with `{}`, which Parquet lacks."""
    if not set(map(type, cells)) <= {str}:
        with suppress(pa.ArrowException, OverflowError, UnicodeEncodeError):
            if "struct<>" not in str((array := pa.array(plain_numbers(cells))).type):
                return array
    return _texts(cells)


def _texts(cells: Iterable[Any]) -> arrow.Strings:
    return arrow.from_strings([None if cell is None else as_text(cell) for cell in cells])


def _common_schema(schemas: Sequence[pa.Schema], tables: Iterable[pa.Table], last: Sequence[str]) -> pa.Schema:
    """Each column gets a type that holds all of its values exactly, or else is text."""
    kinds: dict[str, Any] = {}
    for field in chain.from_iterable(schemas):
        if (known := kinds.setdefault(field.name, field.type)) != field.type:
            try:
                both = [pa.schema({field.name: kind}) for kind in (known, field.type)]
                kinds[field.name] = pa.unify_schemas(both, promote_options="permissive").field(0).type
            except pa.ArrowException:
                kinds[field.name] = pa.string()
    for table in tables:
        for field, column in zip(table.schema, table.columns, strict=True):
            try:
                if field.type != kinds[field.name] != pa.string():
                    column.cast(kinds[field.name])
            except pa.ArrowException:
                kinds[field.name] = pa.string()
    return pa.schema((name, kinds[name]) for name in sorted(kinds, key=last.__contains__))


def _conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    own, columns = dict(zip(table.column_names, table.columns, strict=True)), []
    for field in schema:
        column = own.get(field.name)
        if column is None:
            columns.append(pa.nulls(len(table), field.type))
        elif field.type == pa.string() and not arrow.holds_strings(column):
            columns.append(_texts(python_values(column)))
        else:
            columns.append(column.cast(field.type))
    return pa.Table.from_arrays(columns, schema=schema)
