"""The summaries that `clx train` and `clx evaluate` print at the end."""

import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from clx.cli.terminal import say, table
from clx.data.settings import SAMPLE
from clx.encoder.files import INSTALL
from clx.errors import abridged
from clx.evaluation.confusion import commonest
from clx.evaluation.metrics import (
    UNKNOWN_LANGUAGE,
    ClassScores,
    Evaluation,
    Measure,
    Scores,
    main_measure,
    main_score,
    percent,
)
from clx.evaluation.outcome import Outcome, Quality, checks, cross_validated, middle
from clx.evaluation.uncertainty import PRECISIONS, Threshold
from clx.evaluation.verdict import qualities, verdict
from clx.model.cascade import MIXED
from clx.model.storage import REPORT_FILE

_MOST_NOTES = 12
_MOST_CLASSES = 12
_MOST_CLASS_ROWS = 30
_MOST_CONFUSIONS = 5
_LANGUAGES_ACROSS = 8
_NEEDS_ENCODER, _NEVER_COSTS = "needs encoder", "never costs"
_LARGE_LOSS, _LOW_ACCURACY = 0.08, 0.7


def show_outcome(outcome: Outcome, folder: Path, arguments: Sequence[str]) -> None:
    """`arguments` are those that `clx train` was given."""
    languages, (_, measure) = outcome["languages"], main_measure(outcome["multilabel"])
    documents, pairs = (sum(language[part] for language in languages.values()) for part in ("documents", "pairs"))
    say(
        f"\nLearned {len(outcome['classes'])} classes in {', '.join(languages)} from {documents:,} labelled documents"
        + (f" and {pairs:,} translation pairs" if pairs else "")
        + f", in {outcome['seconds']:.1f} s on {outcome['device']}."
    )
    _show_classes(outcome)
    scored = (code for check in checks(outcome).values() for code in check["languages"] if code != UNKNOWN_LANGUAGE)
    rows = [_language_row(outcome, code) for code in dict.fromkeys([*languages, *scored])]
    headers = [header for header in rows[0] if any(row[header] for row in rows)]
    table(headers, ([row[header] for header in headers] for row in rows))
    for name, check in checks(outcome).items():
        macro, micro = percent(check["all"]["macro_f1"]), percent(check["all"]["micro_f1"])
        more = f" Over all its documents, macro-F1 is {macro} and micro-F1 {micro}." * outcome["multilabel"]
        say(f"Mean {name} {measure}: {percent(main_score(check))}.{more}")
    _show_tuning(outcome)
    if "agreement" in headers:
        say(
            "Agreement is between the labels given to held-out texts and to their translations: 0 is chance, 1 is full."
        )
    if "coverage" in headers:
        say("Coverage is the share of your words that the pairs have, whether or not they translate them well.")
    _show_verdicts(outcome)
    _show_encoder(outcome, arguments)
    if outcome["sample"]:
        say("This is the bundled sample, which is model-written and model-labelled. Its scores are no evidence.")
        if "test" not in outcome:
            say("This method needs labels in every language, so it also trained on the sample's test tickets.")
    show_notes(outcome["notes"])

    program, model = _program(), shlex.quote(outcome["model"])
    say(f"\nThe report is in {folder / REPORT_FILE}.")
    say(f"The model is in {outcome['model']}. Next:")
    if outcome["sample"]:
        say(f'  echo "Die Rechnung wurde doppelt abgebucht" | {program} predict {model}')
        if "test" in outcome:
            say(f"  {program} evaluate model={model} data.test={shlex.quote(str(SAMPLE / 'test.csv'))}")
        say(f"  {program} train data.train=YOUR_TICKETS.csv data.parallel=YOUR_MEMORY.tmx output=model")
    else:
        say(f"  {program} predict {model} YOUR_DOCUMENTS.csv -o sorted.csv")
        say(f"  {program} evaluate model={model} data.test=YOUR_CHECKED_DOCUMENTS.csv")


def _show_verdicts(outcome: Outcome) -> None:
    known = qualities(outcome)
    say("\nHow far to trust each language:")
    for code, quality in known.items():
        say(f"  {code}: {verdict(quality, outcome['multilabel'])}")
    for unknown, opening in ((True, "Needed to judge"), (False, "Would help most in")):
        advice = {code: quality["advice"] for code, quality in known.items() if (quality["low"] is None) == unknown}
        _show_grouped(opening, {code: text for code, text in advice.items() if text})


