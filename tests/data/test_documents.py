import pytest

from clx import ClxError
from clx.data.columns import ColumnNames
from clx.data.documents import read_documents
from clx.io.files import find_files
from clx.language_names import stated_language

COLUMNS = ColumnNames(text=[["text"]], label=[["label"]], language=[["language"], []], settings=True)
CLEAN = "text,label\ncafé ouvert,NA\nnull,None\n"


def read(path, columns=COLUMNS, encoding="utf-8"):
    return [row for block in read_documents(path, columns, encoding) for row in zip(*block[:2], strict=True)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CLEAN),
        ("a.CSV", CLEAN.rstrip()),
        ("a.csv", CLEAN.replace("\n", "\r\n")),
        ("a.csv", CLEAN.replace("\n", "\r")),
        ("a.txt", CLEAN.replace("\n", "\r").encode("utf-16")),
        ("a.csv", CLEAN.encode("utf-8-sig")),
        ("a.txt", CLEAN.replace(",", "\t").encode("utf-16")),
        ("a.csv", CLEAN.replace(",", ";")),
        ("a.tsv", CLEAN.replace(",", "\t")),
        ("a.tsv", CLEAN),
        ("a.csv", '"text", "label"\n"café ouvert", "NA"\nnull, None\n'),
        ("a.csv", "Tickets, May\n\n" + CLEAN.replace("text,label", "Text, LABEL ").replace("NA\n", "NA ,,\n\n")),
        ("a.jsonl", '{"text": "caf\\u00e9 ouvert", "label": "NA"}\r\n\n{"Label2": 1, "Text": "null", "LABEL": "None"}'),
    ],
)
def test_files_as_people_save_them(write, name, content):
    assert read(write(name, content)) == [("café ouvert", "NA"), ("null", "None")]


@pytest.mark.parametrize(("name", "gap"), [("a.csv", ","), ("a.tsv", "\t")])
def test_records_end_only_at_an_unquoted_line_feed(write, name, gap):
    path = write(name, f'text{gap}label\n"one\n""two"""{gap}a\nx\u2028y\u0085z 5"{gap}b\n')
    assert read(path) == [('one\n"two"', "a"), ('x\u2028y\u0085z 5"', "b")]


def test_a_field_longer_than_a_read(write):
    assert read(write("a.csv", f"text,label\n{'é' * 400_000},a\n")) == [("é" * 400_000, "a")]


def test_another_encoding_is_read_when_named(write):
    assert read(write("a.csv", CLEAN, "cp1252"), encoding="windows-1252")[0] == ("café ouvert", "NA")


def test_a_utf8_file_is_not_garbled_by_an_encoding_meant_for_another(write):
    with pytest.raises(ClxError, match="is UTF-8, not windows-1252"):
        read(write("a.csv", "text,label\n" + "plain,a\n" * 50_000 + "café,a\n"), encoding="windows-1252")
    assert read(write("a.csv", CLEAN, "utf-8-sig"), encoding="windows-1252")[0] == ("café ouvert", "NA")


