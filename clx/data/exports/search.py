"""What the search for a file's columns has found so far. Nested fields and JSON keys show only in the rows."""

import re
from collections import defaultdict
from collections.abc import Sequence

from clx.data.columns import ColumnNames, choose, no_column
from clx.data.exports.annotations import questions, responses
from clx.data.exports.layouts import Layout, Tool
from clx.data.exports.rows import NamedRows
from clx.errors import ClxError
from clx.io.files import Note, Source, display_name
from clx.io.tables.cells import column_key, distinct_names
from clx.io.tables.nested import split_name


class ColumnSearch:
    """`header` is as written, with its repeats, if the format has one."""

    def __init__(self, source: Source, columns: ColumnNames, header: Sequence[str]) -> None:
        self.source, self.columns = source, columns
        self.seen: set[str] = set()
        self.headed: dict[str, list[str]] = {}
        """For the key of each name in the header, the distinct names of its columns."""
        for name, distinct in zip(header, distinct_names(header), strict=True):
            self.headed.setdefault(column_key(name), []).append(distinct)
        self._tools: dict[str, None] = {}
        self._used: dict[str, dict[str, None]] = defaultdict(dict)

    def has(self, rows: NamedRows, names: Sequence[str]) -> bool:
        """Whether these rows have some of the columns or fields, and the file has had them all."""
        present = [name for name in names if rows.has(name)]
        self.seen.update(present)
        return bool(present) and self.seen.issuperset(names)

    def repeats(self, rows: NamedRows, name: str) -> list[str]:
        """All the columns that the header calls `name`. In Jira's export, also those that a program has numbered."""
        key = column_key(name)
        found = self.headed.get(key, [name])
        if not rows.layout(Tool.JIRA) or rows.is_nested(name):
            return found
        numbered = re.compile(re.escape(key) + r"[_.]\d+")
        return list(dict.fromkeys([*found, *(other for other in rows.names if numbered.fullmatch(column_key(other)))]))

    def use(self, rows: NamedRows, layout: Layout, part: str, names: Sequence[str], guessed: bool = False) -> None:
        """Record that a layout, and not the user, says where a part is."""
        spelled = choose([names], rows.names)
        self._tools[layout.tool.value] = None
        self._used[part].update(dict.fromkeys(spelled))
        if guessed:
            self.columns.guessed.setdefault(part, spelled)

    def note_layouts(self, note: Note) -> None:
        used = [f"the {part} in {', '.join(map(repr, names))}" for part, names in self._used.items()]
        if used:
            note(f"Read {display_name(self.source)} as {' and '.join(self._tools)}, with {' and '.join(used)}.")

    def parents(self, rows: NamedRows, part: str) -> list[str]:
        """The columns inside which a part is looked for."""
        wanted = (name for choice in self.columns.places(part, rows.names) for name in choice)
        return list(dict.fromkeys(found[0] for name in wanted if (found := split_name(name, rows.names)) and found[1]))

    def listing(self, rows: NamedRows, part: str) -> list[str]:
        """What a user could name in place of a part that was not found."""
        nested = []
        for parent in self.parents(rows, part):
            asked = questions(map(responses, rows[parent]))
            nested += [f"{parent}.{question}" for question in asked] or rows.fields(parent)
        return list(dict.fromkeys([*nested, *rows.names]))

    def not_found(self, part: str, listing: Sequence[str]) -> ClxError:
        return no_column(self.source, self.columns, listing, part=part)
