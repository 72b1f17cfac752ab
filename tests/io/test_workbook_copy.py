import datetime
import gzip
import re
from io import BytesIO
from zipfile import ZIP_DEFLATED, ZipFile

import openpyxl
import pytest
import xlsxwriter
from lxml import etree
from PIL import Image
from python_calamine import CalamineWorkbook

from clx.errors import ClxError
from clx.io.workbooks.cells import read_displayed_rows
from clx.io.workbooks.copy import copy_workbook
from clx.io.workbooks.loading import load_sheet

SHEET, TABLE = "xl/worksheets/sheet1.xml", "xl/tables/table1.xml"
MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
DATA = [["text", "language"], ["Rechnung", "de"], ["colis", "fr"]]
NAMES, ANSWERS = ["predicted", "language"], [(2, ["billing", 0.5]), (3, ["shipping", None])]
RENAMED = {"language": "input_language"}
WHOLE = [
    ["text", "input_language", "predicted", "language"],
    ["Rechnung", "de", "billing", 0.5],
    ["colis", "fr", "shipping", ""],
]


@pytest.fixture
def make(tmp_path):
    """Write `data` with XlsxWriter, whose files are modelled on Excel's, after `more` has had the book and sheet."""

    def make(more=lambda book, page: None, data=DATA, top=0, name="in.xlsx"):
        with xlsxwriter.Workbook(tmp_path / name) as book:
            page = book.add_worksheet("Data")
            for number, row in enumerate(data, top):
                page.write_row(number, 0, row)
            more(book, page)
        return tmp_path / name

    return make


def copy(path, rows=ANSWERS, names=NAMES, renamed=RENAMED, header=1, macros=False, notes=None, sheet="Data"):
    told = []
    copy_workbook(path, sheet, [header], names, renamed, iter(rows), out := BytesIO(), macros, told.append)
    assert len(told) == (notes is not None)
    assert all(notes in message for message in told)
    return out


def parts(file):
    with ZipFile(file) as archive:
        return {name: archive.read(name).decode("latin-1") for name in archive.namelist()}


def repack(path, members):
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content.encode("latin-1"))
    return path


def patch(path, part, old, new):
    members = parts(path)
    members[part], count = re.subn(old, new, members[part])
    assert count
    return repack(path, members)


def find(file, part, tag):
    return list(etree.fromstring(parts(file)[part].encode("latin-1")).iter(f"{{*}}{tag}"))


def values(file):
    """What calamine reads, once the order of rows and cells, and the dimension, are found to be as Excel demands."""
    rows = find(file, SHEET, "row")
    numbers = [int(row.get("r")) for row in rows]
    cells = [openpyxl.utils.coordinate_to_tuple(cell.get("r")) for cell in find(file, SHEET, "c")]
    assert numbers == sorted(set(numbers))
    assert cells == sorted(set(cells))
    assert not any(row.get("spans") for row in rows)
    for dimension in find(file, SHEET, "dimension"):
        left, top, right, bottom = openpyxl.utils.range_boundaries(dimension.get("ref"))
        assert all(top <= row <= bottom and left <= column <= right for row, column in cells)
    file.seek(0)
    sheet = CalamineWorkbook.from_filelike(file).get_sheet_by_index(0, load_merged_cells=False)
    return sheet.to_python(skip_empty_area=False)


def add_table(page, area="A1:B3", names=DATA[0], **options):
    columns = [name if isinstance(name, dict) else {"header": name} for name in names]
    page.add_table(area, {"name": "Tickets", "columns": columns, **options})


