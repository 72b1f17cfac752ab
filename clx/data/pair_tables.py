"""Pairs from tables whose columns are headed by language codes or names."""

import re
from collections.abc import Iterator, Mapping
from statistics import fmean

from clx.data.memory import AlignedTexts
from clx.errors import ClxError
from clx.io.files import Note, Source
from clx.io.tables.cells import NoColumnError, as_text, column_key, list_columns
from clx.io.tables.headers import Cells, Match, NoHeaderError
from clx.io.tables.readers import read_table
from clx.io.tables.rows import ObjectRows, Rows
from clx.language_names import parse_language_name
from clx.languages import parse_tag, split_tag

# Each of these is the code of some language, but a file's ending or a column's name means something else by it.
_NOT_LANGUAGES = {"txt", "xml", "ids", "log", "bak", "doc", "zip", "mo", "pot", "tar", "xls", "tmp", "out", "dev"}
_NOT_LANGUAGES |= {"src", "tgt", "trg", "ref", "tag", "url", "eml", "msg", "pst", "ost", "olm"}
_WORDS = re.compile(r"(?:[^\W\d_][^\W\d_A-Z]*(?:[-' ]|$))+")  # with no digit, and no capital inside
_AMBIGUOUS_CODE = re.compile("[A-Z][a-z]|[A-Za-z][a-z]{2}")
_MAX_MEAN_SYNONYMS = 10


def named_language(name: str) -> str | None:
    return None if name.strip().lower() in _NOT_LANGUAGES else parse_tag(name)


def parse_column_language(header: str) -> str | None:
    """Return the language tag of a column `header` that is a language's code or name."""
    return named_language(header) or parse_language_name(header)


def table_columns(path: Source, encoding: str, note: Note) -> Iterator[AlignedTexts]:
    languages: dict[str, str | None] = {}
    names: dict[str, None] = {}
    try:
        table = read_table(path, encoding, _match_header, note)
    except NoHeaderError as error:
        raise _no_languages(path, error.columns, error.advice) from None

    for rows in table:
        columns = []
        block_texts = _texts(rows)
        for name, texts in block_texts.items():
            if name not in languages and any(texts):  # A column is judged by the first block in which it has text.
                language = parse_column_language(name)
                languages[name] = None if _holds_identifiers(name, block_texts) else language
                if language and not named_language(name) and len(split_tag(language)[0]) == 3:
                    note(f"read the column {name!r} of {path} as the language {language}.")  # It may be a coincidence.
            if language := languages.get(name):
                columns.append((language, texts))
            names[name] = None
        yield columns
    for name in names:
        if name.strip() and not languages.get(name, parse_column_language(name)):
            note(f"skipped the column {name!r} of {path}, which is not a language.")
    if names and sum(bool(languages.get(name, parse_column_language(name))) for name in names) < 2:
        raise _no_languages(path, list(names))


def _no_languages(path: Source, columns: Cells, advice: str = "") -> ClxError:
    return NoColumnError(
        f"{path} needs two columns headed by language codes or names, such as en and German. "
        f"It has {list_columns(columns)}.{advice}"
    )


def _texts(rows: Rows) -> dict[str, list[str]]:
    """Each column's cells as text. Hugging Face keeps the languages under the key `translation`."""
    inner = rows.cells("translation") if "translation" in rows.names else []
    if any(isinstance(cell, dict) for cell in inner):
        objects = [cell if isinstance(cell, dict) else row for cell, row in zip(inner, rows.as_objects(), strict=True)]
        rows = ObjectRows(rows.numbers, [{key: row[key] for key in row if key != "translation"} for row in objects])
    return {name: list(map(as_text, rows.cells(name))) if parse_column_language(name) else [] for name in rows.names}


def _match_header(cells: Cells) -> Match:
    """Short words, as in the rows `Yes,Ja` and `air,cai`, may be language codes too, so they make no match LIKELY."""
    headers = [cell.strip() for cell in cells if parse_column_language(cell)]
    if len(headers) < 2:
        return Match.NO
    unambiguous_headers = {header for header in headers if not _AMBIGUOUS_CODE.fullmatch(header)}
    return Match.LIKELY if len(unambiguous_headers) > max(1, sum(map(bool, cells)) / 2) else Match.POSSIBLE


def _holds_identifiers(header: str, columns: Mapping[str, list[str]]) -> bool:
    """`id`, `no`, `cat` and `key` name languages too. Under such a header, cells of one ASCII word are identifiers.

    In a word list they are translations. Those are plain words that repeat only once for each synonym, and neither
    spell another column nor stand for its phrases.
    """
    cells = [text.strip() for text in columns[header] if text.strip()]
    key = column_key(header)
    is_ambiguous = key in ("id", "no", "cat") or len(named_language(header) or "") == 3
    if not is_ambiguous or 10 * sum(" " in text or not text.isascii() for text in cells) >= len(cells):
        return False
    if key == "key" or fmean(map(bool, map(_WORDS.fullmatch, cells))) < 0.8:
        return True
    other_columns = [texts for name, texts in columns.items() if name != header and any(texts)]
    phrases = all(fmean(len(text.split()) > 2 for text in texts) > 0.5 for texts in other_columns)
    copy_fractions = (
        fmean(map(str.__eq__, map(str.lower, columns[header]), map(str.lower, texts))) for texts in other_columns
    )
    # An extra column beside two languages may list categories, unless its header would mean a unique id.
    min_rows_per_value = 2 if len(other_columns) > 1 and key not in ("id", "no") else _MAX_MEAN_SYNONYMS
    value_count = len(set(cells))
    is_categorical = value_count * min_rows_per_value <= len(cells) or value_count == 1 < len(cells)
    return phrases or is_categorical or max(copy_fractions) > 0.5
