"""Loading a small file whole: as bytes, as text, or as the tree that JSON, YAML or a property list holds."""

import json
import plistlib
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

from clx.errors import ClxError, require
from clx.io.archives import open_bytes
from clx.io.files import place
from clx.io.lines import read_lines

LARGEST = 100_000_000  # bytes
_DEEPEST = 50
_MOST_GROWTH, _ALLOWANCE = 20, 2_000_000  # characters that a tree may have, for each of its file's and in any case
_NODE = 10  # characters that a node counts as, beyond its text
_START = 1 << 14  # bytes
_SYMBOLS = re.compile(r"(?<=: )\[(?: *:\w+,?)+ *\]")  # Ruby reads [:day, :month], and the YAML parser does not.
_JSON_EXTRAS = re.compile(r'("(?:[^"\\]++|\\.?)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)|,(?=\s*+[]}])', re.DOTALL)


class NotOneValueError(ClxError):
    """The file is too large to load, or is a series of JSON values. It may still be a table."""


def read_start(path: Path) -> str:
    """A file's start, of which the ASCII is right in any encoding."""
    with open_bytes(path) as file:
        return file.read(_START).replace(b"\0", b"").decode(errors="ignore").lstrip("\ufeff \t\r\n")


def read_whole(path: Path) -> bytes:
    with open_bytes(path) as file:
        chunks, size = [], 0
        while size <= LARGEST and (chunk := file.read1(1 << 20)):
            chunks.append(chunk)
            size += len(chunk)
    if size > LARGEST:
        raise NotOneValueError(f"{path} has over {LARGEST:,} bytes, which is the limit for a file of an app's strings.")
    return b"".join(chunks)


def read_text(path: Path, encoding: str) -> str:
    """As UTF-8 if it is that, since these formats prescribe it whatever the `encoding` of a run's other files."""
    data = read_whole(path)
    unmarked = "utf-16-le" if data[1:2] == b"\0" else "utf-16-be" if data[:1] == b"\0" else "utf-8-sig"
    with suppress(UnicodeError):
        return data.decode(unmarked)
    return "\n".join(read_lines(path, encoding))


def load_json(path: Path, encoding: str) -> Any:
    """Comments and trailing commas are allowed, as Chrome and many loaders allow them."""
    text = read_text(path, encoding)
    try:
        try:
            tree = json.loads(text, strict=False)
        except json.JSONDecodeError as error:
            if text.startswith("{", error.pos):  # the next of a series
                raise
            tree = json.loads(
                _JSON_EXTRAS.sub(lambda match: match[1] or "\n" * match[0].count("\n"), text), strict=False
            )
    except json.JSONDecodeError as error:
        kind = NotOneValueError if error.msg == "Extra data" else ClxError
        raise kind(f"{place(path, error.lineno)}: not valid JSON ({error.msg}).") from None
    except (RecursionError, ValueError):
        raise ClxError(f"{path}: not valid JSON (too deep or too long).") from None
    return _Budget(path, len(text)).checked(tree)


def load_plist(path: Path) -> Any:
    """In XML or binary. plistlib refuses entities."""
    data = read_whole(path)
    try:
        tree = plistlib.loads(data)
    except ExpatError as error:
        raise ClxError(f"{place(path, error.lineno)}: not valid XML ({str(error).partition(':')[0]}).") from None
    except (ValueError, LookupError, AttributeError, TypeError, RecursionError):
        raise ClxError(f"{path} is not a valid property list.") from None
    return _Budget(path, len(data)).checked(tree)


def load_yaml(path: Path, encoding: str) -> list[Any]:
    """Its documents, built from the parser's events: no tag is run, and a scalar such as `no` stays a string."""
    import yaml

    text = _SYMBOLS.sub("[]", read_text(path, encoding))
    budget = _Budget(path, len(text))
    anchors: dict[str | None, Any] = {}
    events: Iterator[Any] = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))

    def children(depth: int) -> Iterator[Any]:
        budget.spend(0, depth)
        for event in events:
            if isinstance(event, yaml.CollectionEndEvent):
                return
            if isinstance(event, yaml.AliasEvent):
                yield anchors.get(event.anchor)
            elif isinstance(event, yaml.NodeEvent):
                anchors[event.anchor] = value = node(event, depth)
                yield value

    def node(event: Any, depth: int) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            return None if not event.style and event.value in ("~", "null", "true", "false") else event.value
        items = list(children(depth + 1))
        if isinstance(event, yaml.SequenceStartEvent):
            return items
        own = {str(key): value for key, value in zip(items[::2], items[1::2], strict=True) if isinstance(key, str)}
        merged = own.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if isinstance(other, dict):
                budget.spend(_NODE * (len(other) + len(own)), depth)
                own = other | own
            budget.spend(_NODE, depth)
        return own

    try:
        return list(budget.checked(list(children(0))))
    except yaml.YAMLError as error:
        mark, cause = getattr(error, "problem_mark", None), getattr(error, "problem", None) or "a control character"
        raise ClxError(f"{place(path, mark.line + 1) if mark else path}: not valid YAML ({cause}).") from None


class _Budget:
    """Aliases and shared references let a small file stand for a huge tree, and so do long keys over many values."""

    def __init__(self, path: Path, size: int) -> None:
        self._path, self._left = path, _ALLOWANCE + _MOST_GROWTH * size

    def spend(self, size: int, depth: int) -> None:
        self._left -= size
        if self._left < 0 or depth > _DEEPEST:
            require(depth <= _DEEPEST, f"{self._path} is too deep: the limit is {_DEEPEST} levels.")
            raise ClxError(f"{self._path} expands to over {_MOST_GROWTH} times its size, which is the limit.")

    def checked(self, tree: Any, depth: int = 0, keys: int = 0) -> Any:
        """`keys` is the length of the keys above it."""
        self.spend(_NODE + keys + (len(tree) if isinstance(tree, str) else 0), depth)
        for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree) if isinstance(tree, list) else ():
            self.checked(value, depth + 1, keys + len(str(key)))
        return tree
