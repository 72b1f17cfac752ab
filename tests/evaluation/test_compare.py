"""`clx evaluate 'model=[old,new]'`. Most models here are the sample's, changed in one known way."""

import csv
import json
import os
import shutil
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from common import NO_FOLDS
from invented import documents
from sklearn.metrics import f1_score

import clx
from clx.data.checks.overlap import fingerprints
from clx.data.settings import SAMPLE
from clx.model.storage import FILE_NAME, save

ROOT = Path(__file__).parents[2]
TEST = f"data.test={SAMPLE / 'test.csv'}"
GERMAN, SPANISH = "Die Rechnung wurde doppelt abgebucht", "Mi paquete no ha llegado y el seguimiento no cambia"


@pytest.fixture
def variant(model, tmp_path):
    def make(name, **changes):
        save(replace(model, **changes), tmp_path / name)

    make("old")
    return make


@pytest.fixture
def swapped(variant, model):
    """The model `new` takes billing for shipping, and shipping for billing."""
    other = {"billing": "shipping", "shipping": "billing"}
    variant("new", classes=[other.get(name, name) for name in model.classes])


@pytest.fixture
def compare(command, tmp_path):
    def run(models, *settings):
        result = command("evaluate", f"model={models}", *settings, "output=out")
        assert result.status in (0, 3)
        result.saved = json.loads((tmp_path / "out/evaluation.json").read_text())
        return result

    return run


@pytest.fixture
def rows_file(write):
    return lambda rows: f"data.test={write('rows.jsonl', '\n'.join(map(json.dumps, rows)))}"


def column(saved, key):
    return {code: language[key] for code, language in saved["languages"].items()}


@pytest.mark.usefixtures("swapped")
def test_each_changed_row_is_counted_shown_and_found_in_the_file(compare, write):
    rows = ["text,label", f'"{GERMAN}\n\x1b[2J",Billing', ",billing", f"{SPANISH},billing", f"{SPANISH},account"]
    write("checked.csv", "\n".join([*rows, "Ich habe mein Passwort vergessen,account"]))
    result = compare("[old,new]", "data.test=checked.csv")
    changes = [
        (one["kind"], one["language"], one["file"], one["line"], one["record"]) for one in result.saved["changes"]
    ]
    assert changes == [
        ("broken", "de", "checked.csv", 2, 1),
        ("fixed", "es", "checked.csv", 5, 3),
        ("still_wrong", "es", "checked.csv", 6, 4),
    ]
    assert column(result.saved, "difference") == {"de": -0.5, "es": 0.5}
    lines = [" ".join(line.split()) for line in result.out.splitlines()]
    assert "all 4 50.0 50.0 0.0 -65.3 to +65.3 unclear 1 1 1" in lines
    assert lines[lines.index("broken, de, checked.csv, line 2: billing -> shipping") + 1] == rf"{GERMAN} \x1b[2J"
    assert "Neither model is clearly better" in result.out
    assert GERMAN not in json.dumps(result.saved)


@pytest.mark.usefixtures("swapped")
def test_a_row_of_json_on_one_line_is_found_by_its_record(compare, write):
    write("a.json", json.dumps([{"text": "", "label": "billing"}, {"text": GERMAN, "label": "billing"}]))
    assert "a.json, line 1, record 2: billing -> shipping" in compare("[old,new]", "data.test=a.json").out


@pytest.mark.usefixtures("swapped")
def test_a_worse_model_fails_only_if_asked_and_after_writing(compare, tmp_path):
    assert compare("[old,new]", TEST).status == 0
    assert compare("[new,old]", TEST, "--fail-if-worse").status == 0
    assert compare("[old,new]", TEST, "--fail-if-worse=false").status == 0
    for option in ("fail_if_worse=true", "--fail-if-worse"):
        shutil.rmtree(tmp_path / "out")
        result = compare("[old,new]", option, TEST)
        assert (result.status, result.saved["worse"], (tmp_path / "out/evaluation.html").exists()) == (3, True, True)
        assert result.err == "Failed, as fail_if_worse is set. The new model is worse overall and in de, es.\n"


@pytest.mark.usefixtures("swapped")
def test_one_worse_language_fails_though_the_whole_is_better(compare, rows_file):
    rows = [{"text": GERMAN, "label": "billing"}] * 8 + [{"text": SPANISH, "label": "billing"}] * 50
    result = compare("[old,new]", rows_file(rows), "--fail-if-worse")
    assert result.status == 3
    assert "The new model is worse in de. It is better overall and in es." in result.out


