"""Joining catalogues on their keys. A bundle is the catalogues that translate each other."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from clx.io.files import Note, ending
from clx.io.translations.locales import Location, is_pseudo, locale_tag
from clx.io.translations.syntax import without_references
from clx.io.translations.units import PLURALS, UNTRANSLATED, Catalogue, Forms, Skipped, Unit, is_key
from clx.languages import split_tag

Guess = Callable[[Sequence[str], Collection[str]], str | None]
"""The language of some texts, given the languages that they are not in."""

# The forms that serve where a language lacks one. Older i18next numbers them.
_FALLBACKS = {"": ("one", "0", "other"), "one": ("", "0", "other"), "other": ("",)}
_COUNTS = {*PLURALS, *"012345"}
_WORD = re.compile(r"[^\W\d_]+")
_ADDRESS = re.compile(r"[a-z]+://\S+")
_ENOUGH = 500  # characters by which a default file's language is judged without the others
_PHRASES = 0.3  # share of keys with a space, which shows that the keys are the source texts
_SHARED_WORDS = 2  # Names, and words such as "OK", are often the same in two languages.
_FEWEST_COPIES = 5
_IN_ENGLISH = "read default strings, which name no language, as en."  # The same for each of an app's many bundles.


@dataclass
class Bundle:
    name: str
    format: str
    family: str
    """The name that its files have without their locale. It is empty if any name will do."""
    catalogues: list[Catalogue] = field(default_factory=list)
    skipped: Skipped = field(default_factory=Counter)

    @property
    def files(self) -> list[Path]:
        return list(dict.fromkeys(catalogue.path for catalogue in self.catalogues))

    @property
    def locales(self) -> set[str]:
        return {catalogue.locale for catalogue in self.catalogues}

    @property
    def keys(self) -> set[str]:
        return {key for catalogue in self.catalogues for key in catalogue.messages}


class CatalogueFile(NamedTuple):
    format: str
    location: Location
    catalogues: list[Catalogue]
    skipped: Skipped


class _Side(NamedTuple):
    tag: str
    messages: dict[str, Forms]

    @property
    def language(self) -> str:
        return split_tag(self.tag)[0]


def bundled(files: Iterable[CatalogueFile]) -> list[Bundle]:
    """Files go together by their paths. Those that find no source that way go by their keys."""
    bundles: dict[Path, Bundle] = {}
    for kind, location, catalogues, skipped in files:
        family = location.family if location.locale or not catalogues[0].locale or location.accompanied else ""
        bundle = bundles.setdefault(location.bundle, Bundle(str(location.pattern), kind, family))
        bundle.name = str(location.pattern) if location.locale else bundle.name
        bundle.skipped += skipped
        for catalogue in catalogues:
            catalogue.locale = catalogue.locale or location.locale
            if is_pseudo(catalogue.locale) or (catalogue.locale and not locale_tag(catalogue.locale)):
                bundle.skipped["in no real language"] += len(catalogue.messages)
            else:  # Apple prefers a key's plural rule to its plain string.
                bundle.catalogues.insert(
                    0 if ending(catalogue.path) == ".stringsdict" else len(bundle.catalogues), catalogue
                )
    keys = {path: bundle.keys for path, bundle in bundles.items()}
    for path, stray in list(bundles.items()):
        if "" not in stray.locales and (len(stray.locales) == 1 or "en" not in map(locale_tag, stray.locales)):
            hosts = {
                other: (shared, len({*path.parents} & {*other.parents}), -len(str(other)))
                for other, host in bundles.items()
                if _may_join(stray, host) and 2 * (shared := len(keys[path] & keys[other])) > len(keys[path])
            }
            if hosts:
                host = bundles[best := max(hosts, key=hosts.__getitem__)]
                host.catalogues += bundles.pop(path).catalogues
                host.skipped += stray.skipped
                host.name = host.name if "*" in host.name else f"{host.name} and its translations"
                keys[best] |= keys[path]
    return list(bundles.values())


def _may_join(stray: Bundle, host: Bundle) -> bool:
    alike = stray.format == host.format and (stray.family == host.family or not (stray.family and host.family))
    return alike and not host.locales <= stray.locales


def joined(bundle: Bundle, others: Iterable[Bundle], guess: Guess, note: Note) -> Iterator[Unit]:
    """A unit for each key and form that two languages have. A short default file is judged with the `others`' too."""
    by_locale: dict[str, dict[str, Forms]] = {}
    for catalogue in bundle.catalogues:
        messages = by_locale.setdefault(catalogue.locale, {})
        messages |= {key: forms for key, forms in _cleaned(catalogue.messages) if key not in messages}
    default, phrases = by_locale.pop("", {}), {}
    ordered = sorted(by_locale, key=lambda locale: (locale_tag(locale) != "en", len(locale), locale))
    sides = [_Side(str(locale_tag(locale)), by_locale[locale]) for locale in ordered]
    if default and sides:
        texts, words = _texts(default), _words(default)
        if sum(map(len, texts)) < _ENOUGH:
            alike = (found for other in others if other.format == bundle.format for found in other.catalogues)
            texts = _sample_of_defaults(alike) or texts
        plain = (locale for locale in ordered if locale.isalpha() and _differs(by_locale[locale], words))
        if language := guess(texts, {str(locale_tag(locale)) for locale in plain}):
            note(_IN_ENGLISH if language == "en" else f"read the default strings of {bundle.name} as {language}.")
            sides.insert(0, _Side(language, default))
        else:
            note(f"skipped the default strings of {bundle.name}, whose language is not clear. Put it in their path.")
    elif (phrases := _keys_as_texts(bundle)) and (language := guess(_texts(phrases), ())):
        own = next((side for side in sides if side.language == language), _Side(language, {}))
        if phrases.keys() - own.messages.keys():
            note(f"read the keys of {bundle.name} as texts in {language}.")
        sides = [_Side(own.tag, phrases | own.messages), *(side for side in sides if side is not own)]
    if len({side.language for side in sides}) < 2:
        note(f"skipped {bundle.name}, whose keys have texts in no second language. Give every language's file.")
        return
    if default or phrases or sides[0].language == "en":
        for side in sides[1:]:
            if side.language != sides[0].language:
                bundle.skipped[UNTRANSLATED] += _drop_copies(side.messages, sides[0].messages)
    for key in dict.fromkeys(key for side in sides for key in side.messages):
        having = [side for side in sides if key in side.messages]
        if any(side.language != having[0].language for side in having):
            yield from _units([(side.tag, side.messages[key]) for side in having])
        else:
            bundle.skipped["in only one language"] += 1