def test_everything_of_the_users_comes_back(make):
    def more(book, page):
        page.write_row("C1", ["zip", "share", "when", "sum", "error", "link"], book.add_format({"bold": True}))
        page.write("B1", "language", book.add_format({"italic": True}))
        page.write("C2", 1067, book.add_format({"num_format": "00000"}))
        page.write("D2", 0.15, book.add_format({"num_format": "0%"}))
        page.write("E2", datetime.time(5, 6), book.add_format({"num_format": "h:mm"}))
        page.write_formula("F2", "=C2*2", None, 2134)
        page.write_formula("G2", "=NA()", None, "#N/A")
        page.write_url("H2", "https://example.com/1")
        page.write_comment("A2", "Größe")
        page.merge_range("C3:D3", "merged", book.add_format())
        page.set_column("A:A", 40)
        Image.new("RGB", (2, 2)).save(picture := BytesIO(), "png")
        page.insert_image("A6", "dot.png", {"image_data": picture})
        chart = book.add_chart({"type": "bar"})
        chart.add_series({"values": "=Data!$C$2:$C$3"})
        page.insert_chart("A9", chart)
        book.add_worksheet("Other").write("A1", "[language]")

    out = copy(path := make(more))
    before, after = parts(path), parts(out)
    assert list(after) == list(before)
    assert [name for name in before if before[name] != after[name]] == [SHEET]
    assert after[SHEET].partition("</sheetData>")[2] == before[SHEET].partition("</sheetData>")[2]
    for cached in (False, True):
        old, new = (openpyxl.load_workbook(file, data_only=cached)["Data"] for file in (path, out))
        for cell in (cell for row in old["A2:H3"] for cell in row):
            same = new[cell.coordinate]
            assert (same.value, same.data_type, same.style_id) == (cell.value, cell.data_type, cell.style_id)
    assert [new[at].value for at in ("B1", "C2", "F2", "G2")] == ["input_language", 1067, 2134, "#N/A"]
    assert (new["B1"].font.i, new["B1"].font.b, new["I1"].font.b, new["J1"].font.b) == (True, False, True, True)
    assert new.column_dimensions["A"].width == old.column_dimensions["A"].width > 40
    assert [row[8:] for row in values(out)] == [row[2:] for row in WHOLE]


def test_new_text_is_read_back_as_the_same_text(make):
    texts = ["=1+1", "007", " a ", "<r>&amp;</r>", "a\r\nb\tc", "\0\v", "_x0041_", "_x005F_x0041_", "_x0041\1", "猫😀"]
    out = copy(make(), [(2, texts), (3, [float("nan"), float("inf"), "", 3, 1e-30])], texts)
    header, first, second = (row[2:] for row in values(out))
    assert header == first == texts
    assert second[:5] == ["", "", "", 3, 1e-30]
    assert {cell.data_type for cell in openpyxl.load_workbook(out)["Data"][2]} == {"s"}


def test_answers_stay_with_their_rows_in_a_long_sheet_with_gaps(make):
    numbers = [number for number in range(4, 5000) if number % 7]
    data = [["text"], *([f"t{number}"] if number % 7 else [] for number in range(4, 5000))]
    listed = [number for number in range(4, 7500) if number % 5]
    out = copy(make(data=data, top=2), [(number, [number]) for number in listed], ["n"], header=3)
    expected = [["", ""] for _ in range(listed[-1])]
    expected[2] = ["text", "n"]
    for number in numbers:
        expected[number - 1][0] = f"t{number}"
    for number in listed:
        expected[number - 1][1] = number
    assert values(out) == expected


def prefixed(members):
    for name in (SHEET, TABLE, "xl/workbook.xml", "xl/sharedStrings.xml"):
        members[name] = re.sub(r"<(/?)(?=\w)", r"<\1x:", members[name]).replace("xmlns=", "xmlns:x=")


def without_addresses(members):
    members[SHEET] = re.sub(r' r="\w+"|<dimension[^>]*>', "", members[SHEET])


def without_row_numbers(members):
    members[SHEET] = re.sub(r' r="\d+"', "", members[SHEET])


def absolute_targets(members):
    for name in ("xl/_rels/workbook.xml.rels", "xl/worksheets/_rels/sheet1.xml.rels"):
        members[name] = re.sub(r'Target="(\.\./)?', 'Target="/xl/', members[name])


def strict(members):
    for name, content in members.items():
        content = content.replace(MAIN, "http://purl.oclc.org/ooxml/spreadsheetml/main")
        members[name] = content.replace(LINKS, "http://purl.oclc.org/ooxml/officeDocument/relationships")


def indented(members):
    members[SHEET] = re.sub("(?=<(row|c|/row|/sheetData)[ >])", "\n  <!-- a -->", members[SHEET])


