import csv
import io
import json

import pandas as pd
import pyarrow as pa
import pytest
from common import QUICK, labelled
from pyarrow import parquet

from clx import ClxError

GERMAN = "Die Rechnung wurde doppelt abgebucht"


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def table(*rows, delimiter=","):
    file = io.StringIO()
    cells = ([json.dumps(cell) if isinstance(cell, list | dict) else cell for cell in row] for row in rows)
    csv.writer(file, delimiter=delimiter).writerows(cells)
    return file.getvalue()


def arrow(rows):
    file = io.BytesIO()
    parquet.write_table(pa.Table.from_struct_array(pa.array(rows)), file)
    return file.getvalue()


WRITERS = {
    "json": json.dumps,
    "jsonl": lines,
    "parquet": arrow,
    "csv": lambda rows: pd.DataFrame(rows).to_csv(index=False),
}


@pytest.fixture
def read(write):
    """Gives the documents, with `found`: each text's label, or its list of labels if the data is multi-label."""

    def run(content, ending="jsonl", **settings):
        content = content if isinstance(content, str | bytes) else WRITERS[ending](content)
        documents = labelled(write(f"export.{ending}", content), **settings)
        labels = documents.labels if documents.multilabel else [label for [label] in documents.labels]
        documents.found = dict(zip(documents.texts, labels, strict=True))
        assert len(documents.found) == len(documents.texts)
        documents.said = "\n".join(documents.notes)
        return documents

    return run


def result(*choices, name="topic", kind="choices"):
    return {"from_name": name, "to_name": "text", "type": kind, "value": {kind: list(choices)}}


def annotation(*choices, **more):
    return {"completed_by": 1, "result": [result(*choices)] if choices else [], "was_cancelled": False} | more


def task(text, *annotations, key="text"):
    return {"id": 1, "annotations": list(annotations), "predictions": [annotation("guess")], "data": {key: text}}


def flat(number, text, topic, whose, **data):
    """A row of Label Studio's JSON-MIN."""
    answer = {"topic": topic} if topic else {}
    return {"text": text, **data, "id": number, **answer, "annotator": whose, "annotation_id": whose, "lead_time": 1.5}


def rich(*paragraphs):
    return {"type": "doc", "version": 1, "content": [{"type": "paragraph", "content": nodes} for nodes in paragraphs]}


def words(text):
    return {"type": "text", "text": text}


def issue(summary, description=None, **fields):
    return {"id": "10", "key": "HD-1", "fields": {"summary": summary, "description": description, **fields}}


def ticket(subject, tags, value):
    custom = [{"id": 1, "value": None}, {"id": 3600, "value": value}]
    return {"id": 1, "subject": subject, "description": "more", "tags": tags, "custom_fields": custom, "fields": custom}


