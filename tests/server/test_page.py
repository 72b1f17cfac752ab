"""The page, in a real browser."""

import csv
import io
import json
import re
from contextlib import chdir
from dataclasses import replace

import openpyxl
import pytest
from common import NO_FOLDS, run_main, workbook
from fixed_scope import IN_SCOPE, OUT_OF_SCOPE, quote_in_reply, save_with_fixed_scope
from playwright.sync_api import expect

import clx
from clx.model.storage import save
from clx.server import bodies

GERMAN = "😀 Die Rechnung wurde doppelt abgebucht"
SPANISH = "Mi paquete no ha llegado"
MARKUP = "<img src=x onerror=alert(1)>"
DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    drop.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


@pytest.fixture
def visit(browser):
    """On a phone's screen. The page may ask only its own server, and may have no error."""
    context, faults = browser.new_context(viewport={"width": 340, "height": 700}), []

    def open_page(server):
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Security Policy" in message.text and faults.append(message.text))
        page.on("request", lambda request: server.url in request.url or faults.append(request.url))
        page.goto(server.url)
        return page

    expect.set_options(timeout=30_000)
    yield open_page
    assert [page.evaluate("document.documentElement.scrollWidth") for page in context.pages] == [340]
    context.close()
    assert faults == []


@pytest.fixture
def page(server, visit):
    page = visit(server)
    page.wait_for_selector("#message")
    return page


@pytest.fixture
def unpolled_page(page):
    """The page as in a background tab, where it does not poll. Only a request can reveal a new model."""
    page.add_init_script("Object.defineProperty(document, 'hidden', {value: true})")
    page.reload()
    page.wait_for_selector("#message")
    return page


@pytest.fixture(scope="module")
def spanish_model_bytes(tmp_path_factory):
    """A model without German, whose classes are in upper case."""
    with chdir(directory := tmp_path_factory.mktemp("spanish")):
        assert run_main("train", "data.languages=es", NO_FOLDS, "output=model") == 0
    model = clx.load(directory / "model")
    save(replace(model, classes=[name.upper() for name in model.classes]), directory)
    return (directory / "model.safetensors").read_bytes()


def replace_model(server, content):
    server.file.write_bytes(content)
    server.watcher.check()


def drop_file(page, name, text):
    page.evaluate(DROP, [name, text])


def download_rows(page, action, *arguments):
    """Call `action`, and return the rows of the CSV file that the page then downloads."""
    with page.expect_download() as download:
        action(*arguments)
    return list(csv.DictReader(io.StringIO(download.value.path().read_text("utf-8-sig"))))


def block_requests(page, pattern):
    """Requests whose URL matches `pattern` get no response."""
    page.route(re.compile(pattern), lambda _: None)


def test_a_message_gets_its_label_and_its_words(server, visit, model):
    page = visit(server)
    expect(page.locator("#languages td")).to_have_text(list(map(model.about["verdicts"].get, model.languages)))
    page.fill("#message", GERMAN)
    expect(page.locator(".tiles b")).to_have_text(
        ["billing", f"{int(100 * model.classify([GERMAN])[1][0])}%", "German"]
    )
    strongest = model.explain(GERMAN).words[0]
    marked = page.locator("ruby", has=page.locator('mark[style*="--v: 1;"]:not(.off)'))
    expect(marked.locator("> *")).to_have_text([strongest.text, strongest.meaning])

    page.select_option("#language", "es")
    expect(page.locator("#read")).to_have_text("Spanish")
    page.select_option("#language", "")
    page.fill("#message", "猫" * 200)
    expect(page.locator("#reason")).to_contain_text("not like en, de, es")
    expect(page.locator("#label")).to_have_text("none")
    page.fill("#message", "")
    expect(page.locator("#answer")).to_be_hidden()


def test_segments_are_shown_as_text(serve, visit, model, tmp_path):
    page = visit(serve(save_with_fixed_scope(model, tmp_path / "scoped")))
    page.fill("#message", quote_in_reply(IN_SCOPE, f"The parcel was shipped to you < {MARKUP[1:]} {'x' * 200}"))
    expect(page.locator("#segments small").first).to_have_text(re.compile(r"message · English · scope \d+% · weight"))
    expect(page.locator("#segments li").last).to_contain_text(MARKUP[1:])
    expect(page.locator("#out-of-scope")).to_be_hidden()
    assert page.evaluate("document.documentElement.scrollWidth") == 340

    page.fill("#message", OUT_OF_SCOPE)
    expect(page.locator("#out-of-scope")).to_be_visible()
    expect(page.locator("#segments li > *")).to_have_text(["message · English · scope 0% · weight 100%", OUT_OF_SCOPE])
    expect(page.locator("#label")).to_have_text("none")
    expect(page.locator("#reason")).to_be_hidden()

    page.fill("#message", IN_SCOPE)
    expect(page.locator("#words article")).to_be_visible()
    expect(page.locator("#segments")).to_be_hidden()
    expect(page.locator("#out-of-scope")).to_be_hidden()


