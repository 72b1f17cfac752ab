"""Writing texts for a translator, in a file that `data.parallel` reads once it is filled in."""

import re
from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
from lxml import etree

from clx.atomic import replacing
from clx.errors import require
from clx.io.output.widened import Widened
from clx.io.output.writers import OUTPUTS, write_rows
from clx.io.tables.rows import ArrowRows
from clx.text import arrow

_XLIFF = (".xlf", ".xliff")
_NAMESPACE = "urn:oasis:names:tc:xliff:document:1.2"
_KEEP_SPACES = {"{http://www.w3.org/XML/1998/namespace}space": "preserve"}
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def check_order(path: Path) -> None:
    endings = (*_XLIFF, *(suffix for suffix in OUTPUTS if suffix != ".xlsm"))
    require(path.suffix.lower() in endings, f"{path}: the output must end in one of {', '.join(endings)}.")
    require(not path.exists(), f"{path} exists, and may hold your translations. Write to a new file.")


def write_order(texts: Sequence[str], source: str, target: str, path: Path) -> int:
    """Write XLIFF 1.2, or a table with an empty column. Returns how many formulas were defused."""
    texts = [_NOT_XML.sub(" ", text) for text in texts]
    if path.suffix.lower() not in _XLIFF:
        given, blank = (
            pa.table({name: arrow.from_strings(cells)})
            for name, cells in ((source, texts), (target, [""] * len(texts)))
        )
        return write_rows([Widened(ArrowRows(range(len(texts)), given), blank)], path)
    root = etree.Element("xliff", xmlns=_NAMESPACE, version="1.2")
    about = {"original": "documents", "datatype": "plaintext", "source-language": source, "target-language": target}
    body = etree.SubElement(etree.SubElement(root, "file", about), "body")
    for number, text in enumerate(texts, 1):
        etree.SubElement(etree.SubElement(body, "trans-unit", _KEEP_SPACES, id=str(number)), "source").text = text
    with replacing(path) as file:
        file.write(etree.tostring(root, encoding="utf-8", xml_declaration=True, pretty_print=True))
    return 0
