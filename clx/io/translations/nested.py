"""Messages in JSON and YAML, as i18next, Vue, FormatJS, Chrome, Flutter, Rails and Symfony keep them."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from clx.io.translations.locales import Location, is_locale, locale_tag
from clx.io.translations.trees import NotOneValueError, load_json, load_yaml, read_start
from clx.io.translations.units import PLURALS, Catalogue
from clx.languages import split_tag

_TEXT_FIELDS = ("message", "defaultMessage", "translation", "string")
_NOTE_FIELDS = {"id", "description", "placeholders", "comment", "context", "meaning", "developer_comment"}
_NOTE_FIELDS |= {"character_limit", "file", "start", "end", "line", "col", "hash"}
_NOT_MESSAGES = ("@", "$schema", "//", "_comment")  # how the keys of notes start
_LOCALE_KEYS = ("@@locale", "locale")
_FORM = re.compile(rf"(.+)(?:[._]({'|'.join(PLURALS)})|_(plural|[0-5]))", re.DOTALL)
_DESCRIPTORS = re.compile(r'\[.*"(?:defaultMessage|translation)"\s*:\s*"', re.DOTALL)
_FIRST_JSON_KEY = re.compile(r'\{\s*"([\w@-]+)"\s*:\s*\{')
_YAML_ROOT = re.compile(r"""^["':]?([\w@-]+)["']?\s*:\s*(?:[#&{].*)?$""", re.MULTILINE)


def json_holds_messages(path: Path, location: Location) -> bool:
    """Whether it may, to judge by its path and its start. A list is a table, unless it is one of FormatJS."""
    start = read_start(path)
    if start.startswith("["):
        return bool(_DESCRIPTORS.match(start)) and '"id"' in start
    first = _FIRST_JSON_KEY.match(start)
    return bool(location.locale or location.accompanied or (first and is_locale(first[1])))


def yaml_holds_messages(path: Path, location: Location) -> bool:
    return bool(location.locale or location.accompanied) or any(map(is_locale, _YAML_ROOT.findall(read_start(path))))


def json_catalogues(path: Path, location: Location, encoding: str) -> list[Catalogue]:
    """There are none if it is a table after all."""
    try:
        tree = load_json(path, encoding)
    except NotOneValueError:
        return []
    if isinstance(tree, list):
        tree = {str(item.get("id")): item for item in tree if isinstance(item, dict)}
    elif isinstance(tree, dict) and _is_table(tree, location):
        return []
    return _catalogues(path, tree, location)


def yaml_catalogues(path: Path, location: Location, encoding: str) -> list[Catalogue]:
    return [found for tree in load_yaml(path, encoding) for found in _catalogues(path, tree, location)]


def _is_table(tree: dict[str, Any], location: Location) -> bool:
    """As `{"data": […]}` is, columns or rows as pandas writes them, or rows that each have several languages."""
    values = list(tree.values())
    if not values or any(isinstance(value, str) for value in values):
        return False
    lists = all(isinstance(value, list) for value in values) and len(set(map(len, values))) == 1
    numbered = "0" in tree or all(isinstance(value, dict) and "0" in value for value in values)
    if isinstance(tree.get("data"), list) or numbered or (lists and len(values) > 1):
        return True
    rows = [tree, values[0], *(values[0][:1] if isinstance(values[0], list) else [])]
    multilingual = any(isinstance(row, dict) and sum(map(is_locale, row)) > 1 for row in rows)
    return multilingual and not location.accompanied and not _by_locale(tree, location)


def _by_locale(tree: dict[str, Any], location: Location) -> bool:
    """Whether its outer keys are locales, as in Rails. In `de.yml`, a lone key `id` or `to` is not."""
    if not tree or not all(isinstance(value, dict | None) for value in tree.values()):
        return False
    languages = {split_tag(tag)[0] for tag in map(locale_tag, tree) if tag}
    if location.tag and (location.accompanied or split_tag(location.tag)[0] in languages):
        return split_tag(location.tag)[0] in languages and all(map(locale_tag, tree))
    return all(map(locale_tag, tree)) and 2 * sum(map(is_locale, tree)) > len(tree)


def _catalogues(path: Path, tree: Any, location: Location) -> list[Catalogue]:
    if not isinstance(tree, dict):
        return []
    if _by_locale(tree, location):
        return [_catalogue(path, inner or {}, locale) for locale, inner in tree.items()]
    stated = (tree[key] for key in _LOCALE_KEYS if isinstance(tree.get(key), str) and is_locale(tree[key]))
    locale = next(stated, "")
    messages = {key: value for key, value in tree.items() if not (locale and key in _LOCALE_KEYS)}
    return [_catalogue(path, messages, location.locale or locale)]


def _catalogue(path: Path, tree: dict[str, Any], locale: str) -> Catalogue:
    tree = {key: value for key, value in tree.items() if not key.startswith(_NOT_MESSAGES)}
    if 2 * sum(map(_is_descriptor, tree.values())) > len(tree) and not any(isinstance(v, str) for v in tree.values()):
        tree = {key: _described(value) for key, value in tree.items()}
    catalogue = Catalogue(path, locale=locale, flat=all(isinstance(value, str | None) for value in tree.values()))
    for key, text in _leaves(tree, ""):
        plural = None if " " in key and catalogue.flat else _FORM.fullmatch(key)
        form = (plural[2] or plural[3]).replace("plural", "other") if plural else ""
        catalogue.messages.setdefault(plural[1] if plural else key, {})[form] = text
    return catalogue


def _is_descriptor(node: Any) -> bool:
    """Whether it is a message with notes for its translator, as in `{"message": …, "description": …}`."""
    return isinstance(node, dict) and len(rest := node.keys() - _NOTE_FIELDS) == 1 and min(rest) in _TEXT_FIELDS


def _described(node: Any) -> Any:
    return next((node[name] for name in _TEXT_FIELDS if name in node), node) if isinstance(node, dict) else node


def _leaves(node: Any, key: str) -> Iterator[tuple[str, str]]:
    """Nested keys are joined by dots. A list's length is in its keys, so lists of different lengths are not joined."""
    if isinstance(node, str):
        yield key, node
    elif isinstance(node, dict):
        for name, inner in node.items():
            yield from _leaves(inner, f"{key}.{name}" if key else name)
    elif isinstance(node, list) and node and all(isinstance(_field(item, "type"), int) for item in node):
        yield key, _compiled(node)
    elif isinstance(node, list):
        for number, inner in enumerate(node):
            yield from _leaves(inner, f"{key}[{number}/{len(node)}]")


def _field(node: Any, name: str) -> Any:
    return node.get(name) if isinstance(node, dict) else None


def _compiled(parts: Any) -> str:
    """The words of a message that FormatJS has compiled to a syntax tree, in which type 0 is text."""
    texts = []
    for part in parts if isinstance(parts, list) else ():
        options = _field(part, "options")
        branches = [_field(option, "value") for option in options.values()] if isinstance(options, dict) else []
        inner = " ".join(map(_compiled, [_field(part, "children"), *branches]))
        texts.append(str(_field(part, "value")) if _field(part, "type") == 0 else f" {inner} ")
    return "".join(texts)
