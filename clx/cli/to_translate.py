"""`clx to-translate`: the labelled documents that are most worth translating."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from itertools import islice

import numpy as np
from langcodes import standardize_tag
from scipy.sparse import csr_array

from clx.cli.terminal import AtLeastOne, add_label_options, add_reading_options, create_parser, named_columns, say
from clx.data.bags import Bags
from clx.data.checks.languages import guess_language
from clx.data.corpus import FEWEST_PAIRS, Documents, by_language, indicator
from clx.data.coverage import most_covering
from clx.data.labelled import Labelled, read_labelled
from clx.data.own_words import learn_boilerplate, with_own_words
from clx.data.parallel import read_memory
from clx.errors import abridged, require
from clx.io.output.orders import check_order, write_order
from clx.languages import language_code
from clx.messages.boilerplate import BoilerplateSettings
from clx.paths import user_path
from clx.prediction.files import DEFUSED
from clx.training.config import data_settings


def main(arguments: list[str]) -> None:
    options = _parser().parse_intermixed_args(arguments)

    output, target = user_path(options.output), language_code(options.to, "--to")
    check_order(output)
    source, classes, (texts, labels) = _documents(options)
    require(source != target, f"The documents are in {source} already. --to names the language to translate into.")
    done = []
    if options.parallel:
        found = Bags(texts).find(
            read_memory(options.parallel, options.encoding, "--parallel").pairs(source, target).source
        )
        done = np.unique(found[found >= 0]).tolist()
        say(f"Documents that are translated already: {len(done):,}.")
    truth = csr_array(indicator(labels, len(classes)), dtype=float)
    chosen = list(islice(most_covering(texts, truth, done), options.number))
    require(chosen, "There is no document left to translate.")
    ordered = [texts[row] for row in chosen]
    defused = write_order(
        ordered, source, standardize_tag(options.to.strip()), output
    )  # A translator needs the region.

    words, characters = sum(len(text.split()) for text in ordered), sum(map(len, ordered))
    say(
        f"Documents to translate from {source} into {target}: {len(chosen):,}, "
        f"with {words:,} words and {characters:,} characters."
    )
    if missed := [classes[number] for number in np.flatnonzero(truth[chosen + done].sum(0) == 0)]:
        say(f"Note: classes with no translation, unless you raise -n: {abridged(missed, 10)}.")
    if len(chosen) < FEWEST_PAIRS and not options.parallel:
        say(f"Note: a language needs {FEWEST_PAIRS} pairs in all.")
    if defused:
        say(f"Note: {DEFUSED}: {defused:,}.")
    say(f"Saved in {output}. Have it filled in, leave its {source} side as it is, and add it to data.parallel.")


def _parser() -> ArgumentParser:
    parser = create_parser(
        "to-translate",
        "Write the labelled documents that are most worth translating, for a translator or a translation "
        "service. The filled file goes into data.parallel.",
        "tickets.csv --to de -n 300 -o order.xlf",
    )
    add = parser.add_argument
    add("files", metavar="FILE", nargs="+", help="labelled documents, as in data.train")
    add("--to", metavar="CODE", required=True, help="the language to translate into")
    add("-n", "--number", metavar="N", type=int, action=AtLeastOne, default=300, help="how many (default: 300)")
    add("-o", "--output", metavar="OUT", required=True, help=".xlf, or a table: .xlsx, .csv, .tsv, .json or .jsonl")
    add("--parallel", metavar="FILE", action="append", help="translations that you have, which are not ordered again")
    add("--language", metavar="CODE", help="of the documents (default: their language column, or detected)")
    add_reading_options(parser, "text")
    add_label_options(parser)
    return parser


def _documents(options: Namespace) -> tuple[str, list[str], Documents]:
    """The language that has the most labelled documents, the classes, and those documents."""

    settings = data_settings(encoding=options.encoding, blank_labels=options.blank_labels)
    columns = named_columns(options, labelled=True)
    stated = options.language and language_code(options.language, "--language")
    labelled = read_labelled(options.files, "clx to-translate", settings, columns, stated)
    classes = labelled.classes(", ".join(options.files))
    boilerplate = learn_boilerplate(labelled, Labelled(), BoilerplateSettings())  # Nobody need pay to translate that.
    labelled = with_own_words(labelled, boilerplate, "clx to-translate", labelled.notes)
    for note in labelled.notes:
        say(f"Note: {note}")
    unnamed = [text for text, code in zip(labelled.texts, labelled.languages, strict=True) if not code]
    guess = guess_language(unnamed) if unnamed else None
    require(guess or not unnamed, "The language of the documents is not clear. Name it, as in --language en.")
    languages = [code or guess for code in labelled.languages]
    source = stated or str(Counter(languages).most_common(1)[0][0])
    require(source in languages, f"No document is in {source}.")
    return source, classes, by_language(labelled, languages, classes, labelled.multilabel)[source]
