"""Recognising an export by the names of its columns, and where it keeps its texts and labels."""

from collections.abc import Collection, Iterator, Sequence
from enum import Enum
from functools import lru_cache
from typing import NamedTuple

from clx.io.tables.cells import column_key

ANY_TEXT = ".*"
"""Ends the name of an object whose field `text` is the text, or else whose strings are."""

RESPONSES = ("annotations", "completions", "responses")
"""The columns that list what each annotator answered to each question."""

_LABEL_STUDIO_OWN = {
    "id",
    "annotator",
    "annotation_id",
    "created_at",
    "updated_at",
    "lead_time",
    "agreement",
    "history",
    "was_cancelled",
}
_ARGILLA_OWN = {"id", "_server_id", "status", "external_id", "metadata", "vectors", "inserted_at", "updated_at"}
_ZENDESK_SIGNS = {
    *("assignee_id", "custom_fields", "raw_subject", "summation column", "via"),
    *("requester", "requester id", "requester_id", "ticket type"),
}
_TRACKER_SIGNS = {"assignee", "description", "status"}
_NEVER_GUESSED = {
    *("", "text", "label", "labels", "language"),
    *("predicted", "confidence", "answered_by", "abstain_reason", "input_language"),  # clx adds these to its output.
}


class Tool(Enum):
    """A kind of export. Two that differ in their rules may come from one program."""

    LABEL_STUDIO = "Label Studio's JSON"
    LABEL_STUDIO_TABLE = "Label Studio's table"
    PRODIGY = "Prodigy's export"
    DOCCANO = "doccano's export"
    DOCCANO_ROWS = "doccano's table of annotations"
    SPACY = "spaCy's training data"
    ARGILLA = "Argilla's export"
    ARGILLA_RECORDS = "Argilla's classification records"
    JIRA = "Jira's export"
    ZENDESK = "Zendesk's export"


class Layout(NamedTuple):
    """What the names of a table's columns suggest."""

    tool: Tool
    text: Sequence[Sequence[str]] = ()
    """Sets of columns, of which the first that is there holds the text."""
    label: Sequence[str] = ()
    fields: str = ""
    """The object in which to look for a text or a language that is not a column."""
    questions: str = ""
    """The same for a label."""
    spare: Sequence[str] = ()
    """The columns that a project named itself, of which one may hold the labels."""
    certain: bool = True
    """If false, an ordinary table could have these columns too, so the cells must show the tool."""
    task_columns: Sequence[str] = ()
    """The columns that are known to hold a task's imported data, and not its annotations."""


@lru_cache(maxsize=32)
def layouts(names: tuple[str, ...]) -> list[Layout]:
    """Those that fit. Exports that were joined may fit several."""
    keys = list(dict.fromkeys(map(column_key, names)))
    return [*_label_studio(keys), *_doccano(names, keys), *_explosion(keys), *_argilla(keys), *_trackers(keys)]


def _label_studio(keys: list[str]) -> Iterator[Layout]:
    results = [key for key in ("annotations", "completions") if key in keys]
    if "data" in keys and (results or {"id", "data", "meta", "predictions"}.issuperset(keys)):
        yield Layout(Tool.LABEL_STUDIO, [["data" + ANY_TEXT]], results, "data", "".join(results[:1]))
    spare = _without(keys, _LABEL_STUDIO_OWN)
    if "annotation_id" in keys and "annotator" in keys:
        # JSON-MIN has a task's data, its id and then the answers. CSV has its columns sorted.
        before_id = keys[: keys.index("id")] if "id" in keys[: keys.index("annotator")] else []
        data = _without(before_id, _LABEL_STUDIO_OWN)
        only = len(data) == 1 and "text" not in keys
        # If only Label Studio's own columns follow the id, the columns were reordered and the answers precede it.
        task_columns = [] if _LABEL_STUDIO_OWN.issuperset(keys[len(before_id) :]) else before_id
        spare = _without(spare, set(data))
        yield Layout(Tool.LABEL_STUDIO_TABLE, [data] * only, spare=spare, task_columns=task_columns)
    elif "id" in keys and "text" in keys and len(spare) == 1 and {"label", "labels"}.isdisjoint(keys):
        yield Layout(Tool.LABEL_STUDIO_TABLE, spare=spare, certain=False)


