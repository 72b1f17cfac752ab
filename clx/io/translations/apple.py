"""Apple's `.strings` and `.stringsdict` files, and Xcode's string catalogues."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from clx.errors import ClxError, require
from clx.io.files import place
from clx.io.translations.escapes import unescaped
from clx.io.translations.trees import load_json, load_plist, read_start, read_text
from clx.io.translations.units import PLURALS, UNTRANSLATED, Catalogue, Forms, Skipped, count_malformed, is_key

_GAP = r"(?:\s++|//[^\r\n]*+|/\*.*?(?:\*/|\Z))*+"
_STRING = r"""("(?:[^"\\]++|\\.)*+"|'(?:[^'\\]++|\\.)*+'|[\w$+/:.-]++)"""
_ENTRY = re.compile(rf"{_GAP}(?:{_STRING}{_GAP}(?:={_GAP}{_STRING}{_GAP})?;|[{{}};]|\Z|([^\r\n]++))", re.DOTALL)
_VARIABLE = re.compile(r"%(?:\d+\$)?#@(\w+)@")
_DEEPEST = 3  # variables within variables
_LONGEST = 20_000  # characters that are read to fill in one message


def strings_catalogues(path: Path, skipped: Skipped, encoding: str) -> list[Catalogue]:
    """`"key" = "text";` entries, or the property list that Xcode compiles them to. A `.stringsdict` is one too."""
    if read_start(path).startswith(("bplist", "<")):
        messages = {str(key): _plist_forms(value) for key, value in _fields(load_plist(path)).items()}
        return [Catalogue(path, messages, flat=True)]
    text, messages, bad = read_text(path, encoding), {}, []
    for entry in _ENTRY.finditer(text):
        key, value, other = entry.groups()
        if other:
            bad.append(entry.start(3))
        elif key:
            messages[_unquoted(key)] = {"": _unquoted(value or key)}
    if bad:
        where = place(path, text.count("\n", 0, bad[0]) + 1)
        count_malformed(len(bad), len(messages), ClxError(f'{where}: not an entry such as "key" = "text";'), skipped)
    return [Catalogue(path, messages, flat=True)]


def _unquoted(text: str) -> str:
    return unescaped(text[1:-1]) if text[0] in "\"'" else text


def _fields(node: Any) -> dict[Any, Any]:
    return node if isinstance(node, dict) else {}


def _strings(node: Any) -> Forms:
    return {str(name): text for name, text in _fields(node).items() if isinstance(text, str)}


def _plist_forms(entry: Any) -> Forms:
    """A plain string; a format with a rule for each of its variables; or a rule by device or by width."""
    if isinstance(entry, str):
        return {"": entry}
    rules = {name: _strings(rule) for name, rule in _fields(entry).items()}
    rules = {name: {k: v for k, v in rule.items() if not k.startswith("NSString")} for name, rule in rules.items()}
    if template := _strings(entry).get("NSStringLocalizedFormatKey"):
        return _substituted(template, rules)
    return {form: text for rule in rules.values() for form, text in rule.items()}


def _substituted(template: str, variables: Mapping[str, Forms]) -> Forms:
    """The text for each plural category, with that category's form of every `%#@variable@`."""

    def filled(text: str, form: str, depth: int) -> str:
        parts, size = _VARIABLE.split(text), 0
        for at in range(1, len(parts), 2):
            forms = variables.get(parts[at], {}) if depth < _DEEPEST else {}
            parts[at] = filled(forms.get(form, forms.get("other", "")), form, depth + 1)
            if (size := size + len(parts[at]) + len(text)) > _LONGEST:
                break
        return "".join(parts)

    used = [form for form in PLURALS if any(form in forms for forms in variables.values())]
    return {form: filled(template, form, 0) for form in used or [""]}


def xcstrings_catalogues(path: Path, skipped: Skipped, encoding: str) -> list[Catalogue]:
    """One for each language. A string with no text in the source language has its key as that text."""
    tree = _fields(load_json(path, encoding))
    source = _strings(tree).get("sourceLanguage", "")
    require(source and "strings" in tree, f"{path} is not a string catalogue: it lacks sourceLanguage or strings.")
    found = {source: Catalogue(path, locale=source)}
    for key, entry in _fields(tree["strings"]).items():
        if _fields(entry).get("shouldTranslate") is False:
            skipped["marked not to translate"] += 1
            continue
        if not is_key(key):
            found[source].messages[key] = {"": key}
        for locale, node in _fields(_fields(entry).get("localizations")).items():
            if forms := _variations(node, locale == source, {}):
                found.setdefault(locale, Catalogue(path, locale=locale)).messages[key] = forms
            elif locale != source:
                skipped[UNTRANSLATED] += 1
    return list(found.values())


def _variations(node: Any, is_source: bool, variables: Mapping[str, Forms]) -> Forms:
    """The forms of a node, which may vary by plural and by device. Only the source is in use while it is `new`."""
    node = _fields(node)
    substitutions = _fields(node.get("substitutions")).items()
    variables = {name: _variations(inner, is_source, {}) for name, inner in substitutions} or variables
    if unit := _strings(node.get("stringUnit")):
        return _substituted(unit.get("value", ""), variables) if is_source or unit.get("state") != "new" else {}
    forms = {}
    for cases in _fields(node.get("variations")).values():
        for case, inner in _fields(cases).items():
            for form, text in _variations(inner, is_source, variables).items():
                forms[form if case == "other" and form else f"{case} {form}".strip()] = text
    return forms
