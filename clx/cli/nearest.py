"""`clx nearest`: a word's neighbours in other languages."""

from clx.cli.terminal import add_words_option, model_parser, table


def main(arguments: list[str]) -> None:
    parser = model_parser(
        "nearest",
        "Show the words of other languages that are nearest to a word, if the method learned word vectors.",
        "model Rechnung",
    )
    add = parser.add_argument
    add("word", metavar="WORD")
    add("--language", metavar="CODE", help="of the word (default: the one in which it is commonest)")
    add_words_option(parser, 10, "how many to show")
    options = parser.parse_args(arguments)
    from clx.model.storage import load

    found = load(options.model).nearest(options.word, options.language, options.words)
    rows = [[code, word, f"{cosine:.2f}"] for code, words in found.items() for word, cosine in words]
    table(["language", "word", "cosine"], rows, left=2)
