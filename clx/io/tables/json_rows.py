"""Reading rows from JSON Lines and JSON.

msgspec checks each row and lists its keys, and Arrow reads the strings that are asked for. The rest stays as it was
written. simplejson reads what those refuse, such as NaN and lone surrogates, and names the line of a fault.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import batched, chain, islice
from operator import attrgetter
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa
import pyarrow.json
import simplejson
from pyarrow import compute

from clx.errors import ClxError
from clx.io.files import Note, display_name, place
from clx.io.lines import Lines
from clx.io.tables.cells import free_name
from clx.io.tables.headers import Match, MatchHeader
from clx.io.tables.json_envelopes import EnvelopeRows, KeyPath, ValuePosition, find_rows_path
from clx.io.tables.json_values import Value, json_values
from clx.io.tables.rows import BATCH, ObjectRows, Row, Rows, layouts_of
from clx.text import arrow

# A number keeps its spelling (1e5, 1.50) on its way to the output. NaN is how pandas writes an empty cell.
_JSON = simplejson.JSONDecoder(parse_float=simplejson.RawJSON, parse_constant=lambda _: None)
_OBJECTS = msgspec.json.Decoder(dict, float_hook=simplejson.RawJSON)
_FIELDS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_GAP = re.compile("[ \t\r\n\ufeff]*")  # Each of several files that were joined may have a byte-order mark.


@dataclass(eq=False)
class JsonRows(Rows):
    records: arrow.Strings
    """Each row's object, on one line and with no space around it. None is empty."""
    key_lists: dict[tuple[str, ...], Sequence[int]]

    @property
    def layouts(self) -> dict[tuple[str, ...], Sequence[int]]:
        return self.key_lists

    def cells(self, name: str) -> list[Any]:
        try:
            return list(map(attrgetter("cell"), _cell_decoder(name).decode_lines(self._data)))
        except ValueError:
            return [row.get(name) for row in self.as_objects()]

    def strings(self, names: Sequence[str]) -> list[arrow.Strings] | None:
        schema = pa.schema(dict.fromkeys(names, pa.string()))
        try:
            table = pyarrow.json.read_json(
                pa.py_buffer(self._data),
                pyarrow.json.ReadOptions(use_threads=False, block_size=len(self._data) + 1),
                pyarrow.json.ParseOptions(explicit_schema=schema, unexpected_field_behavior="ignore"),
            )
        except pa.ArrowInvalid:
            return None
        return [arrow.whole(table[name]) for name in names]

    def as_objects(self) -> list[Row]:
        try:
            return _OBJECTS.decode_lines(self._data)
        except ValueError:  # an integer with thousands of digits
            decoder = simplejson.JSONDecoder(parse_float=simplejson.RawJSON, parse_int=simplejson.RawJSON)
            return list(map(decoder.decode, self.records.to_pylist()))

    def fields(self) -> list[Row]:
        """The objects with their values unparsed, for msgspec to write again."""
        return _FIELDS.decode_lines(self._data)

    def take(self, indices: Sequence[int]) -> "JsonRows":
        records = arrow.take(self.records, indices)
        return JsonRows(self._numbers_of(indices), records, _layouts(records))

    @property
    def _data(self) -> memoryview:
        return arrow.to_buffer(self.records)[0].data


def json_lines_rows(path: Path, blocks: Iterator[Lines], match_header: MatchHeader, note: Note) -> Iterator[Rows]:
    """Yield a row for each line or, if the first line is a page of an API, the rows of each page."""
    key_path, is_first = None, True
    for lines in blocks:
        records, numbers = compute.ascii_trim(lines.strings(), " \t\r"), np.arange(len(lines)) + lines.first
        if not (filled := np.diff(arrow.to_buffer(records)[1]) > 0).all():
            records, numbers = records.filter(arrow.from_numpy(filled)), numbers[filled]
        rows = _checked(numbers.tolist(), records) or _line_objects(path, lines)
        if rows and is_first:
            [first], is_first = rows.take([0]).as_objects(), False
            key_path = find_rows_path(first, "row", match_header, display_name(path), note)
        if key_path:
            for page, line in zip(rows.as_objects(), rows.numbers, strict=True):
                yield from _unwrap_envelope(page, key_path, line)
        else:
            yield rows


def json_rows(
    path: Path, pieces: Iterator[bytes], match_header: MatchHeader, note: Note = lambda _: None
) -> Iterator[Rows]:
    """The items of one or more lists; a series of objects; the rows in envelopes; or one object that holds a table."""
    values = json_values(path, pieces)
    if not (start := list(islice(values, 2))):
        return
    values = chain(start, values)
    position: ValuePosition = "row" if start[0].listed else "series" if len(start) > 1 else "only"
    [first] = _parse_values(path, start[:1]).as_objects() if position == "row" else [_decoded(path, start[0])]
    if key_path := find_rows_path(first, position, match_header, display_name(path), note):
        for value in values:
            yield from _unwrap_envelope(first if value is start[0] else _decoded(path, value), key_path, value.line)
    elif position == "only":
        yield from _held_rows(_table(first, match_header), start[0].line)
    else:
        yield from (_parse_values(path, batch) for batch in batched(values, BATCH))


def _parse_values(path: Path, values: Sequence[Value]) -> Rows:
    lines = [value.line for value in values]
    return _checked(lines, _records(values)) or ObjectRows(lines, [_as_row(_decoded(path, value)) for value in values])


def _unwrap_envelope(envelope: Any, key_path: KeyPath, line: int) -> Iterator[EnvelopeRows]:
    """Yield the rows of the list at `key_path`. An `envelope` with no such list is itself a row."""
    items = envelope
    for key in key_path:
        items = items.get(key) if isinstance(items, dict) else None
    for rows in _held_rows(items if isinstance(items, list) else [envelope], line):
        yield EnvelopeRows(rows.numbers, rows.objects, key_path)


