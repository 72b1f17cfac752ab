"""What the parts of the accuracy benchmark are told."""

from pathlib import Path
from typing import Any, NamedTuple


class Options(NamedTuple):
    root: Path
    test: bool
    tasks: list[str] | None
    systems: list[str] | None
    tokens: list[int]
    settings: dict[str, Any]
