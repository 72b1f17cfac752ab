"""How each command reports a text that gets no label."""

import json

import pandas as pd
import pytest
from fixed_scope import IN_SCOPE, OUT_OF_SCOPE, save_with_fixed_scope

TEXTS = [IN_SCOPE, OUT_OF_SCOPE, "ฉันชอบแมวมากที่สุดในโลก", ""]
REASONS = [None, "out_of_scope", "unknown_language", "no_known_words"]
READERS = {
    "csv": pd.read_csv,
    "tsv": lambda path: pd.read_csv(path, sep="\t"),
    "json": pd.read_json,
    "jsonl": lambda path: pd.read_json(path, lines=True),
    "parquet": pd.read_parquet,
    "xlsx": lambda path: pd.read_excel(path, engine="openpyxl"),
}


@pytest.fixture
def model_directory(model, tmp_path):
    return save_with_fixed_scope(model, tmp_path / "scoped")


@pytest.fixture
def input_path(write):
    return write("in.jsonl", "\n".join(json.dumps({"text": text, "label": "billing"}) for text in TEXTS))


@pytest.mark.parametrize("suffix", READERS)
def test_every_format_has_the_abstain_reason(command, model_directory, input_path, tmp_path, suffix):
    result = command("predict", model_directory, input_path, "--top-k=1", "-o", f"out.{suffix}")
    frame = READERS[suffix](tmp_path / f"out.{suffix}")
    assert list(frame)[2:7] == ["predicted", "confidence", "language", "abstain_reason", "top_1"]
    assert [None if pd.isna(reason) else reason for reason in frame["abstain_reason"]] == REASONS
    assert "Rows labelled: 1;" in result.err
    assert "no label, for being out of scope: 1" in result.err
    rows = map(json.loads, command("predict", model_directory, f"out.{suffix}").out.splitlines())
    assert [(row["input_abstain_reason"] or None, row["abstain_reason"]) for row in rows] == [(r, r) for r in REASONS]


def test_min_confidence_does_not_replace_other_reasons(command, model_directory, input_path):
    result = command("predict", model_directory, input_path, "--language=en", "--min-confidence=1")
    rows = list(map(json.loads, result.out.splitlines()))
    reasons = [row["abstain_reason"] for row in rows]
    assert reasons[1:] == ["out_of_scope", "no_known_words", "no_known_words"]
    assert reasons[0] == ("low_confidence" if rows[0]["confidence"] < 1 else None)
    assert all((row["predicted"] is None) == bool(row["abstain_reason"]) for row in rows)


def test_explain_shows_the_segments_of_an_out_of_scope_text(command, model_directory):
    result = command("explain", model_directory, OUT_OF_SCOPE)
    assert "it is out of scope" in result.status
    assert ["message", "en", "0.00", "1.00", *OUT_OF_SCOPE.split()] in map(str.split, result.out.splitlines())
    result = command("explain", model_directory, OUT_OF_SCOPE, "--json")
    record = json.loads(result.out)
    assert result.status == f"Error: {record['error']}"
    assert record["abstain_reason"] == "out_of_scope"
    assert [segment["text"] for segment in record["segments"]] == [OUT_OF_SCOPE]


def test_suggest_skips_out_of_scope_rows(command, model_directory, input_path):
    result = command("suggest", model_directory, input_path)
    [row] = map(json.loads, result.out.splitlines())
    assert row["text"] == IN_SCOPE
    assert "abstain_reason" not in row
    assert "left out, as out of scope, in an unknown language or with no known word: 3" in result.err


def test_evaluate_counts_out_of_scope_rows_as_wrong(command, model_directory, input_path, tmp_path):
    result = command("evaluate", f"model={model_directory}", f"data.test={input_path}", "output=out")
    note = "counted as wrong, as the model finds them out of scope: 1."
    assert note in result.out
    assert note in (tmp_path / "out/evaluation.html").read_text("utf-8")
    assert json.loads((tmp_path / "out/evaluation.json").read_text())["all"]["accuracy"] == pytest.approx(1 / 3)


def test_comparison_counts_out_of_scope_rows(command, model_directory, sample_folder, input_path):
    result = command("evaluate", f"model=[{sample_folder},{model_directory}]", f"data.test={input_path}", "output=out")
    assert result.status == 0
    assert "counted as wrong for the new model, as it finds them out of scope: 1." in result.out
