import csv
import io
import json
import os
import random
import signal
import socket

import numpy as np
import pytest
import torch
from common import NO_FOLDS, QUICK

from clx.cli.jobs.progress import ProgressLine
from clx.data.settings import SAMPLE
from clx.sparse import matrix
from clx.sparse.products import GpuProducts, TorchProduct

TICKETS, MEMORY = f"data.train={SAMPLE / 'tickets.csv'}", f"data.parallel={SAMPLE / 'memory.tsv'}"
GERMAN = "Die Rechnung wurde doppelt abgebucht"


def as_csv(rows):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def accuracy(model, sample, language="de"):
    rows = [row for row in sample.test if row["language"] == language]
    return np.mean(np.array(model.predict([row["text"] for row in rows], language)) == [row["label"] for row in rows])


def test_the_default_run(train, sample, sample_folder, tmp_path, monkeypatch):
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a default run opens no connection"))
    result = train("method=lrcj_frob", "device=cpu")
    assert "Learned 4 classes in en, de, es from 160 labelled documents and 720 translation pairs" in result.out
    assert "bundled sample" in result.out
    assert "predict model" in result.out
    assert all(line.startswith(("Starting", "Reading", "Learning", "Saving")) for line in result.err.splitlines())
    assert result.metrics["test"]["languages"]["de"]["accuracy"] == pytest.approx(accuracy(result.model, sample))
    assert (tmp_path / "model/model.safetensors").read_bytes() == (sample_folder / "model.safetensors").read_bytes()
    [curves] = tmp_path.glob("runs/*/metrics.csv")
    objective = [float(row["objective/de"]) for row in csv.DictReader(curves.open()) if row["objective/de"]]
    assert objective[-1] == pytest.approx(result.metrics["languages"]["de"]["objective"])


def test_the_coupling_is_what_transfers(train, sample):
    """Both runs are without the refit, which would carry the labels over by itself."""
    coupled, uncoupled = (train(*QUICK, "method.refit=false", f"method.mu={mu}").model for mu in (1, 0))
    assert accuracy(coupled, sample) > accuracy(uncoupled, sample) + 0.2


def test_adagrad_reaches_the_objective_of_lbfgs(train, sample_folder):
    ours = train("optimizer=adagrad", "optimizer.document_batch=160", "optimizer.steps=300", *QUICK).metrics
    theirs = json.loads((sample_folder / "metrics.json").read_text())
    assert ours["languages"]["de"]["objective"] == pytest.approx(theirs["languages"]["de"]["objective"], abs=1e-3)


def test_own_files_use_nothing_of_the_sample_and_languages_do_not_touch(train, model):
    result = train(TICKETS, MEMORY, "data.languages=[spa]", "device=cpu", "threads=1")
    assert result.model.languages == ["en", "es"]
    assert "test" not in result.metrics
    assert "data.train is in en" in result.out
    assert (result.model.heads["es"].table == model.heads["es"].table).all()


def test_paths_and_columns_as_people_have_them(train, write, sample, command):
    rows = [{"Betreff (kurz)": "", "Täxt": row["text"], "class": row["label"]} for row in sample.tickets]
    rows[0]["class"] = rows[0]["class"].upper()
    rows += [rows[1] | {"class": ""}, rows[1] | {"Täxt": " "}]
    path = write("my files [été], #1/it's=here.csv", as_csv(rows))
    columns = ("data.text=[Betreff (kurz),Täxt]", "data.label=class")
    result = train(f"data.train={path}", MEMORY, NO_FOLDS, *columns, output="modèle, (2)")
    assert result.model.classes == ["account", "billing", "shipping", "technical"]
    for note in ("with no label: 1", "with no text: 1", f"read the label {rows[0]['class']!r} as"):
        assert note in result.out
    # The model's own columns are tried first, and then `text`.
    for file in (path, write("plain.csv", as_csv(sample.tickets))):
        second = json.loads(command("predict", "modèle, (2)", file).out.splitlines()[1])
        assert second["predicted"] == sample.tickets[1]["label"]
        assert command("evaluate", "model=modèle, (2)", f"data.test={file}").status == 0


def test_a_rare_class_is_not_swamped_and_not_inflated(train, write, sample):
    rows = [row | {"label": "billing" if row["label"] == "billing" else "other"} for row in sample.tickets]
    model = train(f"data.train={write('binary.csv', as_csv(rows))}", MEMORY, NO_FOLDS).model
    assert 15 <= model.predict([row["text"] for row in sample.test]).count("billing") <= 25  # There are 20.