@pytest.mark.parametrize("ending", WRITERS)
class TestLabelStudio:
    def test_only_annotations_that_stand_are_labels(self, read, ending):
        cancelled = annotation("y", was_cancelled=True)
        tasks = [
            task("a", annotation("x")),
            task("b", cancelled, annotation("z"), cancelled),
            task("c", cancelled),
            task("d"),
            task("e", annotation("x"), annotation("y"), annotation("y")),
            task("f", annotation("x"), annotation("y")),
            task("g", annotation("x"), annotation("x"), annotation("z", ground_truth=True)),
            task("h", annotation()),
        ]
        documents = read(tasks, ending)
        assert documents.found == {"a": "x", "b": "z", "e": "y", "g": "z"}
        for reason in ("as cancelled", "as not annotated", "as their annotators are tied", "with no label"):
            assert f"rows skipped {reason}: 1." in documents.said
        assert "cancelled, beside others that count: 2." in documents.said

    def test_several_choices(self, read, ending):
        three = annotation("x", "y"), annotation("x", "z"), annotation("x")
        tasks = [task("a", annotation("x", "y")), task("b", annotation()), task("c", *three), *[task("d")] * 9]
        assert read(tasks, ending).found == {"a": ["x", "y"], "b": [], "c": ["x"]}

    def test_a_taxonomy(self, read, ending):
        tasks = [
            task(text, {"result": [result(path, kind="taxonomy")]}, key="review")
            for text, path in (("a", ["money", "refund"]), ("b", ["parcel"]))
        ]
        assert read(tasks, ending).found == {"a": "money / refund", "b": "parcel"}

    def test_several_questions_must_be_told_apart(self, read, ending):
        comment = {"from_name": "why", "type": "textarea", "value": {"text": ["because"]}}
        tasks = [task("a", {"result": [result("x"), comment, result("sad", name="mood")]}), task("b")]
        with pytest.raises(ClxError, match=r"(line|row) \d: .*annotations\.topic, annotations\.mood\.$"):
            read(tasks, ending)
        assert read(tasks, ending, label="annotations.mood").found == {"a": "sad"}
        assert read(tasks, ending, labels="topic", text="data.text").found == {"a": ["x"]}
        with pytest.raises(ClxError, match=r"no 'tpoic' column\. It has 'annotations\.topic', 'annotations\.mood'"):
            read(tasks, ending, label="tpoic")

    def test_data_with_several_strings_must_be_named(self, read, ending):
        tasks = [task("", annotation("x")) | {"data": {"body": "a", "source": "web", "language": "de"}}]
        with pytest.raises(ClxError, match=r"no 'text' column\. It has 'data\.body', 'data\.source'"):
            read(tasks, ending)
        documents = read(tasks, ending, text="body")
        assert (documents.found, documents.languages) == ({"a": "x"}, ["de"])


@pytest.mark.parametrize("ending", ["json", "csv", "tsv"])
def test_label_studio_has_a_row_for_each_annotation(read, ending):
    both = {"choices": ["x", "Food, drink"]}
    answers = [("a", "x", 1), ("a", "y", 2), ("b", "x", 3), ("a", "y", 4), ("b", "y", 5), ("c", None, None)]
    rows = [flat(ord(text), text, topic, whose, source="web") for text, topic, whose in answers]

    def saved(rows):
        names = sorted({name for row in rows for name in row})
        cells = ([row.get(name) for name in names] for row in rows)
        return rows if ending == "json" else table(names, *cells, delimiter="\t" if ending == "tsv" else ",")

    documents = read(saved(rows), ending)
    assert documents.found == {"a": "y"}
    for count in ("tied: 2.", "not annotated: 1.", "of the same text: 2."):
        assert count in documents.said
    rows += [flat(97, "d", both, 6), flat(2, "e", "Food, drink", 7), flat(3, "f", [{"taxonomy": [["p", "q"]]}], 8)]
    expected = {"a": ["y"], "d": ["x", "Food, drink"], "e": ["Food, drink"], "f": ["p / q"]}
    assert read(saved(rows), ending).found == read(saved(rows), ending, labels="topic").found == expected


