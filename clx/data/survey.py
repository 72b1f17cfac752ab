"""The summaries that `clx inspect` shows. Files are read, joined and checked by the functions that training calls."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import repeat
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clx.data.checks.conflicts import describe_label_conflicts
from clx.data.checks.languages import check_sides
from clx.data.checks.overlap import fingerprints
from clx.data.columns import ColumnNames
from clx.data.corpora import Item
from clx.data.corpus import Documents, Pairing, TooFewPairsError, pair_documents, pair_up
from clx.data.documents import SUFFIXES, read_documents, text_layout
from clx.data.labelled import Labelled, class_folders, folder_items, labelled_from
from clx.data.labels import MultilabelCell
from clx.data.memory import Memory
from clx.data.own_words import learn_boilerplate, with_own_words
from clx.data.pair_files import NO_PAIRS, PairFiles, find_pair_files
from clx.data.parallel import PairSource, named_languages, note_skips, read_pairs
from clx.data.segment_preview import (
    MAX_SAMPLE_SIZE,
    SegmentPreview,
    StridedSample,
    count_segments,
    preview_segments,
    split_sample,
)
from clx.errors import ClxError, abridged, require
from clx.io.archives import on_disk, uncompressed
from clx.io.deleted_mail import exclude_deleted_files
from clx.io.files import TABLES, ending, find_files
from clx.io.lines import peek, read_blocks
from clx.io.mail import IN_OUTLOOKS_FORMAT, MAIL, OUTLOOK, mail_format
from clx.io.tables.cells import NoColumnError
from clx.io.translations.formats import UNIT_FORMATS
from clx.messages.boilerplate import BoilerplateSettings

_TOGETHER = "these files together"
_WHERE = "clx inspect"
_EXAMPLES = 3
_KEPT = 200  # characters of each text that has no label
_ENGLISH_WEIGHT = 1.5
_MOST_UNREAD = 10  # files that are shown one by one
_MAX_LISTED_CONFLICTS = 100


class ExampleRow(NamedTuple):
    heading: str
    """A document's labels, or the language of one side of a pair."""
    text: str
    segments: Sequence[SegmentPreview] = ()
    """Empty unless the text has several."""


@dataclass
class Survey:
    name: str
    format: str = ""
    content: str = ""
    """Such as "160 labelled documents"."""
    columns: list[str] = field(default_factory=list)
    languages: dict[str, int] = field(default_factory=dict)
    """Each language's count of documents, or of distinct pairs with the commonest language."""
    classes: dict[str, int] = field(default_factory=dict)
    examples: list[ExampleRow] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problem: ClxError | OSError | None = None
    """What would stop a run."""
    items: list[Item] = field(default_factory=list)
    """Its rows, if they are labelled."""


def survey(
    places: Sequence[str], columns: ColumnNames, encoding: str, blank_labels: str | None, language: str | None = None
) -> Iterator[Survey]:
    """A survey of each file or set of files that is read as one, and last, one of a run on them all.

    Those that have documents stand for `data.train`, if they are labelled, and the others for `data.parallel`.
    """
    whole, rest = [], []  # the folders of classes and the mail; the places that have anything else
    for place in places:
        members = class_folders(place, _WHERE, columns)
        if members and not _has_pairs(find_pair_files(place, encoding, _WHERE)):
            summary = Survey(place, "a folder for each class")
            items = folder_items(members, columns, encoding, summary.notes.append)
            whole.append(_filled(summary, partial(_documents, items, None)))
        else:
            rest.append(place)
    order = {path: number for number, path in enumerate(find_files(rest, _WHERE))}
    for path in order:
        require(on_disk(path).is_file(), f"{path} is a pipe or a device, which cannot be read twice.")
    files = find_pair_files(rest, encoding, _WHERE)
    for place, paths in zip(rest, files.places, strict=False):
        if mail := [path for path in paths if path in files.others and path not in files.in_apps and mail_format(path)]:
            kind = str(mail_format(mail[0])) if len(mail) == 1 else f"{len(mail):,} files of mail"
            whole.append(_filled(Survey(place, kind), partial(_mail, mail, columns, encoding, blank_labels)))
            for path in mail:
                del files.others[path]
    by_file, doubtful = _take_documents(files, columns, blank_labels)
    memory, sources = read_pairs(files, past_stops=True)
    surveys = [*by_file.items(), *_pair_surveys(memory, sources, files, by_file, doubtful)]
    shown = whole + [found for _, found in sorted(surveys, key=lambda item: order[item[0]])]
    yield from shown

    def run(found: Survey) -> None:
        if sources or not any(file.content for file in shown):
            note_skips(memory, sources, files, "data.parallel")
        if labelled := [file for file in shown if file.items]:
            _run(labelled, memory, blank_labels, language, found)
        elif sources:
            _run_without_documents(memory, language, found)

    if not any(found.problem for found in shown):
        together = _filled(Survey(_TOGETHER), run)
        yield from [together] if together.problem or together.content or together.notes else []


