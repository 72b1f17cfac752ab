"""A workbook as what it is on disk: a zip of XML parts that name each other (Office Open XML, ECMA-376).

Elements and relationships are matched by their last name, which the Transitional and Strict forms share.
"""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from shutil import copyfileobj
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple
from urllib.parse import unquote
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from lxml import etree

from clx.errors import ClxError
from clx.io.archives import open_seekable, open_zip
from clx.io.files import SAFE_XML

MOST_ROWS, MOST_COLUMNS, LONGEST_CELL = 1_048_576, 16_384, 32_767  # Excel's own limits
OTHER_FORMAT = "Write .csv, .jsonl or .parquet instead."
CONTENT_TYPES = "[Content_Types].xml"
HAS_VALUE = "x:v != '' or x:f or x:is != ''"  # An XPath test of a cell. Other cells are only formatted.
FILLED_CELL = f"x:c[{HAS_VALUE}]"
_PARSING = {**SAFE_XML, "remove_comments": True, "remove_pis": True}
_READ = 1 << 16  # bytes, whose tree fits in the processor's cache
_COMPRESSION = 3  # Twice as fast as zlib's default, for a file that is a tenth larger.
_DECLARATION = b'<?xml version="1.0" encoding="UTF-8" standalone="yes"?>\r\n'
_UNWRITABLE = re.compile("[\0-\b\v-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4})")
_ESCAPE = re.compile("_x([0-9A-Fa-f]{4})_")

Element = Any  # lxml's stubs lack much of an element's interface.


def escaped(text: str) -> str:
    """Write as `_x000B_` the characters that XML cannot hold, and the underscore of text that looks like that."""
    return _UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)


@cache
def column_letters(number: int) -> str:
    """1 is A and 27 is AA."""
    return column_letters((number - 1) // 26) + chr(ord("A") + (number - 1) % 26) if number else ""


@cache
def _column_number(letters: str) -> int:
    if not re.fullmatch("[A-Za-z]{1,3}", letters):
        raise ValueError(f"{letters[:20]!r} is not a column")
    return sum(ord(letter) % 32 * 26**power for power, letter in enumerate(reversed(letters)))


def column_of(address: str) -> int:
    """The column of `C7` is 3."""
    return _column_number(address.rstrip("0123456789"))


class CellRange(NamedTuple):
    """A rectangle of cells, with its edges included and numbered from 1."""

    top: int
    left: int
    bottom: int
    right: int

    @classmethod
    def parse(cls, reference: str) -> "CellRange":
        """Read `B2`, `$B$2:$D$9`, `B:D` or `2:9`."""
        columns = list(map(_column_number, re.findall("[A-Za-z]+", reference))) or [1, MOST_COLUMNS]
        rows = list(map(int, re.findall("[0-9]+", reference))) or [1, MOST_ROWS]
        return cls(min(rows), min(columns), max(rows), max(columns))

    def reference(self, anchor: str = "") -> str:
        corners = (self.left, self.top), (self.right, self.bottom)
        return ":".join(f"{anchor}{column_letters(column)}{anchor}{row}" for column, row in corners)

    def overlaps(self, other: "CellRange") -> bool:
        rows = self.top <= other.bottom and other.top <= self.bottom
        return rows and self.left <= other.right and other.left <= self.right


def select(element: Element, path: str) -> Any:
    """Evaluate an XPath in which `x:` is the namespace of `element`."""
    return _compiled(path, etree.QName(element).namespace)(element)


@cache
def _compiled(path: str, namespace: str | None) -> etree.XPath:
    return etree.XPath(path, namespaces={"x": namespace or "none"}, smart_strings=False)


def add_child(parent: Element, name: str, /, **attributes: object) -> Element:
    values = {key: str(value) for key, value in attributes.items()}
    return etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, name), values)


def parse_written(markup: str) -> Element:
    return etree.fromstring(markup.encode(), etree.XMLParser(**_PARSING))


def _serialized(element: Element) -> bytes:
    return etree.tostring(element, encoding="utf-8")


class Relationship(NamedTuple):
    """A link from one part to another. `kind` ends its type, such as `worksheet`."""

    kind: str
    part: str
    element: Element


