import json
from dataclasses import replace

import numpy as np
from lxml import html
from sklearn.metrics import confusion_matrix

from benchmarks.speed.report import enlarged
from clx.data.settings import SAMPLE
from clx.evaluation.confusion import matrix
from clx.evaluation.metrics import Mistake, score
from clx.model.storage import save
from clx.report.pages import quote, report_training
from clx.report.plots import curve

MARKUP = "</p><script>document.title='ran'</script><img src=x.png>{{ 7*7 }} &amp;"
BILLING = f'"><b id=bold>billing{MARKUP}'
# Model-written. Each of an English text's words becomes one Arabic word, so a word's meaning is known.
WORDS = {
    BILLING: {"invoice": "فاتورة", "refund": "استرداد", "payment": "دفعة", "price": "سعر"},
    "شحن (2)": {"parcel": "طرد", "delivery": "توصيل", "courier": "مندوب", "address": "عنوان"},
}
FILLERS = {"please": "رجاء", "today": "اليوم", "problem": "مشكلة", "thanks": "شكرا", "again": "مجددا", "urgent": "عاجل"}
WRONG = f"مشكلة فاتورة طرد استرداد سعر {MARKUP}"


def lines(rows):
    return "\n".join(map(json.dumps, rows))


def test_markup_stays_text_and_arabic_runs_from_the_right(browser, train, write, tmp_path):
    random, rows = np.random.default_rng(0), []
    for label, topical in [*WORDS.items()] * 100:
        words = [*random.permutation([*topical.items()])[:2], *random.permutation([*FILLERS.items()])[:3]]
        rows.append((label, *map(" ".join, zip(*words, strict=True))))
    test = [{"text": arabic, "label": label} for label, _, arabic in rows[:9]] + [{"text": WRONG, "label": "شحن (2)"}]
    write("train.jsonl", lines({"text": english, "label": label} for label, english, _ in rows))
    write("pairs.jsonl", lines({"en": english, "ar": arabic} for _, english, arabic in rows))
    write("test.jsonl", lines(row | {"language": "ar"} for row in test))
    train("data.train=train.jsonl", "data.parallel=pairs.jsonl", "data.test=test.jsonl", "data.check_pairs=false")

    [path] = tmp_path.glob("runs/*/report.html")
    page, asked = browser.new_page(viewport={"width": 400, "height": 800}), []
    page.on("request", lambda request: asked.append(request.url))
    page.on("console", lambda message: asked.append(message.text))  # as when the page's policy blocks something
    page.goto(path.as_uri())
    assert asked == [path.as_uri()]
    assert page.locator("script, img, #bold").count() == 0
    assert page.locator(".matrix tbody th").all_text_contents()[:2] == list(WORDS)
    assert page.evaluate("document.documentElement.scrollWidth") == 400

    passage = page.locator("article p")
    assert passage.locator("rt").all_text_contents() == ["invoice", "parcel", "refund", "price"]
    assert passage.locator("mark.off").all_text_contents() == ["فاتورة", "استرداد", "سعر"]
    page.set_viewport_size({"width": 1200, "height": 800})
    first, second = (passage.locator("mark").nth(number).bounding_box()["x"] for number in (0, 1))
    assert first > second > 600
    passage.locator("rt").evaluate_all("glosses => glosses.forEach(gloss => gloss.remove())")
    assert passage.inner_text() == WRONG
    assert "فاتورة invoice" in page.locator(".words").nth(1).locator("tr").first.inner_text()


def test_no_document_travels_with_the_model(train, command, tmp_path, misleading):
    test = misleading(language="de")
    texts = [json.loads(line)["text"] for line in test.read_text().splitlines()]

    def quoted(path):
        page = html.parse(path).getroot()
        for gloss in page.xpath("//rt"):
            gloss.drop_tree()
        return sum(text in page.text_content() for text in texts)

    files = f"data.train={SAMPLE / 'tickets.csv'}", f"data.parallel={SAMPLE / 'memory.tsv'}", f"data.test={test}"
    train(*files, "data.languages=[de]", "optimizer.steps=3")
    for output in ("model", "model/scores", "scores", "scores.json"):
        assert command("evaluate", "model=model", f"data.test={test}", f"output={output}").status == 0
    counts = {path: quoted(path) for path in tmp_path.rglob("*.html")}
    assert sorted((path.relative_to(tmp_path).parts[0], count > 10) for path, count in counts.items()) == [
        *[("model", False)] * 3,
        *[("runs", True)] * 2,
        ("scores", True),
    ]
    assert not any(count for path, count in counts.items() if "model" in path.parts)
    assert not any(text in path.read_text() for path in tmp_path.glob("model/**/*.json") for text in texts)


def test_the_page_has_the_runs_figures(sample_folder, model, sample):
    page = html.parse(sample_folder / "report.html")
    answers = model.predict([row["text"] for row in sample.test], [row["language"] for row in sample.test])
    shown = [
        [int(cell.text_content().strip() or 0) for cell in row[1:]]
        for row in page.xpath("(//table[@class='heat matrix'])[1]/tr")
    ]
    assert shown == confusion_matrix([row["label"] for row in sample.test], answers).tolist()
    assert sorted(page.xpath("//figcaption/b/text()")) == sorted(model.languages)


