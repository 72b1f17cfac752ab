"""`clx inspect`, on small files and on public ones.

The public files are looked for in `formats`, under the folder that the environment variable CLX_CORPORA names.
"""

import json
import os
import re
from contextlib import nullcontext
from pathlib import Path
from xml.sax.saxutils import escape

import pandas as pd
import pytest
from common import settings, tmx

from clx import ClxError
from clx.data.corpus import read_corpus
from clx.data.settings import BLANK_LABELS, SAMPLE

TICKETS = str(SAMPLE / "tickets.csv")
FORMATS = Path(os.environ.get("CLX_CORPORA", "corpora"), "formats").absolute()
public = pytest.mark.skipif(not FORMATS.is_dir(), reason="The public files are not here.")


def test_documents(command, write):
    write(
        "a.csv", "id;Text;topic;language\n1;one\x1b[2J;Sport;en\n2;two;sport;deu\n3;;x;\n4;two;Sport;\n5;end;tax;en\n"
    )
    assert command("inspect", "a.csv", "--label", "topic").out.splitlines() == [
        "a.csv: CSV; 4 labelled documents",
        "  Columns: 'id', 'Text', 'topic', 'language'",
        "  Languages: en (2), de (1)",
        "  Classes (2): Sport (3), tax (1)",
        "  | Sport: one\\x1b[2J",
        "  | Sport: two",
        "  | tax: end",
        "  Note: rows skipped with no text: 1.",
        "  Note: read the label 'sport' as 'Sport'.",
        "  Note: texts that repeat an earlier one: 1.",
        "",
    ]
    assert "4 unlabelled documents" in command("inspect", "a.csv").out


def test_each_file_of_a_folder_is_shown_and_a_bad_one_fails(command, write):
    files = {"c.en": "a\nb\nb\n", "c.de": "x\ny\ny\n", "m.tmx": tmx([("en", "a"), ("fr", "b")]), "README.md": ""}
    files |= {"bad.csv": "body\na\n", "m.csv": "en,es\na b,c d\n", "f.txt": "__label__a one\n"}
    for name, content in files.items():
        write(f"in/{name}", content)
    result = command("inspect", "in")
    assert [line for line in result.out.splitlines() if line.startswith("in")] == [
        "in/README.md: not read",
        "in/bad.csv: CSV",
        "in/c.*: line-aligned files; 3 pairs with en, 2 distinct",
        "in/f.txt: fastText; 1 labelled documents",
        "in/m.csv: CSV; 1 pairs with en, 1 distinct",
        "in/m.tmx: TMX; 1 pairs with en, 1 distinct",
    ]
    assert "Problem: in/bad.csv has no 'text' column. It has 'body'" in result.out
    assert result.status == "Error: A run would stop at in/bad.csv."


def test_a_folder_of_classes(command, write):
    write("news/sport/1.txt", "goal")
    write("news/tax/2.txt", "rate")
    assert "a folder for each class; 2 labelled documents" in command("inspect", "news").out


def test_blank_labels_have_the_choices_of_training(command):
    assert f"--blank-labels {{{','.join(BLANK_LABELS)}}}" in command("inspect", "--help").out


@public
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        *(
            (f"tmx/kit-ImportTest{suffix}.tmx", f"Languages: fr ({count})")
            for suffix, count in {"1A": 2, "1B": 1, "2A": 7, "2B": 7}.items()
        ),
        ("tmx/kit-ImportTest1C.tmx", "Languages: es (3), fr (3), ja (3)"),
        *((f"tmx/kit-ImportTest1{suffix}.tmx", "has only en, so no pair") for suffix in "DEFGH"),
        ("tmx/maxprograms-java-en-fr.tmx", "44 pairs with en, 42 distinct"),
        ("xliff/maxprograms-java-en-fr.xlf", "44 pairs with en, 42 distinct"),
        ("tmx/omegat-test-match-stat-en-ca.tmx", "259 pairs with en, 209 distinct"),
        ("tmx/omegat-test-match-stat-en-ca11.tmx", "259 pairs with en, 209 distinct"),
        ("xliff/omegat-en-ca.xlf", "3 pairs with en"),
        ("po/omegat-match-stat-en-ca.po", "All 107 entries"),
        ("moses/newssyscomb2009.*", "502 pairs"),
        ("fasttext/cooking.first500.txt", "500 multi-label documents"),
        ("fasttext/cooking.first500.txt", "Classes (345)"),
        ("jsonl/spacy-cooking-dev.jsonl", "2,000 multi-label documents\n  Columns: 'cats', 'meta', 'text'"),
    ],
)
def test_public_files_give_their_counts(command, name, expected):
    result = command("inspect", FORMATS / name)
    assert expected in result.out
    assert (result.status == 0) == expected.startswith(("Lang", "Class", *"0123456789"))


@public
def test_every_other_public_file_is_read_or_refused_with_the_cause(command):
    reports = command("inspect", FORMATS).out.strip().split("\n\n")
    assert len(reports) > 30
    assert all(
        re.search(r"\n  (\| |Problem: )|; no pairs\n  Note: |^these files|cannot be read\. ", report)
        for report in reports
    )


