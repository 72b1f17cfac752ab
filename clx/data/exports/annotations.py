"""What several annotators answered about one document, and the labels that follow from it."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from itertools import zip_longest
from typing import Any, NamedTuple

from clx.data.exports.values import as_list, cell_labels, cell_text, has_choices
from clx.data.labels import Chosen, LabelCell, LeftOut, label_key
from clx.io.tables.cells import column_key
from clx.io.tables.nested import decoded

NOT_ANNOTATED = LeftOut.because("as not annotated")
REJECTED = LeftOut.because("as rejected")
_TIED = LeftOut.because("as their annotators are tied")
_STATUSES = {"discarded": "discarded", "draft": "unsubmitted", "edited": "unsubmitted", "pending": "unsubmitted"}


class Response(NamedTuple):
    """One annotator's answers, within a cell."""

    answers: dict[str, Any]
    """By the name of the question, which is empty if the column is the question."""
    void: str | None = None
    """Why it does not count, such as "cancelled". Empty if it does, and None if the export does not say."""
    final: bool = False
    """It is marked as the ground truth."""


class Annotation(list[str]):
    """One annotator's labels, from an export that has a row for each annotation. `verdict` combines a task's."""

    def __init__(
        self,
        labels: Iterable[str],
        task: Hashable,
        annotator: Hashable,
        several: bool,
        partial: bool = False,
        rejected: bool = False,
    ) -> None:
        """`several` makes the data multi-label. A `partial` row adds to its annotator's earlier ones."""
        super().__init__(labels)
        self.task, self.annotator, self.several = task, annotator, several
        self.partial, self.rejected = partial, rejected


def void_status(status: Any) -> str | None:
    """Argilla's status as `Response.void`."""
    return None if status is None else _STATUSES.get(str(status).lower(), "")


def responses(cell: Any) -> list[Response]:
    """The responses that a cell lists, as Label Studio, Argilla or doccano writes them. Any other cell has none."""
    value = decoded(cell)
    if isinstance(value, dict):
        if isinstance(value.get("value"), list) and isinstance(value.get("status"), list):  # as Hugging Face stores it
            return answered(value["value"], value["status"])
        return _by_user(value)
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        return []
    if all("result" in item for item in value):
        return list(map(_label_studio, value))
    if all("values" in item for item in value):
        return list(map(_argilla, value))
    if all(map(_is_answer, value)):
        return answered([item["value"] for item in value], [item.get("status") for item in value])
    if all("label" in item and "user" in item and "start_offset" not in item for item in value):
        labels = defaultdict(list)
        for item in value:
            labels[str(item["user"])].append(item.get("label_name") or item["label"])
        return [Response({"label": given}) for given in labels.values()]
    return []


def answered(values: Sequence[Any], statuses: Sequence[Any]) -> list[Response]:
    """The responses to one question. The statuses may be missing."""
    return [Response({"": value}, void_status(status)) for value, status in zip_longest(values, statuses)]


def questions(cells: Iterable[Sequence[Response]]) -> list[str]:
    """The names of those that some response answers."""
    return list(dict.fromkeys(name for cell in cells for response in cell for name in response.answers if name))


def _is_answer(item: Any) -> bool:
    return isinstance(item, dict) and "value" in item and ("user_id" in item or "status" in item)


def _by_user(by_question: dict[str, Any]) -> list[Response]:
    """Argilla 2 lists the answers under each question."""
    found: dict[str, Response] = {}
    for question, items in by_question.items():
        for number, item in enumerate(filter(_is_answer, items if isinstance(items, list) else [])):
            user = number if item.get("user_id") in (None, "None") else item["user_id"]
            response = found.setdefault(str(user), Response({}, void_status(item.get("status"))))
            response.answers[question] = item["value"]
    return list(found.values())


def _label_studio(annotation: dict[str, Any]) -> Response:
    """Only choices and taxonomies that are about the whole text are classes."""
    answers = defaultdict(list)
    for result in annotation["result"] if isinstance(annotation["result"], list) else []:
        value = result.get("value") if isinstance(result, dict) else None
        if isinstance(value, dict) and has_choices(value) and value.get("start") is None:
            answers[str(result.get("from_name") or "")].append(value)
    cancelled = annotation.get("was_cancelled") or annotation.get("skipped")
    void = "cancelled" if cancelled else "rejected" * (annotation.get("last_action") == "rejected")
    return Response(answers, void, bool(annotation.get("ground_truth")))


def _argilla(response: dict[str, Any]) -> Response:
    values = response["values"] if isinstance(response["values"], dict) else {}
    answers = {question: answer.get("value") for question, answer in values.items() if isinstance(answer, dict)}
    return Response(answers, void_status(response.get("status")))


def agreed(given: Sequence[Response], question: str) -> LabelCell:
    """The labels of one cell's responses. With no `question`, each response has at most one."""
    counted = [response for response in given if not response.void]
    if not counted:
        return LeftOut.because(f"as {given[0].void}") if given else NOT_ANNOTATED
    answers = [
        [
            label
            for name, answer in response.answers.items()
            if not question or column_key(name) == column_key(question)
            for label in as_list(cell_labels(answer))
        ]
        for response in [response for response in counted if response.final] or counted
    ]
    return majority(answers)


def verdict(annotations: Sequence[Annotation]) -> LabelCell:
    """The labels of one task's rows. A label that is rejected as often as it is accepted is left out."""
    answers: dict[Hashable, list[str]] = {}
    balance: Counter[str] = Counter()
    for row in annotations:
        balance.update(dict.fromkeys(row, -1 if row.rejected else 1))
        if not row.rejected:
            answers[row.annotator] = [*answers.get(row.annotator, []) * row.partial, *row]
    kept = [[label for label in labels if balance[label] > 0] for labels in answers.values()]
    labels = _TIED if any(answers.values()) and not any(kept) else majority(kept)
    return list(labels) if annotations[0].several and isinstance(labels, list) else labels


def majority(answers: Sequence[Sequence[str]]) -> LabelCell:
    """The commonest answer. Failing that, the labels that most annotators gave, unless they are split on one.

    An annotator who chose nothing abstains.
    """
    keyed = [{label_key(label): label for label in labels} for labels in answers if labels]
    counts = Counter(map(frozenset, keyed)).most_common(2)
    if not keyed:
        return Chosen()
    spellings = {key: label for labels in keyed for key, label in labels.items()}
    if len(counts) == 1 or counts[0][1] > counts[1][1]:
        return Chosen(label for key, label in spellings.items() if key in counts[0][0])
    votes = Counter(key for labels in keyed for key in labels)
    most = Chosen(spellings[key] for key, count in votes.items() if 2 * count > len(keyed))
    return most if most and len(keyed) / 2 not in votes.values() else _TIED


def option_names(accepted: Iterable[Any], options: Any) -> list[str]:
    """Prodigy's accepted options. An id that is a number stands for its option's text."""
    listed = decoded(options)
    known = [option for option in listed if isinstance(option, dict)] if isinstance(listed, list) else []
    texts = {cell_text(option.get("id")): option.get("text") for option in known}
    ids = map(cell_text, accepted)
    return [cell_text(texts.get(name) or name) if name.isdecimal() else name for name in ids]
