"""What the readers give: units from a file with several languages, and catalogues from a file with strings by key."""

import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from clx.errors import ClxError

Unit = list[tuple[str | None, str]]
"""The (tag, text) of texts that translate each other. The tag is as `parse_tag` gives it, so None if invalid."""

Forms = dict[str, str]
"""A message's text for each plural category or other variant. A plain message has the one form `""`."""

Skipped = Counter[str]
"""How many entries were skipped for each reason."""

PLURALS = ("zero", "one", "two", "few", "many", "other")  # CLDR's categories
MALFORMED = "malformed"
UNTRANSLATED = "untranslated"
_FEW_BAD, _FEW_BAD_SHARE = 3, 0.1
_KEY = re.compile(r"(?=.*?(?:\w[._:/]\w|[a-z][A-Z]|[a-z]-[a-z]+-[a-z]))[\w.:/#@\[\]-]{3,200}(?<![.:])", re.ASCII)


@dataclass
class Catalogue:
    """One file's messages in one language, by key."""

    path: Path
    messages: dict[str, Forms] = field(default_factory=dict)
    locale: str = ""
    """The locale as the file states it, if it does."""
    flat: bool = False
    """Whether a key is one free string, which may be the source text."""


def is_key(text: str) -> bool:
    """Whether it is written as an identifier: `page.title`, `SAVE_BUTTON` or `saveButton`."""
    return " " not in text and bool(_KEY.fullmatch(text))


def count_malformed(bad: int, good: int, error: ClxError, skipped: Skipped) -> None:
    """A few bad entries among good ones are skipped. More show that the whole file is not what it seems."""
    if bad >= good or bad > max(_FEW_BAD, _FEW_BAD_SHARE * good):
        raise error
    skipped[MALFORMED] += bad
