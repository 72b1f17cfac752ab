"""Jira's wiki markup. The expected texts have the words and lines that Atlassian's converter gives as rich text."""

import json

import pandas as pd
import pytest
from common import labelled

from clx.data.columns import ColumnNames
from clx.data.documents import read_documents
from clx.data.exports.jira_markup import strip_wiki_markup

MARKUP = "h2. Refund\r\n\r\n[~accountid:12:ab-3] it is {color:#ff5630}*late*{color}\r\n!scan.png|thumbnail!"
TEXT = "Refund\nit is late"


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        (MARKUP, TEXT),
        ("# open *the* app\n#* then _pay_\n- retry\n\nbq. It failed\n----", "open the app\nthen pay\nretry\nIt failed"),
        ("||Name||Shop||\n|Sofa|[our shop|https://example.org/a]|", "Name\nShop\nSofa\nour shop"),
        ("{code:java}\nint *a* = b[0];\n{code} or {noformat}!x.png!{noformat}", "int *a* = b[0];\nor\n!x.png!"),
        ("{code:title=Cart.java|borderStyle=solid}x{code}", "Cart.java\nx"),
        ("{panel:bgColor=#fff|title=Steps}\n_pay_\n{panel}\n{quote}No{quote}", "Steps\npay\nNo"),
        ("[https://example.org/a] [mailto:a@example.org]", "https://example.org/a a@example.org"),
        ("[https://example.org|https://example.org|smart-link][^log 1.txt]{anchor:top}[Ann|~ann]See", "See"),
        ("-old- +new+ ^up^ ~down~ (*_both_*) _user_id_", "old new up down (both) user_id"),
        ("un{*}paid{*} {{a *b*}} {{{}c{}}}", "unpaid a *b* c"),
        (r"one\\two \*three\* \{four\} \[~five\]", "one\ntwo *three* {four} [~five]"),
        ("paid (/) :-) (y)", "paid :check_mark: 🙂 👍"),
        ('a !scan (1).png|width=3,alt="b"! c !https://example.org/logo! d', "a\nc\nd"),
        ("{color:red}never closed {code}*x*", "never closed\nx"),
        ('{adf}{"type": "paragraph", "content": [{"type": "text", "text": "inner"}]}{adf}', "inner"),
    ],
)
def test_markup_is_converted(markup, expected):
    assert strip_wiki_markup(markup) == expected


@pytest.mark.parametrize(
    "text",
    [
        "snake_case_name 2*3*4 well-known-name a - b - c C++ and C++ 5 * 3",
        "Help! It broke!! Version 2.10! (see below) f(x) h2. mid-line",
        '[Error 5] [a|b] {"a": 1} {name} a|b',
        r"\\server\share C:\temp https://example.org/_a_/-b-",
        "-----Original Message-----\n--\nAnn",
    ],
)
def test_text_that_resembles_markup_is_unchanged(text):
    assert strip_wiki_markup(text) == text


def test_csv_and_both_rest_versions_give_the_same_text(write):
    heading = {"type": "heading", "content": [{"type": "text", "text": "Refund"}]}
    paragraph = {"type": "paragraph", "content": [{"type": "text", "text": "it is *late*"}]}
    markup, summary = "h2. Refund\n\nit is \\*late\\*", "*Not* markup"
    table = pd.DataFrame([{"Summary": summary, "Issue key": "HD-1", "Labels": "x", "Description": markup}])
    paths = [write("a.csv", table.to_csv(index=False))]
    for version, description in ((2, markup), (3, {"type": "doc", "content": [heading, paragraph]})):
        issue = {"key": "HD-1", "fields": {"summary": summary, "description": description, "labels": ["x"]}}
        paths.append(write(f"v{version}.json", json.dumps({"issues": [issue]})))
    assert labelled(paths).texts == ["*Not* markup\nRefund\nit is *late*"] * 3


def test_comments_are_read_without_markup_or_metadata(write):
    content = "Summary,Issue key,Labels,Comment,Comment\na,HD-1,x,09/Jan/27 8:05 PM;12:ab-3;*Paid*; thanks,_Done_\n"
    assert labelled(write("a.csv", content), text="Comment").texts == ["Paid; thanks\nDone"]
    fields = {"labels": ["x"], "comment": {"comments": [{"body": "*Paid*; thanks"}, {"body": "_Done_"}]}}
    path = write("a.json", json.dumps([{"key": "HD-1", "fields": fields}]))
    assert labelled(path, text="comment.comments.body").texts == ["Paid; thanks\nDone"]


@pytest.mark.parametrize(("key_column", "expected"), [("Issue key", TEXT), ("Order", MARKUP)])
def test_prediction_converts_only_jira_exports_and_keeps_the_original_cell(write, key_column, expected):
    table = pd.DataFrame([{key_column: "HD-1", "Description": MARKUP}])
    columns = ColumnNames(text=[["Description"]], label=[], language=[])
    [block] = read_documents(write("a.parquet", table.to_parquet()), columns, "utf-8")
    assert list(block.texts) == [expected]
    assert block.rows.cells("Description") == [MARKUP]
