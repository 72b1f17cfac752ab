"""gettext's PO files, and the MO files that are compiled from them."""

import re
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from clx.errors import ClxError, require
from clx.io.archives import open_bytes
from clx.io.files import place
from clx.io.lines import find_encoding, read_lines
from clx.io.translations.locales import locale_tag
from clx.io.translations.trees import read_whole
from clx.io.translations.units import UNTRANSLATED, Skipped, Unit, count_malformed
from clx.languages import split_tag

_READ = 1 << 16  # bytes that are searched for a charset
_BYTE_ORDERS = {b"\xde\x12\x04\x95": "<", b"\x95\x04\x12\xde": ">"}  # by MO's magic number

# polib leaves C's numeric escapes as they are written. Each stands for one byte in the file's charset, and a character
# may take several, even across lines. So they pass through polib as private characters, and are decoded afterwards.
_ESCAPE = re.compile(r"\\(?:([0-7]{1,3})|x([0-9a-fA-F]+)|(.))")
_FIRST_BYTE = 0x10FD00
_BYTES = re.compile(f"([{chr(_FIRST_BYTE)}-{chr(_FIRST_BYTE + 255)}]+)")


def po_units(path: Path, skipped: Skipped, language: str | None, encoding: str) -> Iterator[Unit]:
    """`language` is the one in the file's path."""
    with open_bytes(path) as file:
        encoding = _charset(file.read(_READ)) or encoding
    header, entries = _parse_po(path, encoding, skipped)
    source, target = _languages(header, language)
    for entry in entries:
        forms = [text for _, text in sorted(entry.msgstr_plural.items())] or [entry.msgstr]
        if reason := "obsolete" if entry.obsolete else "fuzzy" if entry.fuzzy else "" if any(forms) else UNTRANSLATED:
            skipped[reason] += 1
        else:
            yield from _units(path, source, target, entry.msgid, entry.msgid_plural, forms)


def mo_units(path: Path, skipped: Skipped, language: str | None, encoding: str) -> Iterator[Unit]:
    entries = _parse_mo(path)
    stated = entries.pop(b"", b"")
    encoding = _charset(stated) or encoding
    codec = find_encoding(encoding, path).codec_info
    source, target = _languages(dict(re.findall(r"(?m)^([\w-]+): *(.*)", stated.decode("latin-1"))), language)
    bad = 0
    for original, translation in entries.items():
        try:
            originals, forms = (codec.decode(part)[0].split("\0") for part in (original, translation))
        except UnicodeError:
            bad += 1
        else:  # A context comes before the text.
            yield from _units(path, source, target, originals[0].rpartition("\4")[2], "".join(originals[1:]), forms)
    if bad:
        count_malformed(bad, len(entries) - bad, ClxError(f"{path}: its texts are not valid {encoding}."), skipped)


def _languages(header: Mapping[str, str], in_path: str | None) -> tuple[str, str | None]:
    """The source language is English, as is gettext's convention, unless `X-Source-Language` names another."""
    tags = [locale_tag(header.get("Language", "")), locale_tag(header.get("X-Language", "")), in_path]
    stated = list(filter(None, tags))
    # A header often has only the language, where the path has the script too.
    target = max((tag for tag in stated if split_tag(tag)[0] == split_tag(stated[0])[0]), key=len, default=None)
    return locale_tag(header.get("X-Source-Language", "")) or "en", target


def _units(path: Path, source: str, target: str | None, singular: str, plural: str, forms: list[str]) -> list[Unit]:
    if not target:
        raise ClxError(f'{path} does not name its language. Add a header such as "Language: de", or name it de.po.')
    first: Unit = [(source, singular), (target, forms[0])]
    return [first, [(source, plural), *((target, form) for form in forms[1:] or forms)]] if plural else [first]


def _charset(start: bytes) -> str | None:
    stated = re.search(rb"Content-Type:[^\n]*charset= ?([\w-]+)", start)
    return stated[1].decode() if stated and stated[1] != b"CHARSET" else None