def test_columns_are_joined_and_languages_normalised(write):
    path = write("a.jsonl", '{"head": "a", "body": "b", "label": 3, "language": "EN-GB"}\n{"body": "c", "label": 0}\n')
    [block] = read_documents(path, ColumnNames([["head", "body"]], [["label"]], [["language"]]), "utf-8")
    assert list(zip(*block[:3], strict=True)) == [("a\nb", "3", "en"), ("c", "0", None)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", 'text,label\n"x\ny",a\n"never closed,a\nlater,b\n', "a.csv, line 4: .* quote"),
        ("a.csv", 'text,label\n"never closed,a\n"later",b\n', "a.csv, line 2: .* quote"),
        ("a.csv", "text,label\nfine,a\none, two,b\n", "a.csv, line 3: 3 fields, but the header has 2"),
        ("a.csv", CLEAN.encode("cp1252"), "a.csv, line 2: .*data.encoding"),
        ("a.csv", CLEAN.encode("utf-16-le"), "a.csv, line [12]: .*data.encoding"),
        ("a.csv", "text,label\na\rb,c\n", "a.csv, line 2: a field holds a line break"),
        ("a.csv", "body,label\nx,a\n", "no 'text' column. It has 'body', 'label'.*data.text="),
        ("a.csv", "text,Text,label\nx,y,a\n", "several columns named"),
        ("a.csv", "", "a.csv is empty"),
        ("a.jsonl", '{"text": "x", "label": "a"}\n{"text": \n', "a.jsonl, line 2: not valid JSON"),
        ("a.jsonl", '["x"]\n', "a.jsonl, line 1: each line must be a JSON object"),
        ("a.jsonl", '{"text": "x", "label": {"a": 1}}\n', "a.jsonl, line 1: 'label' holds several"),
        ("a.jsonl", '{"text": "x", "topic": "a"}\n', "no 'label' column. It has 'text', 'topic'.*data.label="),
        ("a.docx", "PK", "read from .csv"),
    ],
)
def test_bad_input_is_named(write, name, content, message):
    with pytest.raises(ClxError, match=message):
        read(write(name, content))


def test_paths_folders_globs_and_lists(write, tmp_path):
    one, two, odd = write("in/a.csv", ""), write("in/deep/b.csv", ""), write("[odd].csv", "")
    write("in/.hidden.csv", "")
    assert list(find_files([tmp_path / "in", tmp_path / "in/*.csv", odd], "x")) == [one, two, odd]
    with pytest.raises(ClxError, match=r"data\.train: there is no file at .*missing"):
        find_files([one, tmp_path / "missing"], "data.train")


def test_a_language_that_is_said_to_be_unknown_is_not_stated(write):
    [block] = read_documents(write("a.csv", "text,label,language\nx,a,Unknown\ny,a,und\nz,a,DE\n"), COLUMNS, "utf-8")
    assert block.languages == [None, None, "de"]


@pytest.mark.parametrize(
    ("code", "cells"),
    [
        ("de", ["German", " GERMAN ", "Deutsch", "German (Germany)", "Deutsch (Österreich)", "de (German)", "Deu"]),
        ("es", ["Spanish", "español", "Espanol", "Spanish - Mexico", "Latin American Spanish"]),
        ("en", ["English", "En", "Eng", "English (US)", "US English", "British English"]),
        ("zh", ["Chinese", "Chinese, Simplified", "Traditional Chinese", "Mandarin", "中文 (简体)", "繁體中文"]),
        ("no", ["no", "NO", "no-NO", "Norwegian", "Norwegian Bokmål", "norsk"]),
        ("da", ["dan", "DAN", "Danish", "dansk"]),
        ("el", ["Greek", "Ελληνικά", "ΕΛΛΗΝΙΚΑ"]),
        ("hi", ["Hindi", "हिन्दी", "hi-Latn"]),
        ("sw", ["Swahili", "Kiswahili"]),
        ("ee", ["Ewe", "ewe"]),
        ("nan", ["nan-TW", "Min Nan Chinese"]),
        (None, ["N/A", "NA", "nan", "NaN", "nil", "null", "None", "-", "?", "0", "tbd", "mul", "not set", "not-set"]),
        (None, ["Dan", "Other", "auto", "English, German", "en/de", "non-English", "no_data", "(blank)"]),
    ],
)
def test_a_language_as_people_write_it(code, cells):
    assert {cell: stated_language(cell) for cell in cells} == dict.fromkeys(cells, code)


def test_cells_that_name_no_language_are_empty_and_noted_once(write):
    notes, cells = [], ["German", "N/A", "en", "", "nan", "N/A "]
    path = write("a.csv", "text,label,language\n" + "".join(f"x,a,{cell}\n" for cell in cells))
    [block] = read_documents(path, COLUMNS, "utf-8", notes.append)
    assert block.languages == ["de", None, "en", None, None, None]
    assert notes == [f"Language cells of {path} read as empty, as they name no one language: 3 ('N/A', 'nan')."]
