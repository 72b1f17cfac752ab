"""The names of a table's columns, and the text of its cells."""

import math
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import simplejson

from clx.errors import ClxError

JSON: msgspec.json.Encoder = msgspec.json.Encoder(
    enc_hook=lambda value: msgspec.Raw(value.encoded_json) if hasattr(value, "encoded_json") else as_text(value)
)


class NoColumnError(ClxError):
    """A table lacks a column that is needed."""


def column_key(name: str) -> str:
    """Names match whatever their case and the spaces around them."""
    return name.strip().casefold()


def list_columns(names: Sequence[str]) -> str:
    """List names for a message, cut short because a file with no header has whole texts here."""
    return ", ".join(repr(name[:40]) for name in names[:20])


def free_name(name: str, taken: Container[str], number: int = 1) -> str:
    """`name`, or the first of `name_2`, `name_3` and so on that is free, from `number`."""
    while (free := name if number == 1 else f"{name}_{number}") in taken:
        number += 1
    return free


def distinct_names(header: Iterable[str]) -> list[str]:
    names: dict[str, None] = {}
    seen: Counter[str] = Counter()
    for name in header:
        seen[name] += 1
        names[free_name(name, names, seen[name])] = None
    return list(names)


def as_text(value: Any) -> str:
    """A value as a cell's text. 1.0 is "1", because a column with gaps stores integers as floats."""
    if isinstance(value, str):
        return value
    if type(value) is int:
        return str(value)
    if isinstance(value, simplejson.RawJSON):
        return value.encoded_json
    if value is None or value != value:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    if isinstance(value, float) and math.isinf(value):
        return str(value)
    if isinstance(value, int | float | list | tuple | dict):
        with suppress(ValueError, TypeError):  # msgspec is ten times as fast, but rejects lone surrogates.
            return msgspec.json.format(JSON.encode(value), indent=0).decode()
        return simplejson.dumps(value, ensure_ascii=False, ignore_nan=True, encoding=None, default=as_text)  # type: ignore[call-overload,no-any-return,unused-ignore]
    return value.decode("utf-8", "backslashreplace") if isinstance(value, bytes) else str(value)


def encodable(value: Any) -> str:
    """`as_text` for a library that takes only valid Unicode. A lone surrogate is escaped."""
    return as_text(value).encode("utf-8", "backslashreplace").decode()


def plain_numbers(value: Any) -> Any:
    """Convert to floats the JSON numbers that were kept as text."""
    if isinstance(value, list):
        return value if set(map(type, value)) <= {str, int, float, type(None)} else list(map(plain_numbers, value))
    if isinstance(value, dict):
        return {name: plain_numbers(item) for name, item in value.items()}
    return float(value.encoded_json) if hasattr(value, "encoded_json") else value