def test_labels_in_two_languages_both_reach_a_third(train, write, sample):
    english = [row | {"language": "en"} for row in sample.tickets if row["label"] != "billing"]
    spanish = [row for row in sample.test if row["language"] == "es"]
    result = train(f"data.train={write('mixed.csv', as_csv(english + spanish))}", MEMORY)
    assert result.metrics["languages"]["de"]["pairs"] == 720
    assert result.model.predict([GERMAN, "Mein Paket ist nicht angekommen"]) == ["billing", "shipping"]


def test_labels_alone_give_a_model_of_their_language(train):
    result = train(TICKETS, "data.language=en")
    assert result.model.predict(["I was charged twice on my invoice"]) == ["billing"]
    assert result.metrics["selection"]["criterion"] == "accuracy on held-out documents"


def test_a_handful_of_documents_is_enough_to_run(train, write):
    path = write("few.csv", "text,label\nmy invoice is wrong,billing\nmy parcel is late,shipping\n")
    result = train(f"data.train={path}", MEMORY, "data.language=en", "data.ignore_labels=[biling]")
    assert result.model.predict(["Ihre Rechnung", "Ihr Paket"], "de") == ["billing", "shipping"]
    assert "too few to learn well: 'billing', 'shipping'" in result.out
    assert "no row is labelled 'biling'" in result.out


def test_a_language_with_too_few_pairs_is_skipped_unless_asked_for(train, command, write, sample):
    rows = [row | {"fr": f"phrase {n}" if n < 5 else ""} for n, row in enumerate(sample.memory)]
    memory = f"data.parallel={write('memory.csv', as_csv(rows))}"
    result = train(TICKETS, memory, NO_FOLDS)
    assert result.model.languages == ["en", "de", "es"]
    assert "fr has 5 distinct pairs" in result.out
    assert "fr has 5 distinct pairs" in command("train", TICKETS, memory, "data.languages=fr").status


def test_misaligned_pairs_are_refused_and_would_show_in_the_agreement(train, command, write, sample):
    german = [row["de"] for row in sample.memory]
    random.Random(0).shuffle(german)
    rows = [row | {"de": text} for row, text in zip(sample.memory, german, strict=True)]
    memory = f"data.parallel={write('memory.csv', as_csv(rows))}"
    assert "memory.csv do not look like translations" in command("train", TICKETS, memory).status
    languages = train(TICKETS, memory, NO_FOLDS, "data.check_pairs=false").metrics["languages"]
    assert languages["de"]["agreement"] < 0.3 < 0.6 < languages["es"]["agreement"]


def test_a_line_that_slips_halfway_names_its_file(command, write, sample):
    english, german = ([f"{row[code]}\n" for row in sample.memory] for code in ("en", "de"))
    files = {
        "a.en": english[:150],
        "a.de": german[:150],
        "b.en": english[150:-1],
        "b.de": german[150:250] + german[251:],
    }
    for name, lines in files.items():
        write(f"pairs/{name}", "".join(lines))
    message = command("train", TICKETS, "data.parallel=pairs").status
    assert "sides of pairs/b.* do not look like translations of each other: from about pair 101" in message


def test_swapped_sides_are_refused(command, write, sample):
    memory = write("memory.csv", as_csv([{"en": row["de"], "de": row["en"]} for row in sample.memory]))
    assert "memory.csv looks like" in command("train", TICKETS, f"data.parallel={memory}").status


def test_no_in_a_yaml_file_is_norwegian(train, write, sample, tmp_path):
    memory = write("memory.csv", as_csv([{"en": row["en"], "no": row["de"], "es": row["es"]} for row in sample.memory]))
    write("mine/data/nordic.yaml", "defaults: [files]\nlanguages: [no]\n")
    result = train(
        "data=nordic", TICKETS, f"data.parallel={memory}", "data.check_pairs=false", "--config-dir", tmp_path / "mine"
    )
    assert result.model.languages == ["en", "no"]


