"""Cutting a JSON file of any size into the values that are its rows, without parsing them.

Arrow reads no list of rows, and msgspec needs the whole file. The streaming parsers name no line and respell numbers.
"""

import codecs
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clx.errors import ClxError, require
from clx.io.files import place
from clx.io.lines import check_utf8
from clx.io.tables.rows import BLOCK_BYTES
from clx.text import arrow

_LONGEST_VALUE = 200_000_000  # characters
_STEP = np.zeros(256, np.int8)  # how each byte changes the depth
_STEP[list(b"[{")], _STEP[list(b"]}")] = 1, -1


class Value(NamedTuple):
    data: bytes
    line: int
    listed: bool
    """Whether it is an item of a list, and not at the top of the file."""


def json_values(path: Path, pieces: Iterator[bytes]) -> Iterator[Value]:
    """The items of the lists that a file has one after another, or else its objects."""
    held, line, scanned, listed, inside = bytearray(), 1, 0, None, False
    for piece in chain(pieces, [None]):
        held += piece or b""
        if piece is not None and len(held) < max(BLOCK_BYTES, 2 * scanned):  # A long value is not scanned too often.
            continue
        data, start = bytes(held), 0
        listed = _stripped(data).startswith(b"[") if listed is None else listed
        cuts = _cuts(data, inside, listed)
        check_utf8(path, data if piece is None else data[: cuts[-1] if cuts else 0], line)
        for cut in cuts:
            value, mark = _value(data[start : cut + (not listed)], line, listed), data[cut : cut + 1]
            line, start = line + data.count(b"\n", start, cut), cut + 1
            if listed and not inside:
                _expect(mark == b"[" and not value.data, path, value.line, "There is more after the list")
            elif value.data or mark == b",":
                yield value
            _expect(not listed or mark != b"}", path, line, "Expecting ',' or ']'")
            inside = listed and mark != b"]"
        del held[:start]
        scanned = len(held)
        require(
            scanned <= _LONGEST_VALUE or len(held.decode("utf-8", "replace")) <= _LONGEST_VALUE,
            f"{place(path, line)}: a value of over {_LONGEST_VALUE:,} characters. Use a list of rows.",
        )
    last = _value(b"[" * inside + held, line, listed is True)  # If the list is left open, its parser will say so.
    _expect(inside or not (listed and last.data), path, last.line, "There is more after the list")
    if last.data:
        yield last


def _cuts(data: bytes, inside: bool, listed: bool) -> list[int]:
    """The places of the outermost closing brackets, and in lists also of the opening ones and the commas."""
    plain = np.frombuffer(data.replace(b"\\\\", b"  ").replace(b'\\"', b"  "), np.uint8)
    marks: NDArray[np.int64] = arrow.places_of(plain, b"[]{}," if listed else b"[]{}")
    marks = marks[arrow.places_of(plain, b'"').searchsorted(marks) % 2 == 0]
    steps = _STEP[plain[marks]]
    depths = inside + steps.cumsum()
    return marks[np.where(steps < 0, depths <= 0, listed & (depths <= 1))].tolist()  # type: ignore[no-any-return]


def _stripped(data: bytes) -> bytes:
    """Each of several files that were joined may have a byte-order mark."""
    return data.lstrip().removeprefix(codecs.BOM_UTF8).lstrip()


def _value(data: bytes, line: int, listed: bool) -> Value:
    value = _stripped(data)
    return Value(value, line + data.count(b"\n", 0, len(data) - len(value)), listed)


def _expect(condition: bool, path: Path, line: int, cause: str) -> None:
    if not condition:
        raise ClxError(f"{place(path, line)}: not valid JSON ({cause}).")
