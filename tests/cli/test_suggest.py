"""`clx suggest`, and the options of `clx predict` that go by confidence."""

import csv
import json

import numpy as np
import pytest

from clx.data.settings import SAMPLE

TEST = SAMPLE / "test.csv"


def rows(result):
    assert result.status == 0
    return [json.loads(line) for line in result.out.splitlines()]


@pytest.fixture
def chances(model, sample):
    return model.predict_proba([row["text"] for row in sample.test], [row["language"] for row in sample.test])


def test_rows_under_the_least_confidence_get_no_label(command, sample_folder, chances):
    result = command("predict", sample_folder, TEST, "--min-confidence", 0.95)
    unsure = (chances.max(1).round(4) < 0.95).tolist()
    assert 0 < sum(unsure) < len(unsure)
    assert [row["predicted"] is None for row in rows(result)] == unsure
    assert all(row["confidence"] for row in rows(result))
    assert f"confidence under 0.95: {sum(unsure)}" in result.err


def test_the_likeliest_classes_come_in_order(command, sample_folder, model, chances, write, tmp_path):
    more = write("more.csv", "text,top_1\n,mine")
    assert command("predict", sample_folder, TEST, more, "--top-k", 9, "-o", "out.csv").status == 0
    *found, empty = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    for row, expected in zip(found, chances, strict=True):
        assert [row[f"top_{place}"] for place in range(1, 5)] == [model.classes[n] for n in np.argsort(-expected)]
        assert [float(row[f"top_{place}_probability"]) for place in range(1, 5)] == pytest.approx(
            sorted(expected)[::-1], abs=1e-4
        )
    assert "top_5" not in empty
    assert (empty["top_1"], empty["top_1_probability"], empty["input_top_1"]) == ("", "", "mine")


@pytest.mark.parametrize(
    "arguments", [("predict", "--min-confidence", 80), ("predict", "--top-k", 0), ("suggest", "-n", 0)]
)
def test_a_number_out_of_range_is_named(command, sample_folder, arguments):
    name, option, value = arguments
    assert option in command(name, sample_folder, TEST, option, value).status


def test_suggestions_are_doubtful_and_cover_the_classes(command, sample_folder, model):
    found = rows(command("suggest", sample_folder, TEST, "-n", 16))
    every = rows(command("predict", sample_folder, TEST))
    assert np.mean([row["confidence"] for row in found]) < np.quantile([row["confidence"] for row in every], 0.25)
    assert {row["label"] for row in found} == set(model.classes)
    assert {row["language"] for row in found} == {"de", "es"}


def test_copies_and_texts_that_teach_nothing_are_not_suggested(command, sample_folder, sample, write):
    text = sample.test[0]["text"]
    lines = [text, text, text.upper() + "!", "", "ฉันชอบแมว", sample.tickets[0]["text"], sample.test[1]["text"]]
    found = rows(command("suggest", sample_folder, write("in.txt", "\n".join(lines)), write("again.txt", text)))
    assert sorted(row["text"].lower()[:20] for row in found) == sorted(
        row["text"].lower()[:20] for row in sample.test[:2]
    )


def test_suggestions_have_a_column_to_fill_in_and_never_replace_it(command, sample_folder, sample, write, tmp_path):
    arguments = "suggest", sample_folder, write("in.txt", sample.test[0]["text"]), "-o", "out.csv"
    assert command(*arguments).status == 0
    assert next(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))["label"] == ""
    write("out.csv", "text,label\nmy,work")
    assert "may hold your labels" in command(*arguments).status
    assert (tmp_path / "out.csv").read_text() == "text,label\nmy,work"


def test_with_nothing_to_suggest_the_file_has_no_row(command, sample_folder, write, tmp_path):
    assert "no known word: 1" in command("suggest", sample_folder, write("in.txt", "ฉันชอบแมว"), "-o", "out.csv").err
    assert (tmp_path / "out.csv").read_text().split() == ["label,predicted,confidence,language"]


def test_a_model_of_several_labels_gets_a_column_that_holds_several(train, command, write, sample):
    rows = [{"text": row["text"], "labels": [row["label"], "ticket"]} for row in sample.tickets]
    train(f"data.train={write('a.json', json.dumps(rows))}", "data.language=en", "optimizer.steps=5")
    result = command("suggest", "model", write("inbox.txt", "My new invoice is wrong"), "--language", "en")
    assert json.loads(result.out)["labels"] == ""
