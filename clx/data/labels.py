"""Splitting cells into labels, however a person or a program listed them."""

import ast
import json
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence, Set
from contextlib import suppress
from functools import lru_cache
from typing import Self

from clx.errors import require

_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
_OBJECT = re.compile(rf"\{{\s*(?:{_QUOTED}\s*:|\w+:\s)")
_SEPARATORS = re.compile(r"[;|,\n]")
_FLAGS = {"0", "1", "0.0", "1.0", "0.", "1.", "true", "false"}

LabelCell = str | list[str]
"""A row's labels as they were read. A plain list makes the data multi-label."""


class MultilabelCell(str):
    """A cell that is not split into labels yet, as only the whole column shows the separator."""


class SpacedCell(MultilabelCell):
    """A tracker's tags. Spaces separate them, unless the column has another separator."""


class HashedCell(str):
    """A label with `#` in it, or several as doccano joins them. Only the whole column shows which."""


class Chosen(list[str]):
    """Labels from a tool that writes a list even for one. The data is multi-label only if some row has several."""


class LeftOut(str):
    """The empty cell of a row that is not to be learned from."""

    reason: str
    """It goes on from "rows skipped"."""

    @classmethod
    def because(cls, reason: str) -> Self:
        cell = cls()
        cell.reason = reason
        return cell


@lru_cache(maxsize=4096)  # It is called for each row, and rows share few labels.
def label_key(label: str) -> str:
    """`Sport`, `sport` and `sport ` are one class."""
    return " ".join(unicodedata.normalize("NFC", label).casefold().split())


def is_multilabel(cell: LabelCell) -> bool:
    if isinstance(cell, Chosen):
        return len(cell) > 1 and len(set(map(label_key, cell))) > 1
    return isinstance(cell, list | MultilabelCell)


def split_hashes(cell: str) -> list[str]:
    """`C##Java` is C# and Java, and `issue #1` is one label."""
    return re.split(r"(?<=\S)#(?=[^#\s])", cell)


def hashed_labels(cells: Iterable[LabelCell]) -> dict[str, list[str]]:
    """The labels of each `HashedCell`, if at least half of those labels also occur alone. Otherwise, none."""
    strings = {cell: isinstance(cell, HashedCell) for cell in cells if isinstance(cell, str)}
    split = {cell: parts for cell, hashed in strings.items() if hashed and len(parts := split_hashes(cell)) > 1}
    labels = {label_key(label) for parts in split.values() for label in parts}
    alone = labels.intersection(label_key(cell) for cell in strings if cell not in split)
    numbered = any(label.isdecimal() for label in labels - alone)  # as in `room#2`
    return split if 2 * len(alone) >= len(labels) and not numbered else {}


def split_cells(cells: Sequence[LabelCell], where: str, notes: list[str]) -> list[list[str]]:
    """Each cell's labels. Only a list, or a `MultilabelCell`, can have several."""
    joined = {cell for cell in cells if isinstance(cell, MultilabelCell)}
    everything = "".join(cell for cell in joined if cell[:1] not in ("[", "{"))
    separator = next((mark for mark in ";|" if mark in everything), ",")  # Beside those, a comma is part of a label.
    split = {cell: _clean(_split(cell, separator)) for cell in joined}
    if spaced := _spaced(split, {cell for cell in cells if isinstance(cell, SpacedCell)}):
        notes.append(f"{where}: read {min(spaced)!r}, and any like it, as labels separated by spaces.")
        split |= spaced
    lists = [
        split[cell] if isinstance(cell, MultilabelCell) else _clean(cell if isinstance(cell, list) else [cell])
        for cell in cells
    ]
    labels, lengths = {label for row in lists for label in row}, set(map(len, lists))
    flags = len(lengths) == 1 and min(lengths) > 1 and _FLAGS.issuperset(map(str.lower, labels))
    require(not flags, f"{where}: each document has a 0 or 1 for every class. List the names of its classes instead.")

    compounds = _compounds(labels)
    if compounds and joined:
        notes.append(
            f"{where}: read {min(compounds)!r}, and any like it, as several labels, since each also occurs alone."
        )
        return [[part for label in row for part in compounds.get(label, [label])] for row in lists]
    if compounds and not any(isinstance(cell, list) for cell in cells):
        notes.append(
            f"{where}: {min(compounds)!r} is one label. If it means several, name its column with data.labels=."
        )
    return lists


def _clean(labels: Sequence[str]) -> list[str]:
    return [label for label in map(str.strip, labels) if label]


def _spaced(split: Mapping[MultilabelCell, list[str]], tags: Set[str]) -> dict[MultilabelCell, list[str]]:
    """The words of the cells that are `tags`. Of other cells too, if each of their words also occurs alone.

    Spaces separate nothing among cells that have another separator.
    """
    words = {cell: cell.split() for cell, labels in split.items() if labels == [cell] and " " in cell}
    alone = {label_key(label) for labels in split.values() for label in labels}
    evident = all(label_key(word) in alone for parts in words.values() for word in parts)
    spaced = split if evident and not any(map(_SEPARATORS.search, split)) else tags
    return {} if any(map(_SEPARATORS.search, tags)) else {cell: words[cell] for cell in words if cell in spaced}


def _split(cell: str, separator: str) -> list[str]:
    listed = listed_labels(cell)
    return re.split(f"[{separator}\n]", cell) if listed is None else listed


def listed_labels(cell: str) -> list[str] | None:
    """The items of a list as JSON, Python, NumPy or PostgreSQL writes one. None if the cell is no such list."""
    inner = cell[1:-1]
    if cell[:1] + cell[-1:] in ("[]", "{}", "()"):
        with suppress(ValueError, RecursionError):
            if isinstance(items := json.loads(cell), list):
                return list(map(str, items))
        if re.fullmatch(rf"\s*+(?:{_QUOTED}[\s,]*+)++", inner):
            with suppress(ValueError, SyntaxError):
                return [ast.literal_eval(item) for item in re.findall(_QUOTED, inner)]
        if re.fullmatch(r"[\d.\s]*", inner):
            return inner.split()
        if cell[0] != "(" and not re.search(r"[][{}]", inner) and not _OBJECT.match(cell):
            return [item.strip().strip('"') for item in re.findall(r'(?:"[^"]*"|[^,;|"])+', inner)]
    return None


def _compounds(labels: set[str]) -> dict[str, list[str]]:
    """The labels that are lists of others."""
    known, parts = set(map(label_key, labels)), {label: _clean(_SEPARATORS.split(label)) for label in labels}
    return {
        label: items for label, items in parts.items() if len(items) > 1 and known.issuperset(map(label_key, items))
    }