def test_a_long_text_is_cut_to_the_passage_that_weighed_most(model):
    text = f"{'und dann ' * 500}die Rechnung wurde abgebucht {'und dann ' * 500}"
    mistake = Mistake(document=0, language="de", truth=["never seen"], answer=["billing"], confidence=0.9)
    pieces = quote(model, text, mistake).pieces
    shown = "".join(piece.text for piece in pieces)
    assert (shown[0], shown[-1], shown.strip("… ") in text, len(shown) < 500) == ("…", "…", True, True)
    assert max(pieces, key=lambda piece: piece.pull).text == "Rechnung"


def test_a_matrix_of_many_classes_keeps_the_worst_confusion_and_every_document():
    truths = [f"{number:02}" for number in range(40) for _ in range(3)] + ["39"] * 5
    answers = [truths[(at + 3) % 120] if at % 3 == 0 else truths[at] for at in range(120)] + ["20"] * 4 + [None]
    shown = matrix(score([[truth] for truth in truths], answers, []))
    row = dict(zip(shown.columns, shown.counts[shown.rows.index("39")], strict=True))
    assert (len(shown.rows), row["20"], row["(none)"]) == (14, 4, 1)
    assert list(map(sum, shown.counts)) == list(map(truths.count, shown.rows))


def test_a_long_curve_keeps_its_jumps():
    points = curve([1.0] * 5_000 + [2.0] + [1.0] * 5_000).points
    assert (len(points) <= 200, (0.5, 1) in points) == (True, True)


def test_the_page_stays_small_with_thousands_of_classes_and_a_hundred_languages(sample_folder, sample, tmp_path):
    texts = [f"{one['de']} {other['de']}" for one in sample.memory for other in sample.memory[:5]]
    model, outcome, documents = enlarged(sample_folder, tmp_path / "model", texts, 2_000, 100)
    path = report_training(tmp_path, outcome, model, {"test": documents}, dict.fromkeys(model.languages, [2, 1] * 500))
    assert path.stat().st_size < 700_000
    assert len(html.parse(path).xpath("(//table)[1]/tr/th")) == 100


def test_without_test_documents_it_shows_the_estimates_and_cross_validation(sample_folder, model, tmp_path):
    outcome = json.loads((sample_folder / "metrics.json").read_text())
    del outcome["test"]
    outcome["model"] = tmp_path / "model"
    outcome["languages"]["en"]["cross_validated"] = score([["a"], ["b"]], ["a", "a"], "ab", [0.9, 0.6])
    outcome["languages"]["de"]["quality"] |= {"low": 0.7, "high": 0.82, "basis": "unlabelled", "advice": "<pairs>"}
    page = html.parse(report_training(tmp_path, outcome, model, {}, {})).getroot()
    [german] = page.xpath("(//table)[1]/tr[th='de']")
    assert "70 to 82" in german.text_content()
    assert german.xpath(".//i/@style") == ["left:70.0%;width:12.0%"]
    assert german.getnext().text_content().startswith("Fair: accuracy 70 to 82")
    assert german.getnext().getnext().text_content().strip() == "Would help most: <pairs>."
    assert page.xpath("//h2[@id='validation']/following::b[1]/text()") == ["50.0"]


def test_every_group_of_settings_is_shown(sample_folder, model, tmp_path):
    outcome = json.loads((sample_folder / "metrics.json").read_text()) | {"model": tmp_path / "model", "test": None}
    settings = {"method": {"class": "Lrcj", "mu": 1.0}, "assess": {"weight": 1 / 3, "most": 1234567}, "seed": 7}
    model = replace(model, about=model.about | {"settings": settings})
    rows = html.parse(report_training(tmp_path, outcome, model, {}, {})).xpath("//table[@class='settings']/tr")
    assert [[cell.text_content() for cell in row.xpath("th | td/code")] for row in rows[:3]] == [
        ["method", "class=Lrcj", "mu=1.0"],
        ["assess", "weight=0.333333", "most=1234567"],
        ["seed", "7"],
    ]


def test_a_comparison_shows_its_rows_as_text_and_none_in_a_models_folder(browser, command, model, write, tmp_path):
    save(model, tmp_path / "old")
    save(replace(model, classes=[name.replace("billing", BILLING) for name in model.classes]), tmp_path / "new")
    texts = [f"فاتورة Die Rechnung wurde doppelt abgebucht {number} {MARKUP}" for number in range(8)]
    write("a.jsonl", lines({"text": text, "label": "billing", "language": "de"} for text in texts))
    for output in ("scores", "old/scores", "new"):
        assert command("evaluate", "model=[old,new]", "data.test=a.jsonl", f"output={output}").status == 0
        content = (tmp_path / output / "evaluation.html").read_text()
        assert ("a.jsonl, line 8" in content, "Rechnung" in content) == (True, output == "scores")

    page = browser.new_page(viewport={"width": 400, "height": 800})
    page.goto((tmp_path / "scores/evaluation.html").as_uri())
    assert page.locator("script, img, #bold").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") == 400
    assert page.locator(".conclusion").inner_text() == "The new model is worse in de."
    assert page.locator(".differences td").all_inner_texts()[:3] == ["worse", "-100.0", "-100.0 to -42.8"]
    assert "quotes 8 of your documents" in page.locator(".notice").inner_text()
    page.locator("rt").evaluate_all("glosses => glosses.forEach(gloss => gloss.remove())")
    assert sorted(page.locator("article p").all_text_contents()) == texts
    assert page.locator("article p").first.evaluate("passage => getComputedStyle(passage).direction") == "rtl"