@pytest.mark.parametrize("settings", [{}, {"label": "topic"}, {"labels": "topic"}])
@pytest.mark.parametrize("ending", ["json", "csv"])
def test_choices_show_the_column_of_labels(read, ending, settings):
    rows = [("id", "text", "topic"), (1, "a", "x, or so"), (2, "b", {"choices": ["y", "x, or so"]})]
    content = table(*rows) if ending == "csv" else [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    assert read(content, ending, **settings).found == {"a": ["x, or so"], "b": ["y", "x, or so"]}


@pytest.mark.parametrize("ending", ["json", "csv"])
def test_nested_choices_give_the_same_classes_in_every_label_studio_export(read, ending):
    def check_exports(choices_by_text, expected, **settings):
        tasks = [task(text, annotation(*choices)) for text, choices in choices_by_text.items()]
        rows = [
            flat(number, text, choices[0] if len(choices) == 1 else {"choices": choices}, number)
            for number, (text, choices) in enumerate(choices_by_text.items(), 1)
        ]
        documents = read(rows, ending, **settings)
        assert documents.found == read(tasks, "json", **settings).found == expected
        assert "the path of a nested choice: 1." in documents.said

    choices = {"a": [["money", "refund"]], "b": [["parcel"]]}
    check_exports(choices, {"a": "money / refund", "b": "parcel"})
    expected = {"a": ["money / refund"], "b": ["parcel"]}
    check_exports(choices, expected, labels="topic")
    check_exports(choices | {"c": [["parcel"], ["money", "fee"]]}, expected | {"c": ["parcel", "money / fee"]})


def test_a_list_beside_choices_objects_is_a_path(read):
    content = table(("text", "label"), ("a", ["x", "y"]), ("b", {"choices": [["x", "y"], ["z"]]}))
    assert read(content, "csv").found == {"a": ["x / y"], "b": ["x / y", "z"]}


def test_nested_choice_is_a_path_after_the_columns_are_reordered(read):
    content = table(("text", "topic", "id", "annotator", "annotation_id"), ("a", ["x", "y"], 1, 1, 1))
    assert read(content, "csv", label="topic").found == {"a": "x / y"}


def test_a_list_that_no_annotator_wrote_is_several_labels(read):
    annotated_row = flat(1, "a", "z", 1, tags=["x", "y"]) | {"predicted": ["p", "q"]}
    assert read([annotated_row], labels="tags").found == {"a": ["x", "y"]}
    assert read([annotated_row], labels="predicted").found == {"a": ["p", "q"]}
    assert read([flat(1, "a", None, None) | {"labels": ["x", "y"]}]).found == {"a": ["x", "y"]}


def test_one_file_shows_the_column_for_the_next(write):
    first = write("a.csv", table(("id", "text", "topic"), (1, "a", {"choices": ["x", "y"]})))
    assert labelled([first, write("b.csv", "id,text,topic\n1,b,y\n")]).labels == [["x", "y"], ["y"]]


def test_a_question_that_only_late_tasks_answer(read):
    tasks = [*[task("a")] * 1500, task("b", annotation("x", "y"))]
    assert read(tasks, "json").found == read(tasks, "json", labels="topic").found == {"b": ["x", "y"]}


def test_a_title_is_not_label_studios_data(read, command):
    read("Data\ntext,label\na,x\nb,y\n", "csv")
    assert "2 labelled documents" in command("inspect", "export.csv").out


def test_no_other_column_is_taken_for_the_labels(read):
    with pytest.raises(ClxError, match=r"no 'label' column\. It has 'id', 'text', 'author'"):
        read("id,text,author\n1,a,x\n2,b,y\n", "csv")
    with pytest.raises(ClxError, match="no 'label' column"):
        read("text,cats,annotations\na,2,none\nb,3,some\n", "csv")


def test_prodigy_accepts_or_rejects_a_label(read):
    answers = ["a x accept", "b x reject", "c y accept", "c x reject", "d y ignore", "e x accept", "e x reject"]
    rows = [dict(zip(("text", "label", "answer"), answer.split(), strict=True)) for answer in answers]
    documents = read(rows)
    assert documents.found == {"a": "x", "c": "y"}
    for count in ("as rejected: 3.", "as ignored: 1.", "tied: 1."):
        assert count in documents.said
    assert read([*rows, rows[0] | {"label": "y"}]).found == {"a": ["x", "y"], "c": ["y"]}
    assert read([row | {"_input_hash": ord(row["text"])} for row in rows], "csv").found == documents.found
    assert read(rows[:2], label="answer").found == {"a": "accept", "b": "reject"}


@pytest.mark.parametrize("ending", WRITERS)
def test_prodigy_accepts_options(read, ending):
    def row(text, accept, answer="accept", whose="ann"):
        options = [{"id": 0, "text": "x"}, {"id": 1, "text": "y"}]
        hashes = {"_input_hash": ord(text), "_annotator_id": whose}
        return {"text": text, "options": options, "accept": accept, "answer": answer} | hashes

    rows = [row("a", [0]), row("b", [1]), row("c", [1], "reject"), row("d", [], "ignore"), row("e", [])]
    rows += [row("b", [0], whose="bo"), row("b", [0], whose="cy")]
    assert read(rows, ending).found == {"a": "x", "b": "x"}
    assert read([*rows, row("f", [0, 1])], ending).found == {"a": ["x"], "b": ["x"], "e": [], "f": ["x", "y"]}


def test_prodigy_names_options_by_their_ids(read):
    row = {
        "text": "a",
        "label": "Which?",
        "options": [{"id": "X", "text": "An x"}],
        "accept": ["X"],
        "answer": "accept",
    }
    assert read([row]).found == {"a": "X"}


@pytest.mark.parametrize(
    ("ending", "more"),
    [
        ("jsonl", {"answer": ["reject", "We will refund it"]}),
        ("jsonl", {"answer": [False, True], "accept": [["p"], []]}),
        ("jsonl", {"accept": [False, True]}),
        ("jsonl", {"accept": [["p"], []]}),
        ("csv", {"answer": ["accept", "reject"], "accept": ["yes", "no"]}),
        ("jsonl", {"annotations": [[], [{"start": 0}]], "cats": [1, 2], "status": ["draft", "discarded"]}),
        ("csv", {"id": [1, 1], "annotator": ["", "bo"], "user": [1, 2]}),
    ],
)
def test_an_ordinary_table_loses_no_rows(read, ending, more):
    documents = read(pd.DataFrame({"text": ["a", "b"], "label": ["x", "y"]} | more).to_dict("records"), ending)
    assert (documents.found, documents.notes) == ({"a": "x", "b": "y"}, [])


@pytest.mark.parametrize(
    "more",
    [
        {"cats": ["p"], "annotations": ["q"], "data": "2027-01-08"},
        {"accept": ["p"], "answer": "Thanks"},
        {"subject": "s", "status": "open", "tags": ["p"]},
    ],
)
def test_an_ordinary_row_with_no_label_takes_none_from_another_column(read, more):
    assert read([{"text": "a", "label": "x"} | more, {"text": "b", "label": None} | more]).found == {"a": "x"}


@pytest.mark.parametrize(("text", "more"), [("text", {"Comments": []}), ("data", {}), ("text", {})])
def test_doccano(read, text, more):
    def export(*labels):
        return [{"id": 1, text: "abcd"[row], "label": label} | more for row, label in enumerate(labels)]

    def joined(*labels):
        return table(["id", text, "label", *more], *([1, "abcd"[row], label, ""] for row, label in enumerate(labels)))

    assert read(export(["x"], ["y"], [])).found == read(joined("x", "y", ""), "csv").found == {"a": "x", "b": "y"}
    expected = {"a": ["x"], "b": ["C#", "x"], "c": [], "d": ["C#"]}
    assert read(export(*expected.values()), "json").found == expected
    assert read(joined("x", "C##x", "", "C#"), "csv").found == expected
    assert read(joined("x", "C##x", "", "C#"), "csv", labels="label").found == expected
    assert read(export(["x"], []), labels="label").found == {"a": ["x"], "b": []}


def test_doccano_does_not_say_which_texts_were_looked_at(read):
    rows = [{"id": 1, "text": text, "label": ["x", "y"] * (text == "a"), "Comments": []} for text in "abcd"]
    with pytest.raises(ClxError, match="3 of the 4 rows"):
        read(rows)
    assert read(rows, blank_labels="skip").found == {"a": ["x", "y"]}


def test_early_doccano(read):
    given = {"a": [(1, 1)], "b": [(1, 1), (2, 2), (2, 3)], "c": [], "d": [(1, 1), (2, 1)]}
    rows = [
        {"id": text, "text": text, "annotations": [{"label": label, "user": user} for label, user in pairs]}
        for text, pairs in given.items()
    ]
    cells = [(text, text, label, user, "") for text, pairs in given.items() for label, user in pairs]
    content = table(("id", "text", "label", "user", "annotation_approver"), *cells)
    assert read(rows).found == read(content, "csv").found == {"a": ["1"], "b": ["2"], "d": ["1", "2"]}


@pytest.mark.parametrize("labels", [["FOOD#QUALITY", "FOOD#PRICE"], ["C#", "C"], ["room#2", "room"], ["a # b", "a"]])
def test_a_hash_may_be_part_of_a_label(read, labels):
    content = table(("id", "text", "label"), *zip((1, 2), "ab", labels, strict=True))
    assert list(read(content, "csv").found.values()) == labels
    assert list(read(content.replace("id,text,label", "ID,Text,Label,Comments"), "csv").found.values()) == labels


def test_lists_in_any_other_table_are_several_labels(read):
    assert read([{"text": "a", "label": ["x"]}, {"text": "b", "label": []}]).found == {"a": ["x"], "b": []}
    assert read([{"id": 1, "text": "a", "labels": ["x"]}]).found == {"a": ["x"]}


@pytest.mark.parametrize("ending", WRITERS)
def test_spacy(read, ending):
    def export(*scores):
        return [{"text": text, "cats": {"x": x, "y": y}} for text, (x, y) in zip("abc", scores, strict=False)]

    assert read(export((1.0, 0.0), (0.0, 1.0)), ending).found == {"a": "x", "b": "y"}
    assert read(export((True, True), (False, True)), ending).found == {"a": ["x", "y"], "b": ["y"]}
    assert read(export((1, 0), (0, 0)), ending).found == {"a": ["x"], "b": []}
    documents = read(export((0.9, 0.1), (0.5, 0.5)), ending)
    assert documents.found == {"a": "x"}
    assert "with no score above 0.5: 1." in documents.said
    listed = [{"text": "a", "cats": [{"label": "x", "value": 0.0}, {"label": "y", "value": 1.0}]}]
    assert read(listed, ending).found == {"a": "y"}


ANSWERS = {
    "a": [("x", "submitted")],
    "b": [("x", "discarded"), ("y", "submitted"), ("x", "draft")],
    "c": [("x", "discarded")],
    "d": [("x", "draft")],
    "e": [],
    "f": [("x", "submitted"), ("y", "submitted")],
}


def argilla_flat(text, answers):
    values, statuses = [value for value, _ in answers], [status for _, status in answers]
    given = {"topic.responses": values or None, "topic.responses.status": statuses or None}
    return {"id": text, "status": "pending", "_server_id": "s", "body": text, **given, "topic.suggestion": "guess"}


def argilla_hub(text, answers):
    given = [{"user_id": str(user), "value": value, "status": status} for user, (value, status) in enumerate(answers)]
    return {"text": text, "topic": given, "topic-suggestion": "guess", "external_id": None, "metadata": "{}"}


def argilla_feedback(text, answers):
    given = [{"user_id": "u", "values": {"topic": {"value": value}}, "status": status} for value, status in answers]
    return {"fields": {"body": text}, "responses": given, "suggestions": [{"question_name": "topic", "value": "guess"}]}


@pytest.mark.parametrize("ending", WRITERS)
@pytest.mark.parametrize("record", [argilla_flat, argilla_hub, argilla_feedback])
def test_argilla_counts_submitted_responses(read, record, ending):
    rows = [record(text, answers) for text, answers in ANSWERS.items()]
    documents = read(rows, ending)
    assert documents.found == read(rows, ending, label="topic").found == {"a": "x", "b": "y"}
    for reason in ("as discarded", "as unsubmitted", "as not annotated", "as their annotators are tied"):
        assert f"rows skipped {reason}: 1." in documents.said
    rows = [record("a", [(["x", "y"], "submitted")]), record("b", [(["y"], "submitted")]), record("c", [])]
    assert read(rows, ending).found == {"a": ["x", "y"], "b": ["y"]}


@pytest.mark.parametrize("ending", ["json", "csv"])
def test_argilla_json_has_only_the_status_of_a_record(read, ending):
    def record(text, status, **answers):
        given = {
            question: [{"value": value, "user_id": str(user)} for user, value in enumerate(values)]
            for question, values in answers.items()
        }
        suggestions = {"label": {"value": "guess", "score": 0.9, "agent": None}}
        fields = {"title": text, "body": "more"}
        return {"id": text, "fields": fields, "suggestions": suggestions, "responses": given, "status": status}

    rows = [
        record("a", "completed", label="xyy", why=["so"]),
        record("b", "pending", label="x"),
        record("c", "pending"),
    ]
    assert read(rows, ending).found == {"a\nmore": "y"}
    assert read(rows, ending, text="fields.title", label="responses.why").found == {"a": "so"}
    assert read(rows[1:], ending).found == {"b\nmore": "x"}


@pytest.mark.parametrize("ending", WRITERS)
def test_argilla_classification_records(read, ending):
    rest = {"prediction": [{"label": "guess", "score": 1.0}], "annotation_agent": "ann", "multi_label": False}
    given = [("a", "x", "Validated"), ("b", "y", "Discarded"), ("c", None, "Default")]
    rows = [
        {"text": text, "inputs": {"text": text}, "annotation": label, "status": status} | rest
        for text, label, status in given
    ]
    assert read(rows, ending).found == {"a": "x"}
    if ending != "csv":
        assert read([row | {"text": None, "inputs": {"to": "p", "body": "q"}} for row in rows], ending).found == {
            "p\nq": "x"
        }


JIRA = """\
Summary,Issue key,Issue Type,Labels,Labels,Component/s,Component/s,Description,Comment,Comment
a,HD-1,Bug,x,,"Web, shop",,p,,
b,HD-2,Task,y,z,,App,q,one,two
c,HD-3,Task,,,,,r,,
"""


def test_jira_repeats_columns(read):
    assert read(JIRA, "csv", text="Summary", labels="Labels").found == {"a": ["x"], "b": ["y", "z"], "c": []}
    assert read(JIRA, "csv").found == {"a\np": ["x"], "b\nq": ["y", "z"], "c\nr": []}
    assert read(JIRA, "csv", text=["Summary", "Comment"], label="Component/s").found == {
        "a\n": "Web, shop",
        "b\none\ntwo": "App",
    }
    assert read(pd.read_csv(io.StringIO(JIRA)).to_parquet(), "parquet").found == read(JIRA, "csv").found
    assert read("text,labels,labels,labels_2\na,x,y,z\n", "csv").found == {"a": ["x", "y"]}
    with pytest.raises(ClxError, match="several columns named 'label'"):
        read("text,label,label\na,x,y\n", "csv")


def test_jira_rest(read):
    mention = {"type": "mention", "attrs": {"id": "7", "text": "@Ann"}}
    description = rich(
        [words("It is "), words("late"), {"type": "hardBreak"}, words("again")], [mention, words("Help")]
    )
    description["content"].append({"type": "bulletList", "content": [rich([words("one")]) | {"type": "listItem"}]})
    option = {"id": "3", "value": "money", "child": {"id": "4", "value": "refund"}}
    issues = [
        issue("a", description, labels=["x", "y"], issuetype={"id": "1", "name": "Bug"}, components=[{"name": "Web"}]),
        issue("b", "plain", labels=[], issuetype={"id": "2", "name": "Task"}, components=[], customfield_1=option),
    ]
    content = json.dumps({"startAt": 0, "total": 2, "issues": issues})
    assert read(content, "json").found == {"a\nIt is late\nagain\n Help\none": ["x", "y"], "b\nplain": []}
    for label in ("fields.issuetype.name", "fields.issuetype", "IssueType"):
        assert read(content, "json", text="summary", label=label).found == {"a": "Bug", "b": "Task"}
    for label in ("fields.components", "fields.components.name"):
        assert read(content, "json", text="summary", label=label).found == {"a": "Web"}
    assert read(content, "json", text="summary", label="fields.customfield_1").found == {"b": "money / refund"}
    with pytest.raises(ClxError, match=r"no 'fields\.descripton' column\. It has 'fields\.summary', "):
        read(content, "json", text=["fields.summary", "fields.descripton"])


def test_zendesk(read):
    tickets = [ticket("a", ["x", "y"], "p"), ticket("b", ["y"], "q"), ticket("c", [], None)]
    expected = {"a\nmore": ["x", "y"], "b\nmore": ["y"], "c\nmore": []}
    assert read(tickets).found == read(json.dumps({"tickets": tickets, "next_page": None}), "json").found == expected
    assert read(tickets, text="subject", label="custom_fields.3600").found == {"a": "p", "b": "q"}
    content = "Id,Requester,Subject,Tags,Topic [list]\n1,Ann,a,x vip,Late parcel\n2,Bo,b,y,-\n"
    assert read(content, "csv").found == read(content, "csv", labels="Tags").found == {"a": ["x", "vip"], "b": ["y"]}
    assert read(content, "csv", label="Topic [list]").found == {"a": "Late parcel"}
    assert read(content.replace(",y,", ",y;z,"), "csv").found == {"a": ["x vip"], "b": ["y", "z"]}


def test_anyones_tags_may_have_spaces(read):
    content = "id,subject,description,tags\n1,a,b,billing issue\n2,c,d,-\n"
    assert read(content, "csv").found == {"a\nb": ["billing issue"], "c\nd": ["-"]}


def test_tags_keep_their_separator_beside_another_file(write):
    files = write("a.csv", "Subject,Via,Tags\na,Mail,x vip\n"), write("b.csv", "text,labels\nb,x;late parcel\n")
    assert labelled(list(files)).labels == [["x", "vip"], ["x", "late parcel"]]


def test_elsewhere_spaces_separate_only_labels_that_occur_alone(read):
    assert read("text,labels\na,x y\nb,x\nc,y\n", "csv").found["a"] == ["x", "y"]
    assert read("text,labels\na,x y\nb,x\nc,y\nd,x z\n", "csv").found["a"] == ["x y"]


@pytest.mark.parametrize("ending", WRITERS)
def test_nested_fields_are_named_with_dots(read, ending):
    mail = {"Parts": [{"body": "a"}, {"body": "b"}], "x.lang": "de"}
    rows = [{"mail": mail, "meta": {"class": "lost", "kind": "y"}, "meta.class": "x"}]
    documents = read(rows, ending, text="mail.parts.body", label="meta.class", language_column="mail.x.lang")
    assert (documents.found, documents.languages) == ({"a\nb": "x"}, ["de"])
    assert read(rows, ending, text="mail.parts.1.body", label="meta.kind").found == {"b": "y"}
    for setting in ("text", "label", "language_column"):
        with pytest.raises(ClxError, match=rf"no 'meta\.none' column\. It has 'meta\.class', .*data\.{setting}="):
            read(rows, ending, **{"text": "meta.kind", "label": "meta.kind", setting: "meta.none"})


@pytest.mark.parametrize(
    "cell",
    [
        '{"choices": ["x", "y"',
        '["x", "y"',
        '{"p": "x", "q": "y"}',
        "{'p': 'x', 'q': 'y'}",
        '[{"start": 0, "end": 4, "labels": ["x"]}]',
        '[[0, 4, "x"], [5, 6, "y"]]',
        '[{"label": "x", "score": 0.9}, {"label": "y", "score": 0.1}]',
        "{p: x, q: y}",
        "[" * 100_000,
    ],
    ids=range(9),
)
def test_a_cell_that_is_not_understood_is_never_cut(read, cell):
    with pytest.raises(ClxError, match=r"export\.csv, line 3: 'labels' "):
        read(table(("text", "labels"), ("a", "x"), ("b", cell)), "csv")
    assert read(table(("text", "label"), ("b", cell)), "csv").found == {"b": cell}


def test_exports_of_different_shapes_in_one_file(read):
    rows = [
        task("a", annotation("x")),
        {"text": "b", "cats": {"x": 0, "y": 1}},
        {"text": "c", "label": "x", "answer": "reject"},
        {"text": "d", "accept": ["y"], "answer": "accept"},
        {"text": "e", "label": "z"},
    ]
    assert read(rows).found == {"a": "x", "b": "y", "d": "y", "e": "z"}


def test_the_annotations_of_a_task_may_be_far_apart(read):
    rows = [
        flat(number, f"text {number}", topic, whose) for whose, topic in enumerate("xyy", 1) for number in range(900)
    ]
    assert read(rows, "json").labels == [["y"]] * 900


def test_an_export_with_nothing_annotated(read, command):
    with pytest.raises(ClxError, match=r"no row of .* has both .* not annotated: 2"):
        read([task("a"), task("b")], "json")
    assert "2 unlabelled documents" in command("inspect", "export.json").out


EXPORTS = {
    "full.json": lambda text, label: task(text, *[annotation(label)] * bool(label), key="review"),
    "min.json": lambda text, label: flat(1, text, label, label and 1),
    "argilla.parquet": lambda text, label: argilla_flat(text, [(label, "submitted")] * bool(label)),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_a_model_of_an_export_reads_that_export_and_plain_files(train, command, write, sample, tmp_path, name):
    def export(prefix, rows):
        return write(prefix + name, WRITERS[name.partition(".")[2]]([EXPORTS[name](*row) for row in rows]))

    known = export("train-", [(row["text"], row["label"]) for row in sample.tickets])
    memory = write("memory.jsonl", lines(sample.memory))
    assert not train(f"data.train={known}", f"data.parallel={memory}", "data.language=en", *QUICK).model.multilabel
    assert "160 labelled documents" in command("inspect", known).out
    test, plain = (
        export("test-", [(GERMAN, "billing"), ("Hallo", None)]),
        write("a.csv", f"text,label\n{GERMAN},billing\n"),
    )
    for path, count in ((test, 2), (plain, 1)):
        answers = [json.loads(line)["predicted"] for line in command("predict", "model", path).out.splitlines()]
        assert (answers[0], len(answers)) == ("billing", count)
        assert command("evaluate", "model=model", f"data.test={path}", "output=scores.json").status == 0
        assert json.loads((tmp_path / "scores.json").read_text())["mean"]["accuracy"] == 1
    assert command("suggest", "model", export("new-", [(GERMAN, None)]), "-o", "ask.csv").status == 0
    [row] = csv.DictReader(io.StringIO((tmp_path / "ask.csv").read_text("utf-8-sig")))
    assert row.get("label", row.get("topic")) == ""
    filled = write("filled.csv", table(row, (row | {"label" if "label" in row else "topic": "billing"}).values()))
    assert labelled(filled).labels == [["billing"]]


class TestJoinedEndToEnd:
    def test_a_repeated_header_is_no_row(self, read):
        assert read("id,text,label\n1,a,x\nid,text,label\n1,b,y\n", "csv").found == {"a": "x", "b": "y"}

    def test_a_second_header_may_have_other_columns(self, read):
        first, second = "Summary,Issue key,Labels\na,HD-1,x\n", "Issue key,Labels,Labels,Summary\nHD-2,y,z,b\n"
        assert read(first + second, "csv").found == {"a": ["x"], "b": ["y", "z"]}

    @pytest.mark.parametrize(
        ("ending", "part"), [("csv", "text,label\n{},x\n"), ("jsonl", '{{"text": "{}", "label": "x"}}\n')]
    )
    def test_byte_order_marks(self, read, ending, part):
        assert read("".join("\ufeff" + part.format(text) for text in "ab"), ending).found == {"a": "x", "b": "x"}

    @pytest.mark.parametrize("gap", ["", "\n", "\n\ufeff"])
    def test_lists(self, read, gap):
        content = gap.join(json.dumps([task(text, annotation(label))]) for text, label in ("ax", "by"))
        assert read(content, "json").found == {"a": "x", "b": "y"}

    def test_pages_of_an_api(self, read):
        pages = [{"total": 2, "issues": [issue(text, labels=[label])]} for text, label in ("ax", "by")]
        assert read(lines(pages), "json").found == {"a": ["x"], "b": ["y"]}
