"""Sheets that are not one plain table: stacked tables, and stray cells far from the data."""

import csv
import datetime
import io
import json

import openpyxl
import pytest
from common import workbook
from openpyxl.worksheet.table import Table

from clx.data.columns import ColumnNames
from clx.data.documents import read_documents

INVOICE, PARCEL = "Die Rechnung für März ist falsch", "Mein Paket ist nicht angekommen"
ADDED = ["predicted", "confidence", "language", "abstain_reason"]
STACKED_ROWS = [
    ["id", "text"],
    ["1", INVOICE],
    [],
    ["id", "note", "text"],
    ["2", INVOICE, PARCEL],
    ["id", "note", "text"],
    ["3", PARCEL, INVOICE],
    ["text", "id"],
    [PARCEL, "4"],
]


def read_rows(path, notes):
    """Return the rows by their numbers."""
    blocks = read_documents(path, ColumnNames([["text"]], [], []), "utf-8", notes.append)
    return {
        number: row for block in blocks for number, row in zip(block.rows.numbers, block.rows.as_objects(), strict=True)
    }


def serialize_csv(rows):
    csv.writer(file := io.StringIO()).writerows(rows)
    return file.getvalue()


def serialize_workbook(book):
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_stacked_tables_are_read_under_each_header(write):
    notes = []
    path = write("a.xlsx", workbook(STACKED_ROWS))
    assert read_rows(path, notes) == {
        2: {"id": "1", "text": INVOICE},
        5: {"id": "2", "note": INVOICE, "text": PARCEL},
        7: {"id": "3", "note": PARCEL, "text": INVOICE},
        9: {"id": "4", "text": PARCEL},
    }
    assert notes == [
        f"Empty rows of {path} skipped: 1.",
        f"Headers of further tables in {path}: row 4, 6, 8.",
    ]


def test_a_row_that_could_be_a_header_or_data_gives_a_warning(write):
    notes = []
    rows = [["kind", "text"], ["text", INVOICE], [], ["text", "owner"], [PARCEL, "Ann"]]
    assert list(read_rows(write("a.xlsx", workbook(rows)), notes)) == [2, 4, 5]
    assert "may have the header of another table in row 4, which" in notes[-1]


def test_stacked_tables_give_the_same_output_as_csv(command, sample_folder, write, tmp_path):
    command("predict", sample_folder, write("a.xlsx", workbook(STACKED_ROWS)), "-o", "from_xlsx.csv")
    command("predict", sample_folder, write("a.csv", serialize_csv(STACKED_ROWS)), "-o", "from_csv.csv")
    assert (tmp_path / "from_xlsx.csv").read_bytes() == (tmp_path / "from_csv.csv").read_bytes()


def test_stacked_tables_are_read_from_csv_with_padded_rows(write):
    path = write("a.csv", serialize_csv([*row, "", "", ""][:3] for row in STACKED_ROWS))
    assert [row["text"] for row in read_rows(path, []).values()] == [INVOICE, "", PARCEL, INVOICE, PARCEL]


@pytest.mark.parametrize("name", ["a.xlsx", "a.csv"])
@pytest.mark.parametrize("first_header", [["id", "text", "owner", "team"], ["ID ", "TEXT ", "OWNER ", "TEAM "]])
@pytest.mark.parametrize("second_header", [["id", "note", "text", "day"], ["Id", "Note", "Text", "Day"]])
def test_header_with_two_known_names_is_found_after_empty_row(write, name, first_header, second_header):
    rows = [first_header, ["1", INVOICE, "Ann", "A"], [], second_header, ["2", "urgent", PARCEL, "Monday"]]
    path = write(name, workbook(rows) if name == "a.xlsx" else serialize_csv(rows))
    blocks = read_documents(path, ColumnNames([["text"]], [], []), "utf-8")
    assert [text for block in blocks for text in block.texts] == [INVOICE, PARCEL]


def test_data_row_with_column_names_is_not_a_header(write):
    rows = [["type", "email", "text"], ["email", "", "text"], ["text", "Where is it", "type"], ["chat", 0, "Hello"]]
    assert [list(row.values()) for row in read_rows(write("a.xlsx", workbook(rows)), []).values()] == rows[1:]


def test_empty_row_of_single_column_is_an_empty_text(write):
    path = write("a.xlsx", workbook([["text"], ["a"], [], ["b"]]))
    assert read_rows(path, []) == {2: {"text": "a"}, 3: {"text": ""}, 4: {"text": "b"}}


def test_copy_extends_each_stacked_table(command, sample_folder, write, tmp_path):
    book = openpyxl.Workbook()
    for row in [["id", "text", "language"], [1, INVOICE, "de"], [], ["language", "id", "text"], ["de", 2, PARCEL]]:
        book.active.append(row)
    book.active.add_table(Table(displayName="May", ref="A1:C2"))
    book.active.add_table(Table(displayName="June", ref="A4:C5"))
    command("predict", sample_folder, write("a.xlsx", serialize_workbook(book)), "-o", "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [cell.value for cell in sheet["D"]] == ["predicted", "billing", None, "predicted", "shipping"]
    assert [cell.value for cell in sheet[4]] == sheet.tables["June"].column_names
    assert sheet.tables["June"].column_names == ["input_language", "id", "text", *ADDED]
    assert [table.ref for table in sheet.tables.values()] == ["A1:G2", "A4:G5"]


@pytest.mark.parametrize("address", ["XFD1048576", "AB1048576", "WWW1800", "H1048576"])
def test_far_cell_adds_one_row_and_one_column(command, sample_folder, write, tmp_path, address):
    book = openpyxl.Workbook()
    sheet = book.active
    day = datetime.date(2026, 5, 4)
    for row in [["Tickets of May"], [], ["zip", "text", "day"], [1067, INVOICE, day], [], ["#N/A", PARCEL]]:
        sheet.append([None, *row])
    sheet["B4"].number_format = sheet["A4"].number_format = sheet["B5"].number_format = "00000"
    sheet.merge_cells("D4:D6")
    sheet[address] = "stray"
    path, notes, stray_row = write("a.xlsx", serialize_workbook(book)), [], sheet[address].row
    assert read_rows(path, notes) == {
        4: {"zip": "01067", "text": INVOICE, "day": day, "": ""},
        6: {"zip": "#N/A", "text": PARCEL, "day": day, "": ""},
        stray_row: {"zip": "", "text": "", "day": "", "": "stray"},
    }
    assert notes[-1] == f"Empty rows of {path} skipped: {stray_row - 6:,}."
    command("predict", sample_folder, path, "-o", "out.xlsx")
    copy = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    column = {"AB1048576": "AC", "H1048576": "I"}.get(address, "E")
    assert [copy[f"{column}{row}"].value for row in (3, 4, 6)] == ["predicted", "billing", "shipping"]
    assert copy[address].value == "stray"


@pytest.mark.parametrize("sheet_index", [0, 1])
def test_far_cell_in_another_sheet_is_ignored(command, sample_folder, write, sheet_index):
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"] = "text", INVOICE
    notes_sheet = book.create_sheet("Notes", sheet_index)
    notes_sheet["A1"], notes_sheet["XFD1048576"] = "Notes", "stray"
    result = command("predict", sample_folder, write("a.xlsx", serialize_workbook(book)))
    assert json.loads(result.out)["predicted"] == "billing"
