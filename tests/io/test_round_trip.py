"""What goes into `clx predict -o` comes back, with only the answers added."""

import codecs
import csv
import datetime
import decimal
import io
import json
import uuid
from functools import partial

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from common import labelled, workbook
from pyarrow import parquet

from clx.io import lines

INVOICE, PARCEL = "Die Rechnung für März ist falsch", "Mein Paket ist nicht angekommen"
ADDED = ["predicted", "confidence", "language", "abstain_reason"]
READERS = {
    "out.csv": pd.read_csv,
    "out.parquet": pd.read_parquet,
    "out.xlsx": partial(pd.read_excel, engine="openpyxl"),
}


@pytest.fixture
def predict(command, sample_folder, write, tmp_path):
    def run(name, content, output, *options):
        result = command("predict", sample_folder, write(name, content), "-o", output, *options)
        assert result.status == 0
        run.summary = result.err
        return tmp_path / output

    return run


@pytest.fixture(params=[40, lines.BLOCK_BYTES], ids=["in many blocks", "in one block"])
def blocks(request, monkeypatch):
    monkeypatch.setattr(lines, "_READ", request.param)
    monkeypatch.setattr(lines, "BLOCK_BYTES", request.param)


def read_csv(path, **options):
    return list(csv.reader(io.StringIO(path.read_bytes().decode(), newline=""), **options))


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("name", "gap", "encoding", "mark"),
    [
        ("a.csv", ",", "utf-8", b""),
        ("a.csv", ";", "utf-8", codecs.BOM_UTF8),
        ("a.csv", ";", "cp1252", b""),
        ("a.csv", "\t", "utf-16-le", codecs.BOM_UTF16_LE),
        ("a.tsv", "\t", "utf-16-be", codecs.BOM_UTF16_BE),
    ],
)
def test_a_csv_file_keeps_its_dialect_and_its_records(predict, model, name, gap, encoding, mark, end):
    records = ['"id"|text|tag|tag|""', f'"007"|{INVOICE}|"a\nb"|-1.234,50|'.replace(",", "." if gap == "," else ",")]
    records = [record.replace("|", gap) for record in [*records, f'1e5|"{PARCEL}"|24" wide|"say ""hi"""| ']]
    answers = zip(*model.classify([INVOICE, PARCEL]), strict=True)
    added = [ADDED, *([label, str(round(sure, 4)), code, ""] for label, sure, code in answers)]
    options = [] if mark else ["--encoding", encoding]
    out = predict(name, mark + end.join(records).encode(encoding), f"out{name[1:]}", *options)
    expected = "".join(gap.join([record, *cells]) + end for record, cells in zip(records, added, strict=True))
    assert out.read_bytes() == mark + expected.encode(encoding)


def test_excel_is_still_told_the_separator(predict):
    written = predict("a.csv", f"sep=;\nid;text\n1;{INVOICE}\n", "out.csv").read_text("utf-8")
    assert "title" not in predict.summary
    assert written.startswith(f"sep=;\nid;text;predicted;confidence;language;abstain_reason\n1;{INVOICE};billing;")


def test_the_name_of_the_output_overrules_a_separator_that_it_forbids(predict):
    out = predict("a.csv", f'id;text\n"a;b";{INVOICE}\n"c\td";{PARCEL}\n', "out.tsv")
    assert [row[:3] for row in read_csv(out, delimiter="\t")[1:]] == [
        ["a;b", INVOICE, "billing"],
        ["c\td", PARCEL, "shipping"],
    ]
    assert read_csv(predict("a.tsv", f"id\ttext\na,b\t{INVOICE}\n", "out.csv"))[1][:2] == ["a,b", INVOICE]


def test_text_that_the_encoding_lacks_is_not_lost(command, sample_folder, write, tmp_path):
    files = write("a.csv", f"text\n{INVOICE}\n", "cp1252"), write("b.csv", "text\n请退款\n", "utf-8-sig")
    assert "Wrote UTF-8" in command("predict", sample_folder, *files, "--encoding=cp1252", "-o", "out.csv").err
    assert [row[0] for row in read_csv(tmp_path / "out.csv")] == ["\ufefftext", INVOICE, "请退款"]


