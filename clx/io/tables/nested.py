"""Following a dotted name, such as `fields.issuetype.name`, into the values of a cell."""

import ast
import json
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from clx.io.tables.cells import column_key

MISSING: Any = object()
"""What `follow` gives for a field that is not there. One that is there may be null."""

_STRUCTURE = re.compile(r"""\s*(?:\{\s*(?:["'}]|\w+:\s)|\[\s*[]["'{])""")


def looks_structured(cell: Any) -> bool:
    """Whether it is a list or an object, or text that opens like one."""
    return bool(_STRUCTURE.match(cell)) if isinstance(cell, str) else isinstance(cell, list | dict)


def decoded(cell: Any) -> Any:
    """The list or object that a cell spells in JSON, or in Python as pandas saves one. Any other cell as it is."""
    if isinstance(cell, str) and looks_structured(cell):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
        if not re.fullmatch(
            r"""[^{]*?["']\s+["'].*""", cell, re.DOTALL
        ):  # Python would read NumPy's list `['a' 'b']` as one string.
            with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
                if isinstance(value := ast.literal_eval(cell.strip()), list | dict):
                    return value
    elif isinstance(cell, list) and cell and all(isinstance(item, tuple) and len(item) == 2 for item in cell):
        return {str(key): value for key, value in cell}  # Arrow gives a map as pairs.
    return cell


def split_name(name: str, names: Collection[str]) -> tuple[str, str] | None:
    """The longest start of a dotted name that is one of `names`, in their spelling, and the rest of it."""
    start = name
    while True:
        rest = name[len(start) + 1 :]
        if start in names:
            return start, rest
        key = column_key(start)
        for spelling in names:
            if column_key(str(spelling)) == key:
                return spelling, rest
        start, dot, _ = start.rpartition(".")
        if not dot:
            return None


def follow(cell: Any, path: str) -> Any:
    """The value at a dotted path, or MISSING.

    In a list of `{"id": …, "value": …}`, a step is an id. In any other list, a number is a position from 0, and a name
    gives that field of every item.
    """
    if not path:
        return cell
    value = _by_id(decoded(cell))
    if isinstance(value, dict):
        found = split_name(path, value)
        return follow(value[found[0]], found[1]) if found else MISSING
    if not isinstance(value, list):
        return MISSING
    step, _, rest = path.partition(".")
    if step.isdecimal():
        return follow(value[int(step)], rest) if int(step) < len(value) else MISSING
    fields = [field for item in value if (field := follow(item, path)) is not MISSING]
    items = [item for field in fields for item in (field if isinstance(field, list) else [field]) if item is not None]
    return items if fields else MISSING


def field_names(cell: Any) -> Iterator[str]:
    """The steps that lead into a cell."""
    value = _by_id(decoded(cell))
    for item in value if isinstance(value, list) else [value]:
        if isinstance(item, dict):
            yield from map(str, item)


def _by_id(value: Any) -> Any:
    """Zendesk lists its custom fields in this way. Jira's options also have an id and a value, but more besides."""
    pairs = isinstance(value, list) and all(isinstance(item, dict) and item.keys() == {"id", "value"} for item in value)
    return {str(item["id"]): item["value"] for item in value} if pairs else value