class WorkbookParts:
    """The parts of a workbook, and the changes to them that `save` writes."""

    def __init__(self, path: Path, archive: ZipFile) -> None:
        self.path, self._archive = path, archive
        self._entries = {_key(entry.filename): entry for entry in archive.infolist() if not entry.is_dir()}
        self._trees: dict[str, tuple[Element, bytes]] = {}  # each with what it serialized to before any change
        self._sheets: dict[str, Iterator[Element]] = {}
        self._removed: set[str] = set()
        self.workbook = next(iter(self.related("", "officeDocument")), "xl/workbook.xml")

    @contextmanager
    def reading(self, part: str) -> Iterator[None]:
        """Blame the part for XML that is not valid, and for attributes that are missing or make no sense."""
        try:
            yield
        except ClxError:
            raise
        except (etree.XMLSyntaxError, KeyError, ValueError) as error:
            cause = f"{error} is missing" if isinstance(error, KeyError) else getattr(error, "msg", error)
            raise ClxError(
                f"{self.path} is damaged or not an Excel workbook ({part}: {cause}). Open it and save it again."
            ) from None

    def chunks(self, part: str) -> Iterator[bytes]:
        with self.reading(part), self._archive.open(self._entries[_key(part)]) as file:
            yield from iter(partial(file.read, _READ), b"")

    def tree(self, part: str) -> Element:
        """The root of a small part. Changes to it are saved."""
        if (key := _key(part)) not in self._trees:
            with self.reading(part):
                root = etree.fromstring(b"".join(self.chunks(part)), etree.XMLParser(**_PARSING))
            self._trees[key] = root, _serialized(root)
        return self._trees[key][0]

    def relationships(self, part: str) -> list[Relationship]:
        if (listing := _listing(part)) not in self._entries:
            return []
        links = []
        for link in self.tree(listing):
            if link.get("TargetMode") != "External":
                target = posixpath.join("/", posixpath.dirname(part), link.get("Target", "").replace("\\", "/"))
                links.append(Relationship(link.get("Type", "").rpartition("/")[2], _key(target), link))
        return links

    def related(self, part: str, kind: str) -> list[str]:
        return [link.part for link in self.relationships(part) if link.kind == kind]

    def sheet_part(self, name: str) -> tuple[int, str]:
        """The position of a sheet among the tabs, and its part."""
        parts = {link.element.get("Id"): link.part for link in self.relationships(self.workbook)}
        for position, sheet in enumerate(select(self.tree(self.workbook), "x:sheets/x:sheet")):
            if name in (sheet.get("name"), unescaped(sheet.get("name", ""))):
                with self.reading(self.workbook):
                    return position, parts[select(sheet, "string(@*[local-name() = 'id'])")]
        raise ClxError(f"{self.path} has no sheet {name!r}.")

    def batches(self, part: str, parent: str) -> Iterator[Element]:
        """Stream a large part: copies of the element `parent`, each with some of its children, and last the root.

        The root has everything but those children.
        """
        parser: Any = etree.XMLPullParser(["start"], tag=f"{{*}}{parent}", **_PARSING)
        source = None

        def take(stop: int | None) -> Iterator[Element]:
            if source is not None and (children := source[:stop]):
                batch = source.makeelement(source.tag, nsmap=source.nsmap)
                batch.extend(children)
                yield batch

        with self.reading(part):
            for chunk in self.chunks(part):
                parser.feed(chunk)
                for _, element in parser.read_events():
                    source = element if source is None else source
                yield from take(-1)  # The last child may be half read.
            root = parser.close()
            if source is None:
                raise KeyError(parent)
            yield from take(None)
            yield root

    def sheet(self, part: str) -> Iterator[Element]:
        """Stream a sheet as `batches` does. Each row and cell is given its address `r`, which writers may omit."""
        last = 0
        with self.reading(part):
            for batch in self.batches(part, "sheetData"):
                if select(batch, "count(x:row) + count(x:row/x:c) != count(x:row/@r) + count(x:row/x:c/@r)"):
                    _add_addresses(batch, last)
                last = max(map(int, select(batch, "x:row[last()]/@r")), default=last)
                yield batch

    def edit_sheet(self, part: str, edit: Callable[[Iterator[Element]], Iterator[Element]]) -> None:
        """Have `save` pass the stream of a sheet through `edit`, after any earlier edits."""
        self._sheets[part] = edit(self._sheets.get(part) or self.sheet(part))

    def remove(self, source: str, kind: str) -> None:
        """Remove the parts of a kind that `source` links to, and those that they link to."""
        for link in self.relationships(source):
            if link.kind == kind:
                link.element.getparent().remove(link.element)
                self._removed |= {link.part, _listing(link.part), *(sub.part for sub in self.relationships(link.part))}
        types = self.tree(CONTENT_TYPES)
        overrides = {_key(entry.get("PartName")): entry for entry in select(types, "x:Override[@PartName]")}
        for name in overrides.keys() & self._removed:
            types.remove(overrides[name])
        unused = _extensions(self._removed) - _extensions(self._entries.keys() - self._removed - overrides.keys())
        for default in select(types, "x:Default[@Extension]"):
            if default.get("Extension").lower() in unused:
                types.remove(default)

    def save(self, file: IO[bytes]) -> None:
        """A part that was not changed keeps its bytes."""
        with ZipFile(file, "w") as archive:
            for name, entry in self._entries.items():
                if name in self._removed:
                    continue
                if name in self._sheets:
                    _write_sheet(archive, entry, self._sheets[name])
                elif name in self._trees and (now := _serialized(self._trees[name][0])) != self._trees[name][1]:
                    with _create(archive, entry, len(now)) as target:
                        target.write(_DECLARATION + now)
                else:
                    with _create(archive, entry, entry.file_size) as target:
                        target.writelines(self.chunks(name))