def inline_runs(members):
    runs = '<c r="B1" t="inlineStr"><is><r><t>lang</t></r><r><t>uage</t></r><rPh sb="0" eb="1"><t>x</t></rPh></is></c>'
    members[SHEET] = re.sub('<c r="B1".*?</c>', runs, members[SHEET])


def extended_rows(members):
    members[SHEET] = members[SHEET].replace("</row>", "<extLst/></row>")


def in_utf16(members):
    members[SHEET] = members[SHEET].replace("UTF-8", "UTF-16").encode("utf-16").decode("latin-1")


DIALECTS = [prefixed, without_addresses, without_row_numbers, absolute_targets, strict, indented, inline_runs]


@pytest.mark.parametrize("dialect", [*DIALECTS, extended_rows, in_utf16])
def test_each_writers_xml_is_understood(make, dialect):
    members = parts(path := make(lambda _, page: add_table(page)))
    dialect(members)
    out = copy(repack(path, members))
    assert values(out) == WHOLE
    assert [column.get("name") for column in find(out, TABLE, "tableColumn")] == WHOLE[0]
    for part in (SHEET, TABLE):
        assert len({(etree.QName(found).namespace, found.prefix) for found in find(out, part, "*")}) == 1
    assert all(extension.getnext() is None for extension in find(out, SHEET, "extLst"))


def test_a_compressed_workbook_from_openpyxl_with_the_data_on_its_second_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["language"])
    page = book.create_sheet("Q&A")
    for row in DATA:
        page.append([None, *row])
    book.save(packed := BytesIO())
    (path := tmp_path / "in.xlsx.gz").write_bytes(gzip.compress(packed.getvalue()))
    first, second = openpyxl.load_workbook(copy(path, sheet="Q&A"))
    assert list(first.values) == [("language",)]
    assert [[cell or "" for cell in row[1:]] for row in second.values] == WHOLE


def test_cells_that_are_only_formatted_do_not_push_the_columns_away(make):
    def more(book, page):
        dated = book.add_format({"num_format": "yyyy"})
        for address in ("C1", "XFD1", "D2", "E2", "XFD2", "D3"):
            page.write_blank(address, None, dated)

    out = copy(make(more))
    assert values(out) == WHOLE
    page = openpyxl.load_workbook(out)["Data"]
    assert [page[at].number_format for at in ("D2", "E2", "XFD2", "D3")] == ["General", "yyyy", "yyyy", "yyyy"]


@pytest.mark.parametrize(
    ("more", "column"),
    [
        (lambda _, page: page.write("E1", "a title"), 6),
        (lambda _, page: page.write("E9", 0), 6),
        (lambda _, page: page.write_formula("E9", "=1", None, ""), 6),
        (lambda book, page: page.merge_range("A1:XFD1", "a title", book.add_format()), 3),
        (lambda book, page: page.merge_range("B4:E4", "wide", book.add_format()), 6),
        (lambda book, page: [page.merge_range(at, "", book.add_format()) for at in ("G3:H3", "D4:E4", "K3:L3")], 9),
        (lambda _, page: [page.write("E1", "a title"), add_table(page, "A2:B4")], 3),
        (lambda _, page: page.add_table("D8:E9", {"header_row": False}), 6),
    ],
)
def test_the_columns_go_clear_of_values_merges_and_tables(make, more, column):
    rows = values(copy(make(more, top=1), [(3, ["billing", 0.5])], header=2))
    assert [row[column - 1 : column + 1] for row in rows[1:3]] == [NAMES, ["billing", 0.5]]


@pytest.mark.parametrize(
    ("area", "width", "hidden", "expected"),
    [
        ("B:XFD", 9, True, [(2, 2, True), (3, 3, False), (4, 4, False), (5, 16384, True)]),
        ("D:D", 0, False, [(3, 3, False), (4, 4, False)]),
        ("A:F", 30, False, [(1, 6, False)]),
    ],
)
def test_the_new_columns_can_be_seen(make, area, width, hidden, expected):
    out = copy(make(lambda _, page: page.set_column(area, width, None, {"hidden": hidden})))
    columns = openpyxl.load_workbook(out)["Data"].column_dimensions.values()
    assert [(column.min, column.max, column.hidden) for column in columns] == expected
    assert all(column.width > 8 for column in columns)
    assert values(out) == WHOLE