def _has_pairs(files: PairFiles) -> bool:
    """A Maildir's names end in a host's name, which may look like a language code."""
    sides = [path for group in files.aligned.values() for _, path in group]
    units = [path for path in files.direct if isinstance(path, Path) and ending(path) in UNIT_FORMATS]
    return bool(files.catalogues or files.broken or units or not all(map(mail_format, sides)))


def _take_documents(
    files: PairFiles, columns: ColumnNames, blank_labels: str | None
) -> tuple[dict[Path, Survey], dict[Path, Survey]]:
    """Survey the files that hold documents, and remove them from `files`. Also give those that failed but remain."""
    taken, doubtful = {}, {}
    tables = [path for path in files.direct if isinstance(path, Path) and ending(path) in TABLES]
    texts = [path for path in files.others if ending(path) in SUFFIXES or (path in files.named and not ending(path))]
    for path in (*tables, *texts):
        if path in files.in_apps and ending(path) == ".json":  # An app's own data may have a `text` and a `label`.
            continue
        summary = Survey(str(path), TABLES.get(ending(path), "") + _packing(path))
        found = _filled(summary, partial(_file, path, columns, files.encoding, blank_labels))
        may_be_pairs = isinstance(found.problem, NoColumnError) or named_languages(path) or path not in files.named
        if found.problem and may_be_pairs and ending(path) in TABLES:
            doubtful[path] = found
        elif found.items or ending(path) in TABLES or path not in files.in_apps:
            taken[path] = found
    files.direct = [path for path in files.direct if path not in taken]
    files.others = {path: reason for path, reason in files.others.items() if path not in taken}
    return taken, doubtful


def _pair_surveys(
    memory: Memory,
    sources: Iterable[PairSource],
    files: PairFiles,
    documents: dict[Path, Survey],
    doubtful: dict[Path, Survey],
) -> Iterator[tuple[Path, Survey]]:
    """Each with its first file. A table that is neither documents nor pairs would stop a folder of documents."""
    labelled = {path for path, found in documents.items() if found.items}
    among_documents = {path for place in files.places if not labelled.isdisjoint(place) for path in place}
    unread = [path for path in files.others if path not in files.named]
    for source in sources:
        path = source.files[0]
        found = Survey(source.name, source.format + _packing(path))
        if not source.error:
            _pairs(memory.part(source.span), source, found)
        elif isinstance(source.error, NoColumnError) and path in doubtful and path not in files.in_apps:
            found = doubtful[path]
            if isinstance(found.problem, NoColumnError):
                found.problem = ClxError(
                    f"{found.problem} For pairs, two columns must be headed by language codes or names."
                )
                if not (source.stops or path in among_documents):
                    found.notes, found.problem = [f"it is skipped. {found.problem}"], None
        elif source.stops:
            found.problem = source.error
            if files.others.get(path) == NO_PAIRS:
                either = f"{NO_PAIRS} Documents are read from {', '.join([*SUFFIXES, *MAIL])}."
                found.problem = ClxError(f"{path} {IN_OUTLOOKS_FORMAT if ending(path) in OUTLOOK else either}")
        elif source.foreign:
            unread.append(path)
            continue
        else:
            found.notes.append(f"it is skipped, as it cannot be read. {source.error}")
        yield path, found
    if len(unread) > _MOST_UNREAD:
        yield unread[0], Survey(f"{len(unread):,} other files", "not read", notes=[abridged([*map(str, unread)], 3)])
    else:
        for path in unread:
            reason = IN_OUTLOOKS_FORMAT if ending(path) in OUTLOOK else files.others.get(path, NO_PAIRS)
            yield path, Survey(str(path), "not read", notes=[f"it {reason}"] * (reason != NO_PAIRS))


