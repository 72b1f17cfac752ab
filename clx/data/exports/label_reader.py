"""Finding each row's labels, and whether they count."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from clx.data.exports.annotations import Response, agreed, answered, questions, responses
from clx.data.exports.label_column import LabelColumn
from clx.data.exports.layouts import RESPONSES, Layout, Tool
from clx.data.exports.rows import NamedRows, first_values
from clx.data.exports.search import ColumnSearch
from clx.data.exports.tools import PRODIGY_ANSWERS, unstated_statuses, with_annotators, with_answers, with_statuses
from clx.data.exports.values import UnreadableCellError, cell_items, cell_labels, cell_text, has_choices, has_objects
from clx.data.labels import Chosen, LabelCell, MultilabelCell
from clx.errors import abridged
from clx.io.files import Note, display_name
from clx.io.tables.cells import as_text, column_key
from clx.io.tables.nested import decoded, split_name

_USUAL = ("label", "labels")
_TRACKERS = (Tool.JIRA, Tool.ZENDESK)
_MOST_LISTED = 10


class LabelReader:
    """Reads one file's label cells, a block at a time."""

    def __init__(self, search: ColumnSearch) -> None:
        self._search, self._columns = search, search.columns
        self._found = False
        self._listing: dict[str, None] = {}  # for the message, if the labels are never found
        self._tags: set[str] = set()  # a tracker's columns that were used, as the user named none
        self._guess: list[str] | None = None  # the spare column that holds the labels, once that is decided
        self._question = ""  # one with a usual name, which needs no naming
        self._with_choices: set[str] = set()  # the columns that have shown an object for several choices
        self._ordinary_answers = False
        self._void: Counter[str] = Counter()
        self._choice_path_count = 0

    def read(self, rows: NamedRows) -> list[LabelCell]:
        """Each row's label cell, from the first place in which it has one."""
        places = self._places(rows)
        name = next(places, "")
        if not self._found:
            self._listing.update(dict.fromkeys(self._search.listing(rows, "label")))
        cells = self._cells(rows, name) if name else [""] * len(rows.lines)
        cells = first_values(cells, (self._cells(rows, other) for other in places))
        labels = ["" if cell is None else cell for cell in cells] if None in cells else cells
        several, key = self._holds_several(name), column_key(name)
        if key in ("label", "accept", "cats") and self._is_prodigy(rows):
            return with_answers(rows, labels, several)
        if key == "annotation" and rows.layout(Tool.ARGILLA_RECORDS):
            return list(with_statuses(rows, labels))
        for tool in (Tool.LABEL_STUDIO_TABLE, Tool.DOCCANO_ROWS):
            if (layout := rows.layout(tool)) and layout.certain:
                return list(with_annotators(rows, labels, several, tool))
        return labels

    def require_labels(self) -> None:
        if self._listing and not self._found and all(self._columns.label):
            raise self._search.not_found("label", list(self._listing))

    def note_void(self, note: Note) -> None:
        name = display_name(self._search.source)
        for reason, count in self._void.items():
            note(f"Annotations of {name} that were {reason}, beside others that count: {count:,}.")

    def report_choice_paths(self, note: Note) -> None:
        if self._choice_path_count:
            name = display_name(self._search.source)
            note(f"Lists in {name} read as one class, the path of a nested choice: {self._choice_path_count:,}.")

    def _places(self, rows: NamedRows) -> Iterator[str]:
        """Several places serve exports that were joined. A column that the user chose has no substitute."""
        named = [choice[0] for choice in self._columns.named("label", rows.names)]
        present = [name for name in named if self._has(rows, name)]
        self._found |= bool(present)
        if present and present[0] not in _USUAL:
            yield from (name for name in present if name not in _USUAL)
            return
        yield from present
        for layout in self._columns.defaults("label", rows.names):
            if layout.tool in _TRACKERS and not self._search.seen.isdisjoint(named):
                continue
            for name in layout.label or self._guessed(rows, layout):
                if self._is_shown(rows, layout, name) and self._search.has(rows, [name]):
                    self._found = True
                    self._search.use(rows, layout, "label", [name], guessed=bool(layout.spare))
                    self._tags.update([name] * (layout.tool in _TRACKERS))
                    yield name
        if not self._found:  # Only later rows may answer the question.
            yield from (name for name in named if _asked(rows, name)[1])

    def _is_shown(self, rows: NamedRows, layout: Layout, name: str) -> bool:
        """Whether a column with an everyday name holds what the layout's tool would write there."""
        if name in RESPONSES:
            return _responses(rows, name) is not None
        if layout.tool is Tool.PRODIGY:
            return self._is_prodigy(rows)
        return layout.tool is not Tool.SPACY or any(map(has_objects, rows[name]))

    def _has(self, rows: NamedRows, name: str) -> bool:
        column, question = _asked(rows, name)
        if question and _is_asked(question, list(map(responses, rows[column]))):
            self._search.seen.add(name)
        return bool(question and name in self._search.seen) or self._search.has(rows, [name])

    def _guessed(self, rows: NamedRows, layout: Layout) -> list[str]:
        """The column of Label Studio's table that holds the answers, if only one can."""
        if not layout.spare:
            return []
        if self._guess is None and not self._found:
            taken = {column_key(name) for choice in (*self._columns.text, *self._columns.language) for name in choice}
            spare = [name for name in layout.spare if name not in taken]
            if earlier := [name for name in map(column_key, self._columns.guessed.get("label", [])) if name in spare]:
                self._guess = earlier  # Another file of the run has shown it.
                return earlier
            # A task that nobody annotated has its data but no answer, unless it is from `clx suggest` and filled in.
            if layout.certain and not rows.has("predicted"):
                untouched = [row for row, cell in enumerate(rows["annotation_id"]) if not as_text(cell)]
                spare = [name for name in spare if not any(map(rows[name].__getitem__, untouched))]
            if len(spare) > 1 or not layout.certain:
                spare = [name for name in spare if any(map(has_choices, rows[name]))]
            self._guess = spare if len(spare) == 1 else []
        return self._guess or []

    def _holds_several(self, name: str) -> bool:
        return name in self._tags or self._columns.holds_several(name)

    def _is_prodigy(self, rows: NamedRows) -> bool:
        """Any table may have a column `answer`. Prodigy's has only its three words, and is JSON or has its columns."""
        layout = rows.layout(Tool.PRODIGY)
        if layout is None or layout.certain:
            return layout is not None
        if self._ordinary_answers:
            return False
        answers = set(map(as_text, rows["answer"])) - {""}
        self._ordinary_answers = not answers <= PRODIGY_ANSWERS
        has_options = any(as_text(cell).startswith("[") for cell in rows["accept"])
        return bool(answers) and not self._ordinary_answers and (has_options or not self._search.headed)

    def _cells(self, rows: NamedRows, name: str) -> list[Any]:
        """Each row's label cell in one place, or None if it has none."""
        several = self._holds_several(name)
        cells: list[Any]
        if len(repeats := self._search.repeats(rows, name)) > 1:
            parts = [rows.convert(column, rows[column], cell_text) for column in repeats]
            blank = MultilabelCell() if several else ""
            cells = [Chosen(filter(str.strip, row)) or blank for row in zip(*parts, strict=True)]
        elif (given := _responses(rows, name)) is not None:
            cells = self._agreed(rows, name, given)
        else:
            column = LabelColumn(rows, name, several, name in self._with_choices)
            self._with_choices.update([name] * column.with_choices)
            self._choice_path_count += sum(len(path) > 1 for path in column.choice_paths.values())
            cells = column.read()
        return [list(cell) if type(cell) is Chosen else cell for cell in cells] if several else cells

    def _agreed(self, rows: NamedRows, name: str, given: list[list[Response]]) -> list[LabelCell | None]:
        column, question = _asked(rows, name)
        asked = questions(given)
        self._question = self._question or next((usual for usual in _USUAL if usual in asked), "")
        question = question or self._question * bool(asked)
        cells, unstated = rows[column], unstated_statuses(rows)

        def labels(row: int) -> LabelCell | None:
            if cells[row] is None and column_key(column) in RESPONSES:
                return None
            if not given[row] and not _is_empty(value := decoded(cells[row])):
                return cell_labels(value)
            listed = [item._replace(void=unstated[row]) if item.void is None else item for item in given[row]]
            counted = [item for item in listed if not item.void]
            if not question and len(rivals := questions([counted])) > 1:
                names = abridged([f"{column}.{rival}" for rival in rivals], _MOST_LISTED)
                raise UnreadableCellError(f"answers several questions. Name one as the label: {names}.")
            self._void.update(item.void for item in listed if item.void and counted)
            return agreed(listed, question)

        return rows.convert(column, range(len(cells)), labels)


