"""Translation memories in TMX 1.1 to 1.4, and termbases in TBX 2 and 3."""

from collections.abc import Iterator
from pathlib import Path

from lxml import etree

from clx.io.translations.elements import XML_LANG, elements, text_of
from clx.io.translations.units import Skipped, Unit
from clx.languages import parse_tag

_REJECTED = ("deprecated", "superseded", "notrecommended", "obsolete", "forbidden")
_STATUSES = ("{*}termNote", "{*}administrativeStatus", "{*}usageStatus", "{*}normativeAuthorization", "{*}termStatus")


def tmx_units(path: Path, skipped: Skipped) -> Iterator[Unit]:
    for unit in elements(path, "TMX", ["tmx"], ["tu"], skipped):
        yield [
            (parse_tag(variant.get(XML_LANG) or variant.get("lang") or ""), text_of(segment))
            for variant in unit.iterchildren("{*}tuv")
            for segment in variant.iterchildren("{*}seg")
        ]


def tbx_units(path: Path, skipped: Skipped) -> Iterator[Unit]:
    """A unit of each language's first term, then one of its second, and so on. One that has no more gives its first."""
    for entry in elements(path, "TBX", ["martif", "tbx"], ["termEntry", "conceptEntry"], skipped):
        synonyms: dict[str | None, list[str]] = {}
        for section in entry.iterchildren("{*}langSet", "{*}langSec"):
            tag = parse_tag(section.get(XML_LANG) or section.get("lang") or "")
            for term in section.iter("{*}term"):
                if _is_rejected(term):
                    skipped["deprecated"] += 1
                else:
                    synonyms.setdefault(tag, []).append(text_of(term))
        for rank in range(max(map(len, synonyms.values()), default=0)):
            yield [(tag, terms[rank if rank < len(terms) else 0]) for tag, terms in synonyms.items()]


def _is_rejected(term: etree._Element) -> bool:
    """TBX states a term's status in a note with a type, or in an element of that name."""
    return any(
        (note.text or "").strip().lower().startswith(_REJECTED)
        and note.get("type", "status").lower().endswith(("status", "authorization"))
        for sibling in term.itersiblings()
        for note in sibling.iter(*_STATUSES)
    )
