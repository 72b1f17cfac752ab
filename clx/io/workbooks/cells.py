"""A sheet's cells as the user sees them, where the stored value would mislead."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from python_calamine import CellError

from clx.io.workbooks.loading import LoadedSheet
from clx.io.workbooks.parts import WorkbookParts, column_of, open_parts, select

_LITERAL = r'"[^"]*"|\\.|[-+/() ]'
# A number format for codes, such as `00000` or `"D-"000\-00`, after any colour or locale and before any other section.
_CODE_FORMAT = re.compile(rf"(?:\[(?:\$-[\w-]+|[A-Za-z]+\d*)\])*((?:(?:{_LITERAL})*+0){{2,}}(?:{_LITERAL})*)(?:;|$)")
_PIECE = re.compile(f"0|{_LITERAL}")


def read_displayed_rows(path: Path, sheet: LoadedSheet) -> Iterator[tuple[int, list[Any]]]:
    """Yield each row's number and cells, with errors (`#N/A`) and zero-padded codes (`01067`) as the text shown."""
    if not sheet.column_numbers:
        return
    codes, column_indices = _code_cells(path, sheet.values.name), sheet.get_column_indices()
    code = next(codes, None)
    rows: Iterator[list[Any]] = sheet.values.iter_rows(preserve_errors=True)
    for number, row in zip(sheet.row_numbers, rows, strict=False):
        if CellError in map(type, row):
            row = [cell.value if isinstance(cell, CellError) else cell for cell in row]
        while code and code[0] <= number:
            if code[0] == number and (index := column_indices.get(code[1])) is not None:
                row[index] = _padded(row[index], code[2])
            code = next(codes, None)
        yield number, row


def _code_cells(path: Path, sheet: str) -> Iterator[tuple[int, int, list[str]]]:
    """The row, column and format of each code. calamine gives no formats, so a workbook with one is read again."""
    with open_parts(path) as parts:
        if not (formats := _code_formats(parts)):
            return
        part = parts.sheet_part(sheet)[1]
        styled = f"x:row/x:c/@s[contains(' {' '.join(formats)} ', concat(' ', ., ' '))]/.."
        with parts.reading(part):
            for batch in parts.sheet(part):
                for cell in select(batch, styled):
                    yield int(cell.getparent().get("r")), column_of(cell.get("r")), formats[cell.get("s")]


def _code_formats(parts: WorkbookParts) -> dict[str, list[str]]:
    """By the number of a cell style, the texts before, between and after the digits of its format."""
    formats = {}
    for part in parts.related(parts.workbook, "styles"):
        styles = parts.tree(part)
        codes = {found.get("numFmtId"): found.get("formatCode", "") for found in select(styles, "x:numFmts/x:numFmt")}
        for number, style in enumerate(select(styles, "x:cellXfs/x:xf")):
            if found := _CODE_FORMAT.match(codes.get(style.get("numFmtId"), "")):
                texts = formats[str(number)] = [""]
                for piece in _PIECE.findall(found[1]):
                    if piece == "0":
                        texts.append("")
                    else:
                        texts[-1] += piece[1:-1] if piece[0] == '"' else piece[-1]
    return formats


def _padded(value: Any, texts: list[str]) -> Any:
    """Only a whole number from 0 up is a code. Its surplus digits stand where the first does, as in Excel."""
    if type(value) not in (int, float) or not 0 <= value < 1e15 or value % 1:
        return value
    digits = str(int(value)).zfill(len(texts) - 1)
    first = len(digits) - len(texts) + 2
    return texts[0] + "".join(map(str.__add__, [digits[:first], *digits[first:]], texts[1:]))
