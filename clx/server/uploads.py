"""Answers `/sort`: a file comes back with the columns that `clx predict` adds."""

import json
import re
import threading
from collections.abc import Iterable
from concurrent.futures import CancelledError
from contextlib import nullcontext
from pathlib import Path, PureWindowsPath
from tempfile import TemporaryFile, gettempdir
from urllib.parse import quote

from aiohttp import web

from clx.data.documents import DocumentBlock
from clx.errors import ClxError, require
from clx.io.files import TABLES
from clx.io.mail import MAIL
from clx.prediction.files import Labelling
from clx.server.memory_path import MemoryPath
from clx.server.responses import HttpError
from clx.server.schemas import MOST_ENCODED, MOST_FILE_ROWS, FileQuery

ENDINGS = (*TABLES, ".txt", *MAIL)
WORKBOOK_ENDINGS = tuple(ending for ending, name in TABLES.items() if name == "Excel workbook")
_MOST_CHARACTERS = 100_000_000  # in the texts. A workbook or Parquet file may hold far more than its size.
_ENCODED_AT_ONCE = 64  # rows, between which other calls get the encoder
_NOTES_BYTES = 3000  # A proxy may refuse a reply with more than 4 kB of headers.
_LONGEST_NOTE = 400
# The readers' and writers' advice to a user of `clx predict`, and its equivalent for an upload.
_ADVICE_REPLACEMENTS = {
    r"with --text\b": "with the option `text`",
    r"with --language-column\b": "with the option `language_column`",
    r"with data\.encoding= \([^)]*\)": "with the option `encoding`",
    r"The encoding named applies to every file[^.]*\.": "Set the option `encoding` to utf-8.",
    r"Write (\.[a-z, .]+) instead\.": r"clx predict can write \1 instead.",
}


def sort_file(job: Labelling, query: FileQuery, content: bytes, cancelled: threading.Event) -> web.Response:
    """Label the file `content`, and stop at the next block once `cancelled` is set.

    The input stays in memory. The output and the writers' spools are unnamed files, which even SIGKILL removes.
    """
    upload = MemoryPath(PureWindowsPath(query.name).name, content)  # It splits at both kinds of slash.
    ending = upload.suffix.lower()
    require(query.name, "Give the file's name with the option `name`, as in /sort?name=inbox.csv.")
    advice = "" if ending else " If it is a mailbox, such as Thunderbird's Inbox, add .mbox."
    require(ending in ENDINGS, f"The file's name must end in one of {', '.join(ENDINGS)}.{advice}")
    require(ending in WORKBOOK_ENDINGS or not query.sheet, "The option `sheet` applies only to an Excel workbook.")
    output_ending = ending if ending in TABLES else ".csv"
    output_path = Path(gettempdir(), f"sorted{output_ending}")  # It only gives the format and the spools' directory.
    language_columns = [query.language_column] if query.language_column else None
    notes: list[str] = []

    def check_cancelled(_row_count: int) -> None:
        if cancelled.is_set():
            raise CancelledError

    with TemporaryFile() as output:
        try:
            blocks = job.read([upload], query.text or None, language_columns, query.encoding, notes.append, query.sheet)
            summary = job.write(
                _within_limits(job, blocks),
                output_path,
                query.min_confidence or 0,
                query.top_k or 0,
                notes.append,
                progress=check_cancelled,
                open_output=lambda _: nullcontext(output),
            )
        except ClxError as error:
            raise ClxError(_replace_advice(str(error))) from None
        output.seek(0)
        output_name = f"{upload.stem}-sorted{output_ending}"
        headers = {
            "Content-Disposition": f"attachment; filename*=UTF-8''{quote(output_name, safe='')}",
            "Clx-Notes": _as_header(map(_replace_advice, [*summary, *notes])),
        }
        return web.Response(body=output.read(), headers=headers, content_type="application/octet-stream")


def _replace_advice(message: str) -> str:
    for pattern, replacement in _ADVICE_REPLACEMENTS.items():
        message = re.sub(pattern, replacement, message)
    return message


def _within_limits(job: Labelling, blocks: Iterable[DocumentBlock]) -> list[DocumentBlock]:
    """All is read before any is labelled, so that a refusal is quick."""
    encoded = job.model.cascade_for(job.use)
    most, kept, rows, characters = MOST_ENCODED if encoded else MOST_FILE_ROWS, list[DocumentBlock](), 0, 0
    for block in blocks:
        rows, characters = rows + len(block.texts), characters + sum(map(len, block.texts))
        if rows > most or characters > _MOST_CHARACTERS:
            limit = f"{most:,} rows" if rows > most else f"{_MOST_CHARACTERS:,} characters"
            raise HttpError(413, f"The file has over {limit}. clx predict takes a file of any size.")
        kept += block.cut(_ENCODED_AT_ONCE) if encoded else [block]
    return kept


def _as_header(notes: Iterable[str]) -> str:
    """A JSON list in ASCII, of the notes that fit."""
    kept: list[str] = []
    for note in notes:
        note = note if len(note) <= _LONGEST_NOTE else note[:_LONGEST_NOTE] + "…"
        if len(json.dumps([*kept, note])) > _NOTES_BYTES:
            return json.dumps([*kept, "There are more notes, which clx predict would show."])
        kept.append(note)
    return json.dumps(kept)
