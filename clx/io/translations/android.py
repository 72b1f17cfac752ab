"""Android's string resources."""

import re
from pathlib import Path

from lxml import etree

from clx.io.translations.elements import elements, local_name, text_of
from clx.io.translations.escapes import unescaped
from clx.io.translations.units import Catalogue, Skipped

_LOCALE = "{http://schemas.android.com/tools}locale"
_UNITS = ("string", "plurals", "string-array", "array")
_REFERENCE = re.compile(r"\s*[@?](?:null|empty|[\w.*+:]+/[\w.]+)\s*")
_QUOTE = re.compile(r'(\\.)|"', re.DOTALL)  # Quotes keep the spaces between them, and are no part of the text.


def android_catalogues(path: Path, skipped: Skipped, locale: str) -> list[Catalogue]:
    """An array's length is in its keys, so that arrays of different lengths are not joined.

    `tools:locale` names the language of a default file. In another, it was copied along with the file.
    """
    catalogue = Catalogue(path)
    for element in elements(path, "Android resources", ["resources"], _UNITS, skipped):
        catalogue.locale = locale or element.getroottree().getroot().get(_LOCALE, "")
        kind, items = local_name(element), element.findall("item")
        key = f"{kind}/{element.get('name')}/{element.get('product', 'default')}"
        if element.get("translatable") == "false":
            skipped['marked translatable="false"'] += 1
        elif kind == "string":
            catalogue.messages[key] = {"": _text(element)}
        elif kind == "plurals":
            catalogue.messages[key] = {item.get("quantity", ""): _text(item) for item in items}
        else:
            catalogue.messages |= {f"{key}[{n}/{len(items)}]": {"": _text(item)} for n, item in enumerate(items)}
    return [catalogue]


def _text(element: etree._Element) -> str:
    text = text_of(element, _inline)
    return "" if _REFERENCE.fullmatch(text) else unescaped(_QUOTE.sub(r"\1", text))


def _inline(element: etree._Element) -> str | None:
    """`xliff:g` holds a placeholder, or something else that is not to be translated."""
    return " " if local_name(element) in ("g", "br") else None
