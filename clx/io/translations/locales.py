"""Finding a file's language in its path, and the bundle of files that translate each other."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from locale import locale_alias
from pathlib import Path
from typing import NamedTuple

from clx.io.archives import uncompressed
from clx.language_names import stated_language
from clx.languages import parse_tag, split_tag

_LOCALE = re.compile(
    r"([a-z]{2,3}|[A-Z]{2})(?:[-_][A-Za-z]{4})?(?P<region>[-_](?:r?[A-Za-z]{2}|\d{3}))?(?:[-_][A-Za-z]{5,8})?(?:@\w+)?"
)
_MODIFIERS = {"latin": "Latn", "latn": "Latn", "cyrillic": "Cyrl", "cyrl": "Cyrl", "devanagari": "Deva"}
_MODIFIERS |= {"arabic": "Arab"}
# Each is the code of some language, but in a source tree it means something else.
_NOT_LOCALES = {"api", "app", "arm", "bin", "dev", "div", "doc", "iso", "lib", "mac", "nav", "new", "old", "res", "run"}
_NOT_LOCALES |= {"src", "the", "web", "www", "mul", "qqq", "zxx"}
_PSEUDO = re.compile(r"[-_+]r?X[A-C]\b")  # en-XA is English with accents, for testing a layout.
_DEFAULT_NAMES = ("default", "base", "root", "source", "messages", "strings")  # beside de.json and fr.json
_VALUES = re.compile(r"values(?:-mcc\d+)?(?:-mnc\d+)?(?:-(b\+[\w+]+|(?!car\b)[a-z]{2,3}(?:-r[A-Z]{2})?)(?=-|$))?(-.*)?")
_SAME_FORMAT = {".yaml": ".yml", ".stringsdict": ".strings", ".xliff": ".xlf"}
_ANCESTORS = 4  # folders above a file that may name its language


class Location(NamedTuple):
    locale: str
    """As the path has it. A default file has none."""
    bundle: Path
    """The path without its locale, which the files of a bundle share."""
    pattern: Path
    """The path with `*` for its locale."""
    plain: bool = True
    """Whether the path is clear by itself. Otherwise it counts only beside other languages."""
    accompanied: bool = False
    """Whether the bundle has files in other languages, or is the default of files like it in another folder."""

    @property
    def tag(self) -> str | None:
        return locale_tag(self.locale)

    @property
    def family(self) -> str:
        """The bundle's name without its folder, and without Android's qualifiers."""
        return re.sub(r"^values-.*\.xml$", "values.xml", self.bundle.name)


def locale_tag(locale: str) -> str | None:
    """As `parse_tag`, also for Android's `b+sr+Latn` and for gettext's `sr@latin` and `sr@ijekavianlatin`."""
    name, _, modifier = locale.strip().removeprefix("b+").replace("+", "-").partition("@")
    found = parse_tag(name) if name else None
    script = next((code for name, code in _MODIFIERS.items() if modifier.lower().endswith(name)), None)
    return f"{split_tag(found)[0]}-{script}" if found and script else found


def is_pseudo(locale: str) -> bool:
    return bool(_PSEUDO.search(locale))


@cache
def is_locale(name: str) -> bool:
    """Whether it is a locale that software is known to use. Most three letters are the code of some language."""
    match, tag = _LOCALE.fullmatch(name), _any_locale(name)
    if not (match and tag):
        return False
    regional = match["region"] and match["region"][-1].isupper()
    return bool(regional) or len(split_tag(tag)[0]) == 2 or match[1] in _system_languages()


def _any_locale(name: str) -> str | None:
    match = _LOCALE.fullmatch(name)
    return locale_tag(name) if match and match[1] not in _NOT_LOCALES else None


@cache
def _system_languages() -> set[str]:
    return {re.split("[_.@]", name)[0] for name in locale_alias}


def locate(paths: Iterable[Path]) -> dict[Path, Location]:
    """A path may be read in several ways, as `de/sign_in.json` may. The reading that finds most languages wins."""
    readings = {path: list(_readings(path)) for path in paths}
    languages: dict[Path, set[str | None]] = defaultdict(set)
    for reading in (reading for found in readings.values() for reading in found):
        if not reading.locale or is_locale(reading.locale) or reading.plain:
            languages[reading.bundle].add(reading.tag)

    def support(reading: Location) -> float:
        known = languages[reading.bundle]
        if reading.locale and not reading.plain and not known - {None, reading.tag}:
            return 0
        return len(known) - 0.5 * (None in known)  # A default file is weaker evidence than a language.

    best = {path: max(found, key=support) for path, found in readings.items()}
    chosen: dict[Path, set[str]] = defaultdict(set)
    for location in best.values():
        chosen[location.bundle].add(location.locale)
    strays = {found.family for found in best.values() if "" not in chosen[found.bundle]}

    def accompanied(location: Location) -> bool:
        return len(chosen[location.bundle]) > 1 or (not location.locale and location.family in strays)

    return {path: found._replace(accompanied=accompanied(found)) for path, found in best.items()}


def _readings(path: Path) -> Iterator[Location]:
    """The likeliest first."""
    path = uncompressed(path)
    suffix, folder = _SAME_FORMAT.get(path.suffix.lower(), path.suffix.lower()), path.absolute().parent.name
    name, above = path.stem + suffix, path.parent.parent if path.parent.name else Path("..")
    if suffix == ".xml" and (values := _VALUES.fullmatch(folder)):  # Android's keys are shared by a folder's files.
        qualifiers = values[2] or ""
        yield Location(values[1] or "", above / f"values{qualifiers}.xml", above / f"values*{qualifiers}")
    elif folder.endswith(".lproj"):
        locale = folder.removesuffix(".lproj")
        locale = locale if locale_tag(locale) else _named_language(locale) or ""
        yield Location(locale, above / name, above / "*.lproj" / path.name)
    elif folder == "LC_MESSAGES":
        yield Location(path.absolute().parts[-3], above.parent / name, above.parent / "*" / folder / path.name)
    else:
        yield from _in_name(path, suffix)
        for height, parent in enumerate(path.parents[:_ANCESTORS]):
            if _any_locale(parent.name):
                below, plain = path.relative_to(parent), not height and is_locale(parent.name)
                yield Location(parent.name, parent.parent / below.with_name(name), parent.parent / "*" / below, plain)
        yield Location("", path.with_name(name), path)
        if path.stem.lower() in _DEFAULT_NAMES:
            yield Location("", path.with_name(suffix), path)


def _in_name(path: Path, suffix: str) -> Iterator[Location]:
    """As in `de.json`, `messages_pt_BR.properties`, `app.de.yml`, `de-common.json` or `german.json`."""
    stem = path.stem

    def reading(locale: str, rest: str, pattern: str, plain: bool) -> Location:
        return Location(locale, path.with_name(rest + suffix), path.with_name(pattern + path.suffix), plain)

    cuts = [match.start() for match in re.finditer("[-_.]", stem)]
    for cut in (-1, *cuts):
        if _any_locale(locale := stem[cut + 1 :]) and (cut < 0 or not locale.isupper()):
            yield reading(locale, stem[: max(cut, 0)], f"{stem[: cut + 1]}*", is_locale(locale))
    for cut in reversed(cuts):
        if is_locale(stem[:cut]):
            yield reading(stem[:cut], stem[cut + 1 :], f"*{stem[cut:]}", False)
    if len(stem) > 3 and (language := _named_language(stem)):
        yield reading(language, "", "*", False)


def _named_language(name: str) -> str | None:
    """Of `German`, but not of `Label`, which is one of thousands of small languages."""
    language = stated_language(name) if name.isalpha() else None
    return language if language and len(language) == 2 else None