def _packing(path: Path) -> str:
    return " in a zip" * (on_disk(path) != path) + ", compressed" * (uncompressed(path) != path)


def _filled(found: Survey, fill: Callable[[Survey], None]) -> Survey:
    try:
        fill(found)
    except (ClxError, OSError) as error:
        found.problem = error
    return found


def _items(paths: list[Path], columns: ColumnNames, encoding: str, found: Survey) -> Iterator[Item]:
    names: dict[str, None] = {}
    for path in paths:
        records = range(1, 1)
        for texts, cells, languages, rows in read_documents(path, columns, encoding, found.notes.append):
            names.update(dict.fromkeys(rows.names))
            records = range(records.stop, records.stop + len(texts))
            yield from map(Item, texts, cells, languages, repeat(path), rows.numbers, records)
    found.columns = list(names)


def _mail(paths: list[Path], columns: ColumnNames, encoding: str, blank_labels: str | None, found: Survey) -> None:
    paths = exclude_deleted_files(paths, lambda what: found.notes.append(f"skipped {what}"))
    _documents(_items(paths, columns, encoding, found), blank_labels, found)
    if len(columns.label) == 1:
        require(found.classes, f"No message of {found.name} has a {columns.label[0][0]!r} header.")


def _file(path: Path, columns: ColumnNames, encoding: str, blank_labels: str | None, found: Survey) -> None:
    if ending(path) not in TABLES:
        found.format = text_layout(peek(read_blocks(path, encoding))[0], columns) + found.format
    _documents(_items([path], columns, encoding, found), blank_labels, found)


