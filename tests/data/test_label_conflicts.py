import json

import pytest
from common import NO_FOLDS, labelled

import clx
from clx.data.checks.conflicts import describe_label_conflicts


@pytest.fixture
def describe_conflicts(write, tmp_path, monkeypatch):
    """Return a function that writes `files` and gives the warnings about them."""
    monkeypatch.chdir(tmp_path)

    def describe_files(files, max_listed=5):
        for name, content in files.items():
            write(name, content)
        paths = list(dict.fromkeys(name.partition("/")[0] for name in files))
        return describe_label_conflicts(labelled(paths), max_listed)

    return describe_files


def test_warning_counts_texts_and_gives_their_lines(describe_conflicts):
    content = 'text,label\n"a\nb",x\nc,x\nA  b,y\nc,X\na b,x\nd,y\nd,z\n'
    assert describe_conflicts({"a.csv": content}, max_listed=1) == [
        "warning: texts with conflicting labels: 2, in 5 rows that are all kept. Correct or delete the wrong rows: "
        "a.csv, line 2 ('x') vs line 5 ('y'); and 1 more."
    ]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"a.csv": "text,label\na,x\n", "b.csv": "text,label\na,y\n"}, "a.csv, line 2 ('x') vs b.csv, line 2 ('y')"),
        ({"a.json": json.dumps([{"text": "a", "label": label} for label in "xy"])}, "record 1 ('x') vs record 2 ('y')"),
        ({"a.csv": "text,labels\na,x;y\na,y;x\na,x\n"}, "a.csv, line 2 ('x', 'y') vs line 4 ('x')"),
        ({"in/x/1.txt": "a", "in/y/2.txt": "a\n"}, "in/x/1.txt ('x') vs in/y/2.txt ('y')"),
    ],
)
def test_conflict_is_located_in_every_kind_of_input(describe_conflicts, files, expected):
    [warning] = describe_conflicts(files)
    assert warning.endswith(f" {expected}.")


def test_equal_labels_and_resolved_annotations_are_no_conflict(describe_conflicts):
    assert describe_conflicts({"a.csv": "text,labels\na,x;y\na,Y;x\nb,x\n"}) == []
    assert (
        describe_conflicts({"b.csv": "annotation_id,annotator,id,text,label\n1,1,1,a,x\n2,2,1,a,y\n3,3,1,a,y\n"}) == []
    )


def test_inspect_tells_conflicts_from_repeats(command, write):
    write("a.csv", "text,labels\na,x\na,y\nb,x\nb,x\nc,y\nc,[]\n")
    output = command("inspect", "a.csv").out
    assert "conflicting labels: 2, in 4 rows" in output
    assert "a.csv, line 2 ('x') vs line 3 ('y'); line 6 ('y') vs line 7 (no label)." in output
    assert "texts that repeat an earlier one: 1." in output


def test_inspect_finds_conflicts_between_files(command, write):
    write("a.csv", "text,label\na,x\nb,y\n")
    write("b.csv", "text,label\nb,x\n")
    output = command("inspect", "a.csv", "b.csv").out
    assert "a.csv, line 3 ('y') vs b.csv, line 2 ('x')." in output.partition("these files together")[2]


def test_training_warns_of_conflicts(train, write, sample):
    rows = [*sample.tickets[:40], sample.tickets[0] | {"label": "billing"}]
    expected = f"1 ({rows[0]['label']!r}) vs {{}} 41 ('billing')."
    write("a.jsonl", "\n".join(map(json.dumps, rows)))
    output = train("data.train=a.jsonl", "data.language=en", NO_FOLDS).out
    assert "data.train: warning: texts with conflicting labels: 1, in 2 rows" in output
    assert f"a.jsonl, line {expected.format('line')}" in output
    classifier = clx.Classifier().fit([row["text"] for row in rows], [row["label"] for row in rows])
    assert classifier.notes_[0].endswith(f"X and y, row {expected.format('row')}")
