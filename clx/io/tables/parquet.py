"""Reading Parquet."""

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from pyarrow import compute, parquet

from clx.errors import ClxError
from clx.io.archives import check_growth, most_unpacked, open_seekable
from clx.io.tables.rows import BLOCK_BYTES, BLOCK_ROWS
from clx.text import arrow

_BATCH = 2000  # rows that are unpacked at once


def parquet_tables(path: Path) -> Iterator[pa.Table]:
    """Blocks of rows. A file with none gives one block, to show its columns."""
    with open_seekable(path) as file:
        try:
            metadata = parquet.read_metadata(file)
            reader = parquet.ParquetFile(file, metadata=metadata, buffer_size=1 << 20, pre_buffer=False)
            waiting, rows, size = [], 0, 0
            for batch, unpacked in _batches(path, file, reader):
                waiting.append(batch)
                rows, size = rows + len(batch), size + unpacked
                if rows >= BLOCK_ROWS or size >= BLOCK_BYTES:
                    yield _joined(waiting, reader.schema_arrow, path)
                    waiting, rows, size = [], 0, 0
            if waiting or not metadata.num_rows:
                yield _joined(waiting, reader.schema_arrow, path)
        except (pa.ArrowException, OSError, UnicodeDecodeError, OverflowError) as error:
            raise ClxError(
                f"{path} is cut short, damaged, or not Parquet that Arrow can read ({str(error).strip()})."
            ) from None


def _joined(batches: list[pa.RecordBatch], schema: pa.Schema, path: Path) -> pa.Table:
    table = pa.Table.from_batches(batches, schema)
    table.validate(full=True)  # The reader does not check that strings are UTF-8.
    for name, value in _partitions(path):
        if name not in schema.names:
            table = table.append_column(name, arrow.take(arrow.from_strings([value]), np.zeros(len(table), int)))
    return table


def _partitions(path: Path) -> Iterator[tuple[str, str | None]]:
    """A partitioned table keeps some columns only in the names of its folders, such as `month=05`."""
    folders = list(takewhile(re.compile(r"[^=]+=[^=]*").fullmatch, reversed(path.parent.parts)))
    for name, _, value in (folder.partition("=") for folder in reversed(folders)):
        yield unquote(name), None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)


def _batches(path: Path, file: IO[bytes], reader: parquet.ParquetFile) -> Iterator[tuple[pa.RecordBatch, int]]:
    """Some rows and their size, within the limit on the unpacked size. A string stored once counts for each use."""
    packed, metadata, unpacked = file.seek(0, 2), reader.metadata, 0
    groups = list(map(metadata.row_group, range(metadata.num_row_groups)))
    chunks = [group.column(number) for group in groups for number in range(group.num_columns)]
    check_growth(path, packed, sum(chunk.total_uncompressed_size + chunk.num_values for chunk in chunks))
    for number, group in enumerate(groups):
        check_growth(path, packed, unpacked + _size_of_lists(file, metadata, number))
        # A batch is built before it can be measured. Lists aside, no row is larger than its whole stored group.
        rows = min(max(most_unpacked(packed) // max(group.total_byte_size, 1), 1), _BATCH)
        for batch in reader.iter_batches(rows, [number], use_threads=False):
            unpacked += (size := sum(map(_size, batch.columns)))
            check_growth(path, packed, unpacked)
            yield batch, size


def _size_of_lists(file: IO[bytes], metadata: Any, group: int) -> int:
    """The unpacked size of dictionary-encoded lists, found without unpacking. One row may repeat a long string."""
    paths = [
        column.path
        for number, column in enumerate(metadata.schema)
        if column.max_repetition_level
        and column.physical_type == "BYTE_ARRAY"
        and metadata.row_group(group).column(number).has_dictionary_page
    ]
    if not paths:
        return 0
    lists = parquet.ParquetFile(file, metadata=metadata, read_dictionary=paths).read_row_group(group, paths, False)
    return sum(_size(chunk) for column in lists.columns for chunk in column.chunks)


def _size(array: Any) -> int:
    """The array's size in bytes, with its dictionary encoding undone."""
    if isinstance(array, pa.DictionaryArray) and not pa.types.is_primitive(array.dictionary.type):
        return int(compute.binary_length(array.dictionary).take(array.indices).sum().as_py() or 0)
    if isinstance(array, pa.StructArray):
        return sum(map(_size, array.flatten()))
    return _size(array.values) if pa.types.is_nested(array.type) and hasattr(array, "values") else int(array.nbytes)
