import csv
import io
import json
import os
import select
import subprocess
import sys

import pytest

from clx.io import lines

GERMAN, SPANISH = "Die Rechnung wurde doppelt abgebucht", "Mi paquete no ha llegado y el seguimiento no cambia"


def rows(text):
    return [json.loads(line) for line in text.splitlines()]


def table(path, delimiter=","):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file, delimiter=delimiter))


def test_each_row_comes_back_in_order_with_its_columns(command, sample_folder, model, write):
    path = write("in.csv", f"id,text,predicted\n007,{GERMAN},mine\n1e5,,\n3,{SPANISH},\n")
    first, empty, last = rows(command("predict", sample_folder, path).out)
    confidence = round(model.predict_proba([GERMAN]).max(), 4)
    added = {"predicted": "billing", "confidence": confidence, "language": "de", "abstain_reason": None}
    assert first == {"id": "007", "text": GERMAN, "input_predicted": "mine"} | added
    assert empty == {"id": "1e5", "text": "", "input_predicted": ""} | dict.fromkeys(added) | {
        "abstain_reason": "no_known_words"
    }
    assert (last["predicted"], last["language"]) == ("shipping", "es")


def test_the_option_beats_the_column_and_the_column_counts_unless_it_is_plainly_wrong(command, sample_folder, write):
    path = write("in.csv", f"text,language\n{GERMAN},spa\n{GERMAN},\n{GERMAN},fr\nApp,spa\nApp,German\n")
    result = command("predict", sample_folder, path)
    assert [row["language"] for row in rows(result.out)] == ["de", "de", None, "es", "de"]
    assert rows(result.out)[0]["input_language"] == "spa"
    assert "Rows labelled: 4;" in result.err
    assert "read in another language than their column states: 1" in result.err
    assert {row["language"] for row in rows(command("predict", sample_folder, path, "--language", "en").out)} == {"en"}
    assert "It has en, de, es" in command("predict", sample_folder, path, "--language", "fr").status


@pytest.mark.parametrize("option", ["--language-column", "--text"])
@pytest.mark.parametrize("name", ["in.csv", "in.txt"])
def test_a_column_that_is_named_must_exist(command, sample_folder, write, option, name):
    status = command("predict", sample_folder, write(name, f"body,text\nfr,{GERMAN}\n"), option, "lnag").status
    assert f"no 'lnag' column. It has 'body', 'text'. Name the right one with {option}" in status


def test_json_values_keep_their_spelling(command, sample_folder, write):
    line = f'{{"id": 1e5, "meta": {{"price": [1.50, 12345678901234567890123]}}, "text": "{GERMAN} \\ud83d"'
    assert command("predict", sample_folder, write("in.jsonl", line + "}\n")).out.startswith(line + ',"predicted"')


@pytest.mark.parametrize(("name", "delimiter"), [("out.csv", ","), ("out.tsv", "\t")])
def test_a_table_keeps_late_columns_and_runs_no_formula(command, sample_folder, write, tmp_path, name, delimiter):
    lines = '{"text": "a\\n\\"b\\"", "n": -1.5}\n' * 20_001 + '{"text": "=1+1", "@late": "-2+3"}\n'
    result = command("predict", sample_folder, write("in.jsonl", lines), "-o", name)
    written = table(tmp_path / name, delimiter)
    assert list(written[0]) == ["text", "n", "'@late", "predicted", "confidence", "language", "abstain_reason"]
    assert len(written) == 20_002
    assert list(written[0].values())[:3] == ['a\n"b"', "-1.5", ""]
    assert list(written[-1].values())[:3] == ["'=1+1", "", "'-2+3"]
    assert "no spreadsheet runs them: 3" in result.err


def test_the_input_is_never_overwritten(command, sample_folder, write):
    path = write("in.csv", f"text\n{GERMAN}\n")
    assert "is also the input" in command("predict", sample_folder, "in.csv", "-o", path).status
    assert path.read_text() == f"text\n{GERMAN}\n"


def test_bad_input_leaves_an_earlier_output_alone(command, sample_folder, write, tmp_path):
    earlier = write("out.jsonl", "earlier")
    result = command("predict", sample_folder, write("in.csv", "text\n" + "a\n" * 30_000 + '"b" c\n'), "-o", earlier)
    assert "line 30002" in result.status
    assert earlier.read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.csv", "out.jsonl"]


@pytest.mark.parametrize(
    ("piped", "labels"),
    [
        (f"{GERMAN}\n\n{SPANISH}", ["billing", None, "shipping"]),
        (f'{{"text": "{GERMAN}"}}\n', ["billing"]),
        (f"id,text\n1,{SPANISH}\n", ["shipping"]),
        (f"Hallo, text, {GERMAN}\n{SPANISH}\n", ["billing", "shipping"]),
        ("", []),
    ],
)
def test_standard_input(command, sample_folder, monkeypatch, piped, labels):
    reading, writing = os.pipe()
    os.write(writing, piped.encode())
    os.close(writing)
    with open(reading) as pipe:
        monkeypatch.setattr(sys, "stdin", pipe)
        result = command("predict", sample_folder)
    assert result.status == 0
    assert [row["predicted"] for row in rows(result.out)] == labels


def test_a_reader_that_stops_early_ends_it_quietly(sample_folder, write):
    path = write("in.csv", "text\n" + f"{GERMAN}\n" * 50_000)
    command = [sys.executable, "-m", "clx", "predict", sample_folder, path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert json.loads(process.stdout.readline())["predicted"] == "billing"
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("threads", [1, 2])
def test_a_line_from_a_pipe_is_answered_before_the_next_is_sent(sample_folder, threads):
    command = [sys.executable, "-m", "clx", "predict", sample_folder, f"--threads={threads}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        for _ in range(2):
            print(GERMAN, file=process.stdin, flush=True)
            assert select.select([process.stdout], [], [], 120)[0]
            assert json.loads(process.stdout.readline())["predicted"] == "billing"


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_rows_that_span_blocks_come_back_whole_and_in_order(
    command, sample_folder, write, monkeypatch, suffix, threads
):
    monkeypatch.setattr(lines, "_READ", 97)
    monkeypatch.setattr(lines, "BLOCK_BYTES", 300)
    rows = [{"id": str(n), 'a "b"': 'x,"y"\r\n' * (n % 30), "text": "Gebühr " * (n % 3) + GERMAN} for n in range(200)]
    if suffix == "csv":
        table = io.StringIO()
        csv.writer(table).writerows([rows[0], *map(dict.values, rows)])
        path = write("in.csv", table.getvalue())
    else:
        rows[150:152] = [rows[150] | {"late": "=1"}, {}]
        path = write("in.jsonl", "".join(json.dumps(row) + "\n" for row in rows))
    answers = list(map(json.loads, command("predict", sample_folder, path, f"--threads={threads}").out.splitlines()))
    assert [dict(list(answer.items())[:-4]) for answer in answers] == rows
    assert [answer["predicted"] for answer in answers] == ["billing" if row else None for row in rows]

    command("predict", sample_folder, path, f"--threads={threads}", "-o", "out.csv")
    with open("out.csv", encoding="utf-8", newline="") as file:
        written = list(csv.DictReader(file))
    assert [(line["id"], line['a "b"']) for line in written] == [
        (row.get("id", ""), row.get('a "b"', "")) for row in rows
    ]
    assert [line.get("late") for line in written if line.get("late")] == ["'=1"] * (suffix == "jsonl")
    assert written[-1]["predicted"] == "billing"
