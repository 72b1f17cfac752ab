"""Reading one cell that is not a plain string: as a text, or as the classes that it names."""

from collections.abc import Iterator
from typing import Any

from clx.data.labels import Chosen, LabelCell, LeftOut, listed_labels
from clx.io.tables.cells import as_text
from clx.io.tables.nested import decoded

_PATH = " / "  # between the levels of a taxonomy
_CHOICES = ("choices", "taxonomy")
_NAMES = ("name", "value", "label", "displayName")
_INLINE = {"text", "hardBreak", "mention", "emoji", "status", "date", "inlineCard", "mediaInline", "placeholder"}


class UnreadableCellError(Exception):
    """Its message goes on from the name of the cell's column. The caller knows that, and the file and the line."""


def cell_text(value: Any) -> str:
    """A scalar as text, or the words of a document in the Atlassian Document Format."""
    if isinstance(value, dict) and value.get("type") == "doc":
        return "".join(_rich_text(value)).strip()
    if isinstance(value, list | dict):
        raise _several_values(value)
    if isinstance(value, bytes):  # Older writers of Parquet do not mark a column as text.
        try:
            return value.decode()
        except UnicodeDecodeError:
            raise UnreadableCellError("holds bytes that are not UTF-8.") from None
    return as_text(value)


def _rich_text(node: Any) -> Iterator[str]:
    """Each block ends a line. Mentions, links to pages and attachments are not the writer's words."""
    if not isinstance(node, dict):
        return
    kind, children = str(node.get("type")), node.get("content")
    if kind == "text":
        yield as_text(node.get("text"))
    elif kind in ("emoji", "status") and isinstance(attributes := node.get("attrs"), dict):
        yield as_text(attributes.get("text"))
    elif kind in _INLINE:
        yield "\n" if kind == "hardBreak" else " "
    elif isinstance(children, list):
        for child in children:
            yield from _rich_text(child)
        if any(isinstance(child, dict) and str(child.get("type")) in _INLINE for child in children):
            yield "\n"


def has_choices(cell: Any) -> bool:
    """Whether it is Label Studio's form of several choices, or of a taxonomy."""
    return any(isinstance(item.get(key), list) for item in _objects(cell) for key in _CHOICES)


def has_objects(cell: Any) -> bool:
    return bool(_objects(cell))


def _objects(cell: Any) -> list[dict[str, Any]]:
    value = decoded(cell)
    return [item for item in (value if isinstance(value, list) else [value]) if isinstance(item, dict)]


def cell_labels(value: Any, scores: bool = False) -> LabelCell:
    """The classes that a decoded cell names. With `scores`, an object of one number is a class with its score too."""
    if isinstance(value, dict):
        return _object_labels({key: item for key, item in value.items() if item is not None}, scores)
    if not isinstance(value, list):
        return cell_text(value).strip()
    if any(isinstance(item, list) for item in value):
        raise UnreadableCellError("holds lists in a list, such as spans of the text, which are not its classes.")
    if not any(isinstance(item, dict) for item in value):
        return list(map(cell_text, value))
    if all(isinstance(item, dict) and item.keys() == {"label", "value"} and _is_score(item["value"]) for item in value):
        return _scored({cell_text(item["label"]): item["value"] for item in value})
    return Chosen(label for item in value for label in as_list(cell_labels(item)))


def as_list(cell: LabelCell) -> list[str]:
    return cell if isinstance(cell, list) else [cell] * bool(cell)


def cell_items(cell: Any) -> list[Any]:
    """A cell that should be a list, in any of the ways that tables store one."""
    value = decoded(cell)
    if value is None or value == "":
        return []
    if isinstance(value, str) and value.startswith("[") and (value := listed_labels(value)) is None:
        raise UnreadableCellError(f"opens like a list, but is not one: {cell[:40]!r}.")
    return value if isinstance(value, list) else [value]


def _object_labels(fields: dict[str, Any], scores: bool) -> LabelCell:
    """`fields` has no nulls, as Parquet gives each object the fields of all the others."""
    if not fields:
        return ""
    if (scores or len(fields) > 1) and all(map(_is_score, fields.values())):
        return _scored(fields)
    if "start" in fields or "start_offset" in fields:
        raise UnreadableCellError("holds spans of the text, which are not its classes.")
    for key in _CHOICES:
        if isinstance(chosen := fields.get(key), list):
            paths = (path if isinstance(path, list) else [path] for path in chosen)
            return Chosen(_PATH.join(map(cell_text, path)) for path in paths)
    names = [fields[key] for key in _NAMES if key in fields]
    if not names or "score" in fields or ("name" in fields and "value" in fields):
        raise _several_values(fields)
    child = as_list(cell_labels(fields.get("child")))  # the second level of Jira's cascading lists
    return _PATH.join([cell_text(names[0]).strip(), *child])


def _is_score(value: Any) -> bool:
    return isinstance(value, int | float) and 0 <= value <= 1


def _scored(scores: dict[str, float]) -> LabelCell:
    """All zeros say that no class applies, which only multi-label data can say."""
    if chosen := Chosen(str(label) for label, score in scores.items() if score > 0.5):
        return chosen
    return LeftOut.because("with no score above 0.5") if any(scores.values()) else []


def _several_values(value: list[Any] | dict[str, Any]) -> UnreadableCellError:
    fields = ", ".join(repr(key)[:40] for key in list(value)[:10]) if isinstance(value, dict) else ""
    advice = f" Name one of its fields after a dot: {fields}." * bool(fields)
    return UnreadableCellError(f"holds several values, but a text or a label is one string.{advice}")
