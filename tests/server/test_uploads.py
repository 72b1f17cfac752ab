"""`/sort` with a form or a choice of sheet, and what an upload leaves on disk."""

import io
import json
import os
import sys

import httpx
import openpyxl
import pyarrow as pa
import pytest
from common import workbook
from pyarrow import parquet

from clx.model.classifier import Model
from clx.server import app
from clx.server.memory_path import MemoryPath

GERMAN = "Die Rechnung wurde doppelt abgebucht"
SPANISH = "Mi paquete no ha llegado"
CSV = f"a,b\r\nFrage,{GERMAN}\r\n".encode()
FORM_HEADERS = {"Content-Type": "multipart/form-data; boundary=B"}
PART_HEAD = b'--B\r\nContent-Disposition: form-data; name=f; filename="a.txt"\r\n\r\n'


def build_parquet(rows):
    parquet.write_table(pa.Table.from_pylist(rows), file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content"),
    [("Größe.txt", GERMAN.encode()), ("a.xlsx", workbook([["text"], [GERMAN]]))],
    ids=["txt", "xlsx"],
)
def test_form_gives_the_result_of_its_file(server, name, content):
    expected = server.post("/sort", params={"name": name}, content=content)
    for params, filename in [({}, name), ({"name": name}, "other.json")]:
        response = server.post("/sort", params=params, files={"any": (filename, content)})
        assert response.content == expected.content
        assert response.headers["Content-Disposition"] == expected.headers["Content-Disposition"]


def test_form_fields_are_options(server):
    expected = server.post("/sort?name=a.csv&text=a&text=b&top_k=1&language=es", content=CSV)
    response = server.post("/sort?language=es", files={"file": ("a.csv", CSV)}, data={"text": ["a", "b"], "top_k": "1"})
    assert response.text.startswith("a,b,predicted,confidence,language,abstain_reason,top_1,")
    assert response.content == expected.content


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"files": {"file": (None, "text")}}, "has 0 files"),
        ({"files": [("file", ("a.txt", b"a")), ("file", ("b.txt", b"b"))]}, "has 2 files"),
        ({"files": {"file": ("a.txt", b"a")}, "data": {"colour": "red"}}, "unknown field `colour`"),
        ({"files": {"file": ("a.txt", b"a")}, "data": {"top_k": "1"}, "params": {"top_k": 2}}, "given 2 times"),
        ({"content": b"a", "headers": FORM_HEADERS}, "not valid multipart"),
        ({"content": b"a", "headers": {"Content-Type": "multipart/form-data"}}, "not valid multipart"),
        ({"content": PART_HEAD + b"truncated", "headers": FORM_HEADERS}, "not valid multipart"),
        ({"content": b"a"}, "with the option `name`"),
        ({"content": CSV, "params": {"name": "a.csv", "sheet": "a"}}, "only to an Excel workbook"),
        ({"content": "text\nü".encode(), "params": {"name": "a.csv", "encoding": "cp1252"}}, "`encoding` to utf-8."),
        ({"content": CSV, "params": {"name": "a.csv", "text": "a", "language_column": "c"}}, "`language_column`."),
    ],
)
def test_bad_upload_is_told_why(server, options, expected_message):
    response = server.post("/sort", **options)
    assert (response.status_code, expected_message in response.json()["error"]) == (400, True), response.text


def test_size_limit_holds_for_a_form_of_undeclared_length(server):
    response = server.post(
        "/sort", content=iter([PART_HEAD, b"a" * 20_000_000, b"\r\n--B--\r\n"]), headers=FORM_HEADERS
    )
    assert (response.status_code, "20,000,000 bytes" in response.json()["error"]) == (413, True)


def test_chosen_sheet_is_labelled_and_the_others_are_kept(server):
    content = workbook([["text"], [GERMAN]], [["text"], [SPANISH]])
    response = server.post("/sort", params={"name": "a.xlsx", "sheet": "Page 1"}, content=content)
    sheets = [[row[:2] for row in sheet.values] for sheet in openpyxl.load_workbook(io.BytesIO(response.content))]
    assert sheets == [[("text",), (GERMAN,)], [("text", "predicted"), (SPANISH, "shipping")]]
    error = server.post("/sort?name=a.xlsx&sheet=x", content=content).json()["error"]
    assert error == "a.xlsx has no visible sheet 'x'. It has 'page 0', 'page 1'."


@pytest.mark.skipif(sys.platform != "linux", reason="needs O_TMPFILE")
def test_no_upload_ever_has_a_name_on_disk(server, temporary):
    """A directory's modification time changes with each entry that is created in it."""
    uploads = {
        "a.csv": f"text\n{GERMAN}\n".encode("utf-16"),
        "large.tsv": b"text\n" + (GERMAN.encode() * 100 + b"\n") * 500,
        "a.json": json.dumps([{"text": GERMAN}]).encode(),
        "a.parquet": build_parquet([{"text": GERMAN}]),
        "a.xlsx": workbook([["text"], [GERMAN]]),
        "no-rows.xlsx": workbook([["text"]]),
        "a.mbox": f"From a\nSubject: Frage\n\n{GERMAN}\n".encode(),
    }
    os.utime(temporary, (0, 0))
    for name, content in uploads.items():
        assert server.post("/sort", files={"file": (name, content)}).status_code == 200, name
        assert temporary.stat().st_mtime == 0, name


@pytest.mark.skipif(sys.platform != "linux", reason="needs O_TMPFILE")
def test_workbook_that_the_encoder_reads_in_parts_is_copied_whole(serve, encoder_model_directory, temporary):
    server = serve(encoder_model_directory)
    texts = [f"{text} {index}" for index in range(50) for text in (GERMAN, SPANISH)]
    content = workbook([["text"], *([text] for text in texts)], [["another sheet"]])
    os.utime(temporary, (0, 0))
    response = server.post("/sort?name=a.xlsx", content=content)
    assert temporary.stat().st_mtime == 0
    expected = [row["predicted"] for row in server.post("/predict", json={"texts": texts}).json()["predictions"]]
    sheets = [[row[:2] for row in sheet.values] for sheet in openpyxl.load_workbook(io.BytesIO(response.content))]
    assert sheets == [[("text", "predicted"), *zip(texts, expected, strict=True)], [("another sheet",)]]


def test_name_of_an_upload_never_refers_to_a_file_on_disk(write):
    path = MemoryPath(str(write("a.csv", "on disk")), b"in memory")
    assert (path.read_bytes(), path.is_file(), path.parent.is_dir()) == (b"in memory", False, False)


def test_sorting_stops_when_the_client_disconnects(serve, encoder_model_directory, monkeypatch, block_calls):
    server, sort_file, cancellations = serve(encoder_model_directory), app.sort_file, []
    monkeypatch.setattr(app, "sort_file", lambda *options: cancellations.append(options[-1]) or sort_file(*options))
    gate = block_calls(Model, "decide")
    with pytest.raises(httpx.ReadTimeout):
        server.post("/sort?name=a.txt", content=f"{GERMAN}\n".encode() * 1000, timeout=httpx.Timeout(60, read=1))
    assert gate.entered.wait(60)
    assert cancellations[0].wait(60)
    gate.released.set()
    assert server.post("/sort?name=a.txt", content=GERMAN.encode()).status_code == 200
    assert [len(texts) for _, texts, *_ in gate.calls if texts] == [64, 1]
