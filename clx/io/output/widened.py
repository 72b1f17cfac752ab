"""The rows that a command writes: the user's own, with columns added on the right."""

from typing import NamedTuple

import pyarrow as pa

from clx.io.tables.cells import free_name
from clx.io.tables.rows import ArrowRows, Row, Rows


class Widened(NamedTuple):
    rows: Rows
    added: pa.Table
    """It has the same columns in every block of one output."""

    @property
    def renamed(self) -> dict[str, str]:
        """An input column with the name of an added one becomes `input_NAME`."""
        names = self.rows.names
        return {name: free_name(f"input_{name}", names) for name in self.added.column_names if name in names}

    @property
    def names(self) -> list[str]:
        """Those of the input's columns in the output."""
        renamed = self.renamed
        return [renamed.get(name, name) for name in self.rows.names]

    @property
    def headings(self) -> dict[str, str]:
        """What to write above each of `names`. A name that the input repeats is numbered, and its heading is not."""
        columns = zip(self.rows.names, self.names, self.rows.header, strict=True)
        return {new: heading if new == name else new for name, new, heading in columns}

    def input_objects(self) -> list[Row]:
        return with_keys(self.rows.as_objects(), self.renamed)

    def added_objects(self) -> list[Row]:
        return ArrowRows(self.rows.numbers, self.added).as_objects()

    def as_objects(self) -> list[Row]:
        return list(map(dict.__or__, self.input_objects(), self.added_objects()))


def with_keys(objects: list[Row], renamed: dict[str, str]) -> list[Row]:
    return [{renamed.get(key, key): cell for key, cell in row.items()} for row in objects] if renamed else objects
