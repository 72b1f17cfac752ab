"""Which columns of a table hold a document's text, labels and language."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from clx.data.exports.jira_markup import has_wiki_markup
from clx.data.exports.layouts import Layout, layouts
from clx.errors import ClxError
from clx.io.files import Source, display_name
from clx.io.tables.cells import NoColumnError, column_key, list_columns
from clx.io.tables.headers import Cells, Match
from clx.io.tables.nested import split_name

USUAL_NAMES = ("text", "label", "labels", "language")
_USUAL = {"text": ["text"], "label": ["label", "labels"]}

Choices = Sequence[Sequence[str]]
"""Sets of column names, of which the first that a file has is used. The columns of a set are joined.
An empty set makes the part optional. A dotted name may be a field inside a column."""


@dataclass(frozen=True)
class ColumnNames:
    """The columns that may hold each part of a document. A part with no choices is not read."""

    text: Choices
    label: Choices
    language: Choices
    several: Collection[str] = ("labels",)
    """The label columns whose cells hold several labels."""
    settings: bool = False
    """Whether the user names them with `data.*` settings, not with a command's options."""
    guessed: dict[str, list[str]] = field(default_factory=dict, compare=False)
    """Reading records here the text or label columns that it found by elimination, which another file may not allow."""

    def named(self, part: str, names: Collection[str]) -> Choices:
        """A part's choices, and then the same names where an export with these columns would keep them."""
        given: Choices = getattr(self, part)
        # An export's own labels are not those that were imported with its texts.
        own = [choice for choice in given if choice and not (self._is_open(part) and choice[0] in _USUAL[part])]
        found = layouts(tuple(names))
        parents = [layout.questions if part == "label" else layout.fields for layout in found]
        inside = [[f"{parent}.{name}" for name in choice] for parent in filter(None, parents) for choice in own]
        flat = [[f"{choice[0]}.responses"] for choice in own if part == "label"]
        return [*filter(None, given), *inside, *(choice for choice in flat if choice[0] in names)]

    def remove_prefixes(self, prefixes: Sequence[str], names: Collection[str]) -> "ColumnNames":
        """Return a copy in which each name that is not among the columns `names` loses the first of its `prefixes`."""

        def remove_prefix(name: str) -> str:
            matches = (prefix for prefix in prefixes if column_key(name[: len(prefix)]) == column_key(prefix))
            return name if split_name(name, names) else name[len(next(matches, "")) :]

        text, label, language = (
            [list(map(remove_prefix, choice)) for choice in part] for part in (self.text, self.label, self.language)
        )
        return replace(self, text=text, label=label, language=language, several=list(map(remove_prefix, self.several)))

    def defaults(self, part: str, names: Collection[str]) -> list[Layout]:
        """The layouts that may say where a part is, as the user has not."""
        return layouts(tuple(names)) if self._is_open(part) else []

    def places(self, part: str, names: Collection[str]) -> Choices:
        """Everywhere that a part may be in a file with these columns. Only cells show which nested fields exist."""
        places = list(self.named(part, names))
        for layout in self.defaults(part, names):
            places += layout.text if part == "text" else [[name] for name in (*layout.label, *layout.spare)]
        return places

    def holds_several(self, name: str) -> bool:
        """Whether a label column, or a field or question of that name, makes the data multi-label."""
        key = column_key(name)
        spellings = {key, key.removesuffix(".responses"), key.partition(".")[2]}
        return not spellings.isdisjoint(map(column_key, self.several))

    def only_place(self, part: str, header: Sequence[str]) -> list[str] | None:
        """The columns that hold a part, which may be none. None unless they are plain columns, named as asked."""
        found = {tuple(names) for choice in self.places(part, header) if (names := choose([choice], header))}
        if not found:
            return []
        names, keys = list(found.pop()), list(map(column_key, header))
        plain = all(name in header and keys.count(column_key(name)) == 1 for name in names)
        plain = plain and not any(has_wiki_markup(name, layouts(tuple(header))) for name in names)
        return names if plain and not found and names == choose(getattr(self, part), header) else None

    def _is_open(self, part: str) -> bool:
        """Whether the part's usual names are among its choices, as they are unless the user names another."""
        return part in _USUAL and all([name] in map(list, getattr(self, part)) for name in _USUAL[part])

    def lacking(self, names: Collection[str]) -> list[str]:
        """The parts that a file with these columns cannot give."""
        parts = {"text": self.text, "label": self.label, "language": self.language}
        needed = [part for part, choices in parts.items() if choices and all(choices)]
        return [part for part in needed if not choose(self.places(part, names), names)]

    def recorded(self) -> dict[str, Any]:
        """What a model keeps of the columns that it was trained on."""
        return {"text": self.text[0], "label": self.label[0], "several": self.several} | self.guessed

    def match(self, cells: Cells) -> Match:
        """How much a row looks like a header with these columns."""
        if self.lacking(cells) or (len(cells) == 1 and not choose(self.text, cells)):  # A title may be `Data`.
            return Match.NO
        if not all(choose(choices, cells) for choices in (self.text, self.label) if choices and all(choices)):
            return Match.GUESSED
        wanted = (name for choice in (*self.text, *self.label, *self.language) for name in choice)
        known = set(map(column_key, cells)) & {*USUAL_NAMES, *map(column_key, wanted)}
        return Match.LIKELY if len(known) > 1 else Match.POSSIBLE


def choices(part: str, named: Sequence[str] | None, trained: Mapping[str, Sequence[str]] | None) -> Choices:
    """The columns that the user named. Failing that, those that a model was trained on, and then the part's name."""
    if named:
        return [named]
    if part == "language":
        return [[part], []]
    usual = [[name] for name in _USUAL[part]]
    return [trained[part], *usual] if trained else usual


def choose(choices: Choices, names: Collection[str]) -> list[str]:
    """The first choice whose columns a file has, in the file's own spelling. A nested field needs only its column."""
    for choice in choices:
        found = [parts for name in choice if (parts := split_name(name, names))]
        if len(found) == len(choice):
            return [f"{column}.{path}" if path else column for column, path in found]
    return []


def no_column(
    path: Source, columns: ColumnNames, present: Sequence[str], more_advice: str = "", part: str | None = None
) -> ClxError:
    """`present` are the file's columns. Give the `part` if those alone do not show that it is lacking."""
    part, keys = part or columns.lacking(present)[0], set(map(column_key, present))
    wanted = getattr(columns, part)[0]
    name = next((name for name in wanted if column_key(name) not in keys), wanted[0])
    setting = "language_column" if part == "language" else part
    option = f"data.{setting}=" if columns.settings else f"--{setting.replace('_', '-')}"
    several = f", or with {option.replace('label', 'labels')} if it holds several labels" * (part == "label")
    advice = f"Name the right one with {option}{several}.{more_advice}"
    return NoColumnError(f"{display_name(path)} has no {name!r} column. It has {list_columns(present)}. {advice}")
