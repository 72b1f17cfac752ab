import csv
import json
from collections import Counter

import openpyxl
import pytest
from common import pairs
from invented import WORDS, documents
from lxml import etree

TRANSLATIONS = dict(zip(WORDS["en"], WORDS["ru"], strict=True))
AWKWARD = ["=SUM(A1) <b>fails</b> & {0} is 50%s", "two\r\nlines\x0b, and a  tab\t", "-rf “quoted”"]


def translate(text):
    return " ".join(TRANSLATIONS[word] for word in text.split() if word in TRANSLATIONS)


@pytest.fixture
def tickets(write):
    texts, labels = documents(400, 0, language="en", length=12, telling=0.4, unpaired=0)
    rows = [{"text": f"{AWKWARD[at % 3]} {text}", "label": f"c{labels[at]}"} for at, text in enumerate(texts)]
    write("tickets.json", json.dumps(rows))
    return rows


def fill(path):
    """As a translator would, who leaves the last one blank."""
    if path.suffix == ".xlf":
        tree = etree.parse(path)
        for source in tree.findall(".//{urn:oasis:names:tc:xliff:document:1.2}source")[:-1]:
            etree.SubElement(source.getparent(), source.tag.replace("source", "target")).text = translate(source.text)
        tree.write(path)
    elif path.suffix == ".xlsx":
        book = openpyxl.load_workbook(path)
        for source, target in list(book.active.iter_rows(min_row=2, max_col=2))[:-1]:
            target.value = translate(source.value)
        book.save(path)
    else:
        with path.open(newline="", encoding="utf-8") as file:
            header, *rows = csv.reader(file)
        with path.open("w", newline="", encoding="utf-8-sig") as file:
            csv.writer(file, delimiter=";").writerows([header, *([text, translate(text)] for text, _ in rows[:-1])])


def order(command, *options):
    default_target = [] if "--to" in options else ["--to", "ru"]
    return command("to-translate", "tickets.json", "--language", "en", *default_target, *options)


@pytest.mark.parametrize("name", ["order.xlf", "order.xlsx", "order.csv"])
def test_a_filled_order_gives_labelled_documents(command, train, tickets, tmp_path, name):
    assert order(command, "-n", 201, "-o", name).status == 0
    fill(tmp_path / name)
    result = train("data.train=tickets.json", "data.language=en", f"data.parallel={name}", "data.check_pairs=false")
    found, scored = result.metrics["languages"]["ru"], documents(300, 1, length=12, telling=0.4, unpaired=0)
    assert (found["pairs"], found["documents"], found["quality"]["basis"]) == (200, 200, "translations")
    right = [
        label == f"c{truth}"
        for label, truth in zip(result.model.predict(scored.texts, "ru"), scored.labels, strict=True)
    ]
    assert sum(right) > 0.8 * len(right)


def test_a_second_order_repeats_nothing_of_the_first(command, tickets, tmp_path):
    assert order(command, "-n", 31, "-o", "one.xlf").status == 0
    fill(tmp_path / "one.xlf")
    assert "translated already: 30" in order(command, "-n", 31, "--parallel", "one.xlf", "-o", "two.xlf").out
    fill(tmp_path / "two.xlf")
    assert len(pairs([tmp_path / "one.xlf", tmp_path / "two.xlf"], "ru")) == 60


def test_every_class_comes_first_and_no_copy_or_label_is_sent(command, write, sample, tmp_path):
    rows = [
        *sample.tickets,
        *({**row, "text": f"Re: {row['text']}"} for row in sample.tickets),
        {"text": "ok", "label": "rare"},
    ]
    write("tickets.json", json.dumps(rows))
    labels = {row["text"]: row["label"] for row in rows}
    assert command("to-translate", "tickets.json", "--to", "de", "-n", 1000, "-o", "o.jsonl").status == 0
    found = list(map(json.loads, (tmp_path / "o.jsonl").read_text().splitlines()))
    assert {tuple(row) for row in found} == {("en", "de")}
    assert {labels[row["en"]] for row in found[:5]} == set(labels.values())
    assert Counter(Counter(row["en"].removeprefix("Re: ") for row in found).values()) == {1: 161}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "tickets.json"], "exists"),
        (["-o", "a.docx"], ".xlf"),
        (["-o", "a.csv", "--to", "en"], "already"),
        (["-o", "a.csv", "-n", 0], "at least 1"),
    ],
)
def test_mistakes_are_named_and_write_nothing(command, tickets, tmp_path, options, message):
    assert message in order(command, *options).status
    assert [path.name for path in tmp_path.iterdir()] == ["tickets.json"]
    assert json.loads((tmp_path / "tickets.json").read_text()) == tickets


def test_the_order_keeps_the_region(command, tickets, tmp_path):
    assert order(command, "--to", "pt_br", "-o", "o.xlf").status == 0
    assert etree.parse(tmp_path / "o.xlf").xpath("//@target-language") == ["pt-BR"]
