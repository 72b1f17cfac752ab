"""Reading a column that has one answer for each row: a label, a list, an object, or any of those as text."""

import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import compress
from types import NoneType
from typing import Any

from clx.data.exports.layouts import Tool
from clx.data.exports.rows import NamedRows
from clx.data.exports.values import UnreadableCellError, as_list, cell_labels, cell_text, has_choices
from clx.data.labels import Chosen, HashedCell, LabelCell, MultilabelCell, SpacedCell, listed_labels, split_hashes
from clx.io.tables.cells import column_key
from clx.io.tables.nested import decoded, looks_structured

_SCALARS = {str, int, float, bool, NoneType}


class LabelColumn:
    """One block's cells of a column. With `several`, they make the data multi-label.

    A column is `with_choices` if several choices are an object in it, as in Label Studio. A string is then one label.
    """

    def __init__(self, rows: NamedRows, name: str, several: bool, with_choices: bool) -> None:
        self._rows, self._name, self._several = rows, name, several
        self._key, self._cells = column_key(name), rows[name]
        self._scalars = set(map(type, self._cells)) <= _SCALARS
        self._string_lists = rows.item_types(name) <= {str, NoneType}
        self._doccano = rows.layout(Tool.DOCCANO) if self._key == "label" else None
        zendesk = rows.layout(Tool.ZENDESK)
        self._zendesk = zendesk is not None and zendesk.certain
        self._nested = rows.is_nested(name)
        self._cats = self._key.rpartition(".")[2] == "cats"
        self._exported = self._cats or self._key == "accept" or any(layout.certain for layout in rows.layouts)
        table = rows.layout(Tool.LABEL_STUDIO_TABLE)
        distinct: Iterable[Any] = set(self._cells) if self._scalars else self._cells
        if self._string_lists:
            distinct = {cell for cell in distinct if isinstance(cell, str)}
        self.with_choices = with_choices or bool(table and table.certain) or any(map(has_choices, distinct))
        self.choice_paths = _find_choice_paths(rows, name) if self.with_choices else {}
        """The paths of nested choices that are written as bare lists, by row index."""
        if self.choice_paths:
            choices = {index: {"choices": [path]} for index, path in self.choice_paths.items()}
            self._cells = [choices.get(index, cell) for index, cell in enumerate(self._cells)]
            self._scalars = False

    def read(self) -> list[LabelCell | None]:
        """None stands for a row that lacks the column."""
        scalar = lru_cache(maxsize=None, typed=True)(self._scalar)  # Rows share few labels.
        as_given = self._string_lists and not (self._doccano or self._nested)

        def read(cell: Any) -> LabelCell | None:
            if as_given and isinstance(cell, list) and None not in cell:
                return cell
            if isinstance(cell, list | dict):
                return self._structure(decoded(cell))
            return scalar(cell) if type(cell) in _SCALARS else self._scalar(cell)

        return self._rows.convert(self._name, self._cells, scalar if self._scalars else read)

    def _scalar(self, cell: Any) -> LabelCell | None:
        return None if cell is None else self._string(cell_text(cell).strip())

    def _structure(self, value: Any) -> LabelCell:
        labels = cell_labels(value, scores=self._several or self._cats)
        if self._doccano and self._doccano.certain and not labels:
            return ""  # doccano also writes `[]` for a text that nobody has looked at.
        if isinstance(value, list) and type(labels) is list and (self._doccano or self._nested):
            return Chosen(labels)
        return as_list(labels) if self._several and labels else labels

    def _string(self, cell: str) -> LabelCell:
        if looks_structured(cell) and (labels := self._spelled(cell)) is not None:
            return labels
        if self._zendesk and cell == "-":  # a field that is not set
            cell = ""
        if self._doccano and "#" in cell:
            if self._doccano.certain:
                return Chosen(split_hashes(cell))
            if not (self._several and re.search("[;|,\n]", cell)):
                return HashedCell(cell)
        if not self._several:
            return cell
        if cell and self.with_choices:
            return [cell]
        return SpacedCell(cell) if self._zendesk and self._key == "tags" else MultilabelCell(cell)

    def _spelled(self, cell: str) -> LabelCell | None:
        """The labels of text that opens like a list or an object. None if it is to be read like any other text.

        In an ordinary table's `label`, what is not understood is one label. Elsewhere it is refused.
        """
        strict = self._several or self._exported or self.with_choices
        value = decoded(cell)
        if isinstance(value, str) and (value := listed_labels(cell)) is None:
            if strict:
                raise UnreadableCellError(f"opens like a list or an object, but is not one: {cell[:40]!r}.")
            return None
        plain = value == {} or (isinstance(value, list) and not any(isinstance(item, list | dict) for item in value))
        if plain and not (self._exported or self.with_choices):
            return None
        try:
            return self._structure(value)
        except UnreadableCellError:
            if strict:
                raise
            return None


def _find_choice_paths(rows: NamedRows, name: str) -> dict[int, list[str]]:
    """Return the cells of the column `name` that are the path of one nested choice, by row index.

    Label Studio's tables unwrap a single choice: `{"choices": [["money", "refund"]]}` becomes `["money", "refund"]`.
    A list that no annotator wrote, in a task's data, a prediction or a row with no annotation, is several labels.
    """
    indices: Iterable[int] = range(len(rows.lines))
    if (table := rows.layout(Tool.LABEL_STUDIO_TABLE)) and table.certain:
        if column_key(name) in (*table.task_columns, "predicted") or rows.is_nested(name):
            return {}
        indices = compress(indices, map(cell_text, rows["annotation_id"]))
    cells = rows[name]
    return {
        index: path
        for index in indices
        if isinstance(path := decoded(cells[index]), list) and set(map(type, path)) == {str}
    }
