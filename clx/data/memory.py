"""A translation memory: texts in several languages, joined by the unit that they translate.

The texts wait in a temporary file, which is then memory-mapped, so they need not fit in memory.
"""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise, product, repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clx.io.translations.syntax import MARKS, without_markup
from clx.languages import split_tag
from clx.text.texts import Texts

BLOCK = 10_000  # texts that are stored together
_IS_MARK = bytes(chr(byte) in MARKS for byte in range(256))

AlignedTexts = Sequence[tuple[str, Sequence[str]]]
"""The (tag, texts) of equally long lists, whose items translate each other. A tag is such as `hi` or `hi-Latn`."""


class Pairs(NamedTuple):
    source: Sequence[str]
    target: Sequence[str]
    repeated: int = 0
    """How many duplicates were removed."""
    origins: Sequence[tuple[int, str]] = ()
    """The index of each file's first pair, and its name. A file with a language in two scripts is here twice."""


class FileSide(NamedTuple):
    """One file's texts in one language and script."""

    name: str
    language: str
    texts: Sequence[str]
    script: str = ""
    """The ISO 15924 code, if the file states one."""


class _Tagged(NamedTuple):
    """All the texts with one tag, in the order of their units."""

    units: NDArray[np.int64]
    texts: Texts


class _TextBlock(NamedTuple):
    units: NDArray[np.int64]
    offsets: NDArray[np.int64]