def test_a_filter_grows_with_its_name_and_its_sort_order(make):
    path = make(lambda book, page: [page.autofilter("A1:B3"), book.add_worksheet("Other").autofilter("A1:B3")])
    order = '<sortState ref="A2:B3"><sortCondition ref="A2:A3"/></sortState>'
    out = copy(patch(path, SHEET, "(<autoFilter[^>]*>)", rf"\1{order}"))
    ranges = [find(out, SHEET, tag)[0].get("ref") for tag in ("autoFilter", "sortState", "sortCondition")]
    assert ranges == ["A1:D3", "A2:D3", "A2:A3"]
    names = [name.text for name in find(out, "xl/workbook.xml", "definedName")]
    assert names == ["Data!$A$1:$D$3", "Other!$A$1:$B$3"]


def test_a_filter_that_is_wider_than_the_data_stays_so(make):
    out = copy(make(lambda _, page: page.autofilter("A1:Z1000")))
    assert openpyxl.load_workbook(out)["Data"].auto_filter.ref == "A1:Z1000"
    assert values(out) == WHOLE


def test_a_table_takes_in_the_new_columns_and_the_data_between(make):
    def more(_, page):
        add_table(page, "A1:B4", [{"header": "text", "total_string": "Total"}, "language"], total_row=True)
        page.write_column("C1", ["two\nlines", 1, 2])

    out = copy(make(more), [*ANSWERS, (4, ["billing", 0.1])])
    table = openpyxl.load_workbook(out)["Data"].tables["Tickets"]
    assert (table.ref, table.autoFilter.ref) == ("A1:E4", "A1:E3")
    assert [column.id for column in table.tableColumns] == [1, 2, 3, 4, 5]
    assert table.column_names == ["text", "input_language", "two\nlines", *NAMES]
    assert find(out, TABLE, "tableColumns")[0].get("count") == "5"
    assert values(out)[3] == ["Total", "", "", "", ""]


@pytest.mark.parametrize(
    ("more", "names"),
    [
        (lambda page: page.write("D2", "a side note"), NAMES),
        (lambda page: page.write_formula("C1", '="a"', None, "a"), NAMES),
        (lambda page: page.add_table("C1:C3"), NAMES),
        (lambda page: None, ["TEXT", "language"]),
        (lambda page: None, ["x" * 256, "language"]),
    ],
)
def test_a_table_that_cannot_grow_is_left_valid_and_the_user_is_told(make, more, names):
    out = copy(make(lambda _, page: [add_table(page), more(page)]), names=names, notes="table 'Tickets'")
    table = openpyxl.load_workbook(out)["Data"].tables["Tickets"]
    assert (table.ref, table.column_names) == ("A1:B3", ["text", "input_language"])
    assert values(out)[1][-2:] == ["billing", 0.5]


def test_a_filter_does_not_swallow_side_notes(make):
    out = copy(make(lambda _, page: [page.autofilter("A1:B3"), page.write("D2", "a note")]), notes="filter")
    assert openpyxl.load_workbook(out)["Data"].auto_filter.ref == "A1:B3"