def test_gb2312_is_read_and_written_as_its_superset(predict):
    output_path = predict("a.csv", "text\n𠮷野 ß\n".encode("gb18030"), "out.csv", "--encoding", "gb2312")
    assert output_path.read_text("gb18030").splitlines()[1].startswith("𠮷野 ß,")


FORMULAS = ["=1+1", "@anna", "- Paket fehlt", "+1+1", "-A1", "-2+3", " =1", "\u00a0=1", "\t1", "-1|x", "+f(1)", "-5 A1"]
FORMULAS += ["\0=1"]
HARMLESS = ["-5", "-1.234,50", "-5 %", "-", "--", "+49 30 1234", "-1\u202f234,5 €", "-$5", "-CHF 1'000.50", "-1e-5"]
HARMLESS += ["-12 kr.", "-٣٫٥", "'tis", "'-5", "a=1"]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_only_formulas_are_guarded_and_the_guard_is_read_back(predict, name):
    table = pd.DataFrame({"text": FORMULAS + HARMLESS, "=x": "1"})
    content = {"a.csv": table.to_csv(index=False), "a.jsonl": table.to_json(orient="records", lines=True)}
    out = predict(name, content.get(name) or table.to_parquet(), "out.csv")
    assert [row[0] for row in read_csv(out)[1:]] == [f"'{text}" for text in FORMULAS] + HARMLESS
    assert read_csv(out)[0][1] == "'=x"
    assert f"runs them: {len(FORMULAS) + 1}." in predict.summary
    assert labelled(out, label="=x").texts == FORMULAS + HARMLESS
    assert [row[:2] for row in read_csv(predict("b.csv", out.read_bytes(), "again.csv"))] == [
        row[:2] for row in read_csv(out)
    ]


# `#` stands for a separator, and each apostrophe is a guard.
GUARDED_TEXTS = ["x#'=1+1#y", "'=1#'=2", "x# '=A1", 'x#"\'=1"', "x#\0'=1", "x#'+1+1", "x#'@SUM(1)", "x#'-cmd|a!A0"]
GUARDED_TEXTS += ["x#'=", "x#'=1#'- a"]
ORDINARY_TEXTS = [
    "20#- Euro (netto)",
    "a#-5#+3",
    "Hi# @anna(x)",
    "a#-- ",
    "a#=====",
    "a# => b",
    "a#+49 (0) 30",
    "a#'-5",
]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
@pytest.mark.parametrize(("output_name", "delimiter"), [("out.csv", ","), ("out.tsv", "\t")])
def test_formula_after_other_separator_is_guarded(predict, name, output_name, delimiter):
    separators = ",;\t\n\r".replace(delimiter, "")
    guarded_texts = [text.replace("#", separator) for text in GUARDED_TEXTS for separator in separators]
    ordinary_texts = [text.replace("#", separator) for text in ORDINARY_TEXTS for separator in separators]
    ordinary_texts.append(f"quoted{delimiter}=1+1")
    texts = [text.replace("'", "") for text in guarded_texts] + ordinary_texts
    table = pd.DataFrame({"text": texts, "a;=1;b": "1"})
    content = table.to_json(orient="records", lines=True)
    output_path = predict(
        name, table.to_csv(index=False, lineterminator="\r\n") if name == "a.csv" else content, output_name
    )
    header, *rows = read_csv(output_path, delimiter=delimiter)
    assert header[:2] == ["text", "a;'=1;b"]
    assert [row[0] for row in rows] == guarded_texts + ordinary_texts
    assert f"runs them: {len(guarded_texts) + 1}." in predict.summary
    assert labelled(output_path, label="a;=1;b").texts == texts


def test_leading_and_embedded_guards_of_one_formula_are_removed(predict):
    output_path = predict("a.jsonl", json.dumps({"text": "\n=1", "label": "a"}), "out.csv")
    assert read_csv(output_path)[1][0] == "'\n'=1"
    assert labelled(output_path).texts == ["\n=1"]


