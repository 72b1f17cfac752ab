"""Running a command under Hydra, with arguments as people type them and errors that they can act on."""

import argparse
import glob
import os
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

import hydra
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import ConfigCompositionException, HydraException, MissingConfigException, OverrideParseException
from omegaconf import DictConfig, OmegaConf

from clx.cli.jobs.runs import writable_runs
from clx.cli.mistakes import reporting_mistakes
from clx.errors import ClxError, require
from clx.paths import user_path
from clx.training.config import CONF, stage_defaults, unknown_key

# Their values are paths or column names, which may hold any character that Hydra's grammar reserves.
_ONE_PATH = re.compile(r"\+*(output|model|resume|extend|data\.root|encoder\.(model|cache)|encoder_model)")
_ONE_FOR_EACH_MODEL = re.compile(r"\+*(model|encoder_model)")  # A comparison has a list of two.
_FREE_TEXT = re.compile(
    r"\+*data\.(text|labels?|language_column|ignore_labels|parallel|(train|unlabelled|dev|test)(\.\w+)?)"
)
_LIST_VALUED = re.compile(rf"{_FREE_TEXT.pattern}|data\.languages|logger|logger\.upload|model")
_SINGLE_CHOICE_GROUPS = ("data", "features", "optimizer", "method", "encoder")
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")
_LANGUAGE_KEY = re.compile(r"(?:^|,)\s*([A-Za-z]{2,3}(?:[-_]\w+)*)\s*:")


def launch(task: Callable[[DictConfig], object], name: str, arguments: list[str]) -> None:
    _validate_overrides(arguments)
    sweep = bool({"-m", "--multirun"} & set(arguments))
    # Hydra takes no option between two settings.
    ordered = sorted(arguments, key=lambda argument: "=" in argument and not argument.startswith("-"))
    typed, sys.argv[1:] = sys.argv[1:], [quote(argument, sweep) for argument in ordered]
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, instead of printing and exiting.

    @wraps(task)
    def guarded(config: DictConfig) -> object:
        sys.argv[1:] = typed  # Lightning starts further ranks with these.
        with reporting_mistakes():  # Hydra would add a line of its own to an exception from the task.
            return task(config)

    try:
        with writable_runs(), _lazy_help_allowed():
            hydra.main(str(CONF), name, version_base="1.3")(guarded)()
    except HydraException as error:
        raise _explain(error, name) from None
    except ValueError as error:
        require(
            not str(error).startswith("Config group override"),
            "Choose a group by name, as in encoder=labse; see --help.",
        )
        raise


@contextmanager
def _lazy_help_allowed() -> Iterator[None]:
    """argparse checks each option's help as it is added, and Hydra gives one that is no string."""
    parser: Any = argparse.ArgumentParser
    parser._check_help = lambda *_: None  # It hides the method of a base class.
    try:
        yield
    finally:
        del parser._check_help


def _validate_overrides(arguments: list[str]) -> None:
    """Raise ClxError for overrides of which Hydra would silently discard a part."""
    previous_values: dict[str, str] = {}
    for argument in arguments:
        key, equals, value = argument.lstrip("+").partition("=")
        if not equals:
            continue
        require(
            key not in _SINGLE_CHOICE_GROUPS or not re.search(r"\[[^\]]*,.*\]", value) or _exists(value),
            f"{key}= takes one choice, not the list {value}. To compare several, sweep: -m {key}=FIRST,SECOND.",
        )
        previous_value = previous_values.setdefault(key, value)
        require(
            previous_value == value or "null" in (previous_value, value) or not _LIST_VALUED.fullmatch(key),
            f"{key}= is given twice, and only the last would count. Write '{key}=[{previous_value},{value}]' for both.",
        )


def quote(argument: str, sweep: bool) -> str:
    """`key=value`, with a path or column name quoted for Hydra. Lists, and commas in a sweep, keep their meaning."""
    key, equals, value = argument.partition("=")
    one_path = bool(_ONE_PATH.fullmatch(key))
    if not (equals and (one_path or _FREE_TEXT.fullmatch(key))):
        return argument
    if not _exists(value):
        if value == "null" or _QUOTED.fullmatch(value) or (_in_quotes(value) and not sweep):
            return argument
        is_sweep = sweep and not key.endswith("output")
        if _ONE_FOR_EACH_MODEL.fullmatch(key) and (is_sweep or _is_collection(value)):
            return f"{key}={_quote_sweep(value, _quote_list)}"  # Without -m, Hydra reports several lists as ambiguous.
        if is_sweep:
            return f"{key}={_quote_sweep(value, None if one_path else _quote_nested)}"
        if not one_path:
            return f"{key}={_quote_nested(value)}"
    return f"{key}={quoted(value)}"


def _quote_sweep(values: str, quote_collection: Callable[[str], str] | None) -> str:
    """Quote each job's value. It may be null and, if there is a `quote_collection`, a list or a mapping."""

    def quote_item(item: str) -> str:
        if quote_collection and _is_collection(item) and not _exists(item):
            return quote_collection(item)
        return item if item == "null" else quoted(unquoted(item))

    return ",".join(map(quote_item, _split_values(values, keep_collections=bool(quote_collection))))