def _language_row(outcome: Outcome, code: str) -> dict[str, str]:
    """With an encoder, a language that was scored need not have been trained."""
    language: Mapping[str, Any] = outcome["languages"].get(code, {})
    key, measure = main_measure(outcome["multilabel"])
    counts = {"documents": "documents", "pairs": "pairs", "adapted to": "adapted"}
    agreement, quality, teaching = map(language.get, ("agreement", "quality", "teaching"))
    row = {
        "language": code,
        **{header: f"{language[name]:,}" if language.get(name) else "" for header, name in counts.items()},
        f"held-out {measure}": percent(language.get("held_out")),
        "agreement": "" if agreement is None else f"{agreement:.2f}",
        "coverage": f"{quality['coverage']:.0%}" if quality and quality["coverage"] is not None else "",
        _NEEDS_ENCODER: f"{teaching['encoded']:.0%}" if teaching else "",
        _NEVER_COSTS: (percent(teaching["loss_without"]) or "unknown") if teaching else "",
    }
    for name, check in checks(outcome).items():
        scores = check["languages"].get(code)
        row[f"{name} {measure}"] = percent(scores[key]) if scores else ""
    return row


def _show_encoder(outcome: Outcome, arguments: Sequence[str]) -> None:
    """Explain the encoder's columns, or suggest an encoder for the languages that are expected to do badly."""
    languages = outcome["languages"]
    if any(language.get("teaching") for language in languages.values()):
        say(f"'{_NEEDS_ENCODER}' is the share of texts that the table is unsure of, and so leaves to the encoder.")
        say(f"'{_NEVER_COSTS}' is the points that --encoder never is expected to lose on them.")
        say("With under 200 documents in a language, the table is never trusted.")
        if MIXED in languages:
            say(f"{MIXED} stands for the inbox's unnamed languages. A `language` column gives each its own table.")
        say("Any other language needs the encoder for every text, until you give its documents in data.unlabelled.")
        return
    weak = [code for code, quality in qualities(outcome).items() if _is_weak(quality)]
    if weak and not outcome["sample"]:
        kept = [argument for argument in arguments if not argument.startswith("encoder=")]
        say(f"An encoder would probably help in {', '.join(weak)}. It needs `{INSTALL}`, and downloads 1.9 GB:")
        if any(argument.startswith(("resume=", "extend=")) for argument in kept):  # These do not name all the data.
            say("  Train anew on the data of all languages, and add encoder=labse.")
        else:
            say(f"  {_program()} train {shlex.join([*kept, 'encoder=labse'])}")


def _is_weak(quality: Quality) -> bool:
    """Of a language that is learned from pairs. With no range, the simulated documents give a hint."""
    expected, source = middle(quality) or quality.get("simulated"), quality["source"]
    return expected is not None and source is not None and expected < max(source - _LARGE_LOSS, _LOW_ACCURACY)


def _show_classes(outcome: Outcome) -> None:
    classes, validated = outcome["classes"], cross_validated(outcome)
    largest = sorted(classes, key=classes.__getitem__, reverse=True)
    if validated is None:
        say("Classes: " + abridged([f"{name} ({classes[name]:,})" for name in largest], _MOST_CLASSES))
        return
    key, measure = main_measure(outcome["multilabel"])
    some = f" These are the {_MOST_CLASSES} largest classes." * (len(classes) > _MOST_CLASSES)
    value = percent(validated[key])
    say(f"Cross-validated {measure} on {validated['documents']:,} of the labelled documents: {value}.{some}")
    _class_table({name: scores for name in largest[:_MOST_CLASSES] if (scores := validated["classes"].get(name))})


def _class_table(classes: Mapping[str, ClassScores]) -> None:
    rows = (
        [name, f"{scores['documents']:,}", *map(percent, (scores["precision"], scores["recall"], scores["f1"]))]
        for name, scores in classes.items()
    )
    table(["class", "documents", "precision", "recall", "F1"], rows)


