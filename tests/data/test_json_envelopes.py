"""Lists of rows inside the objects that APIs wrap them in."""

import json

import pandas as pd
import pytest
from common import labelled, pairs

from clx import ClxError
from clx.data.columns import ColumnNames
from clx.data.documents import read_documents

CONVERSATIONS = [
    {"id": 1, "labels": ["x"], "messages": [{"content": "a"}, {"content": "b"}]},
    {"id": 2, "labels": ["y", "z"], "messages": [{"content": "c"}]},
]
COMMENTS = [{"body": "a"}, {"body": "b"}]


def create_page(conversations):
    return {"data": {"meta": {"all_count": 2}, "payload": conversations}}


def format_lines(values):
    return "\n".join(map(json.dumps, values))


def read_texts(path, text_column):
    """Return the texts as prediction reads them, and the notes."""
    notes = []
    blocks = read_documents(path, ColumnNames([[text_column], ["text"]], [], []), "utf-8", notes.append)
    return [text for block in blocks for text in block.texts], notes


PAGES = [create_page([conversation]) for conversation in CONVERSATIONS]
FILES = {
    "one.json": json.dumps(create_page(CONVERSATIONS), indent=1),
    "series.json": format_lines([create_page([]), *PAGES]),
    "list.json": json.dumps(PAGES),
    "lines.jsonl": format_lines([*PAGES, create_page([])]),
}


@pytest.mark.parametrize("prefix", ["", "payload.", "Data.payload."])
@pytest.mark.parametrize("name", FILES)
def test_each_item_is_a_row_with_or_without_its_path_in_the_name(write, name, prefix):
    path, text_column = write(name, FILES[name]), f"{prefix}messages.content"
    for settings in ({}, {"labels": f"{prefix}labels"}):
        documents = labelled(path, text=text_column, **settings)
        assert (documents.texts, documents.labels) == (["a\nb", "c"], [["x"], ["y", "z"]])
    assert read_texts(path, text_column)[0] == ["a\nb", "c"]


@pytest.mark.parametrize(
    ("envelope", "text_column"),
    [
        ({"took": 1, "hits": {"hits": [{"_source": comment} for comment in COMMENTS]}}, "hits.hits._source.body"),
        ({"data": {"repository": {"id": "r", "issues": {"nodes": COMMENTS}}}}, "body"),
        ({"request_id": "r", "tickets": COMMENTS, "users": [{"body": "c"}]}, "tickets.body"),
    ],
)
def test_other_apis(write, envelope, text_column):
    texts, [note] = read_texts(write("a.json", json.dumps(envelope)), text_column)
    assert texts == ["a", "b"]
    assert note.startswith("Read the items of ")


def test_missing_column_error_lists_the_fields_of_a_row(write):
    with pytest.raises(ClxError, match=r"no 'text' column\. It has 'id', 'labels', 'messages'\."):
        labelled(write("a.json", FILES["one.json"]))


def test_empty_list_has_no_rows_unless_the_text_is_beside_it(write):
    assert read_texts(write("b.json", '{"mail": {"body": "a"}, "count": 0, "files": []}'), "mail.body") == (["a"], [])
    assert read_texts(write("a.json", json.dumps(create_page([]))), "payload.messages.content") == ([], [])


@pytest.mark.parametrize(
    "record", [{"id": 1, "comments": COMMENTS}, {"ticket": {"subject": "s", "comments": COMMENTS}}]
)
def test_single_record_is_one_row_with_a_note(write, record):
    path = write("a.json", json.dumps(record))
    texts, [note] = read_texts(path, "comments.body")
    assert texts == ["a\nb"]
    assert "as one row, which joins the 2 items of" in note
    assert read_texts(path, "body")[0] == ["a", "b"]


@pytest.mark.parametrize("other_fields", [{}, {"ticketId": 1, "count": 2}])
@pytest.mark.parametrize(
    ("name", "serialise"),
    [
        ("a.json", format_lines),
        ("a.jsonl", format_lines),
        ("a.json", json.dumps),
        ("a.json", lambda records: pd.DataFrame(records).to_json(orient="index")),
    ],
)
def test_several_records_are_not_pages(write, name, serialise, other_fields):
    records = [{"comments": COMMENTS} | other_fields, {"comments": []} | other_fields]
    assert read_texts(write(name, serialise(records)), "comments.body") == (["a\nb", ""], [])


def test_subtasks_of_one_jira_issue_are_not_rows(write):
    fields = {"summary": "a", "labels": ["x"]}
    issue = {"key": "HD-1", "fields": fields | {"subtasks": [{"key": "HD-2", "fields": fields | {"summary": "b"}}]}}
    assert labelled(write("a.json", json.dumps(issue))).texts == ["a"]


def test_pairs_in_an_envelope(write):
    envelope = {"result": {"items": [{"en": "Good day", "de": "Guten Tag"}]}}
    assert pairs(write("a.json", json.dumps(envelope))) == [("Good day", "Guten Tag")]


def test_prediction_writes_the_fields_of_each_item(command, write, sample_folder):
    write("a.json", FILES["one.json"])
    output = command("predict", sample_folder, "a.json", "--text", "payload.messages.content").out
    rows = map(json.loads, output.splitlines())
    assert [{key: row[key] for key in CONVERSATIONS[0]} for row in rows] == CONVERSATIONS