def _checked(numbers: Sequence[int], records: arrow.Strings | None) -> JsonRows | None:
    """None unless each record is one object with some field, and msgspec accepts it."""
    if not records:
        return None
    data, offsets = arrow.to_buffer(records)
    if (data[offsets[:-1]] == ord("{")).all() and (data[offsets[1:] - 1] == ord("}")).all():
        with suppress(ValueError, RecursionError):
            layouts = _layouts(records)
            if sum(map(len, layouts.values())) == len(records) and () not in layouts:
                return JsonRows(numbers, records, layouts)
    return None


def _layouts(records: arrow.Strings) -> dict[tuple[str, ...], Sequence[int]]:
    """Most files have the first row's keys throughout, and structs decode twice as fast as dicts."""
    if not records:
        return {}
    data, offsets = arrow.to_buffer(records)
    keys = tuple(_FIELDS.decode(data[: offsets[1]].data))
    with suppress(ValueError):
        return {keys: range(len(_uniform_decoder(keys).decode_lines(data.data)))}
    return layouts_of(_FIELDS.decode_lines(data.data))


@lru_cache(maxsize=16)
def _uniform_decoder(keys: tuple[str, ...]) -> Any:
    """Like `_cell_decoder`, it raises ValueError for a key that holds a quote or a control character."""
    rename = {f"field{number}": key for number, key in enumerate(keys)}
    fields = [(field, msgspec.Raw) for field in rename]
    return msgspec.json.Decoder(msgspec.defstruct("Row", fields, rename=rename, forbid_unknown_fields=True, gc=False))


@lru_cache(maxsize=64)
def _cell_decoder(key: str) -> Any:
    row = msgspec.defstruct("Row", [("cell", Any, None)], rename={"cell": key}, gc=False)
    return msgspec.json.Decoder(row, float_hook=simplejson.RawJSON)


def _records(values: Sequence[Value]) -> arrow.Strings | None:
    try:
        compact = [msgspec.json.format(value.data, indent=-1) for value in values]
    except (ValueError, RecursionError):
        return None
    records = [record if record.startswith(b"{") else b'{"text":%b}' % record for record in compact]
    return arrow.from_buffer(b"".join(records), np.cumsum([0, *map(len, records)]))


def _line_objects(path: Path, lines: Lines) -> ObjectRows:
    numbers, rows = [], []
    for number, line in enumerate(lines.strings().to_pylist(), lines.first):
        end = 0
        while line[(start := _GAP.match(line, end).end()) :].strip():  # type: ignore[union-attr]
            try:
                row, end = _JSON.raw_decode(line, start)
            except (ValueError, RecursionError) as error:
                raise _not_valid(path, number, error, " Each line holds one object.") from None
            if not isinstance(row, dict):
                raise ClxError(f"{place(path, number)}: each line must be a JSON object, {{…}}.")
            numbers.append(number)
            rows.append(row)
    return ObjectRows(numbers, rows)


def _decoded(path: Path, value: Value) -> Any:
    try:
        return _JSON.decode(value.data.decode())
    except (ValueError, RecursionError) as error:
        raise _not_valid(path, value.line + getattr(error, "lineno", 1) - 1, error) from None


def _not_valid(path: Path, line: int, error: Exception, advice: str = "") -> ClxError:
    return ClxError(f"{place(path, line)}: not valid JSON ({getattr(error, 'msg', 'too deep or too long')}).{advice}")


def _as_row(value: Any) -> Row:
    return value if isinstance(value, dict) else {"text": value}


def _held_rows(values: list[Any], line: int) -> Iterator[ObjectRows]:
    return (ObjectRows([line] * len(batch), list(batch)) for batch in batched(map(_as_row, values), BATCH))


def _lists_of_objects(whole: Row) -> dict[str, list[Any]]:
    return {key: rows for key, rows in whole.items() if isinstance(rows, list) and rows and isinstance(rows[0], dict)}


def _table(whole: Any, match_header: MatchHeader) -> list[Any]:
    """The rows that a file's one object lists, or holds as pandas writes a table. Any other value is itself a row."""
    if not isinstance(whole, dict):
        return [whole]
    values, lists = list(whole.values()), _lists_of_objects(whole)
    names, rows = whole.get("columns"), whole.get("data")
    if isinstance(names, list) and isinstance(rows, list) and _are_lists_of(len(names), rows):
        return _indexed([dict(zip(map(str, names), row, strict=True)) for row in rows], whole.get("index"))
    if len(lists) == 1 and not match_header(list(whole)):  # The message will then list the rows' keys.
        return next(iter(lists.values()))
    index = None
    if values and all(isinstance(value, dict) and value.keys() == values[0].keys() for value in values):
        index = list(values[0])
        by_column = all(map(str.isdigit, index)) or match_header(list(whole)) > max(match_header(index), Match.GUESSED)
        if not by_column:
            return _indexed(values, list(whole))
        values = [[column[key] for key in index] for column in values]
    if not values or (isinstance(values[0], list) and _are_lists_of(len(values[0]), values)):
        return _indexed([dict(zip(whole, row, strict=True)) for row in zip(*values, strict=True)], index)
    return [whole]


def _are_lists_of(length: int, values: list[Any]) -> bool:
    return all(isinstance(value, list) and len(value) == length for value in values)


def _indexed(rows: list[Row], index: Any) -> list[Row]:
    """The rows' keys become a column, unless they only count the rows."""
    if not _are_lists_of(len(rows), [index]) or list(map(str, index)) == list(map(str, range(len(rows)))):
        return rows
    name = free_name("index", rows[0])
    return [{name: key} | row for key, row in zip(index, rows, strict=True)]