def _cleaned(messages: dict[str, Forms]) -> Iterator[tuple[str, Forms]]:
    """Without their syntax, and without those that have no words."""
    for key, forms in messages.items():
        texts = {form: without_references(text) for form, text in forms.items() if not _ADDRESS.fullmatch(text)}
        if kept := {
            form: text for form, text in texts.items() if _WORD.search(text) and not (text == key and is_key(key))
        }:
            yield key, kept


def _texts(messages: dict[str, Forms]) -> list[str]:
    return [text for forms in messages.values() for text in forms.values()]


def _words(messages: dict[str, Forms]) -> set[str]:
    return set(_WORD.findall(" ".join(_texts(messages)).lower()))


def _differs(messages: dict[str, Forms], words: set[str]) -> bool:
    own = _words(messages)
    return 2 * len(own & words) < len(own)


def _sample_of_defaults(catalogues: Iterable[Catalogue]) -> list[str]:
    texts: list[str] = []
    for catalogue in catalogues:
        if not catalogue.locale and len(texts) < _ENOUGH:
            texts += _texts(dict(_cleaned(catalogue.messages)))
    return texts


def _keys_as_texts(bundle: Bundle) -> dict[str, Forms]:
    """Many apps use the source text as the key, and have no file for the source language."""
    keys = dict.fromkeys(key for catalogue in bundle.catalogues if catalogue.flat for key in catalogue.messages)
    if sum(" " in key for key in keys) <= _PHRASES * len(keys):
        return {}
    return dict(_cleaned({key: {"": key} for key in keys if not is_key(key)}))


def _drop_copies(messages: dict[str, Forms], sources: dict[str, Forms]) -> int:
    """Tools export the source in place of a missing translation. A short copy stays, unless most are copies."""
    copies = [key for key, forms in messages.items() if {*forms.values()} <= {*sources.get(key, {}).values()}]
    if len(copies) < _FEWEST_COPIES or 2 * len(copies) <= len(messages):
        copies = [key for key in copies if any(text.count(" ") >= _SHARED_WORDS for text in messages[key].values())]
    for key in copies:
        del messages[key]
    return len(copies)


def _units(message: Sequence[tuple[str, Forms]]) -> Iterator[Unit]:
    """A unit for each form of the first language. The plural forms that it lacks go with its general one."""
    first = message[0][1]
    general = "other" if "other" in first else ""
    for form in first:
        unit: Unit = []
        for tag, forms in message:
            names = [name for name in (form, *_FALLBACKS.get(form, ())) if name in forms][:1]
            if form == general:
                singular = {"0", "one"} if {"", "one"} & first.keys() - {form} else set()
                names += [name for name in forms if name in _COUNTS and name not in first and name not in singular]
            unit += [(tag, forms[name]) for name in names]
        yield list(dict.fromkeys(unit))
