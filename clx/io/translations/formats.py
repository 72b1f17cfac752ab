"""Which reader a file of translations needs."""

from collections.abc import Iterator
from pathlib import Path

from clx.io.archives import on_disk
from clx.io.files import ending
from clx.io.translations.android import android_catalogues
from clx.io.translations.apple import strings_catalogues, xcstrings_catalogues
from clx.io.translations.gettext import mo_units, po_units
from clx.io.translations.locales import Location
from clx.io.translations.nested import json_catalogues, json_holds_messages, yaml_catalogues, yaml_holds_messages
from clx.io.translations.properties import properties_catalogues
from clx.io.translations.tmx import tbx_units, tmx_units
from clx.io.translations.trees import read_start
from clx.io.translations.units import Catalogue, Skipped, Unit
from clx.io.translations.xliff import xliff_units

ANDROID = "Android resources"
MULTILINGUAL = {".tmx": "TMX", ".tbx": "TBX"}
BILINGUAL = {".po": "gettext PO", ".mo": "gettext MO"}
BILINGUAL |= dict.fromkeys((".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff"), "XLIFF")
UNIT_FORMATS = MULTILINGUAL | BILINGUAL
CATALOGUE_FORMATS = {".xml": ANDROID, ".strings": "Apple strings", ".stringsdict": "Apple strings", ".arb": "ARB"}
CATALOGUE_FORMATS |= {".xcstrings": "Xcode string catalogue", ".properties": "Java properties", ".json": "locale JSON"}
CATALOGUE_FORMATS |= {".yml": "locale YAML", ".yaml": "locale YAML"}


def read_units(path: Path, language: str | None, encoding: str, skipped: Skipped) -> Iterator[Unit]:
    """`language` is the one in the file's path."""
    match ending(path):
        case ".tmx":
            return tmx_units(path, skipped)
        case ".tbx":
            return tbx_units(path, skipped)
        case ".po":
            return po_units(path, skipped, language, encoding)
        case ".mo":
            return mo_units(path, skipped, language, encoding)
    return xliff_units(path, skipped, language)


def read_catalogues(path: Path, location: Location, encoding: str, skipped: Skipped) -> list[Catalogue]:
    """There are none if the file is something else with the same ending, such as a layout or a table."""
    if not on_disk(path).is_file():  # A pipe would lose the start by which it is judged.
        return []
    match ending(path):
        case ".xml" if (location.locale or location.accompanied) and "<resources" in read_start(path):
            return android_catalogues(path, skipped, location.locale)
        case ".strings" | ".stringsdict":
            return strings_catalogues(path, skipped, encoding)
        case ".xcstrings":
            return xcstrings_catalogues(path, skipped, encoding)
        case ".properties" if location.locale or location.accompanied:
            return properties_catalogues(path, skipped, encoding)
        case ".arb" if read_start(path).startswith("{"):  # It is also the code of Standard Arabic.
            return json_catalogues(path, location, encoding)
        case ".json" if json_holds_messages(path, location):
            return json_catalogues(path, location, encoding)
        case ".yml" | ".yaml" if yaml_holds_messages(path, location):
            return yaml_catalogues(path, location, encoding)
    return []
