"""Reading each row of a file as a document: a text, its labels and its language."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from clx.data.columns import USUAL_NAMES, ColumnNames, choose, no_column
from clx.data.exports.reader import PartReader
from clx.data.exports.rows import NamedRows
from clx.errors import abridged, require
from clx.io.deleted_mail import exclude_deleted_files
from clx.io.files import LONGEST_LINE, TABLES, Note, Source, display_name, ending, find_files
from clx.io.lines import Lines, peek, read_text
from clx.io.mail import COLUMNS, IN_OUTLOOKS_FORMAT, MAIL, OUTLOOK, mail_format, mail_rows
from clx.io.tables.cells import NoColumnError, plain_numbers
from clx.io.tables.delimited import DELIMITERS, read_delimited
from clx.io.tables.frames import Frame
from clx.io.tables.headers import TITLE_LINES, Cells, NoHeaderError
from clx.io.tables.json_envelopes import EnvelopeRows, list_name_prefixes
from clx.io.tables.json_rows import json_lines_rows, json_rows
from clx.io.tables.readers import read_table
from clx.io.tables.rows import ArrowRows, ObjectRows, Rows
from clx.language_names import stated_language
from clx.text import arrow
from clx.text.columns import ColumnTexts

SUFFIXES = (*TABLES, ".txt", ".ft", ".train", ".valid", ".dev", ".test")  # fastText's users name files by their split.
_FASTTEXT = re.compile(r"(?<!\S)__label__(\S+)\s*")
_QUOTED_RECORD = re.compile(r'(?:(?:(?:"[^"]*+")++|[^",;\t\n]*+)(?:[,;\t]|\r?$))++', re.MULTILINE)
_LINES_TO_SHOW_A_KEY = 1000
_MOST_LISTED = 10


class DocumentBlock(NamedTuple):
    """Some documents, with an entry for each in every field."""

    texts: Sequence[str]
    labels: list[str | list[str]]
    languages: list[str | None]
    rows: Rows
    """The rows as read, with every column."""

    def cut(self, size: int) -> Iterator["DocumentBlock"]:
        """Blocks of at most this many documents."""
        if len(self.texts) <= size:
            yield self
            return
        for first in range(0, len(self.texts), size):
            part = slice(first, first + size)
            rows = self.rows.get_slice(part)
            yield DocumentBlock(self.texts[part], self.labels[part], self.languages[part], rows)


DocumentBlocks = Iterator[DocumentBlock]


def find_documents(places: Any, where: str, skip: Note) -> Iterator[Path]:
    """The files to read. `skip` is told of each other file that a folder, a zip or a glob brought in."""
    is_named = find_files(places, where)
    for path in exclude_deleted_files(is_named, skip):
        if is_named[path] or ending(path) in SUFFIXES or mail_format(path):
            yield path
        elif ending(path) in OUTLOOK:
            skip(f"{path}, which {IN_OUTLOOKS_FORMAT}")
        else:
            skip(f"{path}, which is not a table of documents.")


def read_documents(
    source: Source, columns: ColumnNames, encoding: str, note: Note = lambda _: None, sheet_name: str | None = None
) -> DocumentBlocks:
    """One document for each row. An empty cell, or a key that a JSON object lacks, gives an empty value."""
    try:
        if isinstance(source, Frame) or ending(source) in TABLES:
            return _documents(source, columns, read_table(source, encoding, columns.match, note, sheet_name), note)
        if mail_format(source):
            return _mail_documents(source, columns, encoding, note)
        suffix, known = ending(source), ", ".join([*SUFFIXES, *MAIL])
        require(suffix not in OUTLOOK, f"{source} {IN_OUTLOOKS_FORMAT}")
        require(suffix in (*SUFFIXES, ""), f"{source}: documents are read from {known}, not {suffix}.")
        first, blocks = peek(read_text(source, encoding))
        layout = text_layout(first, columns)
        if layout == "fastText":
            return map(_fasttext, blocks)
        if layout == "JSON Lines":
            return _documents(source, columns, json_lines_rows(source, blocks, columns.match, note), note)
        if layout == "JSON":
            pieces = (lines.data for lines in blocks)
            return _documents(source, columns, json_rows(source, pieces, columns.match, note), note)
        if layout == "CSV":
            rows = read_delimited(source, blocks, DELIMITERS[".csv"], columns.match, note)
            return _documents(source, columns, rows, note)
    except NoHeaderError as error:
        raise no_column(source, columns, error.columns, error.advice) from None
    note(f"Read each line of {display_name(source)} as a text, as it has no header with {columns.text[-1][0]!r}.")
    return map(_lines, blocks)


def text_layout(lines: Sequence[str], columns: ColumnNames) -> str:
    """The format of a file whose name does not say, by its first line that is not blank."""
    first = next(filter(str.strip, lines), "")
    if re.match(r'\s*\{\s*["}]', first):
        return "JSON Lines"
    if re.match(r'\s*\[\s*\{\s*"', "".join(line[:100] for line in lines[:TITLE_LINES])):
        return "JSON"
    if choose(columns.text, _bare_cells(first)) or choose(columns.text, _bare_cells(_quoted_header(lines))):
        return "CSV"
    return "fastText" if _FASTTEXT.search(first) else "CSV" if columns.lacking(["text"]) else "plain lines"


def _quoted_header(lines: Sequence[str]) -> str:
    """The first record, if it is well quoted, without its quoted fields: those may hold line breaks."""
    record = _QUOTED_RECORD.match("\n".join(lines[:TITLE_LINES]).lstrip())
    return re.sub(r'"[^"]*\n[^"]*"(?=[,;\t]|\s*$)', "", record[0]) if record else ""


def _bare_cells(line: str) -> list[str]:
    """What the line's columns would be. A space after a comma is a sign of prose."""
    return [cell for cell in re.split("[,;\t]", line.replace('"', "")) if not cell.startswith(" ")]


