import csv
import json

import numpy as np
import pytest
from common import labelled
from safetensors import safe_open

from clx import ClxError
from clx.data.settings import SAMPLE

BOTH = "I was charged twice on my invoice and want a refund. Also, my parcel has not been delivered by the courier."


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("a.csv", "text,labels\nx,a;b\ny,\nz,B ; b\n", {}),
        ("a.csv", "text, LABELS\nx,a|b\ny,\nz,b|\n", {}),
        ("a.csv", 'text,labels\nx,"a, b"\ny,\nz,b\n', {}),
        ("a.csv", """text,labels\nx,"[""a"", ""b""]"\ny,[]\nz,['b']\n""", {}),
        ("a.csv", "text,labels\nx,['a' 'b']\ny,[]\nz,['b']\n", {}),
        ("a.csv", """text,labels\nx,"('a', 'b')"\ny,()\nz,{'b'}\n""", {}),
        ("a.csv", 'text,labels\nx,"{""a"",b}"\ny,{}\nz,{b}\n', {}),
        ("a.csv", 'text,labels\nx,"[a, b]"\ny,[]\nz,[b]\n', {}),
        ("a.csv", 'text,labels\nx,"a\r\nb"\ny,\nz,b\n', {}),
        ("a.csv", "text,tags\nx,a;b;c\ny,c\nz,b\n", {"labels": "tags", "ignore_labels": ["C"]}),
        ("a.jsonl", '{"text": "x", "labels": ["a", "b"]}\n{"text": "y"}\n{"text": "z", "labels": "b"}', {}),
        (
            "a.jsonl",
            '{"text": "x", "t": ["a", "b"]}\n{"text": "y", "t": null}\n{"text": "z", "t": "b"}',
            {"label": "t"},
        ),
    ],
)
def test_several_labels_as_people_write_them(write, name, content, settings):
    documents = labelled(write(name, content), **settings)
    assert (documents.multilabel, documents.labels) == (True, [["a", "b"], [], ["b"]])


def test_mixed_separators_part_labels_that_occur_alone(write):
    documents = labelled(write("a.csv", 'text,labels\nx,a;b\ny,"a, b"\nz,"a, c"\n'))
    assert documents.labels == [["a", "b"], ["a", "b"], ["a, c"]]
    assert "data.labels=" in labelled(write("a.csv", "text,label\nx,a;b\ny,a\nz,b\n")).notes[0]


@pytest.mark.parametrize("cells", [("[1 0 1]", "[0 0 1]"), ('"1,0"', '"0,0"'), ('"[true, false]"', '"[false, true]"')])
def test_vectors_of_flags_are_refused(write, cells):
    with pytest.raises(ClxError, match="0 or 1 for every class"):
        labelled(write("a.csv", "text,labels\nx,{}\ny,{}\n".format(*cells)))
    assert labelled(write("a.csv", "text,labels\nx,[0 1]\ny,[1]\n")).labels == [["0", "1"], ["1"]]


def test_what_is_not_a_separator(write):
    assert labelled(write("a.csv", "text,label\nx,a;b\n")).labels == [["a;b"]]
    assert labelled(write("a.csv", 'text,labels\nx,"Food, drink"\ny,a;b\n')).labels == [["Food, drink"], ["a", "b"]]
    assert labelled(write("a.jsonl", '{"text": "x", "labels": ["a;b", 7]}')).labels == [["a;b", "7"]]
    with pytest.raises(ClxError, match="line 1"):
        labelled(write("a.jsonl", '{"text": "x", "labels": [["a"]]}'))


@pytest.fixture
def joined(write, sample):
    """Tickets alone and joined in twos, and sentences of no class."""
    order = np.random.default_rng(0).permutation(len(sample.tickets)).reshape(-1, 2)
    groups = [[row] for row in sample.tickets] + [[sample.tickets[n] for n in two] for two in order]
    rows = [
        {"text": " ".join(r["text"] for r in group), "tags": ";".join(r["label"] for r in group)} for group in groups
    ]
    rows += [{"text": f"Thank you very much, and kind regards from office {n}", "tags": ""} for n in range(20)]
    return write("joined.jsonl", "\n".join(map(json.dumps, rows)))


@pytest.mark.parametrize("method", ["polybow", "lrcj_frob"])
def test_lists_from_training_to_evaluation(train, command, joined, write, tmp_path, method):
    result = train(f"method={method}", f"data.train={joined}", "data.labels=tags", "data.language=en")
    model, texts = result.model, [BOTH, "Thank you very much, and kind regards", ""]
    assert result.metrics["selection"]["criterion"] == "micro-F1 on held-out documents"
    assert "from 260 labelled documents" in result.out
    both, none, unknown = model.predict(texts, "en")
    assert (sorted(both), none, unknown) == (["billing", "shipping"], [], None)
    probabilities = model.predict_proba(texts, "en")
    assert sorted(both) == sorted(model.classes[n] for n in np.argsort(-probabilities[0])[:2])
    chances = [p if name in both else 1 - p for name, p in zip(model.classes, probabilities[0], strict=True)]
    decisions = model.decide(texts, "en", 1, "never")
    expected = decisions.scope[0] * np.prod(chances) ** (1 / decisions.sharpness[0])
    assert model.classify(texts, "en").confidences[0] == pytest.approx(expected)

    assert command("predict", "model", write("in.txt", BOTH), "-o", "out.csv").status == 0
    assert json.loads(next(csv.DictReader((tmp_path / "out.csv").open()))["predicted"]) == both
    checked = write("checked.csv", f'text,tags\n"{BOTH}",billing;account\n')
    assert "padded macro-F1" in command("evaluate", "model=model", f"data.test={checked}", "output=e.json").out
    scores = json.loads((tmp_path / "e.json").read_text())["all"]
    assert [scores[key] for key in ("micro_f1", "macro_f1", "padded_macro_f1")] == pytest.approx([0.5, 1 / 3, 0.5])


def test_a_single_label_model_is_not_scored_on_lists(command, joined, sample_folder):
    message = command("evaluate", f"model={sample_folder}", f"data.test={joined}", "data.labels=tags").status
    assert "several labels or none, but the model gives each document one" in message


def test_labelled_languages_without_pairs_share_one_stored_table(train, tmp_path):
    result = train(f"data.train=[{SAMPLE / 'tickets.csv'},{SAMPLE / 'test.csv'}]", "data.language=en")
    assert result.model.languages == ["de", "en", "es"]
    assert result.model.predict(["I was charged twice", "Mi paquete no ha llegado"]) == ["billing", "shipping"]
    with safe_open(tmp_path / "model/model.safetensors", "np") as file:
        assert sorted(name for name in file.keys() if name.endswith("/table")) == ["de/table", "detector/table"]  # noqa: SIM118
