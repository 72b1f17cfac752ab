"""`clx predict`: label files or standard input, in a stream."""

import sys

from clx.cli.labelling import conclude, labelling_parser, log, open_job
from clx.cli.terminal import AtLeastOne
from clx.errors import require


def main(arguments: list[str]) -> None:
    parser = labelling_parser(
        "predict",
        "Write each input row with four more columns: predicted, confidence, language and abstain_reason.",
        "model inbox.csv -o sorted.csv",
    )
    add = parser.add_argument
    add("--min-confidence", metavar="P", type=float, default=0.0, help="give no label below this, from 0 to 1")
    add("--top-k", metavar="K", type=int, action=AtLeastOne, help="add the K likeliest classes and their probabilities")
    options = parser.parse_intermixed_args(arguments)
    least = options.min_confidence
    require(0 <= least <= 1, f"--min-confidence is a probability from 0 to 1, such as 0.8, not {least:g}.")
    job, blocks, output = open_job(options, "predict")

    def progress(rows: int) -> None:
        if sys.stderr.isatty() and (output or not sys.stdout.isatty()):
            log(f"{rows:,} rows", end="")

    summary, *warnings = job.write(blocks, output, least, options.top_k or 0, log, progress)
    conclude(summary, output)
    for warning in warnings:
        log(warning)
