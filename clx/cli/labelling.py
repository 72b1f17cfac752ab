"""The options that `clx predict` and `clx suggest` share: a model, the documents for it, and an output."""

import gc
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

from clx.cli.terminal import add_encoder_options, add_reading_options, model_parser
from clx.data.documents import DocumentBlock, find_documents
from clx.errors import require
from clx.io.archives import STANDARD_INPUT
from clx.io.files import STANDARD_OUTPUT, refuse_overwriting
from clx.model.storage import load, model_files
from clx.paths import user_path
from clx.prediction.answers import common_language
from clx.prediction.files import Labelling
from clx.threads import thread_count


def labelling_parser(command: str, description: str, example: str) -> ArgumentParser:
    parser = model_parser(command, description, example)
    add = parser.add_argument
    add(
        "files",
        metavar="FILE",
        nargs="*",
        default=[],
        help="tables of documents, mail, or plain lines (default: stdin)",
    )
    add("-o", "--output", metavar="OUT", help=".csv, .tsv, .xlsx, .xlsm, .json, .jsonl or .parquet (default: stdout)")
    add("--language", metavar="CODE", help="of all documents (default: their language column, or detected)")
    add_reading_options(parser, "as in training, or text")
    add_encoder_options(parser)
    add("--threads", metavar="N", type=int, help="(default: all cores)")
    return parser


def open_job(options: Namespace, command: str) -> tuple[Labelling, Iterator[DocumentBlock], Path | None]:
    gc.set_threshold(500_000)  # Rows form no cycles, and looking for cycles would take as long as reading.
    model = load(options.model, options.encoder_model, options.device)
    language = options.language
    model.cascade_for(options.encoder)
    if language is not None:
        language = common_language(model, language, options.encoder, "--language")
    paths = _inputs(options.files, command)
    job = Labelling(model, language, options.encoder, thread_count(options.threads))
    output = None if options.output in (None, "-") else user_path(options.output)
    refuse_overwriting([output or STANDARD_OUTPUT], [*paths, *model_files(options.model)])
    return job, job.read(paths, options.text, options.language_column, options.encoding, log), output


def conclude(summary: str, output: Path | None) -> None:
    log(summary + (f" Saved in {output}." if output else ""))


def log(text: str, end: str = "\n") -> None:
    print("\r\x1b[K" + text if sys.stderr.isatty() else text, end=end, file=sys.stderr)


def _inputs(names: list[str], command: str) -> list[Path]:
    paths = []
    for name in names or ["-"]:
        if name == "-":
            require(names or not sys.stdin.isatty(), "Name a file of documents, or pipe texts in.")
            paths.append(STANDARD_INPUT)
        else:
            paths += find_documents(name, f"clx {command}", lambda what: log(f"Skipped {what}"))
    return paths
