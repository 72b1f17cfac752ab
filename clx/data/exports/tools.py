"""The columns beside a row's labels that say whether, and as whose, those labels count."""

from collections.abc import Iterator
from typing import Any

from clx.data.exports.annotations import NOT_ANNOTATED, REJECTED, Annotation, option_names, void_status
from clx.data.exports.layouts import Tool
from clx.data.exports.rows import NamedRows, first_values
from clx.data.exports.values import as_list, cell_items
from clx.data.labels import LabelCell, LeftOut
from clx.io.tables.cells import as_text

PRODIGY_ANSWERS = {"accept", "reject", "ignore"}
_IGNORED = LeftOut.because("as ignored")
_CANCELLED = LeftOut.because("as cancelled")


def with_answers(rows: NamedRows, labels: list[LabelCell], several: bool) -> list[LabelCell]:
    """Prodigy's row accepts or rejects one label, or accepts some of its options."""
    annotators = first_values(rows["_annotator_id"], [rows["_session_id"]])
    columns = rows["answer"], rows["accept"], rows["options"], rows["_input_hash"], annotators
    together = list(zip(labels, *columns, strict=True))

    def annotation(number: int) -> LabelCell:
        cell, answer, accepted, options, task, annotator = together[number]
        if answer == "ignore":
            return _IGNORED
        if isinstance(accepted, list) or as_text(accepted).startswith("["):
            if answer != "accept":  # Options that were only suggested have no answer.
                return REJECTED if answer == "reject" else NOT_ANNOTATED
            whose = as_text(annotator) or rows.lines[number]
            return Annotation(option_names(cell_items(accepted), options), as_text(task), whose, several)
        if not answer or not cell:
            return REJECTED if answer == "reject" else cell
        return Annotation(as_list(cell), as_text(task), None, several, partial=True, rejected=answer == "reject")

    return rows.convert("accept", range(len(labels)), annotation)


def with_annotators(rows: NamedRows, labels: list[LabelCell], several: bool, tool: Tool) -> Iterator[LabelCell]:
    """Label Studio's tables have a row for each annotation. doccano's once had one for each label of each user."""
    partial = tool is Tool.DOCCANO_ROWS
    columns = rows["id"], rows["user" if partial else "annotation_id"], rows["was_cancelled"]
    for cell, task, annotation, cancelled in zip(labels, *columns, strict=True):
        if as_text(cancelled).lower() == "true":
            yield _CANCELLED
        elif isinstance(cell, LeftOut):
            yield cell
        elif whose := as_text(annotation):
            yield Annotation(as_list(cell), as_text(task), whose, several, partial)
        else:
            yield cell or NOT_ANNOTATED


def with_statuses(rows: NamedRows, labels: list[LabelCell]) -> Iterator[LabelCell]:
    """Argilla 1 has one annotation for each record, and a status."""
    for cell, status in zip(labels, rows["status"], strict=True):
        if void := void_status(status):
            yield LeftOut.because(f"as {void}")
        else:
            yield NOT_ANNOTATED if cell == "" or (not cell and status == "Default") else cell


def unstated_statuses(rows: NamedRows) -> list[str | None]:
    """For each row, the `Response.void` of responses that have no status, as in Argilla 2's JSON.

    A record stays pending until enough responses are submitted. Records that were never on a server are all pending.
    """
    statuses: list[Any] = rows["status"] if rows.layout(Tool.ARGILLA) else [None] * len(rows.lines)
    served = "completed" in statuses
    return [void_status(status) if served or status != "pending" else None for status in statuses]