def test_formula_after_comma_is_guarded_in_semicolon_csv(predict):
    output_path = predict("a.csv", 'id;text\n1;x,=1+1,y\n2;"x;=1+1"\n', "out.csv")
    assert [row[1] for row in read_csv(output_path, delimiter=";")] == ["text", "x,'=1+1,y", "x;=1+1"]


def test_no_formula_hides_behind_a_quote_that_a_spreadsheet_would_read_otherwise(predict):
    assert read_csv(predict("a.tsv", 'text\tx\n"=1+1" was\ta\n', "out.tsv"), delimiter="\t")[1][0] == '"=1+1" was'
    assert read_csv(predict("a.csv", 'id, text\n1, "a,=b"\n', "out.csv"))[1][:2] == ["1", "a,=b"]


@pytest.mark.usefixtures("blocks")
def test_short_rows_and_joined_files_line_up(predict):
    out = predict("a.csv", f"id,text,x\n1,{INVOICE}\n2,{PARCEL},a,,\ny,text,id,x\nb,{INVOICE},3,\n", "out.csv")
    assert [row[:5] for row in read_csv(out)] == [
        ["id", "text", "x", "y", "predicted"],
        ["1", INVOICE, "", "", "billing"],
        ["2", PARCEL, "a", "", "shipping"],
        ["3", INVOICE, "", "b", "billing"],
    ]


def test_a_table_with_no_row_keeps_its_columns(predict):
    assert read_csv(predict("a.csv", "id,text\n", "out.csv")) == [["id", "text", *ADDED]]
    empty = pd.DataFrame({"id": [1], "text": ["a"]})[:0].to_parquet()
    assert parquet.read_schema(predict("a.parquet", empty, "out.parquet")).names == ["id", "text", *ADDED]


@pytest.mark.usefixtures("blocks")
def test_json_objects_stay_as_they_were_written(predict):
    records = [f'{{"id": 1e5, "n" :[1.50, 12345678901234567890123], "text": {json.dumps(INVOICE)} }}']
    records += [f'{{"text":"{PARCEL}","other":{{"a":null}}}}']
    written = predict("a.jsonl", "\r\n\r\n".join(records), "out.jsonl").read_text("utf-8").splitlines()
    assert [line.partition(',"predicted":')[0] + "}" for line in written] == records
    assert [row[:2] for row in read_csv(predict("a.jsonl", records[0], "out.csv"))[1:]] == [
        ["1e5", "[1.50, 12345678901234567890123]"]
    ]


@pytest.mark.parametrize(
    "rows",
    [
        [{"text": INVOICE, "language": "de"}, {"language": None, "text": 'He said "language": no'}, {"text": PARCEL}],
        [{"user": {"language": "fr"}, "text": INVOICE, "language": "de"}],
        [{"user": {"language": "fr"}, "text": INVOICE}, {"text": PARCEL, "language": "de"}],
        [{'the "language': 1, "text": INVOICE, "language": "de"}],
    ],
)
def test_only_the_outer_key_that_collides_is_renamed(predict, rows):
    out = predict("a.jsonl", "\n".join(map(json.dumps, rows)), "out.json")
    kept = [
        [(key.removeprefix("input_"), cell) for key, cell in list(row.items())[: -len(ADDED)]]
        for row in json.loads(out.read_bytes())
    ]
    assert kept == [list(row.items()) for row in rows]


@pytest.mark.usefixtures("blocks")
@pytest.mark.parametrize("output", ["out.csv", "out.parquet", "out.xlsx"])
def test_keys_that_vary_each_get_a_column(predict, output, monkeypatch):
    monkeypatch.setattr("clx.io.output.writers._MOST_CELLS", 40)
    rows = [{f"k{number % 7}": f"v{number}", "text": INVOICE} for number in range(12)]
    out = predict("a.jsonl", "\n".join(map(json.dumps, rows)), output)
    table = READERS[output](out)
    assert [row.dropna().to_dict() for _, row in table.drop(columns=ADDED).iterrows()] == rows
    assert (list(table.columns[-len(ADDED) :]), set(table.predicted)) == (ADDED, {"billing"})


