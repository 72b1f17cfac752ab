"""The apostrophe that keeps a spreadsheet from running a cell of CSV or TSV as a formula.

A *leading* formula starts a cell. An *embedded* one follows a separator inside a cell: a spreadsheet chooses its
delimiter by the locale, and with another delimiter than the file's it no longer sees the quotes around the cell.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from pyarrow import compute

from clx.text import arrow

# The patterns are RE2's. Arrow compiles them at each call, which would take longer with Unicode's large classes.
_FORMULA = r"^(?:[\t\r]|[\s\pZ\x00]*[-+=@])"  # LibreOffice ignores NUL.
_LETTER, _DIGIT = r"[A-Za-z$\x{A2}-\x{FF00}]", "0-9٠-٩۰-۹०-९"  # Such a letter may be the sign of a currency.
_NUMBER = rf"[.,]?[{_DIGIT}][{_DIGIT}.,'’٫٬\pZ]*(?:[eE][-+]?[0-9]+)?"
_BEFORE, _AFTER = rf"(?:[A-Z]{{0,3}}\p{{Sc}}|{_LETTER}{{2,3}}\.?\pZ)", rf"\pZ?(?:%|{_LETTER}{{1,3}}\.?)"
_HARMLESS = rf"^\pZ*(?:[-+]+|[-+]\pZ?{_BEFORE}?\pZ?{_NUMBER}(?:{_AFTER})?)[\s\pZ]*$"  # dashes, or any locale's number
_OPENS_FORMULA = np.isin(np.arange(256), list(b"-+=@\0\t\n\f\r \xc2\xe1\xe2\xe3"))  # by its first byte
_OPENS_GUARD = np.arange(256) == ord("'")

_SEPARATORS = ",;\t\r\n"
_PADDING = r'[ "\x00]*'
_EXPRESSION = (
    # `=>` and a rule of equals signs are syntax errors. At the end of a cell, a formula continues in the next cell.
    rf"{_PADDING}(?:=+[^=>\r\n]|==?$)"
    # A sign may be a bullet or end a price (`20,- Euro`), so it needs a function call, a DDE link or arithmetic.
    r'|["\x00]*[-+@](?:[^\r\n]*(?:[\w.]\(|\|[^\r\n]*!)|[\w.]+[+*]\w)'
)
_EXPRESSION_BYTES = b"=(|+*"  # Each match has one of these.
_FOLLOWS_SEPARATOR = np.isin(np.arange(256), list(b'-+=@"\0'))
_FOLLOWS_SPACE = np.isin(np.arange(256), list(b'=" \0'))
_FOLLOWS_GUARD = np.isin(np.arange(256), list(b"-+=@"))


def find_formulas(cells: arrow.Strings, delimiter: str) -> NDArray[np.bool_]:
    """Return which of `cells` `guard_formulas` would change."""
    return _find_leading_formulas(cells) | _find_embedded_formulas(cells, delimiter)


def guard_formulas(cells: arrow.Strings, delimiter: str) -> tuple[arrow.Strings, NDArray[np.bool_]]:
    """Return `cells` with an apostrophe before each formula, for a file with `delimiter`, and which ones changed."""
    is_leading, is_embedded = _find_leading_formulas(cells), _find_embedded_formulas(cells, delimiter)
    if is_embedded.any():
        pattern = f"([{_get_separators(delimiter)}]{_PADDING})([-+=@])"
        guarded_cells = compute.replace_substring_regex(_filter_cells(cells, is_embedded), pattern, r"\1'\2")
        cells = _replace_cells(cells, is_embedded, guarded_cells)
    if is_leading.any():
        cells = _replace_cells(cells, is_leading, arrow.joined("'", _filter_cells(cells, is_leading)))
    return cells, is_leading | is_embedded


def remove_guards(cells: arrow.Strings, delimiter: str) -> arrow.Strings:
    """Reverse `guard_formulas`. An apostrophe that guards no formula is part of the text."""
    data, offsets = arrow.to_buffer(cells)
    indices = arrow.places_of(data, b"'")
    is_candidate = _mark_cells(offsets, indices[_FOLLOWS_GUARD.take(data.take(indices + 1, mode="clip"))])
    pattern = f"([{_get_separators(delimiter)}]{_PADDING})'([-+=@])"
    if (is_guarded := _match_candidates(cells, is_candidate, pattern)).any():
        originals = compute.replace_substring_regex(_filter_cells(cells, is_guarded), pattern, r"\1\2")
        is_guarded[is_guarded] = is_formula = _find_embedded_formulas(originals, delimiter)
        cells = _replace_cells(cells, is_guarded, _filter_cells(originals, is_formula))
    if (is_guarded := _opening_with(cells, _OPENS_GUARD)).any():
        originals = compute.utf8_slice_codeunits(_filter_cells(cells, is_guarded), 1)
        is_guarded[is_guarded] = is_formula = _find_leading_formulas(originals)
        cells = _replace_cells(cells, is_guarded, _filter_cells(originals, is_formula))
    return cells


def remove_header_guards(header: Sequence[str], delimiter: str) -> list[str]:
    return remove_guards(arrow.from_strings(header), delimiter).to_pylist()  # type: ignore[no-any-return]


def _find_leading_formulas(cells: arrow.Strings) -> NDArray[np.bool_]:
    is_formula = _match_candidates(cells, _opening_with(cells, _OPENS_FORMULA), _FORMULA)
    return is_formula & ~_match_candidates(cells, is_formula, _HARMLESS)


def _find_embedded_formulas(cells: arrow.Strings, delimiter: str) -> NDArray[np.bool_]:
    """The pattern is slow, so it sees only the cells that pass two searches for single bytes."""
    separators = _get_separators(delimiter)
    data, offsets = arrow.to_buffer(cells)
    indices = arrow.places_of(data, separators.encode())
    first, second = data.take(indices + 1, mode="clip"), data.take(indices + 2, mode="clip")
    may_open = _FOLLOWS_SEPARATOR.take(first) | ((first == ord(" ")) & _FOLLOWS_SPACE.take(second))
    is_candidate = _mark_cells(offsets, indices[may_open])
    data, offsets = arrow.to_buffer(_filter_cells(cells, is_candidate))
    is_candidate[is_candidate] = _mark_cells(offsets, arrow.places_of(data, _EXPRESSION_BYTES))
    return _match_candidates(cells, is_candidate, f"[{separators}](?:{_EXPRESSION})")


def _get_separators(delimiter: str) -> str:
    """Return the characters at which a cell may be split. The file's own `delimiter` is safe inside quotes."""
    return _SEPARATORS.replace(delimiter, "")


