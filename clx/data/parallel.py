"""Translation pairs, gathered from the files that `data.parallel` names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

from clx.data.checks.languages import likely_language
from clx.data.memory import BLOCK, AlignedTexts, Memory
from clx.data.pair_files import NO_PAIRS, PairFiles, find_pair_files
from clx.data.pair_tables import named_language, parse_column_language, table_columns
from clx.errors import ClxError, abridged, require
from clx.io.archives import uncompressed
from clx.io.files import TABLES, Note, Source, ending, place
from clx.io.lines import Blocks, peek, read_blocks, read_lines
from clx.io.tables.cells import NoColumnError
from clx.io.tables.headers import TITLE_LINES
from clx.io.translations.bundles import Bundle, CatalogueFile, bundled, joined
from clx.io.translations.formats import BILINGUAL, CATALOGUE_FORMATS, UNIT_FORMATS, read_units
from clx.io.translations.keys import SAMPLED, may_have_keys, split_keys
from clx.io.translations.locales import is_locale
from clx.io.translations.units import Skipped, Unit
from clx.languages import parse_language, split_tag

_TAG = r"[a-z]{2,3}(?:[-_][a-z]{4})?"  # a language, and perhaps a script
_USUAL_KEYS = {"id", "no", "to", "os", "as", "is", "or"}  # of JSON, though they are language codes too
UNREADABLE = "skipped a file that cannot be read."
_MOST_NOTED = 5  # files that get a note each for one kind of thing


@dataclass
class PairSource:
    """What gives pairs by itself: a file, a set of line-aligned files, or a bundle."""

    name: str
    format: str
    files: list[Path]
    units: Iterable[Unit] = ()
    columns: Iterable[AlignedTexts] = ()
    skipped: Skipped = field(default_factory=Skipped)
    notes: list[str] = field(default_factory=list)
    empty: int = 0
    """How many of its translations were empty."""
    span: range = range(0)
    """Its units in the memory."""
    error: ClxError | OSError | None = None
    stops: bool = False
    """Whether the error stops a run. Otherwise the files are skipped."""
    foreign: bool = False
    """Whether the error shows only that this is some other kind of file."""

    @property
    def skip_notes(self) -> list[str]:
        skipped = +self.skipped
        if not self.span and len(skipped) == 1:
            return [f"all {skipped.total():,} entries of {self.name} are {min(skipped)}."]
        return [f"entries of {self.name} skipped: {_counted(skipped)}."] if skipped else []


def read_memory(places: Any, encoding: str, where: str = "data.parallel") -> Memory:
    files = find_pair_files(places, encoding, where)
    memory, sources = read_pairs(files)
    for source in sources:
        if source.stops and source.error:
            raise source.error
    note_skips(memory, sources, files, where)
    return memory


def note_skips(memory: Memory, sources: Sequence[PairSource], files: PairFiles, where: str) -> None:
    """Give the memory its notes. It is an error if nothing else is left."""
    notes = _notes(sources, files)
    reasons = "".join(f" {note[0].upper()}{note[1:]}" for note in notes[:3])
    require(memory.texts, f"{where}: there is no translation in {files.name}.{reasons}")
    memory.notes = [f"{where}: {note}" for note in notes]


def read_pairs(files: PairFiles, past_stops: bool = False) -> tuple[Memory, list[PairSource]]:
    """A bad file stops the run if it was named by itself, or if its folder, zip or glob has no good one."""
    memory, sources = Memory(), []
    for source in _sources(files):
        sources.append(source)
        if not source.error:
            _add(memory, source, files)
        source.stops = bool(source.error) and (not source.files or files.named.issuperset(source.files))
        if source.stops and not past_stops:
            break
    memory.finish()
    good = {path for source in sources if source.span for path in source.files}
    barren = {path for paths in files.places if good.isdisjoint(paths) for path in paths}
    for source in sources:
        if source.error and not barren.isdisjoint(source.files):
            source.stops |= not (source.foreign and files.in_apps.issuperset(source.files))
    return memory, sources


def _add(memory: Memory, source: PairSource, files: PairFiles) -> None:
    memory.begin(source.name, source.files)
    tags: set[str] = set()
    untagged = 0
    unasked = source.format == TABLES[".json"] and not files.named.issuperset(source.files)
    try:
        for unit in source.units:
            tagged = [(tag, text) for tag, text in unit if tag]
            untagged += len(unit) - len(tagged)
            source.empty += memory.add_unit(tagged)
        for columns in source.columns:
            tags.update(tag for tag, _ in columns)
            source.empty += memory.add_columns(columns)
        if unasked and not any(map(is_locale, tags - _USUAL_KEYS)):  # Most keys of three letters are codes too.
            raise NoColumnError(f"{source.name} needs two columns headed by language codes, such as en and de.")
    except (ClxError, OSError) as error:
        memory.discard()
        source.error, source.empty = error, 0
        source.foreign = isinstance(error, NoColumnError) or (unasked and files.in_apps.issuperset(source.files))
    else:
        source.span = memory.latest()
    if untagged:
        source.notes.append(f"segments of {source.name} skipped for having no valid language tag: {untagged:,}.")


def _sources(files: PairFiles) -> Iterator[PairSource]:
    for path, reason in files.others.items():
        if path in files.named:
            yield PairSource(str(path), "", [path], error=ClxError(f"{path} {reason}"))
    for path, error in files.broken.items():
        yield PairSource(str(path), CATALOGUE_FORMATS[ending(path)], [path], error=error)
    held: dict[Path, list[PairSource]] = defaultdict(list)  # each bundle's files whose sources may be keys
    for item in files.direct:
        if isinstance(item, Path) and ending(item) in UNIT_FORMATS:
            source = _unit_source(item, files)
            if isinstance(source.units, list):
                location = files.locations[item]
                held[location.bundle if location.accompanied else item.parent].append(source)
                continue
        else:
            paths = [item] if isinstance(item, Path) else []
            source = PairSource(str(item), TABLES[ending(paths[0])] if paths else "", paths)
            source.columns = _file_columns(item, files.encoding, source.notes.append)
        yield source
    keyed: list[CatalogueFile] = []
    for group in held.values():
        yield from _without_keys(group, files, keyed)
    bundles = bundled([*files.catalogues, *keyed])
    for bundle in bundles:
        if bundle.locales - {""} or files.named.intersection(bundle.files):
            yield _bundle_source(bundle, bundles)
        else:
            files.others |= dict.fromkeys(bundle.files, "has no translation.")
    for stem, sides in files.aligned.items():
        paths = [path for _, path in sides]
        yield PairSource(f"{stem}.*", "line-aligned files", paths, columns=_aligned_columns(sides, files.encoding))


def _unit_source(path: Path, files: PairFiles) -> PairSource:
    """Its units are a list if their sources may be keys, and otherwise a stream."""
    source, location = PairSource(str(path), UNIT_FORMATS[ending(path)], [path]), files.locations.get(path)
    source.units = units = read_units(path, location.tag if location else None, files.encoding, source.skipped)
    if ending(path) in BILINGUAL:
        try:
            first = list(islice(units, SAMPLED))
            source.units = [*first, *units] if may_have_keys(first) else chain(first, units)
        except (ClxError, OSError) as error:
            source.error = error
    return source


def _without_keys(group: list[PairSource], files: PairFiles, keyed: list[CatalogueFile]) -> Iterator[PairSource]:
    """What is left of each file once its translations of keys have been moved to `keyed`."""
    catalogues, rest = split_keys({source.files[0]: list(source.units) for source in group})
    for source in group:
        [path] = source.files
        source.units = rest[path]
        if own := [catalogue for catalogue in catalogues if catalogue.path == path]:
            keyed.append(CatalogueFile(f"{source.format} with keys", files.locations[path], own, source.skipped))
            source.skipped = Skipped()
        if source.units or not own:
            yield source


def _bundle_source(bundle: Bundle, bundles: list[Bundle]) -> PairSource:
    source = PairSource(bundle.name, bundle.format, bundle.files, skipped=bundle.skipped)
    source.units = joined(bundle, bundles, likely_language, source.notes.append)
    return source


def _notes(sources: Sequence[PairSource], files: PairFiles) -> list[str]:
    """An app may have thousands of files, so what many of them share is said once."""
    read = [source for source in sources if not source.error]
    bad = [f"{UNREADABLE} {s.error}" for s in sources if s.error and not s.foreign]
    skips = [note for source in read for note in source.skip_notes]
    if len(skips) > _MOST_NOTED:
        skips = [f"entries of {len(skips):,} files skipped: {_counted(sum((s.skipped for s in read), Skipped()))}."]
    reasons = files.others | {source.files[0]: NO_PAIRS for source in sources if source.foreign}
    others = [f"skipped {path}, which {reason.partition('. ')[0].rstrip('.')}." for path, reason in reasons.items()]
    if len(others) > _MOST_NOTED:
        others = [f"files skipped as holding no further pairs: {len(others):,} ({abridged([*map(str, reasons)], 3)})."]
    remarks = list(dict.fromkeys(note for source in read for note in source.notes))
    notes = [*_first(bad, "files that cannot be read"), *skips, *_first(remarks, "notes on files"), *others]
    if empty := sum(source.empty for source in read):
        notes.append(f"translations skipped as empty: {empty:,}.")
    return notes


def _first(notes: list[str], kind: str) -> list[str]:
    more = len(notes) - 2 * _MOST_NOTED
    return [*notes[:-more], f"more {kind}, which clx inspect shows: {more:,}."] if more > 0 else notes


def _counted(skipped: Skipped) -> str:
    return ", ".join(f"{number:,} {why}" for why, number in skipped.items())


def _aligned_columns(sides: Sequence[tuple[str, Path]], encoding: str) -> Iterator[AlignedTexts]:
    """Only blank lines at a file's end may make a difference in length."""
    files, read = [read_lines(path, encoding) for _, path in sides], 0
    while any(texts := [list(islice(lines, BLOCK)) for lines in files]):
        shortest = min(range(len(texts)), key=lambda side: len(texts[side]))
        length = len(texts[shortest])
        for (_, path), block, lines in zip(sides, texts, files, strict=True):
            if length < BLOCK:
                rest = [bool(line.strip()) for line in chain(block[length:], lines)]
                require(
                    not any(rest),
                    f"{path} has {read + length + len(rest):,} lines, but {sides[shortest][1]} has {read + length:,}. "
                    "Line-aligned files must match.",
                )
        yield [(language, block[:length]) for (language, _), block in zip(sides, texts, strict=True)]
        read += length


