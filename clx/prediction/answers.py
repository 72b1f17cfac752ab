"""The columns that are given for each text, and the explanations of one text."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clx.errors import ClxError
from clx.languages import language_code
from clx.model.cascade import EncoderUse
from clx.model.classifier import ABSTAIN_REASONS, Model, answerers, find_abstain_reasons
from clx.model.columns import AnswerColumn, Chances, Coded
from clx.model.decisions import Decisions
from clx.model.explanation import Explanation, Segment
from clx.model.kernels import NONE

_DIGITS = 4  # of a probability
_LOW_CONFIDENCE = ABSTAIN_REASONS.tolist().index("low_confidence")


class AbstentionError(ClxError):
    """A text cannot be explained, because the table gives it no label."""

    def __init__(self, message: str, reason: str, segments: list[Segment]) -> None:
        super().__init__(message)
        self.reason = reason
        self.segments = segments

    def to_dict(self) -> dict[str, Any]:
        return {
            "error": str(self),
            "abstain_reason": self.reason,
            "segments": [segment._asdict() for segment in self.segments],
        }


def common_language(model: Model, tag: str, use: EncoderUse, option: str) -> str:
    """The code of a language that is stated for all texts. It is refused if nothing in use could answer it."""
    return language_code(tag, option) if model.takes_any_language(use) else model.find_code(tag)


def answer_columns(
    model: Model,
    decisions: Decisions,
    probabilities: NDArray[np.float64] | None = None,
    *,
    least: float = 0,
    top_k: int = 0,
) -> dict[str, AnswerColumn]:
    """A text whose confidence is under `least` gets no label. The `top_k` likeliest classes are added.

    A caller that has the model's `probabilities` may give them. `top_k` writes over them.
    """
    probabilities, best = model.probabilities(decisions) if probabilities is None else probabilities, decisions.best
    confidences = _rounded(model.confidences(decisions, probabilities), answered := best != NONE)
    class_indices, reason_codes = best, find_abstain_reasons(decisions)
    if least:
        is_confident = confidences.values >= least
        class_indices = np.where(is_confident, best, NONE)
        reason_codes[answered & ~is_confident] = _LOW_CONFIDENCE
    columns: dict[str, AnswerColumn] = {
        "predicted": model.label_column(decisions.scores, class_indices),
        "confidence": confidences,
        "language": model.language_column(decisions),
    }
    if model.cascade:
        columns["answered_by"] = answerers(best, decisions.encoded)
    columns["abstain_reason"] = Coded(ABSTAIN_REASONS, reason_codes)
    if top_k:
        columns |= _likeliest(model, probabilities, answered, top_k)
    return columns


def _likeliest(
    model: Model, probabilities: NDArray[np.float64], answered: NDArray[np.bool_], count: int
) -> Iterator[tuple[str, AnswerColumn]]:
    rows = np.arange(len(probabilities))
    for place in range(1, min(count, len(model.classes)) + 1):
        best = probabilities.argmax(1)
        yield f"top_{place}", Coded(model.class_names, np.where(answered, best, NONE))
        yield f"top_{place}_probability", _rounded(probabilities[rows, best], answered)
        probabilities[rows, best] = -1


def _rounded(probabilities: NDArray[np.floating], answered: NDArray[np.bool_]) -> Chances:
    return Chances(probabilities.astype(float, copy=False).round(_DIGITS), answered)


def explain_labels(
    model: Model, text: str, language: str | None, label: str | None, option: str
) -> list[tuple[Explanation, bool]]:
    """Explain `label`, or else each predicted class, and say whether the table predicts it.

    A text that has no label raises `AbstentionError`, whose message may advise the `option` that states a language.
    """
    first = model.explain(text, language, label)
    if first is None:
        [reason] = model.classify([text], language, 1, "never").abstain_reasons
        assert reason is not None
        raise AbstentionError(_describe_abstention(model, reason, option), reason, model.segments(text, language))
    [predicted] = model.predict([text], language, 1, "never")
    labels = predicted if isinstance(predicted, list) else [predicted]
    others = [] if label else [model.explain(text, language, other) for other in labels[1:]]
    return [(explanation, explanation.label in labels) for explanation in filter(None, [first, *others])]


def _describe_abstention(model: Model, reason: str, language_option: str) -> str:
    if model.cascade:
        if reason == "out_of_scope":
            return "The table finds the text out of scope. The encoder may differ, and cannot be explained."
        return "No table knows the text's language and words, and the encoder cannot be explained."
    if reason == "out_of_scope":
        return "The text gets no label, as it is out of scope: it belongs to none of the model's classes."
    if reason == "unknown_language":
        languages = ", ".join(model.languages)
        return f"The text gets no label, as it is not like {languages}. {language_option} overrules that."
    return "The text gets no label, as it has no word that the model knows."


def as_object(explanation: Explanation) -> dict[str, Any]:
    """For JSON."""
    return explanation._asdict() | {
        "words": [word._asdict() for word in explanation.words],
        "segments": [segment._asdict() for segment in explanation.segments],
    }
