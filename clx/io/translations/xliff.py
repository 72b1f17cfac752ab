"""XLIFF 1.x and 2."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lxml import etree

from clx.io.translations.elements import XML_LANG, elements, local_name, text_of
from clx.io.translations.units import UNTRANSLATED, Skipped, Unit
from clx.languages import parse_tag

_AWAITING = ("new", "needs-translation", "initial")  # the states of a target that nobody has translated yet
_SENTENCES = ".//{*}mrk[@mtype='seg']"


def xliff_units(path: Path, skipped: Skipped, language: str | None = None) -> Iterator[Unit]:
    """`language` is that of the targets, if the file names none. Suggestions (`alt-trans`, matches) are not read."""
    parent = None
    given: dict[Any, Any] = {}  # the attributes that the units of `parent` inherit
    for unit in elements(path, "XLIFF", ["xliff"], ["trans-unit", "unit"], skipped, ["group"]):
        if unit.getparent() is not parent:
            parent = unit.getparent()
            given = {name: value for outer in reversed([*unit.iterancestors()]) for name, value in outer.items()}
        source_tag = given.get("source-language") or given.get("srcLang")
        target_tag = given.get("target-language") or given.get("trgLang") or language
        for segment in [unit] if local_name(unit) == "trans-unit" else unit.iterchildren("{*}segment"):
            source, target = segment.find("{*}source"), segment.find("{*}target")
            if unit.get("translate", given.get("translate")) == "no":
                skipped['marked translate="no"'] += 1
            elif source is None or target is None or not (texts := _translated(segment, source, target)):
                skipped[UNTRANSLATED] += 1
            else:
                sides = zip((source, target), (source_tag, target_tag), texts, strict=True)
                yield [(parse_tag(side.get(XML_LANG) or tag or ""), text) for side, tag, text in sides]


def _translated(segment: etree._Element, source: etree._Element, target: etree._Element) -> tuple[str, str] | None:
    """The two sides' texts, as far as the source has been translated.

    Tools fill a target that awaits translation with a copy of its source. XLIFF 1 has the state on the target.
    XLIFF 2 has it on the segment, where it is `initial` unless it is given.
    """
    texts = text_of(source), text_of(target)
    state = segment.get("state", "initial") if local_name(segment) == "segment" else target.get("state")
    if not (texts[1].strip() or len(target)) or (state in _AWAITING and texts[0] == texts[1]):
        return None
    cut = segment.find("{*}seg-source") if len(target) else None
    return texts if cut is None or target.find(_SENTENCES) is None else _translated_sentences(segment, cut, target)


def _translated_sentences(unit: etree._Element, cut: etree._Element, target: etree._Element) -> tuple[str, str] | None:
    """For a unit that XLIFF 1 has `cut` into sentences. Trados leaves untranslated ones empty, or as draft copies."""
    drafts = {seg.get("id") for seg in unit.iterfind("{*}seg-defs/{*}seg") if seg.get("conf", "Draft") == "Draft"}
    sources, targets = (
        {mark.get("mid"): text_of(mark).strip() for mark in side.iterfind(_SENTENCES)} for side in (cut, target)
    )
    done = [mid for mid, text in sources.items() if targets.get(mid) and (mid not in drafts or targets[mid] != text)]
    return (" ".join(map(sources.__getitem__, done)), " ".join(map(targets.__getitem__, done))) if done else None
