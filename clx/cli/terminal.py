"""The arguments that commands share, and how they print. It imports nothing slow, so that `--help` is quick."""

import re
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from clx.errors import require

if TYPE_CHECKING:
    from clx.data.columns import ColumnNames


class StoreOnce(Action):
    """Store an option's value. A second occurrence is an error, where argparse would discard the first."""

    def __call__(self, parser: Any, options: Any, value: Any, flag: Any = None) -> None:
        stored_destinations = vars(options).setdefault("_stored_destinations", set())
        require(self.dest not in stored_destinations, f"{'/'.join(self.option_strings)} may be given only once.")
        stored_destinations.add(self.dest)
        setattr(options, self.dest, value)


class AtLeastOne(StoreOnce):
    def __call__(self, parser: Any, options: Any, count: Any, flag: Any = None) -> None:
        require(count >= 1, f"{self.option_strings[-1]} must be at least 1, not {count}.")
        super().__call__(parser, options, count, flag)


def create_parser(command: str, description: str, example: str) -> ArgumentParser:
    """Return the parser of `clx COMMAND`. An option that takes a value may repeat only with `action="append"`."""
    parser = ArgumentParser(f"clx {command}", description=description, epilog=f"example: clx {command} {example}")
    parser.register("action", None, StoreOnce)
    return parser


def model_parser(command: str, description: str, example: str) -> ArgumentParser:
    parser = create_parser(command, description, example)
    parser.add_argument("model", metavar="MODEL", help="a model's folder")
    return parser


def add_words_option(parser: ArgumentParser, default: int, description: str) -> None:
    text = f"{description} (default: {default})"
    parser.add_argument("-n", "--words", metavar="N", type=int, action=AtLeastOne, default=default, help=text)


def add_reading_options(parser: ArgumentParser, default_text: str) -> None:
    add = parser.add_argument
    add("--text", metavar="COLUMN", action="append", help=f"repeat it to join columns (default: {default_text})")
    add("--language-column", metavar="COLUMN", nargs=1, help="(default: language, if there is one)")
    add("--encoding", metavar="NAME", default="utf-8", help="of input without a byte-order mark (default: utf-8)")


def add_encoder_options(parser: ArgumentParser) -> None:
    add, uses = parser.add_argument, ("unsure", "never", "always")  # Importing USES would make `--help` slow.
    add("--encoder", choices=uses, default="unsure", help="when a model that has one uses it (default: unsure)")
    add("--encoder-model", metavar="FOLDER", help="a copy of that encoder, or its name to download it")
    add("--device", default="auto", help="where that encoder runs: auto, cpu, cuda or cuda:N (default: auto)")


def add_label_options(parser: ArgumentParser) -> None:
    add, either = parser.add_argument, parser.add_mutually_exclusive_group().add_argument
    either("--label", metavar="COLUMN", nargs=1, help="(default: label or labels)")
    either("--labels", metavar="COLUMN", nargs=1, help="a column whose cells hold several labels")
    # These choices repeat BLANK_LABELS, as importing it would make `--help` slow.
    add("--blank-labels", choices=("skip", "no_class"), help="as data.blank_labels, for rows with several labels")


def named_columns(options: Namespace, labelled: bool) -> "ColumnNames":
    """Those of the reading options and the label options. Unless it must be `labelled`, a file may have no label."""
    from clx.data.columns import ColumnNames, choices

    named = options.label or options.labels
    return ColumnNames(
        choices("text", options.text, None),
        [named] if named else [*choices("label", None, None), *([] if labelled else [[]])],
        choices("language", options.language_column, None),
        options.labels or ["labels"],
    )


def say(text: str = "") -> None:
    """Print a line unwrapped, so that a command in it can be copied."""
    print(_escaped(text))


def shorten_text(text: str, max_length: int) -> str:
    """Return `text` on one line, with an ellipsis in place of what follows its first `max_length` characters."""
    line = " ".join(text.split())
    return line[:max_length] + "…" * (len(line) > max_length)


def table(headers: Sequence[str], rows: Iterable[Sequence[str]], left: int = 1) -> None:
    """The first `left` columns are aligned left, and the rest right."""
    from rich import box, console, table

    grid = table.Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 0, 0, 1), pad_edge=False)
    for number, header in enumerate(headers):
        grid.add_column(_escaped(header), justify="left" if number < left else "right")
    for row in rows:
        grid.add_row(*map(_escaped, row))
    print()
    console.Console(markup=False, emoji=False, highlight=False, width=1000).print(grid)
    print()


def _escaped(text: str) -> str:
    """Control characters in a label or a path must not reach the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)
