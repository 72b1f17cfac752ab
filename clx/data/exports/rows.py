"""A block of rows whose columns and nested fields are asked for by name."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any

from clx.data.exports.layouts import Layout, Tool, layouts
from clx.data.exports.values import UnreadableCellError
from clx.errors import ClxError
from clx.io.files import Source, place
from clx.io.tables.cells import column_key
from clx.io.tables.nested import MISSING, field_names, follow, split_name


class NamedRows:
    """`cells` gives one of the top-level columns `names` as Python values, with None where a row lacks it."""

    def __init__(
        self, source: Source, names: Iterable[str], cells: Callable[[str], list[Any]], lines: Sequence[int]
    ) -> None:
        self.source, self.names, self.lines = source, tuple(names), lines
        self._cells, self._fields = cells, dict[str, list[Any] | None]()
        self.layouts = layouts(self.names)

    def layout(self, tool: Tool) -> Layout | None:
        return next((layout for layout in self.layouts if layout.tool is tool), None)

    def has(self, name: str) -> bool:
        """Whether some row has this column or nested field, if only as null."""
        if name not in self._fields:
            self._fields[name] = self._read(name)
        return self._fields[name] is not None

    def __getitem__(self, name: str) -> list[Any]:
        """Each row's value, or None. The list is shared between callers."""
        return (self.has(name) and self._fields[name]) or [None] * len(self.lines)

    def is_nested(self, name: str) -> bool:
        found = split_name(name, self.names)
        return bool(found and found[1])

    def item_types(self, name: str) -> set[type]:
        """The types of a column's values, with those of a list's items in place of the list. It is quick."""
        cells = self[name]
        types = set(map(type, cells))
        if list not in types:
            return types
        return types - {list} | set(map(type, chain.from_iterable(cell for cell in cells if type(cell) is list)))

    def _read(self, name: str) -> list[Any] | None:
        found = split_name(name, self.names)
        if found is None:
            return None
        column, path = found
        if not path:  # The keys of JSON objects may differ in case from row to row.
            others = (other for other in self.names if other != column and column_key(other) == column_key(column))
            return first_values(self._cells(column), map(self._cells, others))
        values = self.convert(column, self[column], lambda cell: follow(cell, path))
        if all(value is MISSING for value in values):
            return None
        return [None if value is MISSING else value for value in values]

    def fields(self, name: str) -> list[str]:
        """The dotted names of the fields in a column."""
        return [f"{name}.{key}" for key in dict.fromkeys(key for cell in self[name] for key in field_names(cell))]

    def convert[T](self, name: str, cells: Sequence[Any], function: Callable[[Any], T]) -> list[T]:
        """Apply `function` to a value for each row. A cell that it refuses is named with its line."""
        results: list[T] = []
        try:
            results += map(function, cells)
        except (UnreadableCellError, RecursionError) as error:
            cause = "is nested too deeply." if isinstance(error, RecursionError) else error
            raise ClxError(f"{place(self.source, self.lines[len(results)])}: {name!r} {cause}") from None
        return results


def first_values(cells: list[Any], others: Iterable[list[Any]]) -> list[Any]:
    """Each row's first value that is not None. No more of `others` is made than is needed."""
    remaining = iter(others)
    while None in cells and (more := next(remaining, None)) is not None:
        cells = [other if cell is None else cell for cell, other in zip(cells, more, strict=True)]
    return cells
