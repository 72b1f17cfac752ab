"""Reading a block of CSV or TSV with Arrow. That forgives any stray quote, so the quotes are checked first."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
from numpy.typing import NDArray

from clx.io.lines import Lines
from clx.text import arrow


class Parsed(NamedTuple):
    """Some records of a block of lines."""

    table: pa.Table
    written: arrow.Strings
    """Each as it was written, or null if it is not a regular record with a field for each column."""
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    """The indices of each one's first line, and of the line after its last."""
    doubtful: list[int]
    """Those whose quotes may not be quoting."""
    used: int = 0
    """How many lines Arrow read, blank ones included."""


def quoted_records(lines: Lines, delimiter: str, width: int) -> Parsed | None:
    """The records that the lines finish, or None if a quote is astray or a record has not `width` fields.

    A record is doubtful if it has several lines, and a quoted field has a delimiter that might be a row's.
    """
    data, quotes, is_edge = lines.array, arrow.places_of(lines.array, b'"'), _edges(delimiter)
    if not is_edge[data[quotes - 1]].any():  # Before the first byte, this finds the last line's end.
        quotes = quotes[:0]
    is_edge[ord('"')] = True  # A doubled quote closes a field and opens it again.
    if not (is_edge[data[quotes[::2] - 1]].all() and is_edge[data[quotes[1::2] + 1]].all()):
        return None
    parsed = _read(lines, delimiter, width, quotes)
    if parsed is None or not len(spanning := np.flatnonzero(parsed.ends - parsed.starts > 1)):
        return parsed
    marks = arrow.places_of(data, delimiter.encode())
    marks = marks[_is_quoted(marks, quotes) & ((data[marks + 1] != ord(" ")) | (delimiter == "\t"))]
    before, after = (marks.searchsorted(lines.offsets[edges[spanning]]) for edges in (parsed.starts, parsed.ends))
    return parsed._replace(doubtful=spanning[before < after].tolist())


def unquoted_records(lines: Lines, delimiter: str, width: int) -> Parsed | None:
    """Each line as a record in which quotes are text. It is doubtful if a field starts with one."""
    quotes = arrow.places_of(lines.array, b'"')
    if (parsed := _read(lines, delimiter, width, quotes[:0])) is None:
        return None
    opening = quotes[_edges(delimiter)[lines.array[quotes - 1]]]
    return parsed._replace(doubtful=np.unique(lines.offsets[parsed.starts].searchsorted(opening, "right") - 1).tolist())


def _read(lines: Lines, delimiter: str, width: int, quotes: NDArray[np.int64]) -> Parsed | None:
    if (other := b"\r\n".replace(lines.newline, b"")) in lines.data:  # Arrow would end a record at either.
        breaks = arrow.places_of(lines.array, other)
        if not _is_quoted(breaks[lines.array[breaks + 1] != ord("\n")], quotes).all():
            return None
    bounds = np.flatnonzero(~_is_quoted(lines.offsets, quotes))  # the lines at which records start
    size, names = int(lines.offsets[bounds[-1]]), list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(lines.data)[:size],
            pyarrow.csv.ReadOptions(use_threads=False, block_size=size + 1, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=delimiter, quote_char='"' if len(quotes) else False, ignore_empty_lines=width > 1
            ),
            pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    written, starts, ends = lines.strings(bounds), bounds[:-1], bounds[1:]
    if width > 1 and not (filled := np.diff(arrow.to_buffer(written)[1]) > 0).all():
        written, starts, ends = written.filter(arrow.from_numpy(filled)), starts[filled], ends[filled]
    return Parsed(table, written, starts, ends, [], int(bounds[-1])) if len(table) == len(written) else None


def _is_quoted(places: NDArray[np.int64], quotes: NDArray[np.int64]) -> NDArray[np.bool_]:
    return quotes.searchsorted(places) % 2 == 1  # type: ignore[no-any-return]


def _edges(delimiter: str) -> NDArray[np.bool_]:
    """Which bytes end a field."""
    return np.isin(np.arange(256), list(f"{delimiter}\r\n".encode()))
