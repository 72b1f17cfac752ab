"""`clx info`: what a model holds."""

from typing import TYPE_CHECKING, Any

from clx.cli.terminal import add_words_option, model_parser, say, table
from clx.errors import abridged

if TYPE_CHECKING:
    from clx.model.classifier import Model

_MOST_CLASSES = 20
_MOST_LANGUAGES = 3
_MOST_FILES = 10
_NOT_RECORDED = "Not recorded. `clx evaluate` measures it on checked documents."


def main(arguments: list[str]) -> None:
    parser = model_parser(
        "info",
        "Show a model's classes, languages and settings, and each class's strongest words.",
        "model --language de",
    )
    add = parser.add_argument
    add("--language", metavar="CODE", action="append", help=f"of the words (default: the first {_MOST_LANGUAGES})")
    add("--label", metavar="CLASS", action="append", help=f"a class to show (default: the first {_MOST_CLASSES})")
    add_words_option(parser, 5, "how many for each class")
    options = parser.parse_args(arguments)
    from clx.model.storage import load

    model = load(options.model)
    languages = list(map(model.find_code, options.language or model.languages[:_MOST_LANGUAGES]))
    classes = options.label or model.classes[:_MOST_CLASSES]
    strongest = {code: model.strongest(code, options.words, classes) for code in languages}

    kind = "any number" if model.multilabel else "one"
    say(f"A text gets {kind} of {len(model.classes):,} classes: {abridged(model.classes, _MOST_CLASSES)}.")
    table(["language", "features", "words", "with a meaning", "word vectors"], _sizes(model))
    if model.cascade:
        encoder = model.cascade.encoder.identity
        name = f"{encoder.name} at {encoder.revision}" if encoder.revision else encoder.name
        say(f"encoder: {name}, on {encoder.tokens} tokens, with the checksum {encoder.sha256}")
    say("How far to trust each language:")
    for code in model.languages:
        say(f"  {code}: {model.about.get('verdicts', {}).get(code, _NOT_RECORDED)}")
    if model.summary:
        say("\nWhat is usual for new documents, by which drift is judged:")
        table(["language", "documents", "confidence", "unknown words", "commonest class"], _usual(model))
    say()
    _show_origin(model.about)
    for code, by_class in strongest.items():
        say(f"\nStrongest words in {code}")
        for name, words in by_class.items():
            say(f"  {name}: " + ", ".join(f"{word} ({meaning})" if meaning else word for word, meaning in words))
    if not options.language and len(model.languages) > _MOST_LANGUAGES:
        say("\n--language shows another language's words.")


def _sizes(model: "Model") -> list[list[str]]:
    rows = []
    for code, lexicon in model.lexicons.items():
        meanings = f"{sum(map(bool, lexicon.meanings)):,} in {lexicon.into}" if lexicon.into else ""
        vectors = "{:,} × {}".format(*lexicon.vectors[0].rows.shape) if lexicon.vectors else ""
        rows.append([code, f"{model.heads[code].featuriser.size:,}", f"{len(lexicon.words):,}", meanings, vectors])
    return rows


def _usual(model: "Model") -> list[list[str]]:
    rows = []
    for code, profile in model.summary.profiles.items() if model.summary else []:
        means = (f"{mean.value:.0%}" if mean else "" for mean in (profile.confidence, profile.unknown_words))
        most, total = int(profile.classes.argmax()), profile.classes.sum(dtype=float)
        commonest = f"{model.classes[most]} ({profile.classes[most] / total:.0%})" if total else ""
        rows.append([code, f"{profile.documents:,}", *means, commonest])
    return rows


def _show_origin(about: dict[str, Any]) -> None:
    for group, values in about.get("settings", {}).items():
        if group == "seed" or (isinstance(values, dict) and "class" in values):  # The report has the other groups.
            say(f"{group}: {_settings(values)}")
    for code, choice in about.get("tuned", {}).items():
        say(f"tuned for {code}: {_settings(choice['settings'])}")
    for run in about.get("added", []):
        say(f"added later: {_settings(run.get('languages'))}")
    if files := list(about.get("sha256", {})):
        say(f"data: {abridged(files, _MOST_FILES)}")
    say("made with: " + ", ".join(f"{name} {version}" for name, version in about.get("versions", {}).items()))


def _settings(values: Any) -> str:
    if isinstance(values, list):
        return ", ".join(map(str, values))
    if not isinstance(values, dict):
        return str(values)
    return " ".join(str(value) if key == "class" else f"{key}={value}" for key, value in values.items())
