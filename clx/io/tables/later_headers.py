"""Recognising a header among the rows of a table, where files were joined or tables are stacked in a sheet."""

from collections.abc import Iterable, Sequence

from clx.io.tables.cells import column_key
from clx.io.tables.headers import Cells, MatchHeader

_MAX_NAMES_BY_CHANCE = 3


def count_used_columns(cells: Sequence[object]) -> int:
    """Return the number of `cells` up to the last with a value. A spreadsheet pads all rows to one width."""
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1] != ""), 0)


class HeaderDetector:
    """Finds the rows that repeat column names of the table's `first_header`."""

    def __init__(self, first_header: Cells, match_header: MatchHeader) -> None:
        self._keys, self._match_header = _get_column_keys(first_header), match_header
        # Readers look up every cell, which is faster in a set of the usual spellings than after normalising it.
        self.spellings = {
            padded_name
            for name in filter(None, map(str.strip, first_header))
            for cased_name in (name, name.lower(), name.upper(), name.title(), name.capitalize())
            for padded_name in (cased_name, f"{cased_name} ", f" {cased_name}")
        }.union(filter(str.strip, first_header))

    def is_header(self, cells: Cells, current_header: Cells, follows_empty_row: bool) -> bool:
        """A data row may hold a few names by chance, so a row that directly continues a table needs more of them."""
        if self.spellings.isdisjoint(cells):
            return False
        keys = _get_column_keys(cells)
        known_count = len(_get_column_keys(self.spellings.intersection(cells)))
        if known_count < 2 or any(map(str.isdigit, keys - self._keys)):
            return False
        is_unambiguous = known_count > len(keys) // 2 and (
            count_used_columns(cells) != count_used_columns(current_header)
            or keys in (self._keys, _get_column_keys(current_header))
            or known_count > _MAX_NAMES_BY_CHANCE
        )
        return (follows_empty_row or is_unambiguous) and bool(self._match_header(cells))


def _get_column_keys(names: Iterable[str]) -> set[str]:
    return set(filter(None, map(column_key, names)))