@pytest.mark.usefixtures("swapped")
def test_the_script_fails_with_its_own_status_even_into_a_closed_pipe_and_without_torch(write, tmp_path):
    write("blocked/torch.py", "raise SystemExit('torch was imported')")
    reading, writing = os.pipe()
    os.close(reading)
    arguments = [sys.executable, ROOT / "evaluate.py", "model=[old,new]", TEST, "--fail-if-worse"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "blocked")}
    assert subprocess.run(arguments, cwd=tmp_path, env=environment, stdout=writing, check=False).returncode == 3
    os.close(writing)


@pytest.mark.usefixtures("swapped")
def test_a_sweep_runs_every_comparison_before_it_fails(command, tmp_path):
    assert command("evaluate", "-m", "model=[old,new],[new,old]", TEST, "--fail-if-worse").status == 3
    paths = sorted(tmp_path.glob("runs/*/*/evaluation.json"))
    assert [json.loads(path.read_text())["worse"] for path in paths] == [True, False]
    assert command("evaluate", "-m", "model=[new,old]", TEST, "--fail-if-worse").status == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["model=old", "--fail-if-worse"], "needs two models"),
        (["model=[old]", "fail_if_worse=true"], "needs two models"),
        (["model=[old,old,old]"], "two to compare, not 3"),
        (["model=[]"], "not 0"),
        (["model=[old,old],[old,old]"], "Add -m"),
        (["model=[old,nowhere]"], "no model at nowhere"),
        (["model=[old,several]"], "old is single-label and several is multi-label"),
        (["model=[old,old]", "use_encoder=always"], "no encoder"),
        (["model=[old,old]", "encoder_model=labse"], "no encoder"),
        (["model=[old,old]", "use_encoder=[never]"], "one for each model"),
        (["model=[old,several]", "fail_if_worse=perhaps"], "fail_if_worse"),
    ],
)
def test_what_cannot_be_compared_is_refused(command, variant, settings, message):
    variant("several", multilabel=True)
    assert message in command("evaluate", TEST, *settings).status


@pytest.mark.parametrize("name", ["a b", "été", "a, b", "[2024]", "[a],[b]", "'s-Bosch", "${x}", "1"])
def test_a_list_takes_any_folder(compare, variant, name):
    variant(name)
    assert compare(f"[{name},old]", TEST).saved["models"] == {"old": name, "new": "old"}
    assert compare(f'["old", "{name}"]', TEST).saved["models"] == {"old": "old", "new": name}


def test_a_list_of_one_and_a_folder_that_looks_like_a_list_are_one_model(compare, variant):
    variant("[a,b]")
    assert compare("[a,b]", TEST).saved == compare("[old]", TEST).saved == compare("old", TEST).saved


def test_the_same_model_or_another_spelling_of_its_classes_changes_nothing(compare, variant, model):
    variant("new", classes=[name.upper() for name in model.classes])
    assert compare("[old,new]", TEST).saved["changes"] == []
    result = compare("[old,./old]", TEST, "--fail-if-worse")
    assert (result.status, result.saved["all"]["interval"]) == (0, pytest.approx([-0.0338, 0.0338], abs=1e-4))
    assert "are the same" in result.out


@pytest.mark.parametrize("output", ["old/metrics.json", "new/metrics.json", "checked.json"])
def test_no_input_is_written_over(command, variant, write, output):
    variant("new")
    path = write(output, content := json.dumps([{"text": GERMAN, "label": "billing"}]))
    write("checked.json", content)
    result = command("evaluate", f"model=[old,new/{FILE_NAME}]", "data.test=checked.json", f"output={output}")
    assert "would be written over" in result.status
    assert path.read_text() == content


def test_rows_that_either_model_was_trained_on_count_for_neither(command, compare, variant, sample):
    texts = [row["text"] for row in sample.test]
    variant("a", seen=fingerprints(texts[:10]))
    variant("b", seen=fingerprints(texts[5:30]))
    variant("c", seen=fingerprints(texts[5:]))
    result = compare("[a,b]", TEST)
    assert result.saved["all"]["documents"] == 50
    assert "seen in training: 30. The old model was trained on 10 of them, and the new one on 25." in result.out
    assert "neither has seen" in command("evaluate", "model=[a,c]", TEST).status


def test_a_class_that_one_model_lacks_counts_against_it(compare, variant, model):
    variant("new", classes=[name.replace("billing", "money") for name in model.classes])
    result = compare("[old,new]", TEST)
    assert result.saved["all"]["broken"] == 20
    assert "wrong for the new model, as it never saw their label: 20 ('billing')" in result.out


