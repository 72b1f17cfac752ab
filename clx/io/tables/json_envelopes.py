"""Finding the rows inside a JSON envelope, such as an API's page `{"data": {"meta": {…}, "payload": [{…}, …]}}`.

A record such as `{"id": 1, "comments": [{…}, …]}` has the same structure but is one row, so the keys tell them apart.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, Literal, NamedTuple

from clx.io.files import Note
from clx.io.tables.headers import TITLE_LINES, MatchHeader
from clx.io.tables.rows import ObjectRows, Row

_MAX_DEPTH = 6
_MAX_LIST_COUNT = 100
_RECORD_KEY = re.compile(r"(?i:(?!request|trace)(?:.*_)?id|uuid|key|subject|title|text|labels?|tags)|(?!request).*Id")
_PAGINATION_KEY = re.compile(
    r"(?:all|total)?_?count|total(?:_?(?:pages|results|size))?|(?:next|current|per)_?page(?:_?token)?|page_?info"
    r"|paging|pagination|(?:next_?)?cursor|next|has_?more|start_?at",
    re.IGNORECASE,
)

KeyPath = tuple[str, ...]
ValuePosition = Literal["only", "series", "row"]
"""A value is its file's only one, the first of several, or in a row's position: a list's item or a JSON Lines line."""


@dataclass(eq=False)
class EnvelopeRows(ObjectRows):
    """Rows from the list at `key_path` of an envelope."""

    key_path: KeyPath


class _NestedList(NamedTuple):
    key_path: KeyPath
    ancestors: tuple[Row, ...]
    """The object that has each key of `key_path`."""
    items: list[Any]

    def has_columns(self, match_header: MatchHeader, *, allow_prefixes: bool) -> bool:
        """Return whether one of the first items has the columns. With `allow_prefixes`, their names may be paths."""
        items = [item for item in self.items[:TITLE_LINES] if isinstance(item, dict)]
        headers = [list(item) for item in items]
        if allow_prefixes:
            prefixes = list_name_prefixes(self.key_path)
            headers += [[prefix + key for prefix in prefixes for key in item] for item in items]
        return any(map(match_header, headers))


def list_name_prefixes(key_path: KeyPath) -> list[str]:
    """Return the prefixes that a column's name may have, longest first: `data.payload.`, `payload.` and none."""
    return ["".join(f"{key}." for key in key_path[start:]) for start in range(len(key_path) + 1)]


def find_rows_path(
    value: Any, position: ValuePosition, match_header: MatchHeader, file_name: str, note: Note
) -> KeyPath | None:
    """Return the keys that lead to the rows if `value`, a file's first value, is an envelope. Otherwise return None."""
    nested_list = _select_list(value, match_header) if isinstance(value, dict) else None
    if nested_list is None:
        return None
    key_path, ancestors, items = nested_list
    is_top_level = position != "row"
    has_plain_names = nested_list.has_columns(match_header, allow_prefixes=False)
    if is_top_level and has_plain_names and len(key_path) == 1:
        return key_path
    if any(map(_is_table, ancestors)):
        return None
    is_record = any(_RECORD_KEY.fullmatch(key) for ancestor in ancestors for key in ancestor)
    is_page = not is_record and any(map(_has_pagination, ancestors))
    if not nested_list.has_columns(match_header, allow_prefixes=True):
        # The page is empty, or the error about a missing column is to list the keys of its rows.
        other_keys = ([key for key in ancestor if key not in key_path] for ancestor in ancestors)
        return key_path if is_top_level and is_page and not any(map(match_header, other_keys)) else None
    may_be_row = not is_top_level or any(match_header(list(ancestor)) for ancestor in ancestors)
    list_name = ".".join(key_path)
    if is_page or not may_be_row or (position == "only" and not is_record):
        note(f"Read the items of {list_name!r} as the rows of {file_name}.")
        return key_path
    if position == "only" and not has_plain_names and len(items) > 1:
        note(
            f"Read {file_name} as one row, which joins the {len(items):,} items of {list_name!r}. "
            f"For a row from each item, name its fields without {list_name + '.'!r}."
        )
    return None


def _select_list(value: Row, match_header: MatchHeader) -> _NestedList | None:
    """Return the one shallowest list whose items have the columns, or else the only list."""
    nested_lists = list(islice(_iterate_lists((), (value,)), _MAX_LIST_COUNT))
    candidates = [
        nested_list
        for nested_list in nested_lists
        if not any(match_header(_list_scalar_keys(ancestor)) for ancestor in nested_list.ancestors)
    ]
    matches = [candidate for candidate in candidates if candidate.has_columns(match_header, allow_prefixes=True)]
    if not matches:
        return candidates[0] if len(candidates) == 1 else None
    min_depth = min(len(match.key_path) for match in matches)
    shallowest, *others = (match for match in matches if len(match.key_path) == min_depth)
    return None if others else shallowest


def _iterate_lists(key_path: KeyPath, ancestors: tuple[Row, ...]) -> Iterator[_NestedList]:
    """Yield the lists that are empty or hold objects, in the last of `ancestors` and in the objects inside it."""
    may_descend = len(ancestors) < _MAX_DEPTH and not _is_table(ancestors[-1])
    for key, value in ancestors[-1].items():
        if isinstance(value, list) and (not value or isinstance(value[0], dict)):
            yield _NestedList((*key_path, key), ancestors, value)
        elif isinstance(value, dict) and may_descend:
            yield from _iterate_lists((*key_path, key), (*ancestors, value))


def _list_scalar_keys(value: Row) -> list[str]:
    return [key for key, item in value.items() if not isinstance(item, list | dict)]


def _is_table(value: Row) -> bool:
    """Return whether `value` holds several lists of one length or objects with the same keys, as pandas writes."""
    first = next(iter(value.values()), None)
    if len(value) < 2 or not isinstance(first, list | dict):
        return False
    if isinstance(first, list):
        return all(isinstance(item, list) and len(item) == len(first) for item in value.values())
    return all(isinstance(item, dict) and item.keys() == first.keys() for item in value.values())


def _has_pagination(value: Row) -> bool:
    """Return whether `value`, or an object in it such as `meta` or `links`, has a key of a paginated response."""
    objects = [value, *(item for item in value.values() if isinstance(item, dict))]
    return any(_PAGINATION_KEY.fullmatch(key) for item in objects for key in item)
