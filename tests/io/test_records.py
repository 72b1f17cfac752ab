"""Every record that goes into a file comes out of its reader, or the reader stops and names the place."""

import csv
import io
import json
import re
from xml.sax.saxutils import escape

import pandas as pd
import pytest
from common import labelled, pairs, tmx, workbook
from hypothesis import example, given, settings
from hypothesis import strategies as st

from clx import ClxError
from clx.data.columns import ColumnNames
from clx.data.documents import read_documents
from clx.io import lines
from clx.io.tables.frames import Frame
from clx.io.tables.records import Records

TEXT = ColumnNames(text=[["text"]], label=[], language=[])
# Whatever a reader might take for structure: delimiters, quotes, line breaks, and the names of columns and languages.
PARTS = ["a", "b c", "text", "label", "en", "de", "7", " ", ",", ";", "\t", '"', "\n", "\\", "ü"]


def cells_of(parts):
    return st.lists(st.sampled_from(parts), min_size=1, max_size=4).map("".join).filter(str.strip)


CELLS = cells_of(PARTS)
ONE_LINE = cells_of([part for part in PARTS if part not in "\n\t"])


def delimited(rows, delimiter=",", **options):
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter, **options).writerows(rows)
    return file.getvalue()


def objects(rows):
    return [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


TABLES = {
    "a.csv": delimited,
    "semicolons.csv": lambda rows: delimited(rows, ";"),
    "quoted.csv": lambda rows: delimited(rows, quoting=csv.QUOTE_ALL, lineterminator="\n"),
    "a.tsv": lambda rows: delimited(rows, "\t"),
    "a.txt": delimited,
    "a.jsonl": lambda rows: "\n".join(map(json.dumps, objects(rows))),
    "a.json": lambda rows: json.dumps(objects(rows)),
    "a.parquet": lambda rows: pd.DataFrame(objects(rows)).to_parquet(),
    "a.xlsx": workbook,
}


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    folder = tmp_path_factory.mktemp("records")

    def write(name, content):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder / name

    return write


def records(source):
    return [list(row.values()) for block in read_documents(source, TEXT, "utf-8") for row in block.rows.as_objects()]


def outcome(read, *arguments):
    """What was read, or the message."""
    try:
        return read(*arguments)
    except ClxError as error:
        return str(error)


def assert_same_or_refused(found, rows, name):
    """Only a field that holds both a delimiter and a line break can be mistaken for several rows."""
    doubtful = any("\n" in cell and re.search("[,;\t]", cell) for row in rows for cell in row)
    assert found == rows or (doubtful and re.search(r"line \d+: a quote opens", str(found))), name


def rows_of(cells, width):
    return st.lists(st.lists(cells, min_size=width, max_size=width), min_size=1, max_size=5)


# Drawing an example takes longer than reading it, so each is tried in every format.
@settings(max_examples=60)
@given(
    rows=rows_of(CELLS, 3), first=st.sampled_from(["id", "Ticket\nid", 'a "b"\n\nc']), block=st.sampled_from([9, 99])
)
def test_a_table_gives_the_rows_that_were_written(save, rows, first, block):
    table = [[first, "text", "kind"], *rows]
    sources = {name: save(name, written(table)) for name, written in TABLES.items()}
    for name, source in (sources | {"frame": Frame(objects(table), "frame")}).items():
        with pytest.MonkeyPatch.context() as patch:
            if name != "a.txt":  # Its first block tells its format.
                patch.setattr(lines, "_READ", block)
                patch.setattr(lines, "BLOCK_BYTES", block)
            assert_same_or_refused(outcome(records, source), rows, name)


@settings(max_examples=60)
@given(rows=rows_of(CELLS, 2))
@example(rows=[["a", "b"], ["c", "text"]])
@example(rows=[["text", "label"]])
@example(rows=[["a;text", "b\ntext\nc"]])
def test_no_row_is_taken_for_a_missing_header(save, rows):
    table = [["id", "body", "kind"], *([str(number), *row] for number, row in enumerate(rows))]
    for name in sorted(TABLES.keys() - {"a.txt"}):
        found = outcome(records, save(name, TABLES[name](table)))
        assert re.search("no 'text' column. It has 'id', 'body', 'kind'", str(found)), name


@given(rows=rows_of(ONE_LINE, 2))
@example(rows=[['"a', "b"], ["c", "d"], ['e"', "f"]])
@example(rows=[['"a', "b"], ["c", 'd"']])
@example(rows=[['"a', 'b"']])
def test_a_tsv_file_without_quoting_loses_no_row(save, rows):
    found = outcome(records, save("plain.tsv", "".join("\t".join(row) + "\n" for row in [["text", "b"], *rows])))
    if isinstance(found, str):
        assert re.search(r"plain.tsv, line \d+: .*quote", found)
    else:  # A field that is wholly in quotes loses them.
        assert [[cell.replace('"', "") for cell in row] for row in found] == [
            [cell.replace('"', "") for cell in row] for row in rows
        ]


@given(st.lists(ONE_LINE, min_size=1, max_size=5))
def test_lines_give_a_text_each(save, texts):
    assert records(save("lines.txt", "\n".join(["first", *texts]))) == [["first"], *([text] for text in texts)]
    lines = "\n".join(f"__label__x {text}" for text in ["first", *texts])
    assert records(save("lines.ft", lines)) == [[["x"], text.strip()] for text in ["first", *texts]]


def xliff(rows, version):
    sides = [f"<source>{escape(source)}</source><target>{escape(target)}</target>" for source, target in rows]
    if version == 2:
        units = "".join(f"<unit><segment>{both}</segment></unit>" for both in sides)
        return f'<xliff srcLang="en" trgLang="de"><file>{units}</file></xliff>'
    units = "".join(f"<trans-unit>{both}</trans-unit>" for both in sides)
    return f'<xliff><file source-language="en" target-language="de">{units}</file></xliff>'


MEMORIES = {
    **{name: lambda rows, table=table: table([["en", "de"], *rows]) for name, table in TABLES.items()},
    "m.tmx": lambda rows: tmx(*([("en", escape(source)), ("de", escape(target))] for source, target in rows)),
    "1.xlf": lambda rows: xliff(rows, 1),
    "2.xlf": lambda rows: xliff(rows, 2),
    "de.po": lambda rows: "".join(
        f"msgid {json.dumps(source, ensure_ascii=False)}\nmsgstr {json.dumps(target, ensure_ascii=False)}\n\n"
        for source, target in rows
    ),
}


@settings(max_examples=40)
@given(rows=rows_of(CELLS, 2))
def test_a_memory_gives_the_pairs_that_were_written(save, rows):
    rows = [(f"{source}x{number}".strip(), f"y{target}".strip()) for number, (source, target) in enumerate(rows)]
    for name in sorted(MEMORIES.keys() - {"a.txt"}):
        assert_same_or_refused(outcome(pairs, save(name, MEMORIES[name](rows))), rows, name)


@given(rows=rows_of(ONE_LINE, 2))
def test_pairs_with_no_header_are_all_read(save, rows):
    rows = [(f"{source}x{number}".strip(), target.strip()) for number, (source, target) in enumerate(rows)]
    assert pairs(save("en-de.tsv", "\n".join(map("\t".join, rows)))) == rows
    sides = [save(f"c.{code}", "\n".join(row[side] for row in rows)) for side, code in enumerate(("en", "de"))]
    assert pairs(sides) == rows


@pytest.mark.parametrize(
    ("above", "header"),
    [
        ("Tickets of May\n", "text"),
        ("Tickets\n\n", "text"),
        ("Tickets,\nMay,\n", "id,text"),
        ("Tickets, May\n", "id,text"),
        ('"Tickets\n', "id,text"),
        ("Made by:,Ann\nDate:,2024\n\n", "id,text"),
        ("Made,2024\nBy,me\n\n", "label,text"),
        ("Ticket,,Content\n", "id,day,text"),
    ],
)
def test_a_title_is_skipped_and_counted(write, above, header):
    row, notes = ["x"] * header.count(",") + ["hello"], []
    blocks = read_documents(write("a.csv", f"{above}{header}\n{','.join(row)}\n"), TEXT, "utf-8", notes.append)
    assert [text for block in blocks for text in block.texts] == ["hello"]
    assert re.search(f"skipped as a title.* line {above.count(chr(10)) + 1}:", notes[0])


@pytest.mark.parametrize(
    ("content", "line"),
    [("body\ntext\nb\n", 2), ("one text\nanother\ntext\n", 3), ("id,body\n\n1,text\n", 3), (",body\n0,text\n", 2)],
)
def test_a_doubtful_header_is_named(write, content, line):
    assert f"If the header is at {write('a.csv', content)}, line {line}," in outcome(records, write("a.csv", content))


def test_language_codes_in_a_row_are_no_header(write):
    with pytest.raises(ClxError, match="It has 'source', 'target', 'from', 'into'"):
        pairs(write("m.csv", "source,target,from,into\nGood day,Guten Tag,en,de\nThanks,Danke,en,de\n"))


@pytest.mark.parametrize(("name", "gap"), [("a.tsv", "\t"), ("a.csv", ","), ("a.csv", ";")])
def test_two_stray_quotes_join_no_rows(write, name, gap):
    content = 'text|label\nfine|a\n"Urgent: my bill|b\nIt is late|c\nMy screen, 24"|d\n'.replace(", ", " ")
    assert "line 3: a quote opens here and closes in line 5" in outcome(records, write(name, content.replace("|", gap)))


@pytest.mark.parametrize(
    "content",
    [
        'id,text\n1,"Hello, you"\n2,"My bill\n3,late, again\n4,size 27"\n',
        'text,label\n"Hello, you",a\n"My bill,b\nlate, again,a\nsize 27",b\n',
    ],
)
def test_nor_do_they_beside_fields_that_are_well_quoted(write, content):
    assert "line 3: a quote opens here and closes in line 5" in outcome(records, write("a.csv", content))


@pytest.mark.parametrize(
    "letter",
    [
        "Hello, you two\nmy bill, sadly\nThanks, Ann",
        "Hello,\nmy bill,\nyours,\nAnn",
        "你好,我的包裹\n没有到,很久\n谢谢,再见",
        "1,第一\n2,第二\n3,第三\n4,第四",
        "\n".join(f"2024-05-01 09:00:0{second},120 ERROR no login" for second in range(5)),
    ],
)
def test_a_text_with_a_comma_in_each_line_is_one_field(write, letter):
    for rows in ([["text", "label"], ["a, b", "x"], [letter, ""]], [["id", "text"], ["11", "a, b"], ["12", letter]]):
        assert records(write("a.csv", delimited(rows))) == rows[1:]


def test_a_tsv_file_that_shows_it_has_no_quoting_is_read_as_it_stands(write):
    rows = [['"Premium" was billed', "a"], ['"Urgent', "b"], ["late", "c"], ['size 24"', "d"], ['"Never closed', "e"]]
    assert records(write("a.tsv", "".join("\t".join(row) + "\r\n" for row in [["text", "label"], *rows]))) == rows


def test_one_json_object_is_one_document_though_it_lists_others(write):
    path = write("a.json", json.dumps({"body": "the ticket", "comments": [{"body": "a"}, {"body": "b"}]}))
    [block] = read_documents(path, ColumnNames([["body"]], [], []), "utf-8")
    assert block.texts == ["the ticket"]


def test_a_merged_cell_counts_for_each_of_its_rows(write):
    rows = [[], [None, "text", "label"], [None, "a", "x"], [None, "b"], [None, "tall", "y"], [], [None, "c"]]
    found = labelled(write("a.xlsx", workbook(rows, merged=["C3:C4", "B5:B6", "C5:C6"])))
    assert (found.texts, found.labels) == (["a", "b", "tall"], [["x"], ["x"], ["y"]])


@settings(max_examples=300)
@given(
    st.lists(
        st.sampled_from(["a", "b c", ",", ",", "\n", "\r\n", "\r", '"', '"', '""', ',"x,y\nz"\n', "id", "text"]),
        max_size=14,
    ),
    st.sampled_from(",\t"),
)
def test_arrow_reads_only_what_pythons_csv_reads_alike(save, parts, delimiter):
    def read():
        blocks = read_documents(save("any.csv", ("id,text\n" + "".join(parts)).replace(",", delimiter)), TEXT, "utf-8")
        return [row for block in blocks for row in zip(block.rows.numbers, block.rows.as_objects(), strict=True)]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Records, "_parse_regular", lambda *_: None)
        expected = outcome(read)
    assert outcome(read) == expected


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("a.csv", b'id,text\n1,"a\nb"\n\n' + b"2,c\n" * 30 + b"3,d,e\n", 35),
        ("a.csv", b"id,text\r" + b"2,c\r" * 30 + b"3,\xff\r", 32),
        ("a.jsonl", b'{"text": "a"}\n\n' * 20 + b'{"text": [\n1]}\n', 41),
        ("a.jsonl", b'{"text": "a"}\n' * 20 + b'{"text": ["b"]}\n', 21),
        ("a.json", b"[\n" + b'{"text":\n"a]"},\n' * 20 + b'{"text":\n"a" 1}]', 43),
        ("a.json", b"[\n" + b'{"text": "a"},\n' * 20 + b'"\xff"]', 22),
    ],
)
def test_a_fault_in_a_later_block_is_named_by_its_line(write, monkeypatch, name, content, line):
    for setting in ("lines._READ", "lines.BLOCK_BYTES", "tables.json_values.BLOCK_BYTES"):
        monkeypatch.setattr(f"clx.io.{setting}", 30)
    assert f"{name}, line {line}: " in outcome(records, write(name, content))