def _lines(lines: Lines) -> DocumentBlock:
    texts = lines.strings()
    rows = ArrowRows(range(lines.first, lines.first + len(lines)), pa.table({"text": texts}))
    return DocumentBlock(ColumnTexts(texts), [""] * len(rows), [None] * len(rows), rows)


def _fasttext(lines: Lines) -> DocumentBlock:
    """Only a line with several labels makes the data multi-label."""
    parts = list(map(_FASTTEXT.split, lines.strings().to_pylist()))
    texts, labels = ["".join(split[::2]).strip(" \t\r") for split in parts], [split[1::2] for split in parts]
    objects = [{"labels": row, "text": text} for row, text in zip(labels, texts, strict=True)]
    rows = ObjectRows(range(lines.first, lines.first + len(lines)), objects)
    return DocumentBlock(texts, [row if len(row) > 1 else "".join(row) for row in labels], [None] * len(rows), rows)


def _mail_documents(path: Path, columns: ColumnNames, encoding: str, note: Note) -> DocumentBlocks:
    """Any header serves as a column. A message that lacks the one named for its label or language has an empty cell."""
    named = [name for part in (columns.label, columns.language) for choice in part[:1] for name in choice]
    headers = [name for name in named if name not in USUAL_NAMES]
    optional = [name for choice in (*columns.text, *columns.label, *columns.language) for name in choice]
    try:
        yield from _documents(path, columns, mail_rows(path, encoding, note, headers, optional), note)
    except NoColumnError:
        folders = " Or give a folder with a subfolder for each class." * (columns.lacking(COLUMNS)[0] == "label")
        raise no_column(path, columns, COLUMNS, f" Any header of the mail will do.{folders}") from None