def test_an_apps_folder_is_neither_classes_nor_documents(command, write, sample):
    for folder, code in (("values", "en"), ("values-de", "de")):
        strings = (f'<string name="s{n}">{escape(row[code])}</string>' for n, row in enumerate(sample.memory))
        write(f"app/{folder}/strings.xml", f"<resources>{''.join(strings)}</resources>")
    term = '<langSet xml:lang="{}"><ntig><termGrp><term>{}</term></termGrp></ntig></langSet>'.format
    write("app/terms.tbx", f"<martif><termEntry>{term('en', 'invoice')}{term('de', 'Rechnung')}</termEntry></martif>")
    write("app/layout/main.xml", "<LinearLayout/>")
    write("app/layout/notes.txt", "A note")
    result = command("inspect", "app", TICKETS)
    assert [line for line in result.out.splitlines() if line.startswith(("app", "these"))] == [
        "app/layout/main.xml: not read",
        "app/layout/notes.txt: not read",
        "app/terms.tbx: TBX; 1 pairs with en, 1 distinct",
        "app/values*: Android resources; 360 pairs with en, 360 distinct",
        "these files together: a run can start, with labels in en",
    ]
    assert "  Languages: de (361)" in result.out
    assert result.status == 0


@pytest.fixture
def inputs(write, sample):
    def memory(rows, **tags):
        return tmx(*([(tag, escape(row[code])) for tag, code in tags.items()] for row in rows))

    rows = sample.memory
    good, shifted = memory(rows, en="en", de="de"), [{**row, "de": rows[n - 7]["de"]} for n, row in enumerate(rows)]
    files = {"good.tmx": good, "british.tmx": memory(rows[:3], en="en", **{"en-GB": "en"}), "cut.tmx": good[:-9]}
    files |= {"few.tmx": memory(rows[:12], en="en", de="de"), "more.tmx": memory(rows[12:24], en="en", de="de")}
    files |= {"swapped.tmx": memory(rows, en="de", de="en"), "no-english.tmx": memory(rows, de="de", es="es")}
    files |= {"shifted.tmx": memory(shifted, en="en", de="de"), "empty.po": 'msgid "a"\nmsgstr ""\n'}
    files |= {
        "unused.tmx": memory(
            [{**row, "es": row["es"] + " x" * (n % 7 * 9)} for n, row in enumerate(shifted)], de="de", es="es"
        )
    }
    files |= {"mixed/good.tmx": good, "mixed/cut.tmx": good[:-9], "mixed/notes.csv": "a,b\n1,2\n", "mixed/c.en": "a\n"}
    files |= {"bad/cut.tmx": good[:-9], "notes.csv": "a,b\n1,2\n", "one.csv": "text,label\nA late parcel,a\n"}
    files["other.csv"] = "text,label\nA wrong invoice,b\n"
    for name, content in files.items():
        write(name, content)


@pytest.mark.usefixtures("inputs")
@pytest.mark.parametrize(
    ("documents", "pairs", "language", "stop"),
    [
        ([TICKETS], ["good.tmx", "british.tmx", "empty.po"], None, None),
        ([TICKETS], ["few.tmx", "more.tmx"], "en", None),
        ([TICKETS], ["good.tmx", "unused.tmx"], None, None),
        ([TICKETS], ["mixed"], None, None),
        (["one.csv", "other.csv"], ["good.tmx"], "en", None),
        ([TICKETS], ["british.tmx"], None, "no language has enough pairs"),
        ([TICKETS], ["few.tmx"], "en", "de has 12 distinct pairs"),
        ([TICKETS], ["empty.po"], None, "there is no translation"),
        ([TICKETS], ["no-english.tmx"], None, "language of data.train is not clear"),
        ([TICKETS], ["good.tmx"], "de", "said to be in de"),
        ([TICKETS], ["swapped.tmx"], None, "sides swapped"),
        ([TICKETS], ["shifted.tmx"], None, "do not look like translations"),
        ([TICKETS], ["good.tmx", "cut.tmx"], None, "not valid XML"),
        ([TICKETS], ["good.tmx", "bad"], None, "not valid XML"),
        ([TICKETS], ["good.tmx", "notes.csv"], None, "headed by language codes"),
        ([TICKETS], ["good.tmx", "mixed/c.en"], None, "has no other side"),
        (["one.csv"], ["good.tmx"], None, "only one class"),
    ],
)
def test_inspect_stops_exactly_where_training_does(command, documents, pairs, language, stop):
    result = command("inspect", *documents, *pairs, *["--language", language] * bool(language))
    with pytest.raises(ClxError, match=stop) if stop else nullcontext():
        read_corpus(settings(train=documents, parallel=pairs, language=language), threads=1)
    assert (result.status != 0) == bool(stop)
    assert (stop or "a run can start") in result.out


@pytest.mark.usefixtures("inputs")
def test_a_part_of_a_run_is_judged_as_far_as_it_can_be(command, write, sample):
    assert command("inspect", "swapped.tmx").status != 0
    assert command("inspect", "shifted.tmx").status != 0
    few = command("inspect", "few.tmx")
    assert few.status == 0
    assert "a run with no other pairs would stop" in few.out
    german = [{"text": row["text"], "label": row["label"]} for row in sample.test if row["language"] == "de"]
    result = command("inspect", TICKETS, write("test.json", json.dumps(german)), "good.tmx")
    assert result.status == 0
    assert "but not from all the labelled files" in result.out


@pytest.mark.parametrize("orient", ["records", "columns", "index", "split", "list"])
def test_documents_named_for_their_language_are_no_apps_strings(command, write, orient):
    table = pd.DataFrame({"text": ["one", "two"], "label": ["a", "b"]})
    content = json.dumps(table.to_dict("list")) if orient == "list" else table.to_json(orient=orient)
    result = command("inspect", write("de.json", content), write("en.json", content))
    assert result.out.count("JSON; 2 labelled documents") == 2


def test_a_folder_with_nothing_to_read_would_stop_a_run(command, write):
    write("in/README.md", "Hello")
    assert "there is no translation in in." in command("inspect", "in").out