def test_a_new_model_shows_and_its_labels_stay_text(server, visit, model):
    page = visit(server)
    page.wait_for_selector("#message")
    save(replace(model, classes=[MARKUP + name * 9 for name in model.classes], multilabel=True), server.file.parent)
    server.watcher.check()
    page.fill("#message", f"{GERMAN} < {MARKUP[1:]}")
    expect(page.locator("#label")).to_contain_text(MARKUP + "billing")
    expect(page.locator("#about")).to_contain_text(server.watcher.served.name)
    assert page.locator("img").count() == 0


def test_arabic_runs_from_the_right(serve, visit, train, write, tmp_path):
    topics = {"فاتورة": "الفاتورة خاطئة المبلغ مرتين الدفع", "شحن": "الطرد متأخر الشحنة التوصيل ضائع"}
    rows = [
        {"text": " ".join(words.split()[at % 5 :] + words.split()[: at // 5]), "label": label}
        for label, words in topics.items()
        for at in range(25)
    ]
    train(f"data.train={write('ar.jsonl', '\n'.join(map(json.dumps, rows)))}", "data.language=ar")
    page = visit(serve(tmp_path / "model"))
    page.fill("#message", "X1: الطرد متأخر")
    expect(page.locator("#words mark")).to_have_text(["الطرد", "متأخر"])
    expect(page.locator("#label")).to_have_text("شحن")
    first, second = (mark.bounding_box() for mark in page.locator("#words mark").all())
    assert first["x"] > second["x"] > 170
    assert page.evaluate("getComputedStyle(message).direction") == "rtl"


def test_a_dropped_file_comes_back_sorted(server, visit, write):
    page = visit(server)
    page.wait_for_selector("#drop")
    with page.expect_download() as started:
        page.evaluate(DROP, ["Größe.csv", f"id,text\n7,{GERMAN}\n"])
    [row] = csv.DictReader(started.value.path().read_text("utf-8").splitlines())
    assert (started.value.suggested_filename, row["id"], row["predicted"]) == ("Größe-sorted.csv", "7", "billing")
    expect(page.locator("#sorted")).to_contain_text("Rows labelled: 1.")

    file = write("other.csv", f"id,Inhalt\n7,{GERMAN}\n")
    page.set_input_files("#file", file)
    expect(page.locator("#sorted .notice")).to_contain_text("Inhalt")
    page.fill("#column", "Inhalt")
    with page.expect_download() as started:
        page.press("#column", "Enter")
    assert "billing" in started.value.path().read_text("utf-8")


def test_the_page_asks_for_the_token(serve, visit):
    page = visit(serve(token=b"0123456789abcdef"))
    page.fill("#token", "wröng")
    page.press("#token", "Enter")
    expect(page.locator("#trouble")).to_contain_text("not the server's token")
    page.fill("#token", "0123456789abcdef")
    page.press("#token", "Enter")
    page.fill("#message", GERMAN)
    expect(page.locator("#label")).to_have_text("billing")
    expect(page.locator("#trouble")).to_be_hidden()


def test_replaced_model_is_shown_without_user_action(page, server, spanish_model_bytes):
    page.select_option("#language", "de")
    page.fill("#message", SPANISH)
    download_rows(page, drop_file, page, "a.txt", GERMAN)
    replace_model(server, spanish_model_bytes)
    expect(page.locator("#label")).to_have_text("SHIPPING")
    expect(page.locator("#language option")).to_have_text(["Detect it", "English", "Spanish"])
    expect(page.locator("#language-notice")).to_contain_text("no German")
    expect(page.locator("#sorted")).to_have_text("The model has been replaced. Sort a.txt again for a new result.")


def test_file_after_a_replacement_is_shown_with_the_new_model(unpolled_page, server, spanish_model_bytes):
    page = unpolled_page
    page.select_option("#language", "de")
    replace_model(server, spanish_model_bytes)
    [row] = download_rows(page, drop_file, page, "a.txt", SPANISH)
    assert (row["predicted"], row["language"]) == ("SHIPPING", "es")
    assert page.locator("#classes bdi").all_text_contents() == ["ACCOUNT", "BILLING", "SHIPPING", "TECHNICAL"]
    assert page.locator("#languages small").all_text_contents() == ["en", "es"]


def test_message_in_a_language_that_the_new_model_lacks_is_detected(unpolled_page, server, spanish_model_bytes):
    page = unpolled_page
    page.fill("#message", SPANISH)
    replace_model(server, spanish_model_bytes)
    page.select_option("#language", "de")
    expect(page.locator("#label")).to_have_text("SHIPPING")
    expect(page.locator("#reason")).to_be_hidden()


def test_notice_of_a_damaged_model_appears_and_clears(page, server):
    content = server.file.read_bytes()
    replace_model(server, content[:100])
    expect(page.locator("#trouble")).to_contain_text("cut short")
    replace_model(server, content)
    expect(page.locator("#trouble")).to_be_hidden()


def test_previous_label_is_removed_while_the_server_hangs(page):
    page.fill("#message", GERMAN)
    expect(page.locator("#words")).to_contain_text("billing")
    block_requests(page, "/(predict|health)$")
    page.fill("#message", SPANISH)
    assert page.locator(".tiles b").all_text_contents() == ["…"] * 3
    assert not page.locator("#words").is_visible()
    expect(page.locator("#trouble")).to_have_text("The server does not answer.")
    page.unroute_all(behavior="ignoreErrors")
    expect(page.locator("#label")).to_have_text("shipping")
    expect(page.locator("#trouble")).to_be_hidden()


def test_new_file_cancels_the_previous_upload(page):
    block_requests(page, "name=first")
    with page.expect_request(re.compile("name=first")):
        drop_file(page, "first.txt", GERMAN)
    with page.expect_event("requestfailed") as failure:
        drop_file(page, "second.pdf", GERMAN)
    assert ("name=first" in failure.value.url, failure.value.failure) == (True, "net::ERR_ABORTED")
    expect(page.locator("#sorted")).to_contain_text("must end in")


def test_confidence_is_a_percentage_and_a_change_removes_the_download(page, model, sample):
    texts = [row["text"] for row in sample.test]
    expected = [confidence >= 0.8 for confidence in model.classify(texts).confidences]
    assert set(expected) == {True, False}
    assert all(row["predicted"] for row in download_rows(page, drop_file, page, "a.txt", "\n".join(texts)))
    page.click("#options summary")
    page.fill("#least", "80")
    assert page.locator("#sorted a").count() == 0
    assert [bool(row["predicted"]) for row in download_rows(page, page.click, "#sort-again")] == expected
    expect(page.locator("#sorted")).to_contain_text(f"confidence under 80%: {expected.count(False)}")
    for value in ("101", "0.8", "-5", "high"):
        page.fill("#least", value)
        page.press("#least", "Enter")
        expect(page.locator("#sorted .notice")).to_contain_text("“Least confidence” takes a percentage from 1 to 100")


def test_language_menu_applies_to_files(page):
    assert download_rows(page, drop_file, page, "a.txt", GERMAN)[0]["language"] == "de"
    page.select_option("#language", "es")
    assert page.locator("#sorted a").count() == 0
    assert download_rows(page, page.click, "#sort-again")[0]["language"] == "es"


def test_sheet_and_several_text_columns_can_be_chosen(page, model, write):
    header, row = ["subject, short", "body"], ["Passwort vergessen", "Die Rechnung"]
    page.click("#options summary")
    page.fill("#sheet", "page 1")
    page.fill("#column", header[0])
    page.click("#add-column")
    page.keyboard.type(header[1])
    with page.expect_download() as download:
        page.set_input_files("#file", write("a.xlsx", workbook([header, ["a", "b"]], [header, row])))
    sheet = openpyxl.load_workbook(io.BytesIO(download.value.path().read_bytes()))["page 1"]
    [label], [confidence], _ = model.classify(["\n".join(row)])
    assert (sheet["C2"].value, sheet["D2"].value) == (label, pytest.approx(confidence, abs=1e-4))
    assert download_rows(page, drop_file, page, "b.csv", '"subject, short",body\nFrage,Rechnung')[0]["predicted"]


def test_errors_name_the_fields_of_the_page(page, write, monkeypatch):
    page.fill("#message", "猫")
    expect(page.locator("#reason")).to_contain_text("The field “Language” overrules that.")
    monkeypatch.setattr(bodies, "MOST_BYTES", 100)
    page.fill("#message", GERMAN * 3)
    expect(page.locator("#reason")).to_have_text("The message is too long.")
    page.fill("#message", "")
    drop_file(page, "a.csv", f"id,{MARKUP}\n1,2")
    expect(page.locator("#sorted")).to_contain_text(f"'{MARKUP}'. Name the right one with the field “Text column”.")
    page.set_input_files("#file", file := write("b.csv", "text\nfür", "cp1252"))
    expect(page.locator("#sorted")).to_contain_text("name its encoding with the field “Encoding”.")
    file.unlink()
    page.click("#sort-again")
    expect(page.locator("#sorted")).to_contain_text("Choose it again.")


def test_encoder_model_labels_a_message_and_a_mailbox(serve, visit, encoder_model_directory, write):
    russian, model = "Сегодня хорошая погода", clx.load(encoder_model_directory)
    page = visit(serve(encoder_model_directory))
    expect(page.locator("#about")).to_contain_text("with the encoder")
    page.fill("#message", russian)
    expect(page.locator("#label")).to_have_text(model.predict([russian])[0])
    expect(page.locator("#verdict")).to_contain_text("The encoder answered.")
    mailbox = "".join(
        f"From a\nSubject: {subject}\nContent-Type: text/plain; charset=utf-8\n\n{body}\n\n"
        for subject, body in [("Rechnung", GERMAN), ("Погода", russian)]
    )
    rows = download_rows(page, page.set_input_files, "#file", write("Posteingang.mbox", mailbox))
    assert [(row["file"], row["subject"]) for row in rows] == [
        ("Posteingang.mbox", "Rechnung"),
        ("Posteingang.mbox", "Погода"),
    ]
    expected = model.classify([row["text"] for row in rows])
    assert [row["predicted"] for row in rows] == expected.labels
    assert [row["answered_by"] for row in rows] == expected.answered_by
    assert rows[1]["answered_by"] == "encoder"
