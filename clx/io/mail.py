"""Reading email as rows: `.eml` files, mbox files, and the files of a Maildir."""

import codecs
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import partial
from itertools import chain, pairwise
from pathlib import Path

from clx.errors import abridged, require
from clx.io.archives import STANDARD_INPUT, on_disk, open_bytes
from clx.io.charsets import find_superset_codec
from clx.io.deleted_mail import is_flagged_deleted
from clx.io.files import LONGEST_LINE, Note, ending
from clx.io.lines import find_encoding
from clx.io.mime import Mail
from clx.io.tables.cells import column_key
from clx.io.tables.rows import BATCH, BLOCK_BYTES, ObjectRows, Row

MAIL = {".eml": "email", ".mbox": "mbox"}
OUTLOOK = (".msg", ".pst", ".ost", ".olm")
IN_OUTLOOKS_FORMAT = "is in Outlook's own format. clx reads mail that is saved as .eml or mbox."
COLUMNS = ("file", "message_id", "date", "from", "to", "subject", "body", "text")

_READ = 1 << 16  # bytes
_MOST_LISTED = 5
_DELETED = "a deletion flag (skipped)"
_MAILDIR_NAME = re.compile(r"\d{9,}[._]")  # the time of delivery
_FIELD = re.compile(rb"[A-Za-z][!-9;-~]*:")
_DATED_ENVELOPE = re.compile(rb"From \S* +\w{3} \w{3} +\d+ +\d+:\d\d")
_OPENING_FIELD = re.compile(
    rb"(?i)(?:From|Date|Subject|Received|Return-Path|Delivered-To|Message-ID|MIME-Version|(?:X|Content)-[\w-]+):"
)
_ESCAPED_FROM = re.compile(rb">+From ")


def mail_format(path: Path) -> str | None:
    """The format, if it is mail. A file with no ending, or with a name as in a Maildir, is judged by its headers."""
    if (suffix := ending(path)) in MAIL:
        return MAIL[suffix]
    if maildir(path) and ":2," in path.name:  # These flags are a Maildir's alone.
        return "email"
    unnamed = suffix in ("", ".msg") or _MAILDIR_NAME.match(path.name)
    if not unnamed or path == STANDARD_INPUT or not on_disk(path).is_file():  # A pipe cannot be read twice.
        return None
    with open_bytes(path) as file:
        head = re.split(rb"\n\r?\n", file.read(_READ), maxsplit=1)[0]
    fields = set(re.findall(rb"(?m)^([\w-]+):", head.lower()))
    if b"from" not in fields or fields.isdisjoint({b"date", b"message-id", b"received", b"subject"}):
        return None
    return "mbox" if head.startswith(b"From ") else "email" if _FIELD.match(head) else None


def maildir(path: Path) -> Path | None:
    """The Maildir that the file is a message of, to judge by its path."""
    return path.parent.parent if path.parent.name in ("cur", "new") and _MAILDIR_NAME.match(path.name) else None


def mail_rows(
    path: Path, encoding: str, note: Note, headers: Collection[str] = (), optional: Collection[str] = ()
) -> Iterator[ObjectRows]:
    """A row for each message, with COLUMNS, with the `headers`, and with the `optional` ones that it has.

    `encoding` is tried for text that is not in the charset that its message states. A message that is flagged as
    deleted is skipped, and counted in a note.
    """
    fallback = find_superset_codec(find_encoding(encoding, path).name)
    boxed = mail_format(path) == "mbox"
    faults: dict[str, list[int]] = defaultdict(list)
    numbers: list[int] = []
    rows: list[Row] = []
    size = 0
    for number, source in _mbox_messages(path) if boxed else [(1, b"\n".join(_lines(path)))]:
        mail = Mail(source, fallback)
        if is_flagged_deleted(mail.message):
            faults[_DELETED].append(number)
            continue
        row = _row(path, mail)
        for name in (*headers, *optional):
            if column_key(name) not in COLUMNS and (name in headers or name in mail.message):
                row[name] = mail.header(name)
        for fault in sorted(mail.faults):
            faults[fault].append(number)
        numbers.append(number)
        rows.append(row)
        size += len(row["text"])
        if size >= BLOCK_BYTES or len(rows) == BATCH:
            yield ObjectRows(numbers, rows)
            numbers, rows, size = [], [], 0
    if rows:
        yield ObjectRows(numbers, rows)
    for fault, lines in faults.items():
        where = f"from line{'s' * (len(lines) > 1)} {abridged(list(map(str, lines)), _MOST_LISTED)}"
        note(f"Messages of {path} with {fault}: {len(lines):,}, {where}." if boxed else f"{path} has {fault}.")


def _row(path: Path, mail: Mail) -> Row:
    body, text = mail.body_and_text()
    if len(text) > LONGEST_LINE:
        mail.faults.add(f"over {LONGEST_LINE:,} characters, of which the rest is left out")
    headers = [mail.header(name) for name in ("message-id", "date", "from", "to", "subject")]
    with suppress(ValueError, OverflowError):
        headers[1] = parsedate_to_datetime(headers[1]).isoformat(" ")
    return dict(zip(COLUMNS, (str(path), *headers, body[:LONGEST_LINE], text[:LONGEST_LINE]), strict=True))


def _lines(path: Path) -> Iterator[bytes]:
    """The file's lines without their LF. An editor may have added a byte-order mark, or saved it as UTF-16."""
    with open_bytes(path) as file:
        first = file.read(_READ)
        chunks: Iterator[bytes] = chain([first.removeprefix(codecs.BOM_UTF8)], iter(partial(file.read1, _READ), b""))
        if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            chunks = map(str.encode, codecs.iterdecode(chunks, "utf-16", "replace"))
        rest: list[bytes] = []
        newline = b"\n" if b"\n" in first else b"\r"  # as old Macs end lines
        for chunk in chunks:
            *lines, last = chunk.split(newline)
            if lines:
                yield b"".join([*rest, lines[0]])
                yield from lines[1:]
                rest.clear()
            rest.append(last)
        yield b"".join(rest)


def _mbox_messages(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each message, and the number of its first line. Not every writer escapes a line of text that starts "From "."""
    start = 0
    held: list[bytes] = []
    for number, (line, following) in enumerate(pairwise(chain(_lines(path), [b""])), 1):
        if line.startswith(b"From ") and (not start or _DATED_ENVELOPE.match(line) or _OPENING_FIELD.match(following)):
            if start:
                yield start, b"\n".join(held)
            start, held = number, []
        elif start:
            held.append(line[1:] if _ESCAPED_FROM.match(line) else line)
        elif line.strip():
            require(_FIELD.match(line), f"{path}, line {number}: not an mbox, in which a message starts with 'From '.")
            start, held = number, [line]
    if start:
        yield start, b"\n".join(held)
