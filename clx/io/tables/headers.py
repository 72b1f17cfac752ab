"""Telling a table's header from a title above it, and from a row that happens to hold a column's name."""

from collections.abc import Callable, Sequence
from enum import IntEnum

from clx.errors import ClxError
from clx.io.files import Note

TITLE_LINES = 20  # lines that are searched for a header

Cells = Sequence[str]


class Match(IntEnum):
    """How much some cells look like the header that a reader wants."""

    NO = 0
    GUESSED = 1
    """They lack a name that is asked for, but may be those of a tool's export."""
    POSSIBLE = 2
    """They name the columns that are needed, but a row could hold those words too."""
    LIKELY = 3
    """They name more columns than a row would by chance."""


MatchHeader = Callable[[Cells], Match]


class NoHeaderError(ClxError):
    """No header matches. `columns` are the table's, and `doubtful` is where a match was rejected as a data row."""

    def __init__(self, columns: Cells, doubtful: str | None = None) -> None:
        self.columns = columns
        self.advice = f" If the header is at {doubtful}, delete what is above it." if doubtful else ""


def rival_header(above: Sequence[Cells], cells: Cells, match: Match) -> Cells | None:
    """The row of `above` that may be the real header, with `cells` as its data. None if `above` is a title.

    A title is narrower than its table. One that is as wide must be a single row or end in an empty one, and must read
    as prose unless the match is LIKELY. In a table of one column, any two of those three signs are enough.
    """
    rivals = [row for row in above if _has_name_for_each(row, cells)]
    if not rivals:
        return None
    single, apart = sum(bool(_filled(row)) for row in above) == 1, not _filled(above[-1])
    worded = (match == Match.LIKELY or all(map(_is_prose, rivals))) and not cells[0].strip().isdigit()  # a row's id
    is_title = (worded and (single or apart)) or (single and apart and len(_filled(cells)) == 1)
    return None if is_title else rivals[0]


def note_title(above: Sequence[Cells], header_place: str, note: Note) -> None:
    if count := sum(bool(_filled(row)) for row in above):
        note(f"Rows skipped as a title, above the header at {header_place}: {count}.")


def _filled(cells: Cells) -> list[str]:
    return [cell for cell in cells if cell.strip()]


def _has_name_for_each(row: Cells, cells: Cells) -> bool:
    """The first column may go unnamed, as the index that pandas writes does."""
    named = {column for column, name in enumerate(row) if name.strip()}
    return bool(named) and all(column in named for column, cell in enumerate(cells) if column and cell.strip())


def _is_prose(row: Cells) -> bool:
    """Prose is one cell that is not a single word, a phrase cut at its commas, or a caption such as `Date:`."""
    first, *rest = _filled(row)
    if first.rstrip().endswith(":"):
        return True
    return all(cell.startswith(" ") for cell in rest) if rest else not first.strip().isidentifier()