def test_formulas_follow_a_renamed_column_of_a_table(make):
    formulas = [
        "COUNTA(Tickets[@@])+COUNTA(tickets[[#Data],[text]:[@@]])",
        "LEN(Tickets[[#This Row],@@])",
        '"Tickets[language]"&"""["&INDEX(Tickets[@@],1)',
        "COUNTA(OldTickets[language],[1]!Tickets[language],Tickets[language2],'a\"b'!A1,Tickets[@@])",
    ]

    def more(book, page):
        computed = {"header": "size", "formula": "=LEN(Tickets[[#This Row],[language]])"}
        counted = {"header": "language", "total_function": "count"}
        add_table(page, "A1:C4", ["text", counted, computed], total_row=True)
        other = book.add_worksheet("Other")
        other.add_table("C1:C3", {"name": "OldTickets", "columns": [counted], "total_row": True})
        for number, formula in enumerate(formulas):
            other.write_formula(number, 0, formula.replace("@@", "LANGUAGE"), None, 7)
        book.define_name("Languages", "=Tickets[language]")

    out = copy(make(more))
    data, other = book = openpyxl.load_workbook(out)
    assert [cell.value for cell in other["A"]] == ["=" + text.replace("@@", "input_language") for text in formulas]
    assert (data["B4"].value, other["C3"].value) == ("=SUBTOTAL(103,[input_language])", "=SUBTOTAL(103,[language])")
    stored = data.tables["Tickets"].tableColumns[2].calculatedColumnFormula.attr_text
    assert data["C2"].value == f"={stored}" == "=LEN(Tickets[[#This Row],[input_language]])"
    assert book.defined_names["Languages"].attr_text == "Tickets[input_language]"
    assert openpyxl.load_workbook(out, data_only=True)["Other"]["A1"].value == 7


def link(path, listing, kind, target):
    entry = f'<Relationship Id="added" Type="{LINKS}/{kind}" Target="{target}"/>'
    members = parts(path)
    empty = '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships"></Relationships>'
    members[listing] = members.get(listing, empty).replace("</Rel", f"{entry}</Rel")
    return members


def test_a_table_that_a_query_fills_gains_unbound_columns(make):
    path = patch(make(lambda _, page: add_table(page)), TABLE, "<table ", '<table tableType="queryTable" ')
    fields = "".join(f'<queryTableField id="{number}" tableColumnId="{number}"/>' for number in (1, 2))
    refresh = f'<queryTableRefresh nextId="7"><queryTableFields count="2">{fields}</queryTableFields>'
    members = link(path, "xl/tables/_rels/table1.xml.rels", "queryTable", "../query.xml")
    members["xl/query.xml"] = f'<queryTable xmlns="{MAIN}">{refresh}</queryTableRefresh></queryTable>'
    out = copy(repack(path, members))
    [refresh] = find(out, "xl/query.xml", "queryTableRefresh")
    assert (refresh.attrib, refresh[0].attrib) == ({"nextId": "9", "unboundColumnsRight": "2"}, {"count": "4"})
    assert refresh[0][3].attrib == {"id": "8", "dataBound": "0", "tableColumnId": "4"}
    last = find(out, TABLE, "tableColumn")[3]
    assert last.attrib == {"id": "4", "name": "language", "uniqueName": "4", "queryTableFieldId": "8"}


def test_a_header_that_was_a_formula_leaves_no_stale_list_of_formulas(make):
    path = make(lambda _, page: page.write_formula("B1", '="language"', None, "language"))
    members = link(path, "xl/_rels/workbook.xml.rels", "calcChain", "calcChain.xml")
    members["xl/calcChain.xml"] = f'<calcChain xmlns="{MAIN}"><c r="B1" i="1"/></calcChain>'
    out = copy(repack(path, members))
    assert values(out) == WHOLE
    assert not any("calcChain" in name + content for name, content in parts(out).items())


def test_headers_with_the_same_text_get_different_names(make):
    out = copy(make(data=[["language", "language"]]), [])
    assert values(out) == [["input_language", "input_language_2", *NAMES]]


def test_macros_are_kept_only_in_an_xlsm(make):
    def more(book, _):
        book.add_signed_vba_project(BytesIO(b"code"), BytesIO(b"signature"), True, True)

    def content_types(file):
        return {entry.get("ContentType") for entry in find(file, "[Content_Types].xml", "*")}

    plain, enabled = make(), make(more, name="in.xlsm")
    kept = parts(copy(enabled, macros=True))
    assert kept == parts(enabled) | {SHEET: kept[SHEET]}
    stripped = copy(enabled, notes="macros")
    assert parts(stripped).keys() == parts(plain).keys()
    assert content_types(stripped) == content_types(plain)
    assert not any("vbaProject" in content for content in parts(stripped).values())
    promoted = copy(plain, macros=True)
    assert content_types(promoted) - content_types(plain) == {"application/vnd.ms-excel.sheet.macroEnabled.main+xml"}
    assert values(stripped) == values(promoted) == WHOLE


