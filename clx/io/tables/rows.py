"""The form in which every table is read and written: blocks of rows, in Arrow's columns where possible."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, chain
from typing import Any, ClassVar

import pyarrow as pa

from clx.errors import ClxError
from clx.io.tables.cells import distinct_names
from clx.text import arrow

BLOCK_BYTES = 6 << 20  # enough for the kernel's word cache to pay
BLOCK_ROWS = 60_000  # of short rows, which each have a score for every class
BATCH = 5000  # rows of Python objects

Row = dict[str, Any]


@dataclass(eq=False)
class Rows(ABC):
    """Consecutive rows of one table."""

    has_header: ClassVar[bool] = False
    """Whether the file has a row of names, as CSV and workbooks do."""
    numbers: Sequence[int]
    """Their first lines, or their row numbers if the format has no lines."""

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    @abstractmethod
    def layouts(self) -> dict[tuple[str, ...], Sequence[int]]:
        """The indices of the rows that have each list of fields. Only JSON's rows and Python's may differ."""

    @cached_property
    def names(self) -> list[str]:
        """The columns' names, which are distinct."""
        return list(dict.fromkeys(chain.from_iterable(self.layouts)))

    @property
    def header(self) -> Sequence[str]:
        """The names as the file has them, where some may repeat."""
        return self.names

    @abstractmethod
    def cells(self, name: str) -> list[Any]:
        """A column as Python values, with None where a row lacks it."""

    def strings(self, names: Sequence[str]) -> list[arrow.Strings] | None:
        """These columns without Python's strings, if that can be done and they hold nothing else."""
        return None

    @abstractmethod
    def as_objects(self) -> list[Row]: ...

    @abstractmethod
    def take(self, indices: Sequence[int]) -> "Rows":
        """Return a selection of the rows, as a table of its own."""

    def get_slice(self, span: slice) -> "Rows":
        """Return a part of this block. The parts together are written as the whole block would be."""
        return self.take(range(len(self))[span])

    def _numbers_of(self, indices: Sequence[int]) -> list[int]:
        return [self.numbers[index] for index in indices]


@dataclass(eq=False)
class ArrowRows(Rows):
    table: pa.Table

    @cached_property
    def layouts(self) -> dict[tuple[str, ...], Sequence[int]]:
        return {tuple(distinct_names(self.header)): range(len(self))}

    @property
    def header(self) -> Sequence[str]:
        return self.table.column_names  # type: ignore[no-any-return]

    @cached_property
    def columns(self) -> dict[str, Any]:
        return dict(zip(self.names, self.table.columns, strict=True))

    def cells(self, name: str) -> list[Any]:
        return python_values(self.columns[name]) if name in self.columns else [None] * len(self)

    def strings(self, names: Sequence[str]) -> list[arrow.Strings] | None:
        columns = [self.columns[name] for name in names]
        return list(map(arrow.plain_strings, columns)) if all(map(arrow.holds_strings, columns)) else None

    def as_objects(self) -> list[Row]:
        return [dict(zip(self.names, row, strict=True)) for row in zip(*map(self.cells, self.names), strict=True)]

    def take(self, indices: Sequence[int]) -> "ArrowRows":
        try:
            table = arrow.take(self.table, indices)
        except pa.ArrowNotImplementedError:  # It takes from no column of views.
            table = pa.concat_tables([self.table[:0], *(self.table.slice(index, 1) for index in indices)])
        return ArrowRows(self._numbers_of(indices), table)


@dataclass(eq=False)
class ObjectRows(Rows):
    """Rows that need not have the same fields, nor one type in a column."""

    objects: list[Row]

    @cached_property
    def layouts(self) -> dict[tuple[str, ...], Sequence[int]]:
        return layouts_of(self.objects)

    def cells(self, name: str) -> list[Any]:
        return [row.get(name) for row in self.objects]

    def as_objects(self) -> list[Row]:
        return self.objects

    def take(self, indices: Sequence[int]) -> "ObjectRows":
        return ObjectRows(self._numbers_of(indices), [self.objects[index] for index in indices])


def layouts_of(objects: Iterable[Row]) -> dict[tuple[str, ...], Sequence[int]]:
    layouts = defaultdict(list)
    for index, keys in enumerate(map(tuple, objects)):
        layouts[keys].append(index)
    return dict(layouts)


def object_rows(objects: Iterable[Row], first: int = 1) -> Iterator[ObjectRows]:
    for batch in batched(objects, BATCH):
        yield ObjectRows(range(first, first + len(batch)), list(batch))
        first += len(batch)


def arrow_rows(tables: Iterable[pa.Table]) -> Iterator[ArrowRows]:
    first = 1
    for table in tables:
        yield ArrowRows(range(first, first + len(table)), table)
        first += len(table)


def python_values(column: Any) -> list[Any]:
    """Python's times end at microseconds, so a column of finer ones is read as their text."""
    if arrow.holds_strings(column):  # A dictionary's own conversion is slow.
        column = arrow.plain_strings(column, pa.large_string())
    elif column.type == pa.float32():  # Its shortest spelling is 0.1, and not 0.10000000149.
        column = column.cast(pa.string()).cast(pa.float64())
    elif (coarser := _without_nanoseconds(column.type, None)) != column.type:
        try:
            column = column.cast(coarser)
        except pa.ArrowInvalid:
            texts = column.cast(_without_nanoseconds(column.type, pa.string()))
            column = arrow.joined(texts, " ns") if pa.types.is_duration(column.type) else texts
    try:
        return column.to_pylist()  # type: ignore[no-any-return]
    except OverflowError:
        raise ClxError(f"A column of {column.type} has a time outside the years 1 to 9999. Write .parquet.") from None


def _without_nanoseconds(kind: Any, instead: Any) -> Any:
    """The type with microseconds, or with `instead`, wherever it has nanoseconds."""
    inner = [
        field.with_type(_without_nanoseconds(field.type, instead)) for field in map(kind.field, range(kind.num_fields))
    ]
    if all(field == kind.field(number) for number, field in enumerate(inner)) and getattr(kind, "unit", "") != "ns":
        return kind
    if pa.types.is_map(kind):
        return pa.map_(*inner[0].type.fields)
    if inner:
        return pa.struct(inner) if pa.types.is_struct(kind) else pa.large_list(inner[0])
    if pa.types.is_timestamp(kind):
        return instead or pa.timestamp("us", kind.tz)
    return instead or (pa.time64("us") if pa.types.is_time(kind) else pa.duration("us"))
