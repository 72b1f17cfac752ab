"""Past a stated limit the refusal is clear, and comes before much time or memory is spent."""

import gzip
import io
import json
import lzma
import subprocess
import sys
import zipfile

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import xlsxwriter
from common import labelled, tmx, zipped
from pyarrow import parquet

from clx import ClxError

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="The caps and the peak memory are Linux's.")

_CAPPED = """
import json, os, resource, sys
os.environ["ARROW_DEFAULT_MEMORY_POOL"] = "system"  # as the commands set it
from clx.data.columns import ColumnNames
from clx.data.survey import survey
import pyarrow.parquet, python_calamine
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 1_500_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
surveys = survey(sys.argv[1:], ColumnNames([["text"]], [], []), "utf-8", None)
print(json.dumps({found.name: str(found.problem) for found in surveys}))
"""


def python(script, *arguments):
    result = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def build_diagonal_workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    for number in range(1, 6001):
        book.active.cell(number, number, "text")
    book.save(file)
    return file.getvalue()


def shared_workbook(text, rows):
    """A header and then `text` in each row. The library writes two rows, as it is slow over many."""
    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        book.add_worksheet().write_column(0, 0, ["text", text])
    with zipfile.ZipFile(file) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    more = "".join(f'<row r="{row}"><c r="A{row}" t="s"><v>1</v></c></row>' for row in range(3, rows + 1))
    sheet = "xl/worksheets/sheet1.xml"
    return zipped(parts | {sheet: parts[sheet].replace("</sheetData>", f"{more}</sheetData>")})


def one_string_for_many_cells():
    """Each file is under 1 MB, and would give over 3 GB."""
    text, cells = "a" * 32_000, 100_000
    column, files = pa.DictionaryArray.from_arrays([0] * cells, [text * 10]), {}
    for name, array, typed in (
        ("shared.parquet", column, False),
        ("categories.parquet", column, True),
        ("one list.parquet", pa.ListArray.from_arrays([0, cells], column), False),
    ):
        parquet.write_table(pa.table({"text": array}), files.setdefault(name, io.BytesIO()), store_schema=typed)
    contents = {name: file.getvalue() for name, file in files.items()} | {"shared.xlsx": shared_workbook(text, cells)}
    return {name: (content, "over 500 times its size") for name, content in contents.items()}


def test_refusals_under_a_cap_on_memory_and_time(write, tmp_path):
    entities = "".join(f'<!ENTITY e{n} "{f"&e{n - 1};" * 10 if n else "word"}">' for n in range(10))
    lines = (b"a" * 999 + b"\n") * 1000
    cases = {
        "line.txt": (b"a" * 21_000_000, "longer than the limit of 20,000,000"),
        "field.csv": (b'text\n"' + lines * 21, "line 2: past 20,000,000 characters"),
        "field.json": (b'["' + b"a" * 21_000_000 + b'"]', "longer than the limit of 20,000,000"),
        "deep.json": ("[" * 100_000, "recursion depth"),
        "deep.jsonl": ('{"text": ' + "[" * 100_000, "recursion depth"),
        "deep.tmx": (tmx([("en", "<hi>" * 300 + "</hi>" * 300)]), "past a limit on XML"),
        "entities.tmx": (tmx([("en", "&e9;")], prolog=f"<!DOCTYPE tmx [{entities}]>"), "past a limit on XML"),
        "no units.tmx": (b"<tmx>" + (b"<note>" + lines + b"</note>") * 21, "bytes with no unit"),
        "large.txt.gz": (gzip.compress((b"a" * 999_999 + b"\n") * 10) * 1000, "over 500 times its size"),
        "large.txt.xz": (lzma.compress(lines * 10, preset=1) * 1000, "over 500 times its size"),
        "large.xlsx": (zipped({"xl/sharedStrings.xml": b" " * 40_000_000}), "over 500 times its size"),
        "large.parquet": (pd.DataFrame({"text": ["a" * 19_000_000]}).to_parquet(compression="zstd"), "over 500 times"),
        "diagonal.xlsx": (build_diagonal_workbook(), "values in 6,000 rows and 6,000 columns"),
    } | one_string_for_many_cells()
    for name, (content, _) in cases.items():
        write(name, content)
    problems = python(_CAPPED, *(str(tmp_path / name) for name in cases))
    for name, (_, message) in cases.items():
        assert message in problems[str(tmp_path / name)], name


def test_a_zip_is_refused_before_it_is_unpacked(write):
    with pytest.raises(ClxError, match="over 500 times its size"):
        labelled(write("a.zip", zipped({"a.csv": b" " * 40_000_000})))


@pytest.mark.parametrize(("classes", "documents"), [(30, 30), (5001, 20_000)])
def test_a_label_column_that_is_an_id(write, classes, documents):
    found = labelled(write("a.csv", "text,label\n" + "".join(f"a,{n % classes}\n" for n in range(documents))))
    with pytest.raises(ClxError, match=f"{classes:,} classes for {documents:,} documents. Is the label column an id"):
        found.classes("data.train")


_GROWTH = """
import json, re, sys
from collections import Counter
from pathlib import Path
from clx.io.translations.tmx import tmx_units
from clx.io.translations.xliff import xliff_units
def peak(units):
    count = sum(1 for _ in units)
    return count, int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
tmx, xliff = map(Path, sys.argv[1:])
print(json.dumps([peak([]), peak(tmx_units(tmx, Counter())), peak(xliff_units(xliff, Counter()))]))
"""


def test_xml_is_not_held_in_memory(write):
    """As a tree, each file would take over 40 MB."""
    memory = write("m.tmx", tmx(*[[("en", "a red car"), ("de", "ein rotes Auto")]] * 40_000))
    unit = "<group><trans-unit id='1'><source>a red car</source><target>ein Auto</target></trans-unit></group>\n"
    xliff = write("m.xlf", f"<xliff><file><body>{unit * 40_000}</body></file></xliff>")
    (_, before), *after = python(_GROWTH, memory, xliff)
    assert [(count, peak - before < 15_000_000) for count, peak in after] == [(40_000, True)] * 2
