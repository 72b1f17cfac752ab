"""`clx explain`: the words that decided a text's label."""

import json
import sys
from typing import TYPE_CHECKING

from clx.cli.terminal import add_words_option, model_parser, say, shorten_text, table
from clx.errors import ClxError, require

if TYPE_CHECKING:
    from clx.model.explanation import Explanation, Segment

_BAR_WIDTH = 20
_MAX_SEGMENTS = 20
_SEGMENT_WIDTH = 60  # characters


def main(arguments: list[str]) -> None:
    parser = model_parser(
        "explain",
        "Show each word's share of a text's score, and what the word probably means.",
        'model "Die Rechnung wurde doppelt abgebucht"',
    )
    add = parser.add_argument
    add("text", metavar="TEXT", nargs="*", default=[], help="one text (default: all of stdin)")
    add("--language", metavar="CODE", help="(default: detected)")
    add("--label", metavar="CLASS", help="the class to explain (default: each one that is predicted)")
    add_words_option(parser, 12, "how many words to show")
    add("--json", action="store_true", help="write a line of JSON for each class, with every word and segment")
    options = parser.parse_intermixed_args(arguments)
    from clx.model.storage import load
    from clx.prediction.answers import AbstentionError, as_object, explain_labels

    model, text = load(options.model), _text(options.text)
    try:
        explanations = explain_labels(model, text, options.language, options.label, "--language")
    except AbstentionError as error:
        if options.json:
            print(json.dumps(error.to_dict()))
        elif error.reason == "out_of_scope" or len(error.segments) > 1:
            _show_segments(error.segments)
        sys.stdout.flush()  # The error message on stderr must follow the segments.
        raise
    for explanation, predicted in explanations:
        if options.json:
            print(json.dumps(as_object(explanation)))
        else:
            lexicons = [model.lexicons.get(each.language or "") for each in explanation.segments if each.weight]
            meaning_languages = sorted({lexicon.into for lexicon in lexicons if lexicon and lexicon.into})
            _show(explanation, options.words, predicted, ", ".join(meaning_languages))
    segments = explanations[0][0].segments
    if len(segments) > 1 and not options.json:
        _show_segments(segments)
    if model.cascade and not options.json:
        say("This is the table's answer. Where the table is unsure, `clx predict` gives the encoder's.")


def _text(words: list[str]) -> str:
    if words not in ([], ["-"]):
        return " ".join(words)
    require(words or not sys.stdin.isatty(), "Give the text to explain, or pipe it in.")
    try:
        return sys.stdin.buffer.read().decode()
    except UnicodeDecodeError as error:
        raise ClxError(f"Standard input is not UTF-8, at byte {error.start:,}.") from None


def _show_segments(segments: list["Segment"]) -> None:
    """Print the _MAX_SEGMENTS segments with the highest weights, in the text's order."""
    heaviest = sorted(segments, key=lambda segment: -segment.weight)[:_MAX_SEGMENTS]
    rows = []
    for segment in sorted(heaviest, key=lambda segment: segment.span):
        scope = "" if segment.scope is None else f"{segment.scope:5.2f}"
        excerpt = shorten_text(segment.text, _SEGMENT_WIDTH)
        rows.append([segment.kind, segment.language or "unknown", scope, f"{segment.weight:6.2f}", excerpt])
    if omitted_count := len(segments) - len(heaviest):
        omitted_weight = 1 - sum(segment.weight for segment in heaviest)
        rows.append([f"({omitted_count:,} more)", "", "", f"{omitted_weight:z6.2f}", ""])
    say(f"Segments: {len(segments):,}. Scope is the probability that a segment belongs to one of the classes.")
    headers = ["kind", "language", "scope", "weight", "text"]
    table(headers, rows, left=len(headers))


def _show(explanation: "Explanation", count: int, predicted: bool, into: str) -> None:
    language, label, probability, score, offset, words = explanation
    say(f"{label}{'' if predicted else ' (not predicted)'}: probability {probability:.2f}, read as {language}")
    shown = sorted(sorted(words, key=lambda word: -abs(word.share))[:count], key=lambda word: -word.share)
    largest = max(abs(word.share) for word in shown) or 1
    rows = []
    for word in shown:
        times = f" ×{len(word.spans)}" if len(word.spans) > 1 else ""
        bar = ("+" if word.share > 0 else "-") * round(_BAR_WIDTH * abs(word.share) / largest)
        rows.append([word.text + times, word.meaning or "", f"{word.share:+7.3f}", bar])
    rest = sum(word.share for word in words) - sum(word.share for word in shown)
    sums = {f"{len(words) - count:,} more": rest} if len(words) > count else {}
    rows += [[f"({name})", "", f"{value:+7.3f}", ""] for name, value in dict(sums, offset=offset, score=score).items()]
    headers = ["word", f"meaning ({into})", "  share", ""]
    if not into:  # The language has no meanings.
        for row in (headers, *rows):
            del row[1]
    table(headers, rows, left=len(headers))