def _documents(items: Iterable[Item], blank_labels: str | None, found: Survey) -> None:
    """Labelled texts are held whole, as in training."""
    rows, sample = [], StridedSample()
    for item in items:
        if text := item.text.strip():
            sample.add_text(text)
        # An empty list may mean that no class applies.
        is_labelled = item.label or isinstance(item.label, list | MultilabelCell)
        rows.append(item if is_labelled else item._replace(text=_opening(text)))
    kept = [item for item in rows if item.text.strip()]
    texts, stated, labels = [item.text for item in kept], [item.language for item in kept], [[""]] * len(kept)
    documents = labelled_from(rows, [], blank_labels, found.name) if any(item.label for item in kept) else None
    if documents:
        texts, stated, labels, found.items = documents.texts, documents.languages, documents.labels, rows
        found.classes = dict(Counter(label for row in labels for label in row).most_common())
        found.notes += [note.removeprefix(f"{found.name}: ") for note in documents.notes]
        found.notes += describe_label_conflicts(documents, _MAX_LISTED_CONFLICTS)
    elif len(kept) < len(rows):
        found.notes.append(f"rows with no text, which get no label: {len(rows) - len(kept):,}.")
    kind = "unlabelled" if not documents else "multi-label" if documents.multilabel else "labelled"
    found.content = f"{len(texts):,} {kind} documents"
    found.languages = dict(Counter(filter(None, stated)).most_common())
    if documents:
        sampled_rows = sorted({*range(0, len(texts), len(texts) // MAX_SAMPLE_SIZE + 1), *_spread(len(texts))})
        _add_examples(found, {row: texts[row] for row in sampled_rows}, labels, len(texts))
    else:
        _add_examples(found, sample.get_texts(), None, len(texts))
    if repeat_count := _count_repeats(texts, labels):
        found.notes.append(f"texts that repeat an earlier one: {repeat_count:,}.")


def _add_examples(summary: Survey, sample: dict[int, str], labels: list[list[str]] | None, row_count: int) -> None:
    """Add examples from `sample`, which has texts by row index, and a note on the texts with several segments."""
    if not sample:
        return
    rows, texts = list(sample), list(sample.values())
    segments = split_sample(texts, labels and [labels[row] for row in rows])
    segmented_indices = [index for index, count in enumerate(count_segments(segments)) if count > 1]
    example_indices = {int(np.searchsorted(rows, row)) for row in _spread(row_count)}
    if example_indices.isdisjoint(segmented_indices):
        example_indices.update(segmented_indices[:1])
    for index in sorted(example_indices):
        heading = ", ".join(labels[rows[index]]) if labels else ""
        previews = preview_segments(segments, index) if index in segmented_indices else []
        summary.examples.append(ExampleRow(heading, texts[index][:_KEPT], previews))
    if segmented_indices:
        sample_size = f" of a sample of {len(rows):,}" if len(rows) < row_count else ""
        summary.notes.append(
            f"texts with several segments: {len(segmented_indices):,}{sample_size}. The weights above come from "
            "structure and content alone. A trained model weighs segments by its own evidence."
        )


def _count_repeats(texts: list[str], labels: list[list[str]]) -> int:
    """Return the number of rows that have both the text and the labels of an earlier row."""
    if len(set(map(str.strip, texts))) == len(texts):  # This is several times faster, and usually true.
        return 0
    return len(texts) - len(set(zip(map(str.strip, texts), map(frozenset, labels), strict=True)))


def _pairs(memory: Memory, source: PairSource, found: Survey) -> None:
    found.notes = (
        source.skip_notes + source.notes + [f"translations skipped as empty: {source.empty:,}."] * bool(source.empty)
    )
    if len(memory.texts) < 2:
        found.content = "no pairs"
        found.notes += [f"it has only {code}, so no pair across languages." for code in memory.texts]
        return
    language = _commonest(memory)
    by_target = {code: memory.pairs(language, code) for code in sorted(memory.texts) if code != language}
    found.languages = {code: len(pairs.source) for code, pairs in by_target.items()}
    distinct, repeated = sum(found.languages.values()), sum(pairs.repeated for pairs in by_target.values())
    found.content = f"{distinct + repeated:,} pairs with {language}, {distinct:,} distinct"
    largest = max(by_target, key=found.languages.__getitem__)
    sources, targets = by_target[largest][:2]
    for row in _spread(len(sources)):
        found.examples += [ExampleRow(language, sources[row][:_KEPT]), ExampleRow(largest, targets[row][:_KEPT])]


def _commonest(memory: Memory) -> str:
    """The language that is in most units, or English if it is in nearly as many."""
    return max(memory.texts, key=lambda code: memory.count_units(code) * (_ENGLISH_WEIGHT if code == "en" else 1))


def _run(labelled: list[Survey], memory: Memory, blank_labels: str | None, language: str | None, found: Survey) -> None:
    """Labelled files may be meant for testing, so they stop a run only if the first of them alone does too."""
    try:
        _run_on(labelled, memory, blank_labels, language, found)
    except ClxError as error:
        if len(labelled) == 1:
            raise
        try:
            _run_on(labelled[:1], memory, blank_labels, language, found)
        except ClxError:
            raise error from None
        found.notes.append(f"a run can learn from {labelled[0].name}, but not from all the labelled files. {error}")


def _run_on(files: list[Survey], memory: Memory, blank_labels: str | None, language: str | None, found: Survey) -> None:
    where = abridged([file.name for file in files], 3)
    labelled = labelled_from([item for file in files for item in file.items], [], blank_labels, where)
    classes = labelled.classes(where)
    notes = describe_label_conflicts(labelled, _MAX_LISTED_CONFLICTS) if len(files) > 1 else []
    if memory.texts:
        labelled = with_own_words(labelled, learn_boilerplate(labelled, Labelled(), BoilerplateSettings()), where, [])
        documents, pairs = pair_documents(labelled, classes, memory, Pairing(language), notes, threads=1)
        found.content = f"a run can start, with labels in {', '.join(documents)}"
        counts = {code: sum(len(own.source) for own in by_source.values()) for code, by_source in pairs.items()}
        found.languages = {code: count for code, count in counts.items() if count}
    found.notes = notes


def _run_without_documents(memory: Memory, language: str | None, found: Survey) -> None:
    """This is only a part of a run, which may have more pairs too. So too few are noted, and are no problem."""
    check_sides(memory.sides())
    try:
        pair_up({language or _commonest(memory): Documents([], np.empty(0, np.int64))}, memory, Pairing(), found.notes)
    except TooFewPairsError as error:
        if len(memory.texts) == 1:
            raise
        found.notes.append(f"a run with no other pairs would stop: {error}")


def _opening(text: str) -> str:
    """Keep only a text's start, with a fingerprint to tell it from others that start alike."""
    return text and f"{text[:_KEPT]}\0{fingerprints([text])[0]}"


def _spread(count: int) -> list[int]:
    """The first row, the last, and some between."""
    return sorted({(count - 1) * number // (_EXAMPLES - 1) for number in range(_EXAMPLES)}) if count else []