def _responses(rows: NamedRows, name: str) -> list[list[Response]] | None:
    """Each row's responses, if that is what the column holds."""
    column, question = _asked(rows, name)
    cells = rows[column]
    if column_key(name).endswith(".responses"):
        pairs = list(zip(cells, rows[f"{name}.status"], strict=True))
        return rows.convert(name, pairs, lambda pair: answered(*map(cell_items, pair)))
    if rows.has(f"{column}-suggestion"):
        return list(map(responses, cells))
    expected = column_key(column) in RESPONSES
    if not expected and not rows.is_nested(name) and dict not in rows.item_types(column):
        return None
    given = list(map(responses, cells))
    if question and rows.has(name) and not _is_asked(question, given):
        return None  # It is an ordinary field, such as `annotations.result`.
    return given if any(given) or (expected and all(_is_empty(decoded(cell)) for cell in cells)) else None


def _asked(rows: NamedRows, name: str) -> tuple[str, str]:
    """A name such as `annotations.topic` as a column of responses and a question. Any other name has no question."""
    found = split_name(name, rows.names)
    return found if found and column_key(found[0]) in RESPONSES and "." not in found[1] else (name, "")


def _is_asked(question: str, given: list[list[Response]]) -> bool:
    return column_key(question) in map(column_key, questions(given))


def _is_empty(value: Any) -> bool:
    """Whether it holds nothing but empty lists and objects."""
    return all(map(_is_empty, value.values())) if isinstance(value, dict) else value in (None, "", [])
