"""Data that is already in memory: lists, dicts, and the tables of pandas, polars, Arrow and Hugging Face.

A table comes in through Arrow's stream interface, so none of those libraries is imported.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, Sized
from contextlib import suppress
from typing import Any

import pyarrow as pa

from clx.data_frames import is_table, require_collected
from clx.errors import require
from clx.io.tables.rows import BATCH, Rows, arrow_rows, object_rows
from clx.languages import parse_language

_PLAIN = {str, int, bool, type(None)}


class Frame:
    """Rows in memory, accepted wherever a path is. Messages call them `name`."""

    def __init__(self, data: Any, name: str) -> None:
        require(
            (isinstance(data, Iterable | Sized) or is_table(data)) and not isinstance(data, str | bytes),
            f"{name} must be a path, a table or a list, not of type {type(data).__name__}.",
        )
        self.name = name
        self._data = self._as_table(data) if is_table(data) else list(data) if isinstance(data, Iterator) else data

    def __repr__(self) -> str:
        return self.name

    def rows(self) -> Iterator[Rows]:
        """Items that are not mappings make a column named `text`."""
        data = self._data
        if isinstance(data, pa.Table):
            return arrow_rows(data.slice(start, BATCH) for start in range(0, len(data), BATCH))
        items = self._records(data) if isinstance(data, Mapping) else python_cells(data)
        return object_rows(item if isinstance(item, dict) else {"text": item} for item in items)

    def _as_table(self, data: Any) -> Any:
        """An Arrow table. A column of pandas may mix types, which only a dict of columns can hold."""
        if hasattr(data, "__arrow_c_stream__"):
            with suppress(pa.ArrowException, ValueError, OverflowError):
                return pa.table(data)
        require_collected(data, self.name)
        if not hasattr(data, "items"):
            return data
        names = [str(name) for name, _ in data.items()]
        for name in names:
            require(names.count(name) == 1, f"{self.name} has several columns named {name!r}.")
        return dict(data.items())

    def _records(self, named: Mapping[Any, Any]) -> Iterator[dict[str, Any]]:
        columns: dict[str, list[Any]] = {}
        for name, column in named.items():
            require(
                isinstance(column, Iterable) and not isinstance(column, str | bytes | Mapping) and not is_table(column),
                f"{self.name}: {name!r} must be a list or a column, not of type {type(column).__name__}.",
            )
            require(str(name) not in columns, f"{self.name} has several columns named {name!r}.")
            columns[str(name)] = python_cells(column)
        lengths = ", ".join(f"{name!r} has {len(cells):,}" for name, cells in columns.items())
        require(len(set(map(len, columns.values()))) <= 1, f"{self.name}: the columns differ in length. {lengths}.")
        return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))


def documents_place(value: Any, name: str) -> Any:
    """Turn a Python caller's documents into a `data.*` setting. A list of strings is texts, not paths."""
    if isinstance(value, Mapping) and value and all(parse_language(str(key)) for key in value):
        return {key: documents_place(place, f"{name}[{key!r}]") for key, place in value.items()}
    return _place(value, name, os.PathLike)


def pairs_place(value: Any, name: str) -> Any:
    """Turn a Python caller's pairs into `data.parallel`. A list of strings is paths."""
    return _place(value, name, str | os.PathLike)


def python_cells(column: Any) -> list[Any]:
    """The items as built-in types, with None for those that are missing."""
    cells = list(column.tolist() if hasattr(column, "tolist") else column)
    return cells if set(map(type, cells)) <= _PLAIN else list(map(_cell, cells))


def _place(value: Any, name: str, paths: Any) -> Any:
    if value is None or isinstance(value, str | os.PathLike | Frame):
        return value
    if isinstance(value, list | tuple) and value and all(isinstance(item, paths) or is_table(item) for item in value):
        return [_place(item, f"{name}[{number}]", paths) for number, item in enumerate(value)]
    return Frame(value, name)


def _cell(value: Any) -> Any:
    if type(value) in _PLAIN:
        return value
    if isinstance(value, pa.Scalar):
        value = value.as_py()
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(name): _cell(item) for name, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset) or hasattr(value, "__arrow_c_stream__"):
        return list(map(_cell, value))
    return None if str(value) in ("nan", "<NA>", "NaT") and not isinstance(value, str) else value
