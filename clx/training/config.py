"""From the files in conf/, and Hydra's config, to checked and typed settings."""

import dataclasses
import difflib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_type_hints

from hydra.core.config_store import ConfigStore
from hydra.utils import get_class
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from clx.errors import ClxError, require
from clx.stages.settings import GROUPS

if TYPE_CHECKING:
    from clx.data.settings import DataSettings


# A wheel has the configs inside the package, and a checkout has them beside it.
_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf" / "train.yaml").exists() else _PACKAGE.parent / "conf"


def stage_defaults() -> dict[str, dict[str, Any]]:
    return {kind.group: dataclasses.asdict(kind()) for kind in GROUPS}


def register_stages() -> None:
    """Give Hydra the config `stages`, which conf/train.yaml includes."""
    ConfigStore.instance().store("stages", stage_defaults())


def defaults(choices: Mapping[str, str]) -> dict[str, Any]:
    """The training settings that conf/ has for these choices of its groups, such as `{"method": "sentcca"}`.

    This is what Hydra composes from them. Hydra itself can be set up only once in a process, which may be the user's.
    """
    root: Any = OmegaConf.load(CONF / "train.yaml")
    groups = (item for entry in root.defaults if not isinstance(entry, str) for item in entry.items())
    chosen, asked, parts = dict(groups) | dict(choices), dict(choices), list[Any]()
    for group in reversed(chosen):  # A file may choose for the groups that come before its own.
        parts += reversed(list(_group_files(group, chosen[group], asked))) if chosen[group] else []
        chosen |= asked
    merged: Any = OmegaConf.merge(OmegaConf.load(CONF / "run.yaml"), stage_defaults(), root, *reversed(parts))
    return resolved(OmegaConf.masked_copy(merged, [key for key in merged if key not in ("defaults", "hydra")]))


def data_settings(**changes: Any) -> "DataSettings":
    """Those of `data=files`, for a command that takes options instead."""
    from clx.data.settings import DataSettings  # It brings NumPy, which `--help` need not wait for.

    values: Any = OmegaConf.to_container(OmegaConf.load(CONF / "data/files.yaml"))
    del values["_target_"]
    return build(DataSettings, values | changes)


def _group_files(group: str, name: str, asked: dict[str, str]) -> Iterator[Any]:
    """The contents of a file, after those that it builds on. What it chooses for other groups is added to `asked`."""
    names = sorted(path.stem for path in (CONF / group).glob("*.yaml"))
    require(name in names, f"There is no {group}={name}. The choices are {', '.join(names)}.")
    text = (CONF / group / f"{name}.yaml").read_text("utf-8")
    content: Any = OmegaConf.create(text)
    for entry in reversed(content.pop("defaults", [])):
        if isinstance(entry, str):
            yield from _group_files(group, entry, asked)
        else:
            [(key, choice)] = entry.items()
            asked.setdefault(key.removeprefix("override /"), choice)
    yield content if text.startswith("# @package _global_") else {group: content}


def flattened(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Nested settings under dotted keys."""
    for key, value in values.items():
        yield from flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else [(f"{prefix}{key}", value)]


def resolved(config: DictConfig) -> dict[str, Any]:
    try:
        values: Any = OmegaConf.to_container(config, resolve=True, throw_on_missing=True)
    except MissingMandatoryValue as error:
        raise ClxError(f"The setting {error.full_key}= must be given.") from None
    except OmegaConfBaseException as error:
        raise _invalid(error, "") from None
    return dict(values)


def build[T](kind: type[T], values: dict[str, Any], prefix: str = "") -> T:
    """A dataclass from a mapping. A value with a `_target_` becomes the dataclass that it names.

    The keys are compared with the fields, as Hydra accepts any key that is written with a `+`.
    """
    typed = _typed(kind, values, prefix)
    for field in dataclasses.fields(kind):  # type: ignore[arg-type]
        given = field.name in typed or field.default is not dataclasses.MISSING
        require(given, f"The setting {prefix}{field.name}= must be given.")
    return kind(**typed)


def changed[T](settings: T, values: dict[str, Any], prefix: str) -> T:
    """A copy of a dataclass with some values replaced, and checked as `build` checks them."""
    return dataclasses.replace(settings, **_typed(type(settings), values, prefix))  # type: ignore[type-var]


def _typed(kind: Any, values: dict[str, Any], prefix: str) -> dict[str, Any]:
    hints = get_type_hints(kind)
    fields = {field.name: hints[field.name] for field in dataclasses.fields(kind)}
    for key in values.keys() - fields.keys():
        raise unknown_key(f"{prefix}{key}", [prefix + name for name in fields])

    built: dict[str, Any] = {}
    plain = {}
    for name, value in values.items():
        if isinstance(value, dict) and "_target_" in value:
            inner = {key: item for key, item in value.items() if key != "_target_"}
            built[name] = build(get_class(value["_target_"]), inner, f"{prefix}{name}.")
        elif isinstance(value, dict) and dataclasses.is_dataclass(fields[name]):
            built[name] = build(fields[name], value, f"{prefix}{name}.")
        elif fields[name] in (Any, type(value)):
            built[name] = value
        else:
            # YAML would have turned a label such as `no` into false, and OmegaConf that into "False".
            items = value if isinstance(value, list) else [value]
            require(
                fields[name] in (bool, bool | None) or not any(isinstance(item, bool) for item in items),
                f"{prefix}{name} cannot be true or false. If that is a word here, put it in quotes.",
            )
            plain[name] = value
    if not plain:
        return built
    schema = dataclasses.make_dataclass("Schema", [(name, fields[name]) for name in plain])
    try:
        typed: Any = OmegaConf.to_container(OmegaConf.merge(OmegaConf.structured(schema), plain))
    except OmegaConfBaseException as error:
        raise _invalid(error, prefix) from None
    return {**typed, **built}


def unknown_key(key: str, known: Iterable[str]) -> ClxError:
    names = list(known)
    by_ending = {name.rpartition(".")[2]: name for name in names}
    close = difflib.get_close_matches(key.rpartition(".")[2], by_ending, n=1, cutoff=0.7)
    hint = f"Did you mean {by_ending[close[0]]}?" if close else f"The settings there are {', '.join(names)}."
    return ClxError(f"There is no setting {key}. {hint}")


def _invalid(error: OmegaConfBaseException, prefix: str) -> ClxError:
    return ClxError(f"{prefix}{error.full_key or 'settings'}: {str(error).splitlines()[0]}.")