def _parse_mo(path: Path) -> dict[bytes, bytes]:
    """Python's gettext drops the plural source, and polib would expand strings that overlap without limit."""
    data = read_whole(path)
    require(data[:4] in _BYTE_ORDERS, f"{path} is not an MO file.")
    order, damaged = _BYTE_ORDERS[data[:4]], f"{path} is cut short or damaged."
    try:
        count, *starts = struct.unpack_from(f"{order}3I", data, 8)
        tables = [list(struct.iter_unpack(f"{order}2I", data[at : at + 8 * count])) for at in starts]
    except struct.error:
        raise ClxError(damaged) from None
    for table in tables:
        within = all(at + size <= len(data) for size, at in table)
        require(len(table) == count and within and sum(size for size, _ in table) <= len(data), damaged)
    originals, translations = ([data[at : at + size] for size, at in table] for table in tables)
    return dict(zip(originals, translations, strict=True))


def _parse_po(path: Path, encoding: str, skipped: Skipped) -> tuple[dict[str, str], list[Any]]:
    """The header and the entries. If the file does not parse, each entry is tried by itself."""
    lines = list(read_lines(path, encoding))
    with TemporaryDirectory() as folder:
        copy = Path(folder, "plain.po")
        try:
            whole = _parse_lines(lines, path, encoding, copy)
            return whole.metadata, whole
        except ClxError as error:
            header: dict[str, str] = {}
            entries, bad = [], 0
            for entry in _entries(lines):
                try:
                    part = _parse_lines(entry, path, encoding, copy)
                except ClxError:
                    bad += 1
                else:
                    header |= part.metadata
                    entries += part
            count_malformed(bad, len(entries), error, skipped)
            return header, entries


def _entries(lines: Iterable[str]) -> Iterator[list[str]]:
    entry: list[str] = []
    translated = False
    for line in lines:
        if translated and line.startswith(("#", "msgctxt", "msgid")):
            yield entry
            entry, translated = [], False
        entry.append(line)
        translated |= line.startswith(("msgstr", "#~ msgstr")) or (not line.strip() and len(entry) > 1)
    yield entry


def _parse_lines(lines: Sequence[str], path: Path, encoding: str, copy: Path) -> Any:
    """They pass through the file `copy`. Given a string, polib would end a line at U+2028."""
    import polib

    for number, line in enumerate(lines, 1):
        if line.startswith(('"', "msg")) and not line.rstrip().endswith('"'):  # polib would drop a letter.
            raise ClxError(f"{place(path, number)}: not valid PO, as a quote does not close.")
    text = _ESCAPE.sub(_escape_as_mark, "\n".join(lines))
    copy.write_text(f"{text}\n", "utf-8")
    try:
        entries = polib.pofile(str(copy), encoding="utf-8")
    except OSError as error:
        found = re.search(r"\(line (\d+)\)(.*)", str(error))
        if not found:
            raise
        raise ClxError(f"{place(path, int(found[1]))}: not valid PO{found[2]}.") from None
    for entry in entries if _BYTES.search(text) else ():
        decode = partial(_with_bytes_decoded, encoding=encoding, path=path, line=entry.linenum)
        entry.msgid, entry.msgid_plural, entry.msgstr = map(decode, (entry.msgid, entry.msgid_plural, entry.msgstr))
        entry.msgstr_plural = {number: decode(form) for number, form in entry.msgstr_plural.items()}
    return entries


def _escape_as_mark(escape: re.Match[str]) -> str:
    octal, hexadecimal, letter = escape.groups()
    if letter:
        return chr(_FIRST_BYTE + ord("\a")) if letter == "a" else escape[0]
    return chr(_FIRST_BYTE + (int(octal, 8) if octal else int(hexadecimal, 16)) % 256)


def _with_bytes_decoded(text: str, encoding: str, path: Path, line: int) -> str:
    parts = _BYTES.split(text)
    if len(parts) == 1:
        return text
    codec = find_encoding(encoding, path).codec_info
    try:  # as a whole, since a character's second byte may be written as the ASCII letter that it is
        encoded = (
            bytes(ord(mark) - _FIRST_BYTE for mark in part) if number % 2 else codec.encode(part)[0]
            for number, part in enumerate(parts)
        )
        return str(codec.decode(b"".join(encoded))[0])
    except UnicodeError:
        raise ClxError(f"{place(path, line or 1)}: this entry's escaped bytes are not valid {encoding}.") from None
