"""XLIFF and gettext files whose sources are keys, such as `page.title`, with each language's texts in its own file."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from clx.io.translations.units import Catalogue, Unit, is_key
from clx.languages import split_tag

SAMPLED = 200  # units by which a file is judged
_SOME = 0.1  # share of the sources


def may_have_keys(units: Sequence[Unit]) -> bool:
    """Keys such as `save` look like a word list, until the file of their own language shows otherwise."""
    sources = [unit[0][1] for unit in units]
    return sum(map(is_key, sources)) > _SOME * len(sources) or 2 * sum(map(_is_token, sources)) > len(sources)


def split_keys(files: Mapping[Path, list[Unit]]) -> tuple[list[Catalogue], dict[Path, list[Unit]]]:
    """For the files of one bundle: the translations of keys, and each file's other units."""
    sources = {unit[0][1] for units in files.values() for unit in units}
    mostly = 2 * sum(map(is_key, sources)) > len(sources)
    defined = {key for units in files.values() for key in _defined(units)}
    if not (mostly or defined):
        return [], dict(files)
    keys = defined | set(filter(_is_token if mostly else is_key, sources))
    catalogues: dict[tuple[Path, str], Catalogue] = {}
    for path, units in files.items():
        for (_, key), *targets in units:
            if key in keys and (tag := targets[0][0]) and targets[0][1].removeprefix("__") != key:
                messages = catalogues.setdefault((path, tag), Catalogue(path, locale=tag)).messages
                forms = {str(number or "other"): text for number, (_, text) in enumerate(targets)}
                messages[f"{key}\0again" if key in messages else key] = forms  # as gettext's plural is
    others = {path: [unit for unit in units if unit[0][1] not in keys] for path, units in files.items()}
    return list(catalogues.values()), others


def _is_token(text: str) -> bool:
    return text.isascii() and len(text.split()) == 1


def _defined(units: Sequence[Unit]) -> list[str]:
    """The keys of a file that gives its sources new texts in their own language."""
    own = [(source, text) for (one, source), (other, text), *_ in units if _is_token(source) and _same(one, other)]
    changed = [source for source, text in own if source != text]
    return changed if 2 * len(changed) > len(own) else []


def _same(tag: str | None, other: str | None) -> bool:
    return bool(tag and other and split_tag(tag)[0] == split_tag(other)[0])
