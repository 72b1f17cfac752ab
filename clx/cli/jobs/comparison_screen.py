"""The summary that `clx evaluate` prints for two models."""

from collections.abc import Sequence

from clx.cli.jobs.screens import show_notes
from clx.cli.terminal import say, table
from clx.evaluation.comparison import Change, Comparison, Difference, examples
from clx.evaluation.metrics import main_measure, percent
from clx.evaluation.wording import KINDS, LEGEND, conclusion, location, points, span, table_rows
from clx.model.classifier import Model

_EXAMPLES = {"broken": 5, "fixed": 3, "still_wrong": 2}
_OPENING = 100  # characters of a text


def show_comparison(comparison: Comparison, new: Model, texts: Sequence[str]) -> None:
    def row(name: str, found: Difference) -> list[str]:
        scores = percent(found["old"]), percent(found["new"]), points(found["difference"]), span(found)
        counts = (f"{count:,}" for count in (found["fixed"], found["broken"], found["still_wrong"]))
        return [name, f"{found['documents']:,}", *scores, found["verdict"], *counts]

    names, (_, measure) = comparison["models"], main_measure(comparison["multilabel"])
    say(f"The old model is {names['old']}, and the new one is {names['new']}. The scores are {measure}.")
    headers = "language", "documents", "old", "new", "difference", "95% interval", "verdict", "fixed", "broken"
    table([*headers, "still wrong"], (row(name, found) for name, found in table_rows(comparison).items()))
    say(LEGEND)
    changes = [change for kind, most in _EXAMPLES.items() for change in examples(comparison, texts, kind, most)]
    if changes:
        say(f"\n{len(changes)} of the {len(comparison['changes']):,} rows that changed:")
    for change in changes:
        _show_change(change, new.own_words([texts[change["document"]]])[0])
    say()
    show_notes(comparison["notes"])
    say(conclusion(comparison))


def _show_change(change: Change, text: str) -> None:
    truth, old, new = map(_labels, (change["truth"], change["old"]["answer"], change["new"]["answer"]))
    more = f", but labelled {truth}" * (change["kind"] == "still_wrong")
    say(_one_line(f"{KINDS[change['kind']]}, {change['language']}, {location(change)}: {old} -> {new}{more}", "  "))
    say(_one_line(text[:_OPENING] + "…" * (len(text) > _OPENING), "      "))


def _labels(names: list[str] | None) -> str:
    return "(no answer)" if names is None else "; ".join(names) or "(none)"


def _one_line(text: str, indent: str) -> str:
    return indent + " ".join(text.split())
