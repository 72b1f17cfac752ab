"""Reading a text file as blocks of whole lines, in UTF-8 whatever its encoding."""

import codecs
import os
import re
import select
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from io import BufferedIOBase, BufferedReader
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import webencodings
from numpy.typing import NDArray

from clx.errors import ClxError, require
from clx.io.archives import open_bytes
from clx.io.files import LONGEST_LINE, display_name, place
from clx.io.tables.rows import BLOCK_BYTES, BLOCK_ROWS
from clx.text import arrow

_READ = 1 << 20  # bytes
_PATIENCE = 0.002  # seconds, for a busy writer to refill a pipe
_MARKS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_ADVICE = "Save it as UTF-8, or name its encoding with data.encoding= (--encoding in clx predict)."

Blocks = Iterator[list[str]]  # lines, a block at a time


class Saved(NamedTuple):
    """How a text file is stored."""

    encoding: str = "utf-8"
    """Python's name for it."""
    mark: bytes = b""
    """Its byte-order mark."""


@dataclass(frozen=True)
class Lines:
    """Some lines with their ends. A block with none means that a pipe has nothing more to read for now."""

    data: bytes
    offsets: NDArray[np.int64]
    """Where each line starts, and then the size."""
    first: int
    """The number of the first."""
    newline: bytes
    saved: Saved

    @classmethod
    def none(cls) -> "Lines":
        return cls(b"", np.zeros(1, np.int64), 1, b"\n", Saved())

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __add__(self, later: "Lines") -> "Lines":
        if not self:
            return later
        offsets = np.append(self.offsets, later.offsets[1:] + len(self.data))
        return replace(self, data=self.data + later.data, offsets=offsets)

    def __getitem__(self, lines: slice) -> "Lines":
        start, end, _ = lines.indices(len(self))
        offsets = self.offsets[start : end + 1]
        data = self.data[offsets[0] : offsets[-1]]
        return replace(self, data=data, offsets=offsets - offsets[0], first=self.first + start)

    def strings(self, bounds: NDArray[np.int64] | None = None) -> arrow.Strings:
        """The lines without their ends, or else the runs of lines between each two `bounds`."""
        offsets = self.offsets if bounds is None else self.offsets[bounds]
        starts, ends = offsets[:-1], np.maximum(offsets[1:] - 1, offsets[:-1])
        return arrow.from_ranges(self.data, starts, ends - ((self.array[ends - 1] == ord("\r")) & (ends > starts)))

    def with_ends(self) -> list[str]:
        return arrow.from_buffer(self.data, self.offsets).to_pylist()  # type: ignore[no-any-return]

    @property
    def array(self) -> NDArray[np.uint8]:
        return np.frombuffer(self.data, np.uint8)


def read_lines(path: Path, encoding: str) -> Iterator[str]:
    return chain.from_iterable(read_blocks(path, encoding))


def read_blocks(path: Path, encoding: str) -> Blocks:
    return (lines.strings().to_pylist() for lines in read_text(path, encoding))


def peek[T: (list[str], Lines)](blocks: Iterator[T]) -> tuple[list[str], Iterator[T]]:
    """The first lines, and all the blocks."""
    if (first := next(filter(None, blocks), None)) is None:
        return [], blocks
    return first.strings().to_pylist() if isinstance(first, Lines) else first, chain([first], blocks)


def read_text(path: Path, encoding: str, quoting: bool = False) -> Iterator[Lines]:
    """Lines end in LF or CRLF. They end in CR if the file starts with no LF, or with `quoting` none outside quotes."""
    with open_bytes(path) as file:
        saved, pieces = _in_utf8(path, file, encoding)
        held: list[bytes] = []
        newline, first, size = b"", 1, 0
        for piece in chain(pieces, [None]):
            last, idle = piece is None, piece is not None and not _ready(file)
            piece, size = piece or b"", size + len(piece or b"")
            if not (last or size >= BLOCK_BYTES or (idle and (newline or b"\n") in piece)):
                held.append(piece)
                continue
            newline = newline or _newline(b"".join([*held, piece]), quoting)
            if newline not in piece:
                piece, held = b"".join([*held, piece]), []
            if last and piece and not piece.endswith(newline):
                piece += newline
            cut = piece.rfind(newline) + 1
            lines = _split(path, b"".join([*held, memoryview(piece)[:cut]]), first, newline, saved)
            held, size = [piece[cut:]], 0
            first += len(lines)
            _check_length(path, held[0], first)
            yield from (lines[start : start + BLOCK_ROWS] for start in range(0, len(lines), BLOCK_ROWS))
            if idle:
                yield lines[len(lines) :]


def read_pieces(path: Path, encoding: str) -> Iterator[bytes]:
    """A file in pieces of UTF-8 that may end anywhere. A file that claims to be UTF-8 is left to `check_utf8`."""
    with open_bytes(path) as file:
        yield from _in_utf8(path, file, encoding)[1]


