"""Sorting the files that `data.parallel` names by how they hold translations, if they do."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from clx.data.pair_tables import named_language
from clx.errors import ClxError
from clx.io.archives import uncompressed
from clx.io.files import TABLES, Source, ending, find_files, listed
from clx.io.tables.frames import Frame
from clx.io.translations.bundles import CatalogueFile
from clx.io.translations.formats import BILINGUAL, CATALOGUE_FORMATS, UNIT_FORMATS, read_catalogues
from clx.io.translations.locales import Location, is_locale, locate
from clx.io.translations.units import Skipped

NO_PAIRS = (
    "is not a file of pairs. Pairs are read from TMX, TBX, XLIFF, PO and MO, from an app's strings in files whose "
    "paths name their languages (values-de/strings.xml, de.lproj/Localizable.strings, de.json, "
    "messages_de.properties), from tables whose headers are language codes, "
    "and from line-aligned files that share a stem and end in language codes (corpus.en, corpus.de)."
)
_DEPENDENCIES = {"node_modules", "bower_components", "Pods"}
_PROJECT_FILES = {"package.json", "package-lock.json", "composer.json", "tsconfig.json", "manifest.json"}
_PROGRAMS = {".c", ".cpp", ".css", ".go", ".html", ".java", ".js", ".php", ".py", ".rb", ".rs", ".swift"}
# These endings of source code are also the codes of well-known languages.
_SOURCE_CODE = {"am", "as", "cs", "el", "gd", "in", "la", "lo", "mk", "ml", "pl", "ps", "sc", "sh", "so", "sv", "ts"}


@dataclass
class PairFiles:
    name: str
    encoding: str
    places: list[list[Path]] = field(default_factory=list)
    """The files of each path, folder, zip or glob."""
    named: set[Source] = field(default_factory=set)
    """Those that the user named one by one."""
    in_apps: set[Path] = field(default_factory=set)
    """All the files of the places that hold an app's strings, and so may hold the rest of its source."""
    locations: dict[Path, Location] = field(default_factory=dict)
    direct: list[Source] = field(default_factory=list)
    """Tables and files of units, each of which has its own pairs."""
    catalogues: list[CatalogueFile] = field(default_factory=list)
    broken: dict[Path, ClxError | OSError] = field(default_factory=dict)
    """Catalogues that could not be read."""
    aligned: dict[Path, list[tuple[str, Path]]] = field(default_factory=dict)
    """The languages and files of each stem."""
    others: dict[Path, str] = field(default_factory=dict)
    """Why each is not read, as in "has no other side."."""


def find_pair_files(places: Any, encoding: str, where: str) -> PairFiles:
    """Catalogues are read here, as only its content tells one from a table or from a file of settings."""
    frames = [item for item in listed(places) if isinstance(item, Frame)]
    paths = [item for item in listed(places) if not isinstance(item, Frame)]
    found, files = find_files(paths, where), PairFiles(", ".join(map(str, listed(places))), encoding, direct=[*frames])
    files.places = [list(find_files(path, where)) for path in paths] if len(paths) > 1 else [list(found)]
    files.named = {*frames, *filter(found.__getitem__, found)}
    foreign = _DEPENDENCIES - {part for path in paths for part in Path(path).parts}
    own = {path: None for path in found if found[path] or not (foreign & {*path.parts} or path.name in _PROJECT_FILES)}
    files.others = {path: NO_PAIRS for path in found if path not in own}
    files.locations = locate(path for path in own if ending(path) in CATALOGUE_FORMATS or ending(path) in BILINGUAL)
    sides: dict[Path, list[tuple[str, Path]]] = defaultdict(list)
    strings = set()
    for path in own:
        if ending(path) == ".mo" and uncompressed(path).with_suffix(".po") in own and not found[path]:
            files.others[path] = "is compiled from the PO file beside it."
        elif ending(path) in CATALOGUE_FORMATS and _add_catalogues(files, path):
            strings.add(path)
        elif ending(path) in UNIT_FORMATS or ending(path) in TABLES:
            files.direct.append(path)
        elif side := aligned_side(path):
            sides[side[0]].append((side[1], path))
        else:
            files.others[path] = NO_PAIRS
    apps = [place for place in files.places if not strings.isdisjoint(place) or _is_translated_code(place)]
    files.in_apps = {path for place in apps for path in place} - files.named
    for stem, group in sides.items():
        if files.in_apps.issuperset(path for _, path in group) and not any(_is_plain_side(path) for _, path in group):
            files.others |= {path: NO_PAIRS for _, path in group}
        elif len(group) == 1:
            files.others[group[0][1]] = f"has no other side. Give every side, as in '{stem}.*'."
        else:
            files.aligned[stem] = group
    return files


def _add_catalogues(files: PairFiles, path: Path) -> bool:
    """Whether the file is one of an app's strings."""
    location, skipped = files.locations[path], Skipped()
    try:
        catalogues = read_catalogues(path, location, files.encoding, skipped)
    except (ClxError, OSError) as error:
        files.broken[path] = error
        return True
    if catalogues:
        files.catalogues.append(CatalogueFile(CATALOGUE_FORMATS[ending(path)], location, catalogues, skipped))
    return bool(catalogues)


def _is_translated_code(paths: list[Path]) -> bool:
    endings = set(map(ending, paths))
    return not (endings.isdisjoint(BILINGUAL) or endings.isdisjoint(_PROGRAMS))


def _side_name(path: Path) -> tuple[str, str, str]:
    return re.sub(r"(?i)\.txt$", "", uncompressed(path).name).rpartition(".")


def aligned_side(path: Path) -> tuple[Path, str] | None:
    """The stem and language tag of `corpus.de`, `corpus.de.txt`, or WMT's `news-src.en` and `news-ref.de`."""
    stem, _, tag = _side_name(path)
    language = None if f".{tag}" in {*UNIT_FORMATS, *CATALOGUE_FORMATS} - {".arb"} else named_language(tag)
    return (path.parent / re.sub(r"[-.](src|ref)$", "", stem), language) if language else None


def _is_plain_side(path: Path) -> bool:
    """Not as `app.ts` and `app.css`, or `icon.png` and `icon.svg`, whose endings are language codes too."""
    tag = _side_name(path)[2]
    return is_locale(tag) and tag not in _SOURCE_CODE