def _file_columns(path: Source, encoding: str, note: Note) -> Iterator[AlignedTexts]:
    if isinstance(path, Path) and (named := named_languages(path)):
        first, blocks = peek(read_blocks(path, encoding))
        rows = (line.replace('"', "").split("\t") for line in first[:TITLE_LINES])
        headers = ({split_tag(parse_column_language(cell) or "")[0] for cell in row} for row in rows)
        languages = set(map(parse_language, named))
        if any("\t" in line for line in first) and not any(header >= languages for header in headers):
            yield from _two_columns(path, blocks, named)
            return
    yield from table_columns(path, encoding, note)


def named_languages(path: Path) -> tuple[str, str] | None:
    """The languages in a name such as `en-de.tsv`, `news.en-de.tsv` or `en-hi_Latn.tsv`."""
    match = re.search(rf"(?i)(?:^|[._-])({_TAG})[-_]({_TAG})\.(?:tsv|tab)$", uncompressed(path).name)
    first, second = map(_whole_tag, match.groups()) if match else (None, None)
    return (first, second) if first and second else None


def _whole_tag(name: str) -> str | None:
    """None for `de-test`, whose second part is no script."""
    tag = named_language(name)
    return tag if tag and (name.isalpha() or split_tag(tag)[1]) else None


def _two_columns(path: Path, blocks: Blocks, languages: tuple[str, str]) -> Iterator[AlignedTexts]:
    """A TSV file with no header, in which a quote is an ordinary character."""
    number = 0
    for lines in blocks:
        left, right = [], []
        for line in lines:
            number += 1
            first, _, second = line.partition("\t")
            if "\t" in second.rstrip():
                raise ClxError(f"{place(path, number)}: {line.count(chr(9)) + 1} fields, where two are expected.")
            left.append(first)
            right.append(second)
        yield [(languages[0], left), (languages[1], right)]