@pytest.mark.usefixtures("variant")
def test_a_language_that_one_model_lacks_is_the_same_group_for_both(compare, train, rows_file, sample):
    train("data.languages=de", NO_FOLDS, output="german")
    spanish = [row for row in sample.test if row["language"] == "es"]
    french = {"text": "Bonjour", "label": "billing", "language": "fr"}
    result = compare("[old,german]", rows_file([*spanish[:2], french]), "--fail-if-worse")
    assert (result.status, column(result.saved, "broken")) == (3, {"es": 2})
    assert "new model, as it has no es: 2" in result.out
    assert "neither model has fr: 1" in result.out
    assert "The new model has no es." in compare("[old,german]", rows_file([{**french, "language": "de"}])).out

    unstated = rows_file({"text": row["text"], "label": row["label"]} for row in sample.test)
    lost, gained = (compare(models, unstated).saved for models in ("[old,german]", "[german,old]"))
    assert column(lost, "documents") == column(gained, "documents") == {"de": 40, "es": 40}
    assert (column(lost, "verdict")["es"], column(gained, "verdict")["es"]) == ("worse", "better")


def test_each_model_reads_its_own_columns_or_else_the_others(compare, variant, model, write, tmp_path):
    for name, text, label in (("a", "body", "topic"), ("b", "subject", "queue")):
        variant(name, about=model.about | {"columns": {"text": [text], "label": [label], "several": ["labels"]}})
    rows = [["subject", "body", "queue", "topic"], [GERMAN, "", "billing", "x"], ["", GERMAN, "billing", "x"]]
    with (tmp_path / "both.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([*rows, [SPANISH, GERMAN, "shipping", "x"], [GERMAN, GERMAN, "billing", "x"]])
    result = compare("[a,b]", "data.test=both.csv")
    assert {one["line"]: one["kind"] for one in result.saved["changes"]} == {2: "fixed", 3: "broken", 4: "fixed"}
    assert "trained on the column body and the new one on subject" in result.out
    assert compare("[a,b]", "data.test=both.csv", "data.text=body").saved["changes"] == []
    write("one.csv", f"body,topic,id\n{GERMAN},billing,1")
    assert column(compare("[a,b]", "data.test=one.csv").saved, "new") == {"de": 1}


@pytest.mark.usefixtures("variant")
def test_a_model_of_format_1_scores_as_it_does_alone(compare, tmp_path):
    with tarfile.open(ROOT / "tests/model/formats/1.tar.xz") as tar:
        tar.extract("ngrams", tmp_path, filter="data")
    alone = compare("ngrams", TEST).saved["languages"]["de"]["accuracy"]
    assert column(compare("[ngrams,old]", TEST).saved, "old")["de"] == alone > 0.3


def test_several_labels_are_compared_by_micro_f1(compare, variant, model, sample, rows_file, tmp_path):
    variant("a", multilabel=True)
    variant("b", multilabel=True, classes=[*model.classes[:2], *model.classes[:1:-1]])
    rows = [{"text": row["text"], "labels": list({row["label"], "billing"})} for row in sample.test]
    overall = compare("[a,b]", rows_file(rows)).saved["all"]
    for side, name in (("old", "a"), ("new", "b")):
        answers = clx.load(tmp_path / name).predict([row["text"] for row in rows])
        sets = [row["labels"] for row in rows], answers
        truth, given = (np.array([[label in row for label in model.classes] for row in side]) for side in sets)
        assert overall[side] == pytest.approx(f1_score(truth, given, average="micro"))
    assert overall["interval"][0] < overall["difference"] < overall["interval"][1] < 0


@pytest.mark.usefixtures("variant")
def test_the_encoders_settings_are_for_the_model_that_has_one(compare, train, write, rows_file, encoder, tmp_path):
    def rows(code, seed):
        found = documents(200, seed, language=code, length=12, telling=0.5, unpaired=0)
        return [{"text": text, "label": str(label), "language": code} for text, label in zip(*found, strict=True)]

    write("labels.jsonl", "\n".join(map(json.dumps, rows("en", 0))))
    shutil.copytree(encoder, tmp_path / "first")
    train("data.train=labels.jsonl", "encoder=./first", "features=words", NO_FOLDS, output="taught")
    (tmp_path / "first").rename(tmp_path / "moved")
    test = rows_file(rows("ru", 1))
    result = compare("[old,taught]", test, "--encoder", "always", "--encoder-model", "./moved")
    assert column(result.saved, "verdict") == {"ru": "better"}
    assert "answered by the new model's encoder: 200." in result.out
    result = compare("[taught,taught]", test, "use_encoder=[unsure,never]", "encoder_model=[./moved,./moved]")
    assert (column(result.saved, "verdict"), "are the same" in result.out) == ({"ru": "worse"}, False)