def check_utf8(path: Path, data: bytes, first: int, newline: bytes = b"\n") -> None:
    """`data` starts in the line `first`."""
    try:
        arrow.from_buffer(data, np.array([0, len(data)])).validate(full=True)
    except pa.ArrowInvalid:
        try:
            data.decode()  # This is slower, but finds the place.
        except UnicodeDecodeError as error:
            raise _not_valid(path, first + data.count(newline, 0, error.start), "utf-8") from None


def find_encoding(name: str, path: Path) -> webencodings.Encoding:
    """Look up a web name, by which `latin1` means what it does on Windows, or else a Python name such as `cp932`."""
    try:
        codec = webencodings.lookup(name)
        if codec and codec.name == "gbk":  # WHATWG decodes GBK and GB2312 as GB18030, and webencodings does not.
            codec = webencodings.lookup("gb18030")
        if codec is None:
            "".encode(name)  # Python also has codecs that are not of text, such as `zip`.
            codec = webencodings.Encoding(codecs.lookup(name).name, codecs.lookup(name))
    except (LookupError, ValueError):
        raise ClxError(
            f"{display_name(path)}: {name!r} is not a known encoding, such as utf-8, windows-1252 or shift_jis."
        ) from None
    return codec


def _newline(start: bytes, quoting: bool) -> bytes:
    bare = re.sub(rb'"[^"]*"?', b"x", start[:_READ]).rstrip() if quoting and b"\r" in start else start
    return b"\r" if b"\n" not in bare and b"\r" in bare.strip() else b"\n"


def _split(path: Path, data: bytes, first: int, newline: bytes, saved: Saved) -> Lines:
    offsets = np.append(0, arrow.places_of(np.frombuffer(data, np.uint8), newline) + 1)
    lines = Lines(data, offsets, first, newline, saved)
    if first == 1 and b"\0" in lines[:1].data:
        raise ClxError(f"{place(path, 1)}: a zero byte, so this is not {saved.encoding} text. {_ADVICE}")
    check_utf8(path, data, first, newline)
    for line in np.flatnonzero(np.diff(offsets) > LONGEST_LINE).tolist():
        _check_length(path, lines[line : line + 1].data[:-1], first + line)
    return lines


def _check_length(path: Path, line: bytes, number: int) -> None:
    if len(line) > LONGEST_LINE and len(line.decode("utf-8", "replace")) > LONGEST_LINE:
        raise ClxError(f"{place(path, number)}: longer than the limit of {LONGEST_LINE:,} characters.")


def _in_utf8(path: Path, file: BufferedIOBase, encoding: str) -> tuple[Saved, Iterator[bytes]]:
    """A byte-order mark overrules `encoding`."""
    chunks: Iterator[bytes] = iter(partial(file.read1, _READ), b"")
    start = next(chunks, b"")
    while any(mark.startswith(start) and mark != start for mark in _MARKS) and (more := next(chunks, b"")):
        start += more
    mark = next(filter(start.startswith, _MARKS), b"")
    codec = webencodings.decode(mark, find_encoding(encoding, path))[1]
    saved, chunks = Saved(codec.codec_info.name, mark), chain([start[len(mark) :]], chunks)
    if codec.name == "utf-8":
        return saved, chunks
    if not codec.name.startswith("utf"):
        chunks = _refusing_utf8(chunks, f"{display_name(path)} is UTF-8, not {encoding}.")
    return saved, _transcoded(path, chunks, codec, codec.name if mark else encoding)


def _transcoded(path: Path, chunks: Iterator[bytes], codec: webencodings.Encoding, name: str) -> Iterator[bytes]:
    decoder, line = codec.codec_info.incrementaldecoder("strict"), 1
    try:
        for chunk in chunks:
            yield (piece := decoder.decode(chunk).encode())
            line += piece.count(b"\n")
        yield decoder.decode(b"", final=True).encode()
    except UnicodeDecodeError as error:
        raise _not_valid(path, line + error.object[: error.start].count(b"\n"), name) from None
    except UnicodeError as error:  # such as UTF-32 with no byte-order mark
        raise ClxError(f"{display_name(path)} is not {name} ({error}). {_ADVICE}") from None


def _not_valid(path: Path, line: int, encoding: str) -> ClxError:
    return ClxError(f"{place(path, line)}: these bytes are not valid {encoding}. {_ADVICE}")


def _ready(file: BufferedIOBase) -> bool:
    """Whether a read would return at once. Windows cannot say that of a pipe."""
    if file.seekable() or not isinstance(file, BufferedReader):  # An unpacked file is no pipe.
        return True
    return os.name == "posix" and bool(select.select([file], [], [], _PATIENCE)[0])


def _refusing_utf8(chunks: Iterator[bytes], complaint: str) -> Iterator[bytes]:
    """One encoding is named for all of a run's files, and most would turn a UTF-8 file into nonsense with no error."""
    for chunk in chunks:
        if not chunk.isascii():
            text = codecs.getincrementaldecoder("utf-8")("replace").decode(chunk)
            require(
                text.isascii() or "\ufffd" in text,
                f"{complaint} The encoding named applies to every file, so save the others as UTF-8 too.",
            )
            yield from chain([chunk], chunks)
            return
        yield chunk
