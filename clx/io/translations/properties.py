"""Java's `.properties`."""

from io import StringIO
from pathlib import Path

from javaproperties import InvalidUEscapeError, KeyValue, parse

from clx.errors import ClxError
from clx.io.files import place
from clx.io.lines import find_encoding
from clx.io.translations.trees import read_text
from clx.io.translations.units import Catalogue, Skipped, count_malformed


def properties_catalogues(path: Path, skipped: Skipped, encoding: str) -> list[Catalogue]:
    """As in Java, a file that is not UTF-8 is Latin-1, unless another `encoding` is named."""
    text = read_text(path, "latin1" if find_encoding(encoding, path).name == "utf-8" else encoding)
    catalogue, lines, bad = Catalogue(path), StringIO(text, newline=""), []
    while lines.tell() < len(text):  # After a bad entry, it goes on from the next line.
        try:
            for entry in parse(lines):
                if isinstance(entry, KeyValue):
                    catalogue.messages[entry.key] = {"": entry.value}
        except InvalidUEscapeError:
            bad.append(lines.tell() - 1)
    if bad:
        where = place(path, text.count("\n", 0, bad[0]) + 1)
        error = ClxError(rf"{where}: \u is not followed by four hexadecimal digits.")
        count_malformed(len(bad), len(catalogue.messages), error, skipped)
    return [catalogue]
