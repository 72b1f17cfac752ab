"""Streaming the units of an XML file, past any that are not well-formed."""

import codecs
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any

from lxml import etree

from clx.errors import ClxError, require
from clx.io.archives import on_disk, open_bytes
from clx.io.files import LONGEST_LINE, SAFE_XML, place
from clx.io.lines import find_encoding
from clx.io.translations.units import Skipped, count_malformed

XML_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_NATIVE_CODE = {"bpt", "ept", "it", "ph", "ut"}
_STANDS_ALONE = {"ph", "x", "cp"}  # a line break, an image or a variable, which parts the words around it
_TRADOS_DELETIONS = ("x-sdl-deleted", "x-sdl-feedback-deleted")
_READ = 1 << 16  # bytes that are parsed together
_MENDED = 1 << 21  # bytes that are searched for units together

# XML forbids most control characters, even as references, but tools copy them from Word all the same.
_CONTROL = re.compile(
    r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]"
    r"|&#(?:x0*(?:[0-8bcef]|1[\da-f]|fff[ef])|0*(?:[0-8]|1[124-9]|2\d|3[01]|6553[45]));",
    re.IGNORECASE,
)
_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.:-]+)""")
_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


class _MalformedError(ClxError):
    """The XML is not well-formed, though it is within the limits."""


def elements(
    path: Path, kind: str, roots: Sequence[str], units: Sequence[str], skipped: Skipped, holders: Sequence[str] = ()
) -> Iterator[etree._Element]:
    """The elements named in `units`. To save memory, each is dropped after use, as are the `holders` around them.

    Nearly all files are well-formed, so a file is searched for bad units only once it has failed.
    """
    parse, count = partial(_parsed, path, kind, roots, units, holders), 0
    try:
        for count, element in enumerate(parse(_chunks(path, _READ)), 1):  # noqa: B007
            yield element
    except _MalformedError as error:
        if not on_disk(path).is_file():  # A pipe cannot be read twice.
            raise
        checker = _UnitChecker()
        yield from islice(parse(_mended(path, units, checker), "utf-8"), count, None)
        if checker.bad:
            count_malformed(checker.bad, checker.good, error, skipped)


def _chunks(path: Path, size: int) -> Iterator[bytes]:
    with open_bytes(path) as file:
        yield from iter(partial(file.read1, size), b"")


def _parsed(
    path: Path,
    kind: str,
    roots: Sequence[str],
    units: Sequence[str],
    holders: Sequence[str],
    chunks: Iterator[bytes],
    encoding: str | None = None,
) -> Iterator[etree._Element]:
    parser: Any = etree.XMLPullParser(tag=[f"{{*}}{tag}" for tag in (*units, *holders)], encoding=encoding, **SAFE_XML)
    waiting = 0  # bytes since the last element
    try:
        for chunk in chunks:
            parser.feed(chunk)
            waiting += len(chunk)
            for _, element in parser.read_events():
                waiting = 0
                if not holders or local_name(element) not in holders:
                    yield element
                element.clear()
                while (parent := element.getparent()) is not None and element.getprevious() is not None:
                    del parent[0]
            require(waiting <= LONGEST_LINE, f"{path} has over {LONGEST_LINE:,} bytes with no unit of {kind}.")
        root = local_name(parser.close())
    except etree.XMLSyntaxError as error:
        cause = re.split(", line |, use XML_|, try XML_|, see ", error.msg)[0].strip()
        where = place(path, error.lineno or 1)
        if error.code == etree.ErrorTypes.ERR_RESOURCE_LIMIT:  # type: ignore[attr-defined]
            raise ClxError(f"{where}: past a limit on XML ({cause}).") from None
        raise _MalformedError(f"{where}: not valid XML ({cause}).") from None
    require(root.lower() in roots, f"{path} is not {kind}: its root element is <{root}>.")


def _mended(path: Path, units: Sequence[str], checker: "_UnitChecker") -> Iterator[bytes]:
    """The file as UTF-8, with a space for each control character and only the line breaks of each bad unit."""
    # A unit that lacks its end tag ends where the next one starts.
    start = rf"<(?P<tag>{'|'.join(units)})(?=[\s>])[^<>]*+(?<!/)>"
    pattern = re.compile(rf"<!--.*?(?:-->|\Z)|{start}.*?(?:</(?P=tag)\s*>|(?=<(?P=tag)[\s>])|\Z)", re.DOTALL)
    rest = ""
    for piece in chain(_decoded(path), [None]):
        text, at = rest + (piece or ""), 0
        end = max(text.rfind("<"), 0)  # The last tag may be cut.
        for match in pattern.finditer(text):
            if match.end() == len(text):
                end = match.start()
                break
            between, unit = _CONTROL.sub(" ", text[at : match.start()]), _CONTROL.sub(" ", match[0])
            checker.learn(between)
            if match["tag"] and not checker.accepts(unit):
                unit = "\n" * unit.count("\n")
            yield (between + unit).encode(errors="surrogatepass")
            at = match.end()
        end = len(text) if piece is None or len(text) - end > LONGEST_LINE else max(at, end)
        checker.learn(text[at:end])
        yield _CONTROL.sub(" ", text[at:end]).encode(errors="surrogatepass")
        rest = text[end:]


def _decoded(path: Path) -> Iterator[str]:
    """Bytes that are not valid become surrogates, which spoil only the unit that they are in."""
    chunks = _chunks(path, _MENDED)
    first = next(chunks, b"")
    marked = next((name for mark, name in _MARKS.items() if first.startswith(mark)), None)
    declared = _DECLARED.match(first)
    name = marked or find_encoding(declared[1].decode() if declared else "utf-8", path).codec_info.name
    errors = "surrogatepass" if name.startswith("utf-16") else "surrogateescape"
    try:
        pieces = codecs.iterdecode(chain([first], chunks), name, errors)
        yield from chain([next(pieces, "").lstrip()], pieces)
    except UnicodeError:
        raise ClxError(f"{path}: not valid XML, as it is not in {name}.") from None


class _UnitChecker:
    """Tries a unit by itself, allowing the prefixes and the entities that the file has declared around it."""

    def __init__(self) -> None:
        self.good = self.bad = 0
        self._parser = etree.XMLParser(**SAFE_XML)
        self._prefixes: set[str] = set()
        self._entities: set[str] = set()

    def learn(self, text: str) -> None:
        self._prefixes.update(re.findall(r"xmlns:([A-Za-z_][\w.-]*)\s*=", text))
        self._entities.update(re.findall(r"<!ENTITY\s+([\w.-]+)", text))

    def accepts(self, unit: str) -> bool:
        unit = re.sub(r"&([\w.-]+);", lambda match: "" if match[1] in self._entities else match[0], unit)
        used = self._prefixes.intersection(re.findall(r"[<\s]([\w.-]+):", unit)) - {"xml"}
        declarations = "".join(f' xmlns:{prefix}="urn:{prefix}"' for prefix in used)
        try:
            etree.fromstring(f"<unit{declarations}>{unit}</unit>".encode(errors="surrogatepass"), self._parser)
        except etree.XMLSyntaxError:
            self.bad += 1
            return False
        self.good += 1
        return True


def local_name(element: etree._Element) -> str:
    return element.tag.rpartition("}")[2]


def _inline(element: etree._Element) -> str | None:
    """What stands for an inline element of TMX, XLIFF or TBX, or None if its text is kept."""
    name = local_name(element)
    return " " if name in _STANDS_ALONE else "" if name in _NATIVE_CODE or _is_deleted(element) else None


def _is_deleted(element: etree._Element) -> bool:
    """Whether it is text that a reviewer struck out, with changes tracked in Trados or memoQ."""
    kind = element.get("mtype")
    if kind == "x-mq-tc":
        return any(str(name).endswith("tctype") and value == "del" for name, value in element.items())
    return kind in _TRADOS_DELETIONS


def text_of(element: etree._Element, inline: Callable[[etree._Element], str | None] = _inline) -> str:
    if not len(element):
        return element.text or ""
    parts = [element.text or ""]
    for child in element:
        if isinstance(child.tag, str):  # not a comment or an instruction
            replacement = inline(child)
            parts.append(text_of(child, inline) if replacement is None else replacement)
        parts.append(child.tail or "")
    return "".join(parts)
