"""Finding the text, the labels and the language of each row, in a table that may be nested or be a tool's export."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from clx.data.columns import ColumnNames, choose
from clx.data.exports.jira_markup import has_wiki_markup, strip_wiki_markup
from clx.data.exports.label_reader import LabelReader
from clx.data.exports.layouts import ANY_TEXT, Layout, Tool, layouts
from clx.data.exports.rows import NamedRows, first_values
from clx.data.exports.search import ColumnSearch
from clx.data.exports.values import cell_text
from clx.data.labels import LabelCell
from clx.errors import ClxError, require
from clx.io.files import LONGEST_LINE, Note, Source, display_name, place
from clx.io.tables.cells import column_key


class PartReader:
    """Reads the parts of one file's documents, a block at a time. `header` is as written, if the format has one.

    No row is dropped. One whose labels do not count has a `LeftOut` as its label cell.
    """

    def __init__(self, source: Source, columns: ColumnNames, header: Sequence[str], note: Note) -> None:
        self._columns, self._note = columns, note
        self._search = ColumnSearch(source, columns, header)
        self._labels = LabelReader(self._search)
        jira = any(layout.tool is Tool.JIRA for layout in layouts(tuple(header)))
        for part in ("text", "label"):
            for name in choose(columns.places(part, header), header):
                may_repeat = jira or (part == "label" and columns.holds_several(name))
                repeats = len(self._search.headed.get(column_key(name), [])) > 1
                require(may_repeat or not repeats, f"{display_name(source)} has several columns named {name!r}.")

    def texts(self, rows: NamedRows) -> list[str]:
        """Each row's text, from the first place in which it has one."""
        places = self._text_places(rows)
        if (first := next(places, None)) is None:
            self._refuse_missing_field(rows, "text")
            first = self._columns.text[0]  # Some of its columns may come in later rows.
        return _filled(first_values(self._joined(rows, first), map(partial(self._joined, rows), places)))

    def languages(self, rows: NamedRows) -> list[str]:
        """Each row's cell in the language column."""
        for choice in self._columns.places("language", rows.names):
            if self._search.has(rows, choice):
                return _filled(_texts(rows, choice[0]))
        if all(self._columns.language):
            self._refuse_missing_field(rows, "language")
        return [""] * len(rows.lines)

    def labels(self, rows: NamedRows) -> list[LabelCell]:
        """Each row's label cell."""
        return self._labels.read(rows) if self._columns.label and rows.lines else [""] * len(rows.lines)

    def finish(self) -> None:
        """Call it after the last block. It refuses a file that never had its labels, and says what was found."""
        self._labels.require_labels()
        self._search.note_layouts(self._note)
        self._labels.note_void(self._note)
        self._labels.report_choice_paths(self._note)

    def _refuse_missing_field(self, rows: NamedRows, part: str) -> None:
        """The names of the columns cannot show that no cell has a nested field."""
        search = self._search
        never = not any(map(search.seen.issuperset, self._columns.places(part, rows.names)))
        if never and any(any(rows[parent]) for parent in search.parents(rows, part)):
            raise search.not_found(part, search.listing(rows, part))

    def _text_places(self, rows: NamedRows) -> Iterator[Sequence[str]]:
        yield from (choice for choice in self._columns.named("text", rows.names) if self._search.has(rows, choice))
        for layout in self._columns.defaults("text", rows.names):
            for choice in layout.text:
                names = _strings_in(rows, choice[0], layout) if choice[0].endswith(ANY_TEXT) else choice
                if self._search.has(rows, names):
                    guessed = layout.tool in (Tool.LABEL_STUDIO, Tool.LABEL_STUDIO_TABLE) and names != ["data.text"]
                    self._search.use(rows, layout, "text", names, guessed)
                    yield names
                    break

    def _joined(self, rows: NamedRows, names: Sequence[str]) -> list[Any]:
        """Each row's cells in these columns as one text, or None if it has none of them."""
        parts = []
        for name in names:
            first, *repeats = self._search.repeats(rows, name)
            parts.append(_texts(rows, first))
            parts += [[cell or None for cell in _texts(rows, column)] for column in repeats]
        if len(parts) == 1:
            return parts[0]
        given = ([cell for cell in cells if cell is not None] for cells in zip(*parts, strict=True))
        return ["\n".join(cells) if cells else None for cells in given]


def _texts(rows: NamedRows, name: str) -> list[Any]:
    """One column as strings and Nones. A name that passes through a list, as `comments.body`, gives a line an item."""
    cells, nested = rows[name], rows.is_nested(name)
    is_markup = has_wiki_markup(name, rows.layouts)

    def convert_value(value: Any) -> str:
        return strip_wiki_markup(value) if is_markup and isinstance(value, str) else cell_text(value)

    def text(cell: Any) -> str | None:
        if nested and isinstance(cell, list):
            return "\n".join(map(convert_value, cell))
        return None if cell is None else convert_value(cell)

    if is_markup or set(map(type, cells)) != {str}:
        cells = rows.convert(name, cells, text)
    if len(longest := max(filter(None, cells), key=len, default="")) > LONGEST_LINE:
        where = place(rows.source, rows.lines[cells.index(longest)])
        raise ClxError(f"{where}: {name!r} is longer than the limit of {LONGEST_LINE:,} characters.")
    return cells


def _filled(cells: list[Any]) -> list[str]:
    return [cell or "" for cell in cells] if None in cells else cells


def _strings_in(rows: NamedRows, pattern: str, layout: Layout) -> list[str]:
    """Argilla shows an annotator every field of a record. Label Studio's data may also hold what is not shown."""
    parent = pattern.removesuffix(ANY_TEXT)
    if rows.has(f"{parent}.text"):
        return [f"{parent}.text"]
    names = [name for name in rows.fields(parent) if str in map(type, rows[name]) and name != f"{parent}.language"]
    return names if len(names) == 1 or layout.tool is not Tool.LABEL_STUDIO else []
