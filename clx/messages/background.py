"""The shipped, model-written background texts."""

import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

_DIRECTORY = Path(__file__).with_name("background")


class Background(NamedTuple):
    contentless: list[str]
    """Courtesies, notes, signatures, notices, automatic replies and agents' standard lines."""
    other_topics: list[str]
    """Questions, commands and statements on everyday subjects."""
    requests: list[str]
    """Requests to support desks."""


@cache
def load_background(language: str) -> Background:
    """Return the texts of `language`, or empty lists if none are shipped."""
    if language not in list_background_languages():
        return Background([], [], [])
    groups = tomllib.loads((_DIRECTORY / f"{language}.toml").read_text("utf-8"))
    other_topics, requests = groups.pop("other_topics"), groups.pop("requests")
    return Background([text for texts in groups.values() for text in texts], other_topics, requests)


@cache
def list_background_languages() -> list[str]:
    return sorted(path.stem for path in _DIRECTORY.glob("*.toml"))