def _doccano(names: tuple[str, ...], keys: list[str]) -> Iterator[Layout]:
    """Its names are everyday ones, so only their exact spelling and order are a sure sign."""
    if names[:3] == ("id", "data", "label"):  # Some versions call the text `data`.
        yield Layout(Tool.DOCCANO, [["data"]])
    elif {"id", "text", "label", "user", "annotation_approver"}.issubset(keys):
        yield Layout(Tool.DOCCANO_ROWS)
    elif {"id", "text", "label"}.issubset(keys):
        yield Layout(Tool.DOCCANO, certain=names[:2] + names[-2:] == ("id", "text", "label", "Comments"))
    if "annotations" in keys and "text" in keys:  # Early versions list each user's labels.
        yield Layout(Tool.DOCCANO, label=["annotations"], certain=False)


def _explosion(keys: list[str]) -> Iterator[Layout]:
    if "answer" in keys:
        certain = not {"_input_hash", "_task_hash", "_view_id"}.isdisjoint(keys)
        yield Layout(Tool.PRODIGY, label=["accept"] * ("accept" in keys), certain=certain)
    if "cats" in keys:
        yield Layout(Tool.SPACY, label=["cats"], certain=False)


def _argilla(keys: list[str]) -> Iterator[Layout]:
    if "fields" in keys and ("responses" in keys or "suggestions" in keys):
        yield Layout(Tool.ARGILLA, [["fields" + ANY_TEXT]], ["responses"], "fields", "responses")
    if "annotation" in keys and not {"annotation_agent", "multi_label", "prediction_agent"}.isdisjoint(keys):
        yield Layout(Tool.ARGILLA_RECORDS, [["inputs" + ANY_TEXT]], ["annotation"], "inputs")
    suggested = {key.removesuffix("-suggestion") for key in keys if key.endswith("-suggestion")}
    answered = [key for key in keys if key.endswith(".responses") or key in suggested]
    if answered or "_server_id" in keys:
        of_questions = [
            key for key in keys if any(mark in key for mark in (".responses", ".suggestion", "-suggestion"))
        ]
        fields = _without(keys, {*_ARGILLA_OWN, *answered, *of_questions, "fields", "responses", "suggestions"})
        usual = [key for key in answered if key.removesuffix(".responses") in ("label", "labels")]
        only = usual or answered * (len(answered) == 1)
        yield Layout(Tool.ARGILLA, [fields] * (len(fields) == 1 and "text" not in keys), only)


def _trackers(keys: list[str]) -> Iterator[Layout]:
    if "fields" in keys and "key" in keys:
        text = [["fields.summary", "fields.description"], ["fields.summary"]]
        yield Layout(Tool.JIRA, text, ["fields.labels"], "fields", "fields")
    has_summary = "summary" in keys and not {"issue key", "issue id", "issue type"}.isdisjoint(keys)
    if has_summary or {"issue key", "description"}.issubset(keys):
        yield Layout(Tool.JIRA, [["summary", "description"], ["summary"]])
    if "subject" in keys and "tags" in keys and not (_ZENDESK_SIGNS | _TRACKER_SIGNS).isdisjoint(keys):
        text = [["subject", "description"], ["subject"]]
        yield Layout(Tool.ZENDESK, text, ["tags"], certain=not _ZENDESK_SIGNS.isdisjoint(keys))


def _without(keys: Sequence[str], known: Collection[str]) -> list[str]:
    return [key for key in keys if key not in known and key not in _NEVER_GUESSED]