def _quote_list(value: str) -> str:
    items = _split_values(value[1:-1], keep_collections=False)
    return f"[{','.join(quoted(unquoted(item)) for item in items)}]"


def _quote_nested(value: str) -> str:
    """A list, a mapping from languages, or one value."""
    inner = value[1:-1]
    if _exists(value) or not (_in_quotes(value) or _is_collection(value)):
        return quoted(value)
    if _in_quotes(value) or inner.lstrip().startswith(("'", '"')):
        return value
    if value[0] == "[":
        return _quote_list(value)
    first, *parts = _LANGUAGE_KEY.split(inner)
    entries = (f"{code}:{_quote_nested(paths.strip())}" for code, paths in zip(parts[::2], parts[1::2], strict=True))
    return value if first else f"{{{','.join(entries)}}}"


def _split_values(values: str, keep_collections: bool) -> list[str]:
    """Split at commas, except those in quotes, in an existing path or, with `keep_collections`, in brackets."""
    pieces = values.split(",")
    items = []
    while pieces:
        prefixes = {count: ",".join(pieces[:count]).strip() for count in range(1, len(pieces) + 1)}
        literals = [count for count, prefix in prefixes.items() if _QUOTED.fullmatch(prefix) or _exists(prefix)]
        collections = [count for count, prefix in prefixes.items() if keep_collections and _is_collection(prefix)]
        balanced = [count for count in collections if _has_balanced_brackets(prefixes[count])]
        piece_count = max(literals or balanced[:1] or collections or [1])
        if prefixes[piece_count]:
            items.append(prefixes[piece_count])
        del pieces[:piece_count]
    return items


def _is_collection(value: str) -> bool:
    return value[:1] + value[-1:] in ("[]", "{}")


def _has_balanced_brackets(value: str) -> bool:
    return value.count("[") == value.count("]") and value.count("{") == value.count("}")


def _exists(value: str) -> bool:
    """Whether it names files, as it stands or as a glob."""
    path = str(user_path(value))
    return bool(value) and (os.path.exists(path) or ("*" in path and any(glob.iglob(path.replace("[", "[[]")))))


def _in_quotes(value: str) -> bool:
    return len(value) > 1 and value[0] == value[-1] in "'\""


def unquoted(value: str) -> str:
    return value[1:-1] if _in_quotes(value) else value


def quoted(value: str) -> str:
    """`${…}` is left for Hydra to fill in, unless a file has that name."""
    return QuotedString(value.replace("${", "\\${") if _exists(value) else value, Quote.single).with_quotes()


def _explain(error: HydraException, name: str) -> ClxError:
    message = str(error)
    first = message.splitlines()[0]
    if isinstance(error, MissingConfigException) and error.missing_cfg_file and error.options:
        group, _, value = error.missing_cfg_file.rpartition("/")
        return ClxError(f"There is no {group}={value}. The choices are {', '.join(error.options)}.")
    if isinstance(error, OverrideParseException):
        return ClxError(f"Cannot read the argument {error.override!r}. Settings are written key=value; see --help.")
    if match := re.match(r"Ambiguous value for argument '(.*?)=(.*)'", first):
        listed = f", or write {match[1]}=[{match[2]}]" if match[1] == "data.languages" else ""
        return ClxError(f"{match[1]} has several values. Add -m to sweep over them{listed}.")
    # Hydra's own message suggests a `+`, which would only hide a typo.
    if isinstance(error, ConfigCompositionException) and (match := re.match(r"Could not override '(.*?)'", first)):
        return _absent(match[1], name)
    return ClxError(first)


def _absent(key: str, name: str) -> ClxError:
    """The error for a key that the composed config lacks, from the keys that the config files have."""
    group, dot, _ = key.partition(".")
    files = sorted((CONF / group).glob("*.yaml")) if dot else []
    contents: dict[str, Any] = {file.stem: OmegaConf.load(file) for file in files}
    # A file that also sets another group has its own settings under the group's name.
    owners = defaultdict[str, list[str]](list)
    for stem, content in contents.items():
        for field in content.get(group, content):
            owners[f"{group}.{field}"].append(stem)
    if key in owners:
        return ClxError(f"{key} is a setting of {group}={' or '.join(owners[key])}, not of the one in use.")
    known = list(owners)
    if not known:
        roots = [OmegaConf.load(CONF / f"{root}.yaml") for root in ("run", name)]
        config: Any = OmegaConf.merge(*roots, stage_defaults() if name == "train" else {})
        groups = (choice for entry in config.defaults if not isinstance(entry, str) for choice in entry)
        known = list(map(str, [*groups, *config]))
        if dot and OmegaConf.is_dict(config.get(group)):
            known = [f"{group}.{field}" for field in config[group]]
    return unknown_key(
        key, (item for item in dict.fromkeys(known) if not item.endswith(("_target_", "defaults", "hydra")))
    )