def _mark_cells(offsets: NDArray[np.integer], byte_indices: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Return which of the cells between `offsets` contain one of `byte_indices`."""
    is_marked = np.zeros(len(offsets) - 1, bool)
    is_marked[offsets.searchsorted(byte_indices.astype(offsets.dtype), "right") - 1] = True
    return is_marked


def _match_candidates(cells: arrow.Strings, is_candidate: NDArray[np.bool_], pattern: str) -> NDArray[np.bool_]:
    """Return which cells are candidates and contain a match of `pattern`."""
    is_match = is_candidate.copy()
    if is_candidate.any():
        candidates = _filter_cells(cells, is_candidate)
        is_match[is_candidate] = arrow.to_numpy(compute.match_substring_regex(candidates, pattern))
    return is_match


def _filter_cells(cells: arrow.Strings, mask: NDArray[np.bool_]) -> arrow.Strings:
    return cells.filter(arrow.from_numpy(mask))


def _replace_cells(cells: arrow.Strings, mask: NDArray[np.bool_], replacements: arrow.Strings) -> arrow.Strings:
    return compute.replace_with_mask(cells, arrow.from_numpy(mask), replacements)


def _opening_with(cells: arrow.Strings, wanted: NDArray[np.bool_]) -> NDArray[np.bool_]:
    data, offsets = arrow.to_buffer(cells)
    if not len(data):
        return np.zeros(len(cells), bool)
    return wanted.take(data.take(offsets[:-1], mode="clip")) & (offsets[:-1] < offsets[1:])
