"""Messages that a mail store has flagged as deleted, and keeps on disk until it is compacted."""

import re
from collections.abc import Iterable
from email.message import Message
from pathlib import Path

from clx.io.files import Note

# A Maildir's flag T (trashed), whose separator is `;` or `!` on Windows, and MH's prefix for a removed message.
_DELETED_FILE_NAME = re.compile(r"\d{9,}[._].*[:;!]2,[A-Z]*T.*|,\d+")
_DELETED_HEADER_VALUES = {
    "status": re.compile("[RO]*D[RO]*"),
    "x-status": re.compile("[AFT$ ]*D[AFT$ ]*"),  # Mutt, Alpine, Dovecot
    "x-imap": re.compile(r"\d+ \d+.*", re.DOTALL),  # The hidden "FOLDER INTERNAL DATA" message of the last two
}
_DELETED_HEADER_BITS = {
    "x-mozilla-status": 0x8,  # Thunderbird's Expunged
    "x-mozilla-status2": 0x200000,  # Thunderbird's IMAPDeleted
    "x-evolution": 0x2,
}
_HEXADECIMAL_FLAGS = re.compile(r"(?i)(?:[\da-f]{8}-)?([\da-f]{4,8})(?:;|$)")  # Evolution puts a UID first.


def is_flagged_deleted(message: Message) -> bool:
    """Return whether a status header of `message` flags it as deleted. A store writes its own header first."""
    values = {name.lower(): value.strip() for name, value in reversed(list(message.raw_items()))}
    return any(pattern.fullmatch(values.get(name, "")) for name, pattern in _DELETED_HEADER_VALUES.items()) or any(
        int(match[1], 16) & bit
        for name, bit in _DELETED_HEADER_BITS.items()
        if (match := _HEXADECIMAL_FLAGS.match(values.get(name, "")))
    )


def exclude_deleted_files(paths: Iterable[Path], report_skipped: Note) -> list[Path]:
    """Return the `paths` whose names do not flag a deleted message. `report_skipped` gets the count of the others."""
    retained_paths: list[Path] = []
    deleted_paths: list[Path] = []
    for path in paths:
        (deleted_paths if _DELETED_FILE_NAME.fullmatch(path.name) else retained_paths).append(path)
    if deleted_paths:
        report_skipped(f"mail files flagged as deleted: {len(deleted_paths):,}, starting with {deleted_paths[0]}.")
    return retained_paths
