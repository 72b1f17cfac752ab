"""Reading a table of any format, by its file's ending."""

from collections.abc import Iterator

from clx.io.files import TABLES, Note, Source, ending
from clx.io.lines import read_pieces, read_text
from clx.io.tables.delimited import DELIMITERS, read_delimited
from clx.io.tables.frames import Frame
from clx.io.tables.headers import MatchHeader
from clx.io.tables.json_rows import json_lines_rows, json_rows
from clx.io.tables.rows import Rows, arrow_rows


def read_table(
    source: Source, encoding: str, match_header: MatchHeader, note: Note, sheet_name: str | None = None
) -> Iterator[Rows]:
    """Raises NoHeaderError if the format has a header, and no line near the top matches."""
    if isinstance(source, Frame):
        return source.rows()
    match TABLES[ending(source)]:  # The libraries for workbooks and Parquet are imported only for such a file.
        case "CSV" | "TSV":
            lines = read_text(source, encoding, quoting=True)
            return read_delimited(source, lines, DELIMITERS[ending(source)], match_header, note)
        case "JSON Lines":
            return json_lines_rows(source, read_text(source, encoding), match_header, note)
        case "Excel workbook":
            from clx.io.workbooks.reading import read_workbook

            return read_workbook(source, match_header, note, sheet_name)
        case "Parquet":
            from clx.io.tables.parquet import parquet_tables

            return arrow_rows(parquet_tables(source))
    return json_rows(source, read_pieces(source, encoding), match_header, note)