def test_excel_4_macro_sheets_need_an_xlsm(make):
    path = repack(make(), link(make(), "xl/_rels/workbook.xml.rels", "xlMacrosheet", "macrosheets/sheet1.xml"))
    assert values(copy(path, macros=True)) == WHOLE
    with pytest.raises(ClxError, match=r"Write \.xlsm instead"):
        copy(path)


@pytest.mark.parametrize(
    ("part", "old", "new", "message"),
    [
        (SHEET, "</sheetData>.*", "", r"damaged.*sheet1\.xml"),
        (SHEET, '<row r="3"', '<row r="2"', "out of order"),
        (SHEET, '<row r="3"', '<row r="x"', r"damaged.*sheet1\.xml"),
        (SHEET, 'r="B3"', 'r="3B"', "not a column"),
        (SHEET, '<row r="1".*?</row>', "", "'row 1' is missing"),
        (
            SHEET,
            "</sheetData>",
            r'\g<0><mergeCells><mergeCell ref="B4:XFC4"/></mergeCells>',
            "XFC, which leaves no room",
        ),
        (SHEET, '(<c r="A1"[^>]*>)', r'\1<f t="array" ref="A1:B3">X</f>', "formula that fills other cells"),
        (TABLE, 'ref="A1:B3"', 'ref="A1:C3"', r"table1\.xml.*do not fit"),
        ("xl/workbook.xml", '"Data"', '"Other"', "has no sheet 'Data'"),
        ("xl/_rels/workbook.xml.rels", "sheet1", "gone", r"gone\.xml' is missing"),
    ],
)
def test_refusals_give_the_cause(make, part, old, new, message):
    with pytest.raises(ClxError, match=message):
        copy(patch(make(lambda _, page: add_table(page)), part, old, new))


def test_a_text_too_long_for_a_cell_and_a_file_that_is_no_zip_are_refused(make):
    with pytest.raises(ClxError, match="Row 2 has a text too long"):
        copy(path := make(), [(2, ["x" * 32_768, None])])
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(ClxError, match="cut short"):
        copy(path)


def test_no_other_file_is_read_through_an_entity(make, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("secret")
    path = patch(make(), SHEET, "<worksheet", f'<!DOCTYPE a [<!ENTITY e SYSTEM "{secret.as_uri()}">]><worksheet')
    with pytest.raises(ClxError, match="damaged"):
        copy(patch(path, SHEET, "<v>3</v>", "<v>&e;</v>"))


def shown(path):
    return [row for _, row in read_displayed_rows(path, load_sheet(path, CalamineWorkbook.from_path(path), "Data", ()))]


@pytest.mark.parametrize(
    ("style", "value", "expected"),
    [
        ("00000", 1067, "01067"),
        ("00000", 0, "00000"),
        ("00000", 1234567, "1234567"),
        (r"000\-00\-0000", 12345678, "012-34-5678"),
        ("00-00", 12345, "123-45"),
        ('"D-0;"00000', 1067, "D-0;01067"),
        ("[$-407]00000;@", 1067, "01067"),
        ("00000", 1.5, 1.5),
        ("00000", -3, -3),
        ("00000", "text", "text"),
        ("00000", True, True),
        ("00000", None, ""),
        ("0", 7, 7),
        ("00.00", 7, 7),
        ("00%", 7, 7),
        ("#,##0", 7000, 7000),
    ],
)
def test_codes_and_errors_are_read_as_they_are_shown(make, style, value, expected):
    def more(book, page):
        page.write_formula("C3", "=1/0", None, "#DIV/0!")
        page.write("D3", value, code := book.add_format({"num_format": style}))
        page.write_row("C4", [7, 7])
        for address in ("A1", "A3", "F3", "C9"):
            page.write_blank(address, None, code)

    assert shown(make(more, data=[])) == [["", ""], ["", ""], ["#DIV/0!", expected], [7, 7]]


def test_an_empty_sheet_shows_no_rows(make):
    assert shown(make(data=[])) == []