@pytest.mark.parametrize(
    "content",
    [
        '{"tickets": [{"text": "a"}, {"text": "b"}], "users": [{"name": "Ann"}], "count": 2}',
        '{"rows": [{"text": "a"}]}\n{"rows": []}\n{"text": "b"}',
        '["a"]\n[]\ufeff[{"text": "b"}]',
    ],
)
def test_pages_and_lists_of_json_that_were_joined(write, content):
    assert records(write("a.json", content)) == [["a"], ["b"]]


def test_a_sheet_with_the_columns_comes_before_one_that_may_be_an_export(write):
    sheets = [["id", "text", "owner"], [1, "a", "Ann"]], [["text", "label"], ["b", "x"]]
    assert labelled(write("a.xlsx", workbook(*sheets))).texts == ["b"]


def test_a_row_that_holds_some_names_of_columns_is_no_header(write):
    rows = [["email", "", "text"], ["text", "Where is it", "type"], ["chat", "a@b.de", "Hello"]]
    assert records(write("a.csv", delimited([["type", "email", "text"], *rows]))) == rows


def test_a_header_of_one_name_above_rows_of_two_fields_is_refused(write):
    assert "line 2: 2 fields, but the header has 1" in outcome(records, write("a.csv", "text\n1,Hallo\n2,Welt\n"))