def test_parquet_keeps_its_types(predict):
    columns = {
        "text": pa.array([INVOICE, None], pa.large_string()),
        "at": pa.array([1_700_000_000_123_456_789, None], pa.timestamp("ns", "Europe/Berlin")),
        "times": pa.array([[1], None], pa.list_(pa.timestamp("ns"))),
        "big": pa.array([2**64 - 1, 0], pa.uint64()),
        "small": pa.array([0.1, float("inf")], pa.float32()),
        "map": pa.array([[("a", 1), ("a", 2)], []], pa.map_(pa.string(), pa.int8())),
        "sum": pa.array([decimal.Decimal("1.10"), None]),
        "kind": pa.array(["a", "b"]).dictionary_encode(),
        "id": pa.array([uuid.UUID(int=1).bytes, None], pa.uuid()),
    }
    table, file = pa.table(columns, metadata={"made by": "us"}), io.BytesIO()
    parquet.write_table(table, file)
    written = parquet.read_table(predict("a.parquet", file.getvalue(), "out.parquet"))
    assert written.drop_columns(ADDED).equals(parquet.read_table(file), check_metadata=True)
    assert written["predicted"].to_pylist() == ["billing", None]
    row = json.loads(predict("a.parquet", file.getvalue(), "out.json").read_bytes())[0]
    assert (row["big"], row["map"], row["at"][:29]) == (
        2**64 - 1,
        [["a", 1], ["a", 2]],
        "2023-11-14 23:13:20.123456789",
    )


def test_pandas_reads_back_its_index_and_a_renamed_column(predict):
    table = pd.DataFrame({"text": [INVOICE, PARCEL], "confidence": pd.array([3, None])}, index=["a", "b"])
    written = pd.read_parquet(predict("a.parquet", table.to_parquet(), "out.parquet"))
    pd.testing.assert_frame_equal(written.drop(columns=ADDED), table.rename(columns={"confidence": "input_confidence"}))


def test_numbers_that_no_one_type_holds_are_not_rounded(predict, monkeypatch):
    monkeypatch.setattr(lines, "_READ", 10)
    monkeypatch.setattr(lines, "BLOCK_BYTES", 10)
    rows = [{"text": "a", "id": 2**60 + 1, "n": 1}, {"text": "b", "id": 0.5, "n": 0.5}]
    written = parquet.read_table(predict("a.jsonl", "\n".join(map(json.dumps, rows)), "out.parquet")).to_pydict()
    assert (written["id"], written["n"]) == ([str(2**60 + 1), "0.5"], [1, 0.5])


def test_a_workbook_comes_back_with_its_formats(predict):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in (
        ["Tickets of May"],
        [],
        ["zip", "text", "Language", "day"],
        [1067, INVOICE, "de", datetime.time(9, 30)],
        [],
        [2, PARCEL],
    ):
        book.active.append(row)
    book.active["A4"].number_format, book.active["B4"].hyperlink = "00000", "https://example.org/"
    book.create_sheet("Notes")["A1"] = "=1+1"
    book.save(file)
    written = openpyxl.load_workbook(predict("a.xlsx", file.getvalue(), "out.xlsx"))
    assert [row[:5] for row in written.active.iter_rows(min_row=3, values_only=True)] == [
        ("zip", "text", "input_Language", "day", "predicted"),
        (1067, INVOICE, "de", datetime.time(9, 30), "billing"),
        (None,) * 5,
        (2, PARCEL, None, None, "shipping"),
    ]
    assert (written.active["A4"].number_format, written.active["B4"].hyperlink.target) == (
        "00000",
        "https://example.org/",
    )
    assert written["Notes"]["A1"].value == "=1+1"
    assert read_csv(predict("a.xlsx", file.getvalue(), "out.csv"))[1][0] == "01067"


def test_several_workbooks_make_a_new_one(command, sample_folder, write, tmp_path):
    files = [write(f"{number}.xlsx", workbook([["text"], [text]])) for number, text in enumerate([INVOICE, PARCEL])]
    assert command("predict", sample_folder, *files, "-o", "out.xlsx").status == 0
    assert list(READERS["out.xlsx"](tmp_path / "out.xlsx").predicted) == ["billing", "shipping"]
    assert "Write .xlsx instead" in command("predict", sample_folder, *files, "-o", "out.xlsm").status


