"""`clx inspect`: what clx sees in files, before any training."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from clx.cli.mistakes import describe
from clx.cli.terminal import add_label_options, add_reading_options, create_parser, named_columns, say, shorten_text
from clx.errors import abridged, require
from clx.languages import language_code

if TYPE_CHECKING:
    from clx.data.survey import Survey

_MOST_LISTED = 30
_WIDTH = 100  # characters of an example or a name
_MAX_SEGMENTS = 8
_SEGMENT_WIDTH = 80


def main(arguments: list[str]) -> None:
    parser = create_parser(
        "inspect",
        "Show each file's format, columns, languages, counts and classes, what would be skipped and why, "
        "and a few examples. It fails if a run on these files would stop.",
        "tickets.xlsx memory.tmx --label category",
    )
    parser.add_argument(
        "files", metavar="FILE", nargs="+", help="documents or pairs: a file, a folder, a zip or a glob"
    )
    add_reading_options(parser, "text")
    add_label_options(parser)
    parser.add_argument("--language", metavar="CODE", help="as data.language, of labelled documents that name none")
    options = parser.parse_intermixed_args(arguments)
    from clx.data.survey import survey  # This brings numba, which `--help` need not wait for.

    columns = named_columns(options, labelled=False)
    language = options.language and language_code(options.language, "--language")
    problems = []
    for file in survey(options.files, columns, options.encoding, options.blank_labels, language):
        _show(file)
        if file.problem:
            problems.append(file.name)
    require(not problems, f"A run would stop at {', '.join(problems)}.")


def _show(file: "Survey") -> None:
    say(f"{file.name}: {'; '.join(filter(None, [file.format, file.content]))}".rstrip())
    lines = {
        "Columns": abridged(list(map(repr, file.columns)), _MOST_LISTED),
        "Languages": _counts(file.languages),
        f"Classes ({len(file.classes):,})": _counts(file.classes),
    }
    for name, line in lines.items():
        if line:
            say(f"  {name}: {line}")
    for heading, text, segments in file.examples:
        say(f"  | {heading}{': ' * bool(heading)}{shorten_text(text, _WIDTH)}")
        heaviest_indices = sorted(range(len(segments)), key=lambda index: -segments[index].weight)[:_MAX_SEGMENTS]
        for kind, weight, content in (segments[index] for index in sorted(heaviest_indices)):
            say(f"      {weight:.2f} {kind:<9} {shorten_text(content, _SEGMENT_WIDTH)}")
        if len(segments) > _MAX_SEGMENTS:
            say(f"      and {len(segments) - _MAX_SEGMENTS:,} more")
    for note in file.notes:
        say(f"  Note: {note}")
    if file.problem:
        say(f"  Problem: {describe(file.problem)}")
    say()


def _counts(counts: Mapping[str, int]) -> str:
    return abridged([f"{name[:_WIDTH]} ({count:,})" for name, count in counts.items()], _MOST_LISTED)