def _documents(path: Source, columns: ColumnNames, blocks: Iterator[Rows], note: Note) -> DocumentBlocks:
    names: dict[str, None] = {}
    waiting = []  # until some row has shown each column
    unusable: Counter[str] = Counter()  # cells of the language column
    header: Cells = ()
    note = cache(note)  # Files that were joined would each say the same.
    reader = PartReader(path, columns, header, note)
    for rows in blocks:
        if isinstance(rows, EnvelopeRows) and not names:
            columns = columns.remove_prefixes(list_name_prefixes(rows.key_path), rows.names)
            reader = PartReader(path, columns, header, note)
        if rows.has_header and rows.header != header:
            reader.finish()
            reader = PartReader(path, columns, header := rows.header, note)
            if columns.lacking(header):
                raise no_column(path, columns, header)
        names.update(dict.fromkeys(rows.names))
        waiting.append(_plain_documents(rows, columns, unusable) or _any_documents(path, rows, reader, unusable))
        if not columns.lacking(names):
            yield from waiting
            waiting.clear()
        elif rows and rows.numbers[-1] > _LINES_TO_SHOW_A_KEY:
            break
    if names and columns.lacking(names):
        raise no_column(path, columns, list(names))
    reader.finish()
    if unusable:
        cells = abridged([repr(cell[:40]) for cell, _ in unusable.most_common()], _MOST_LISTED)
        count = f"{unusable.total():,} ({cells})"
        note(f"Language cells of {display_name(path)} read as empty, as they name no one language: {count}.")


def _plain_documents(rows: Rows, columns: ColumnNames, unusable: Counter[str]) -> DocumentBlock | None:
    """Unlabelled documents that stay in Arrow's buffers. None unless their parts are plain columns of strings."""
    text, language = (columns.only_place(part, rows.header) for part in ("text", "language"))
    if columns.label or not (rows and text) or language is None or not (found := rows.strings([*text, *language])):
        return None
    parts = found[: len(text)]
    if len(parts) > 1 and any(part.null_count for part in parts):
        return None
    texts = ColumnTexts(arrow.joined(*arrow.separated(parts, "\n")) if len(parts) > 1 else parts[0])
    if texts.sizes.max() > LONGEST_LINE:  # in bytes
        return None
    languages: list[str | None] = [None] * len(rows)
    if language:
        cells = arrow.filled(found[-1]).dictionary_encode()
        languages = _languages(cells.dictionary.to_pylist(), arrow.to_numpy(cells.indices), unusable)
    return DocumentBlock(texts, [""] * len(rows), languages, rows)


def _any_documents(path: Source, rows: Rows, reader: PartReader, unusable: Counter[str]) -> DocumentBlock:
    named = NamedRows(path, rows.names, partial(_cells, rows), rows.numbers)
    distinct: dict[str, int] = {}
    numbers = [distinct.setdefault(cell, len(distinct)) for cell in reader.languages(named)]
    languages = _languages(list(distinct), np.array(numbers, np.int64), unusable)
    return DocumentBlock(reader.texts(named), reader.labels(named), languages, rows)


def _cells(rows: Rows, name: str) -> list[Any]:
    """A number that is a whole cell keeps its spelling, as it may be a label. One inside a cell is a score or an id."""
    cells = rows.cells(name)
    if {list, dict}.isdisjoint(map(type, cells)):
        return cells
    return [plain_numbers(cell) if isinstance(cell, list | dict) else cell for cell in cells]


def _languages(cells: list[str], numbers: NDArray[np.integer], unusable: Counter[str]) -> list[str | None]:
    """The codes of `cells[numbers]`. Those that say something, but name no language, are counted in `unusable`."""
    codes = [stated_language(cell) if cell else None for cell in cells]
    for cell, code, count in zip(cells, codes, np.bincount(numbers).tolist(), strict=True):
        if not code and cell.strip().lower() not in ("", "unknown", "und"):
            unusable[cell.strip()] += count
    return np.array(codes, object)[numbers].tolist()  # type: ignore[no-any-return]
