"""Reading each format, and the memory that a large TMX file takes."""

import gzip
import sys
from collections.abc import Iterator
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from xml.sax.saxutils import escape

import pyarrow as pa

from benchmarks.corpora import CLX
from benchmarks.speed.inputs import Inputs
from benchmarks.tables import markdown
from benchmarks.timing import measure, race
from clx.data.columns import ColumnNames
from clx.data.documents import read_documents
from clx.data.parallel import read_memory
from clx.io.output.widened import Widened
from clx.io.output.writers import write_rows
from clx.io.tables.rows import ArrowRows

_ROWS = 30_000
_UNITS = 1_000_000
_READ = "import sys; from clx.data.parallel import read_memory; read_memory(sys.argv[1], 'utf-8')"
_XML = {
    ".tmx": (
        "<tmx><body>",
        '<tu><tuv xml:lang="en"><seg>{}</seg></tuv><tuv xml:lang="de"><seg>{}</seg></tuv>{}</tu>\n',
        "</body></tmx>",
    ),
    ".xlf": (
        '<xliff><file source-language="en" target-language="de"><body>',
        "<trans-unit><source>{}</source><target>{}</target>{}</trans-unit>\n",
        "</body></file></xliff>",
    ),
}

Pairs = list[tuple[str, str]]


def run(inputs: Inputs) -> None:
    pairs = list(zip(*read_memory(inputs.root / "en-de", "utf-8").pairs("en", "de")[:2], strict=True))
    pairs = pairs[:: max(len(pairs) // 20_000, 1)]
    markdown(["format", "rows a second", "clx inspect of 100 rows, s"], _formats(inputs, pairs))
    rows = []
    for units, padding in ((_UNITS // 10, 0), (_UNITS // 10, 2000), (_UNITS, 0)):
        count = int(units * inputs.scale)
        file = inputs.made(f"units-{count}-{padding}.tmx", partial(_write_pairs, pairs, count, padding))
        used = measure([sys.executable, "-c", _READ, file])
        rows.append(
            [f"{count:,}", f"{file.stat().st_size / 1e6:.0f}", f"{used.seconds:.1f}", f"{used.memory / 1e6:.0f}"]
        )
    markdown(["TMX units", "MB", "s", "peak MB"], rows)


def _formats(inputs: Inputs, pairs: Pairs) -> Iterator[list[str]]:
    count = int(_ROWS * inputs.scale)
    for suffix in (".csv", ".csv.gz", ".jsonl", ".json", ".parquet", ".xlsx", ".tmx", ".xlf", ".po"):
        paired = suffix in (*_XML, ".po")
        small, large = (
            inputs.made(
                f"rows-{rows}.de{suffix}",
                partial(_write_pairs, pairs, rows, 0) if paired else partial(_write_documents, pairs, rows),
            )
            for rows in (100, count)
        )
        read = partial(read_memory, large, "utf-8") if paired else partial(_read_documents, large)
        seconds = race({"read": read}, rounds=1)["read"]
        yield [suffix, f"{round(count / seconds, -3):,.0f}", f"{measure([*CLX, 'inspect', small]).seconds:.1f}"]


def _read_documents(path: Path) -> None:
    for _ in read_documents(path, ColumnNames([["text"]], [["label"]], []), "utf-8"):
        pass


def _write_documents(pairs: Pairs, count: int, path: Path) -> None:
    texts = [german for _, german in islice(cycle(pairs), count)]
    plain = path.with_name(path.name.removesuffix(".gz"))
    rows, labels = ArrowRows(range(count), pa.table({"text": texts})), [str(len(text) % 4) for text in texts]
    write_rows([Widened(rows, pa.table({"label": labels}))], plain)
    if plain != path:
        path.write_bytes(gzip.compress(plain.read_bytes(), 6))


def _write_pairs(pairs: Pairs, count: int, padding: int, path: Path) -> None:
    """`padding` is the size of a note in each unit, which makes the XML larger and the texts no larger."""
    if path.suffix == ".po":
        head, tail = "", ""
        quoted = ([side.replace("\\", "\\\\").replace('"', '\\"') for side in pair] for pair in pairs)
        units = ['msgid "{}"\nmsgstr "{}"\n\n'.format(*pair) for pair in quoted]
    else:
        head, unit, tail = _XML[path.suffix]
        units = [unit.format(*map(escape, pair), f"<note>{'n' * padding}</note>" * bool(padding)) for pair in pairs]
    with path.open("w", encoding="utf-8") as file:
        file.writelines([head, *islice(cycle(units), count), tail])