def _show_tuning(outcome: Outcome) -> None:
    lines = {}
    for code, language in outcome["languages"].items():
        if choice := language["tuning"]:
            settings = " ".join(f"{key}={value}" for key, value in choice["settings"].items())
            lines[code] = f"{settings}, chosen by {choice['criterion']}"
    _show_grouped("Tuned for", lines)


def _show_grouped(opening: str, lines: Mapping[str, str]) -> None:
    """Print each line once, with all the languages that have it."""
    for line in dict.fromkeys(lines.values()):
        say(f"{opening} {', '.join(code for code in lines if lines[code] == line)}: {line}.")


def show_evaluation(evaluation: Evaluation) -> None:
    measures: dict[Measure, str] = {"accuracy": "accuracy", "macro_f1": "macro-F1", "micro_f1": "micro-F1"}
    if evaluation["multilabel"]:
        measures |= {"accuracy": "all labels right", "padded_macro_f1": "padded macro-F1"}

    def row(name: str, scores: Scores) -> list[str]:
        values = (percent(scores[key]) for key in measures)
        error = percent(scores["calibration"]["error"]) if scores["calibration"] else ""
        more = " to ".join(map(percent, scores["interval"])), percent(scores["majority"]), error
        return [name, f"{scores['documents']:,}", f"{scores['unanswered']:,}", *values, *more]

    languages = evaluation["languages"]
    rows = [row(code, scores) for code, scores in languages.items()]
    several = list(languages) if len(languages) > 1 else []
    if several:
        rows.append(["mean", "", "", *(percent(evaluation["mean"][measure]) for measure in measures)])
        rows.append(row("all", evaluation["all"]))
    more = "95% interval", "largest class", "calibration error"
    table(["language", "documents", "no answer", *measures.values(), *more], rows)
    say(f"The interval and the largest class's score are for {main_measure(evaluation['multilabel'])[1]}.")
    if evaluation["multilabel"]:
        say("A class with no true label and no prediction is left out of macro-F1, and is 100 in the padded one.")
    _show_thresholds({**languages, "all": evaluation["all"]} if several else languages)
    classes = evaluation["all"]["classes"]
    if len(classes) > _MOST_CLASS_ROWS:
        say(f"These are the largest {_MOST_CLASS_ROWS} of {len(classes):,} classes. The JSON file has them all.")
        classes = dict(sorted(classes.items(), key=lambda item: -item[1]["documents"])[:_MOST_CLASS_ROWS])
    _class_table(classes)
    for first in range(0, len(several), _LANGUAGES_ACROSS):
        codes = several[first : first + _LANGUAGES_ACROSS]
        table(["F1", *codes], ([name, *(_f1(languages[code], name) for code in codes)] for name in classes))
    if confused := commonest(evaluation["all"])[:_MOST_CONFUSIONS]:
        cells = ([truth, answer, f"{count:,}"] for truth, answer, count in confused)
        table(["true class", "most often taken for", "documents"], cells, left=2)
    show_notes(evaluation["notes"])


def _show_thresholds(languages: Mapping[str, Scores]) -> None:
    def cell(threshold: Threshold) -> str:
        least = threshold["min_confidence"]
        return "not reached" if least is None else f"{least:g} keeps {threshold['kept']:.0%}"

    if rows := [[code, *map(cell, scores["thresholds"])] for code, scores in languages.items() if scores["thresholds"]]:
        say("\nThe --min-confidence at which so many of the labels are right, and the rows that keep their label:")
        table(["language", *(f"{precision:.0%} right" for precision in PRECISIONS)], rows)


def show_notes(notes: Sequence[str]) -> None:
    for note in notes[:_MOST_NOTES]:
        say(f"Note: {note}")
    if len(notes) > _MOST_NOTES:
        say(f"Note: {len(notes) - _MOST_NOTES} more notes are in the JSON file.")


def _f1(scores: Scores, name: str) -> str:
    return percent(scores["classes"][name]["f1"]) if name in scores["classes"] else ""


def _program() -> str:
    """How to call this installation's `clx` from the user's shell."""
    script = Path(sys.executable).with_name("clx")
    if shutil.which("clx") == str(script):
        return "clx"
    if not script.exists():
        return f"{shlex.quote(sys.executable)} -m clx"
    return shlex.quote(f"./{script.relative_to(Path.cwd())}" if script.is_relative_to(Path.cwd()) else str(script))