@contextmanager
def open_parts(path: Path) -> Iterator[WorkbookParts]:
    with open_seekable(path) as file, open_zip(path, file) as archive:
        yield WorkbookParts(path, archive)


def _key(name: str) -> str:
    """Names of parts are URLs, and match whatever their case."""
    return posixpath.normpath(unquote(name).replace("\\", "/")).lstrip("/").lower()


def _extensions(names: Iterable[str]) -> set[str]:
    return {name.rpartition(".")[2] for name in names}


def _listing(part: str) -> str:
    """The part that lists the relationships of `part`."""
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")


def _add_addresses(batch: Element, number: int) -> None:
    """A row or cell with no address follows the one before it. `number` is the row before the batch."""
    for row in batch:
        cells, column = row.findall("{*}c"), 0
        stated = row.get("r") or (cells and re.sub("[A-Za-z]", "", cells[0].get("r", "")))
        number = int(stated or number + 1)
        row.set("r", str(number))
        for cell in cells:
            column = column_of(address) if (address := cell.get("r")) else column + 1
            cell.set("r", f"{column_letters(column)}{number}")


def _create(archive: ZipFile, like: ZipInfo, size: int) -> IO[bytes]:
    """Knowing the size, zipfile uses Zip64 only where it must. Not every spreadsheet program reads it."""
    entry = ZipInfo(like.filename, like.date_time)
    entry.compress_type, entry.compress_level, entry.file_size = ZIP_DEFLATED, _COMPRESSION, size
    return archive.open(entry, "w")


def _write_sheet(archive: ZipFile, like: ZipInfo, batches: Iterable[Element]) -> None:
    """The rows wait on disk, because what precedes them states their extent."""
    with TemporaryFile() as rows:
        for batch in batches:
            if (place := batch.find("{*}sheetData")) is None:
                markup = _serialized(batch)
                rows.write(markup[markup.index(b">") + 1 : markup.rindex(b"<")])
                continue
            place.append(marker := etree.ProcessingInstruction("rows", "here"))
            head, _, tail = _serialized(batch).partition(_serialized(marker))
            with _create(archive, like, len(head) + rows.tell() + len(tail)) as target:
                target.write(_DECLARATION + head)
                rows.seek(0)
                copyfileobj(rows, target)
                target.write(tail)