def test_rows_to_label_keep_the_dialect(command, sample_folder, write, tmp_path):
    command("suggest", sample_folder, write("a.csv", f"id;text\n007;{INVOICE}\n", "utf-8-sig"), "-o", "out.csv")
    assert read_csv(tmp_path / "out.csv", delimiter=";")[1][:4] == ["007", INVOICE, "", "billing"]
    assert (tmp_path / "out.csv").read_bytes().startswith(codecs.BOM_UTF8 + b"id;text;label;")


def test_null_is_not_an_empty_text(predict):
    table = pd.DataFrame({"text": ['"a"', None, ""]}).to_parquet()
    assert [row["text"] for row in json.loads(predict("a.parquet", table, "out.json").read_bytes())] == [
        '"a"',
        None,
        "",
    ]


def test_more_keys_than_a_table_can_have_are_refused(command, sample_folder, write):
    path = write("a.jsonl", "".join(f'{{"text": "a", "k{number}": 1}}\n' for number in range(16_000)))
    assert "over 16,000 different keys" in command("predict", sample_folder, path, "-o", "out.csv").status
    assert len(command("predict", sample_folder, path).out.splitlines()) == 16_000


def test_a_language_column_in_capitals_does_not_hide_the_added_one(predict):
    out = predict("a.csv", f"text,Language\n{INVOICE},N/A\n{PARCEL},German\n", "out.csv")
    assert labelled(out, label="predicted").languages == ["de", "de"]


@pytest.mark.parametrize("orient", ["columns", "index", "split"])
@pytest.mark.parametrize("index", [[7, 9], ["T-1", "T-2"], [0, 1]])
def test_the_index_of_pandas_json_is_kept_unless_it_counts_the_rows(predict, orient, index):
    table = pd.DataFrame({"text": [INVOICE, PARCEL]}, index)
    written = pd.read_csv(predict("a.json", table.to_json(orient=orient), "out.csv"))
    kept = {} if index == [0, 1] else {"index": index}
    assert written.drop(columns=ADDED).to_dict("list") == kept | {"text": [INVOICE, PARCEL]}


def test_the_columns_of_partitions_come_from_their_folders(command, sample_folder, tmp_path):
    table = pd.DataFrame({"text": [INVOICE, PARCEL], "team": ["a/b", None], "month": ["05", "06"]})
    table.to_parquet(tmp_path / "all", partition_cols=["month", "team"])
    rows = map(json.loads, command("predict", sample_folder, "all").out.splitlines())
    assert [(row["text"], row["team"], row["month"]) for row in rows] == [(INVOICE, "a/b", "05"), (PARCEL, None, "06")]


def test_numbers_and_durations_mean_the_same_as_text(predict):
    columns = {
        "text": ["a", "b"],
        "x": pa.array([0.1, float("-inf")], "f4"),
        "t": pa.array([1001, None], "duration[ns]"),
    }
    out = predict("a.parquet", pa.table(columns).to_pandas().to_parquet(), "out.csv")
    assert [row[1:3] for row in read_csv(out)[1:]] == [["0.1", "1001 ns"], ["-inf", ""]]


def test_one_column_as_excel_saves_it_where_commas_are_decimal(predict):
    out = predict("a.csv", 'text\r\nHallo, wo ist mein Paket\r\n"a;b"\r\n1,5 kg\r\n', "out.csv")
    assert [row[0] for row in read_csv(out, delimiter=";")] == ["text", "Hallo, wo ist mein Paket", "a;b", "1,5 kg"]


def test_views_can_be_suggested_and_a_far_date_is_refused(command, sample_folder, tmp_path):
    columns = {"text": pa.array([INVOICE], pa.string_view()), "at": pa.array([2**50], pa.timestamp("ms"))}
    parquet.write_table(pa.table(columns), tmp_path / "a.parquet")
    assert command("suggest", sample_folder, "a.parquet", "-o", "out.parquet").status == 0
    assert parquet.read_table(tmp_path / "out.parquet", columns=list(columns)).equals(pa.table(columns))
    assert "outside the years 1 to 9999" in command("predict", sample_folder, "a.parquet").status