def test_the_news_config_reads_the_corpus_layout(train, write, sample):
    def news(rows):
        return "category\theadline\ttext\n" + "".join(f"{row['label']}\t\t{row['text']}\n" for row in rows)

    write("root/masakhanews/eng/test.tsv", news(sample.tickets))
    for code in ("amh", "hau", "ibo", "lug", "sna", "swa", "xho", "yor"):
        write(f"root/masakhanews/{code}/test.tsv", news([*sample.test[:10], {"label": "religion", "text": "x"}]))
    for name, code, rows in (
        ("mafand/en-swa/dev.en", "en", slice(100)),
        ("mafand/en-swa/dev.swa", "de", slice(100)),
        ("ntrex/newstest2019-src.eng.txt", "en", slice(100, 300)),
        ("ntrex/newstest2019-ref.swa.txt", "de", slice(100, 300)),
    ):
        write(f"root/{name}", "".join(row[code] + "\n" for row in sample.memory[rows]))
    metrics = train("data=masakhanews", "data.root=root", "data.languages=[swa]", "data.check_pairs=false").metrics
    assert metrics["languages"]["sw"]["pairs"] == 300
    assert {code: scores["documents"] for code, scores in metrics["test"]["languages"].items()} == {"sw": 10}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["method.mue=1"], "no setting method.mue. Did you mean method.mu?"),
        (["+method.typo=1"], "no setting method.typo"),
        (["+sead=1"], "no setting sead. Did you mean seed?"),
        (["optimiser=adagrad"], "Did you mean optimizer?"),
        (["data.trian=x.csv"], "Did you mean data.train?"),
        (
            ["optimizer.step_size=1"],
            "optimizer.step_size is a setting of optimizer=adagrad",
        ),
        (["method=lrcj"], "no method=lrcj. The choices are achlioptas"),
        (["method.mu=-1"], "method.mu must be 0 or more"),
        (["method.mu=much"], "method.mu: Value 'much'"),
        (["method.mu=1,3"], "Add -m"),
        (["tickets.csv"], "key=value"),
        (["device=tpu"], "device must be auto, cpu, cuda or cuda:N"),
        (["data=masakhanews"], "no file at corpora/masakhanews"),
        (["data=files"], "data.train=FILE"),
        ([MEMORY], "data.train=FILE"),
        (["data.train=missing.csv"], "no file at missing.csv"),
        ([TICKETS], "data.language=en"),
        ([TICKETS, MEMORY, "data.language=fr"], "data.parallel has de, en, es"),
        (["data.ignore_labels=[account,billing,shipping]"], "only one class, 'technical'"),
        ([TICKETS, "data.language=en", f"data.test={SAMPLE / 'test.csv'}"], "the model's languages are en."),
        (["data.label=text"], "Is the label column an id?"),
        (["optimizer=adagrad", "optimizer.step_size=1e30"], "optimizer.step_size"),
    ],
)
def test_a_mistake_gets_one_message_and_no_model(command, tmp_path, settings, message):
    result = command("train", *settings)
    assert message in result.status
    assert "Error" not in result.err
    assert not list(tmp_path.rglob("*.safetensors"))


def test_documents_of_mixed_unnamed_languages_are_refused(command, write, sample):
    path = write("mixed.csv", as_csv([{"text": row["text"], "label": row["label"]} for row in sample.test]))
    assert "50% de, 0% en, 50% es" in command("train", f"data.train={path}", MEMORY).status


def test_the_products_used_on_cuda_give_the_same_model_on_a_cpu(train, model, sample, monkeypatch):
    monkeypatch.setattr(matrix, "CpuProducts", lambda part: GpuProducts(part, torch.device("cpu"), TorchProduct))
    texts = [row["text"] for row in sample.test]
    np.testing.assert_allclose(
        train("device=cpu", NO_FOLDS).model.predict_proba(texts), model.predict_proba(texts), atol=0.02
    )


def test_cuda_without_a_gpu_is_an_error(command, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "Use device=cpu" in command("train", "device=cuda").status


@pytest.mark.parametrize("name", ["metrics.json", "model.safetensors"])
def test_a_folder_that_is_not_a_model_is_left_alone(command, write, name):
    mine = write(f"mine/{name}", "mine")
    assert "no clx model to replace" in command("train", "output=mine").status
    assert mine.read_text() == "mine"


def test_runs_in_the_same_second_get_a_folder_each(command, tmp_path):
    for _ in range(5):
        command("train", "method.mu=-1")
    assert len(list(tmp_path.glob("runs/*"))) == 5


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_during_a_fit_is_not_a_success(command, tmp_path, monkeypatch, number):
    monkeypatch.setattr(ProgressLine, "step", lambda *_: os.kill(os.getpid(), number))
    assert command("train").status == 128 + number
    assert not list(tmp_path.rglob("*.safetensors"))