class Memory:
    """Add units, call `finish`, and then read `texts` and `pairs`."""

    def __init__(self) -> None:
        self.texts: dict[str, Texts] = {}
        self.files: list[Path] = []
        self.notes: list[str] = []
        """What was skipped, in sentences for the user."""
        self._file = tempfile.SpooledTemporaryFile()  # noqa: SIM115
        self._stored: dict[str, list[_TextBlock]] = defaultdict(list)
        self._waiting: dict[str, list[tuple[int, str]]] = defaultdict(list)
        self._tagged: dict[str, dict[str, _Tagged]] = {}  # by language, then by script
        self._size = 0
        self._earlier_files = 0  # before the latest `begin`
        self._origins: list[tuple[int, str]] = []

    def begin(self, name: str, files: Iterable[Path]) -> None:
        """The units that follow come from these files, which messages call `name`."""
        self._file.rollover()
        self._store_waiting()
        self._earlier_files = len(self.files)
        self.files += files
        self._origins.append((self._size, name))

    def latest(self) -> range:
        """The units since `begin`."""
        return range(self._origins[-1][0], self._size)

    def discard(self) -> None:
        """Forget all since `begin`, as the file turned out to be bad."""
        self._size, _ = self._origins.pop()
        del self.files[self._earlier_files :]
        self._waiting.clear()
        for tag, blocks in list(self._stored.items()):
            while blocks and blocks[-1].units[0] >= self._size:
                blocks.pop()
            if not blocks:
                del self._stored[tag]

    def add_unit(self, segments: Iterable[tuple[str, str]]) -> int:
        """Add the (tag, text) of each translation. Returns how many were empty."""
        empty = 0
        for tag, text in segments:
            self._waiting[tag].append((self._size, text))
            empty += not text.strip()
        self._size += 1
        if self._size % BLOCK == 0:
            self._store_waiting()
        return empty

    def add_columns(self, columns: AlignedTexts) -> int:
        """Returns how many texts were empty, in units that were not."""
        if not columns:
            return 0
        units = self._size + np.arange(len(columns[0][1]))
        present = np.array([self._store(tag, units, texts) for tag, texts in columns])
        self._size += len(units)
        return int(np.count_nonzero(~present & present.any(0)))

    def finish(self) -> None:
        self._store_waiting()
        with self._file as file:
            file.flush()
            data = np.memmap(file, np.uint8, "r") if self._stored else np.empty(0, np.uint8)
        for tag, blocks in self._stored.items():
            units = np.concatenate([block.units for block in blocks])
            order = np.argsort(units, kind="stable")
            texts = Texts.joined(Texts.encoded(data, block.offsets) for block in blocks)[order]
            self._keep(*split_tag(tag), _Tagged(units[order], texts))
        self._stored.clear()

    def part(self, span: range) -> "Memory":
        """The finished memory of only these units."""
        part = Memory()
        part._origins = [(span.start, "")]
        for language, by_script in self._tagged.items():
            for script, (units, texts) in by_script.items():
                start, end = units.searchsorted([span.start, span.stop]).tolist()
                if end > start:
                    part._keep(language, script, _Tagged(units[start:end], texts[start:end]))
        part._file.close()
        return part

    def count_units(self, language: str) -> int:
        return len(np.unique(np.concatenate([tagged.units for tagged in self._tagged[language].values()])))

    def _keep(self, language: str, script: str, tagged: _Tagged) -> None:
        self._tagged.setdefault(language, {})[script] = tagged
        earlier = self.texts.get(language)
        self.texts[language] = tagged.texts if earlier is None else Texts.joined([earlier, tagged.texts])

    def pairs(self, source: str, target: str) -> Pairs:
        """The distinct pairs, in the order in which they were read: a unit's first source with each of its targets.

        A file's pairs in one script come before those in the next, so that neighbouring pairs share a script.
        """
        if source not in self.texts or target not in self.texts:
            return Pairs([], [])
        runs = [
            self._matched(*sides) for sides in product(self._tagged[source].values(), self._tagged[target].values())
        ]
        sizes = np.array([run[0] for run in runs])  # runs × files
        _, sources, targets = runs[0]
        if len(runs) > 1:
            order = np.argsort(np.concatenate([np.repeat(np.arange(len(row)), row) for row in sizes]), kind="stable")
            sources, targets = Texts.joined(run[1] for run in runs)[order], Texts.joined(run[2] for run in runs)[order]
        keys = sources.measure().hashes * np.uint64(3) + targets.measure().hashes
        kept = np.sort(np.unique(keys, return_index=True)[1])
        bounds = pairwise([0, *kept.searchsorted(sizes.T.cumsum()).tolist()])
        names = (name for _, name in self._origins for _ in runs)
        origins = [(start, name) for (start, end), name in zip(bounds, names, strict=True) if end > start]
        return Pairs(sources[kept], targets[kept], len(keys) - len(kept), origins)

    def sides(self) -> Iterator[FileSide]:
        starts = [unit for unit, _ in self._origins]
        for language, by_script in self._tagged.items():
            for script, (units, texts) in by_script.items():
                bounds = pairwise([*units.searchsorted(starts).tolist(), len(texts)])
                for (_, name), (start, end) in zip(self._origins, bounds, strict=True):
                    if end > start:
                        yield FileSide(name, language, texts[start:end], script)

    def _matched(self, source: _Tagged, target: _Tagged) -> tuple[NDArray[np.intp], Texts, Texts]:
        """How many pairs each file has with these two tags, and the sources and targets of all."""
        partners = source.units.searchsorted(target.units).clip(max=len(source.units) - 1)
        rows = np.flatnonzero(source.units[partners] == target.units)
        firsts = target.units[rows].searchsorted([unit for unit, _ in self._origins])
        return np.diff(firsts, append=len(rows)), source.texts[partners[rows]], target.texts[rows]

    def _store_waiting(self) -> None:
        for tag, waiting in self._waiting.items():
            self._store(tag, np.array([unit for unit, _ in waiting]), [text for _, text in waiting])
        self._waiting.clear()

    def _store(self, tag: str, units: NDArray[np.int64], texts: Sequence[str]) -> NDArray[np.bool_]:
        """Returns which texts were not empty."""
        encoded = list(map(str.encode, map(str.strip, texts), repeat("utf-8"), repeat("surrogatepass")))
        sizes = np.fromiter(map(len, encoded), np.int64, len(encoded))
        marks = np.flatnonzero(np.frombuffer(b"".join(encoded).translate(_IS_MARK), np.bool_))
        for row in set(sizes.cumsum().searchsorted(marks, "right").tolist()):
            encoded[row] = without_markup(texts[row]).strip().encode("utf-8", "surrogatepass")
            sizes[row] = len(encoded[row])
        present: NDArray[np.bool_] = sizes > 0
        if present.any():
            self._stored[tag].append(_TextBlock(units[present], np.r_[self._file.tell(), sizes[present]].cumsum()))
            self._file.write(b"".join(encoded))
        return present
