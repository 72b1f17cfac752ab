"""Labelled documents, gathered from the files that one setting names."""

import os
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from clx.data.columns import ColumnNames
from clx.data.corpora import CorpusReader, Item
from clx.data.documents import find_documents, read_documents
from clx.data.exports.annotations import REJECTED, Annotation, verdict
from clx.data.labels import Chosen, HashedCell, LeftOut, hashed_labels, is_multilabel, label_key, split_cells
from clx.data.settings import DataSettings
from clx.errors import require
from clx.io.archives import is_zip
from clx.io.deleted_mail import exclude_deleted_files
from clx.io.files import TABLES, Note, Source, display_name, ending, find_files, listed
from clx.io.lines import read_lines
from clx.io.mail import OUTLOOK, mail_format, maildir
from clx.io.tables.frames import Frame
from clx.languages import language_code
from clx.paths import user_path

MOST_CLASSES = 5000
_FEW_CLASSES = 15  # Up to this many are never taken for ids, even with one document each.
_FEW_BLANKS, _FEW_BLANKS_SHARE = 2, 0.1  # rows, or share of a file, that cost little even if they only lack labels


@dataclass
class Labelled:
    texts: list[str] = field(default_factory=list)
    labels: list[list[str]] = field(default_factory=list)
    """Each text's labels: exactly one, unless `multilabel`."""
    multilabel: bool = False
    languages: list[str | None] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)
    ignored: set[str] = field(default_factory=set)
    """The keys of the labels in `data.ignore_labels` that some row had."""
    notes: list[str] = field(default_factory=list)
    """What was skipped or merged, in sentences for the user."""
    origins: list[tuple[Source, int | None, int | None]] = field(default_factory=list)
    """Each labelled text's `file`, `line` and `record`, as `Item` defines them."""

    def classes(self, where: str) -> list[str]:
        """The sorted classes. It is an error if a model cannot be trained on them."""
        classes, count = sorted(set(chain.from_iterable(self.labels))), len(self.labels)
        require(classes, f"No document of {where} has a label.")
        require(len(classes) > 1, f"{where} has only one class, {classes[0]!r}. A classifier needs two or more.")
        require(
            len(classes) <= min(MOST_CLASSES, max(_FEW_CLASSES, 0.9 * sum(map(len, self.labels)))),
            f"{where} has {len(classes):,} classes for {count:,} documents. Is the label column an id? "
            f"Name the right one with data.label=. The limit is {MOST_CLASSES:,} classes.",
        )
        return classes

    def distinct(self) -> "Labelled":
        """Each text of unlabelled documents once."""
        languages = dict(zip(self.texts, self.languages, strict=True))
        return replace(self, texts=list(languages), languages=list(languages.values()))

    def grouped(self, languages: Sequence[str]) -> dict[str, list[str]]:
        """The texts in each of these languages. Those in any other are left out."""
        groups: dict[str, list[str]] = {code: [] for code in languages}
        for text, code in zip(self.texts, self.languages, strict=True):
            groups.get(code or "", []).append(text)
        return groups

    def lacking(self, languages: Collection[str], where: str) -> Counter[str]:
        """Count the documents in each language outside `languages`. It is an error if that is all of them."""
        lacking = Counter(language for language in self.languages if language and language not in languages)
        require(
            lacking.total() < len(self.texts),
            f"{where} is in {', '.join(lacking)}, but the model's languages are {', '.join(languages)}. "
            "A language needs pairs, or training with encoder=labse.",
        )
        return lacking

    def check_kind(self, multilabel: bool, where: str) -> None:
        """Refuse documents that a model of this kind cannot be right about."""
        require(
            multilabel or all(len(labels) == 1 for labels in self.labels),
            f"{where} has documents with several labels or none, but the model gives each document one.",
        )


def read_labelled(
    places: Any, where: str, settings: DataSettings, columns: ColumnNames, language: str | None = None
) -> Labelled:
    """Read `places`, which may be a mapping from language to places. `language` is for rows that name none."""
    notes: list[str] = []
    items = _gather(places, where, settings, columns, language, notes)
    documents = labelled_from(items, settings.ignore_labels, settings.blank_labels, where)
    reasons = "".join(f" {note}" for note in documents.notes)
    require(documents.texts, f"{where}: no row of {places} has both a text and a label.{reasons}")
    documents.notes[:0] = notes
    return documents


def labelled_from(
    items: Sequence[Item], ignore_labels: Sequence[str], blank_labels: str | None, where: str
) -> Labelled:
    documents, kinds = Labelled(files=_files(items)), {type(item.label) for item in items}
    if HashedCell in kinds:
        items = _without_hashes(items, where, documents.notes)
    if Annotation in kinds or LeftOut in kinds:
        items = _settled(items, where, documents.notes)
    multilabel = documents.multilabel = kinds != {str} and any(is_multilabel(item.label) for item in items)
    if multilabel and blank_labels is None:
        _refuse_many_blanks(items, where)
    _add_items(documents, items, set(map(label_key, ignore_labels)), not multilabel or blank_labels == "skip", where)
    _merge_spellings(documents, where)
    return documents


def read_unlabelled(places: Any, where: str, settings: DataSettings) -> Labelled:
    """Each distinct text once, with no labels."""
    notes: list[str] = []
    items = _gather(places, where, settings, replace(settings.columns(), label=[]), None, notes)
    distinct = {item.text: item.language for item in items if item.text.strip()}
    require(distinct, f"{where}: no row of {places} has a text.")
    if skipped := len(items) - len(distinct):
        notes.append(f"{where}: rows skipped as empty or repeated: {skipped:,}.")
    return Labelled(list(distinct), languages=list(distinct.values()), files=_files(items), notes=notes)


def _gather(
    places: Any, where: str, settings: DataSettings, columns: ColumnNames, language: str | None, notes: list[str]
) -> list[Item]:
    items: list[Item] = []
    for tag, group in places.items() if isinstance(places, dict) else [(language, places)]:
        default = None if tag is None else language_code(tag, where)
        found = _items(group, where, settings, columns, lambda what: notes.append(f"{where}: {what}"))
        items += [item._replace(language=item.language or default) for item in found] if default else found
    return items


def _items(places: Any, where: str, settings: DataSettings, columns: ColumnNames, note: Note) -> Iterator[Item]:
    reader: CorpusReader | None = settings.reader
    files, frames = [], []
    for place in listed(places):
        if isinstance(place, Frame):
            frames.append(place)
        elif reader is not None and isinstance(place, str) and place in reader.splits:
            yield from reader.read(place)
        elif members := class_folders(place, where, columns):
            yield from folder_items(members, columns, settings.encoding, note)
        else:
            files.append(place)
    sources: list[Source] = [*find_documents(files, where, lambda what: note(f"skipped {what}")), *frames]
    for source in sources:
        yield from _file_items(source, columns, settings.encoding, note)


def _file_items(source: Source, columns: ColumnNames, encoding: str, note: Note) -> Iterator[Item]:
    records = range(1, 1)
    for texts, cells, languages, rows in read_documents(source, columns, encoding, note):
        records = range(records.stop, records.stop + len(texts))
        yield from map(Item, texts, cells, languages, repeat(source), rows.numbers, records)


def class_folders(place: Any, where: str, columns: ColumnNames) -> list[tuple[Path, str | None]]:
    """Each file with the name of its subfolder, if `place` is a folder or a zip that has subfolders and no table.

    The subfolders of mail are no classes if they are a Maildir's own, or if the user names a header for the label.
    """
    folder = user_path(place)
    paths = list(find_files(place, where)) if folder.is_dir() or is_zip(folder) else []
    if paths and is_zip(folder):  # People zip the folder, not what is in it.
        folder = Path(os.path.commonpath([path.parent for path in paths]))
    labels = [path.relative_to(folder).parts[0] if path.parent != folder else None for path in paths]
    if not any(labels) or any(ending(path) in TABLES for path in paths):
        return []
    if folder in map(maildir, paths) or (len(columns.label) == 1 and any(map(mail_format, paths))):
        return []
    return list(zip(paths, labels, strict=True))


def folder_items(
    members: list[tuple[Path, str | None]], columns: ColumnNames, encoding: str, note: Note
) -> Iterator[Item]:
    """A file is one text, unless it is a mailbox."""
    maildirs = {maildir(path) for path, _ in members}
    labels = dict(members)
    for path in exclude_deleted_files(labels, lambda what: note(f"skipped {what}")):
        label = labels[path]
        mail = mail_format(path) or ending(path) in OUTLOOK  # which is refused
        if label is None and (columns.label or not mail):
            note(f"skipped {path}, which is in no class's folder.")
        elif mail:
            messages = _file_items(path, replace(columns, label=[]), encoding, note)
            yield from (message._replace(label=label or "") for message in messages)
        elif path.parent in maildirs:  # A mail server keeps its indexes here.
            note(f"skipped {path}, which is in a Maildir but is not mail.")
        else:
            yield Item("\n".join(read_lines(path, encoding)), label or "", None, path)


def _files(items: Sequence[Item]) -> list[Path]:
    return [file for file in dict.fromkeys(item.file for item in items) if isinstance(file, Path)]


def _without_hashes(items: Sequence[Item], where: str, notes: list[str]) -> Sequence[Item]:
    split = hashed_labels(item.label for item in items)
    if not split:
        return items
    notes.append(f"{where}: read {min(split)!r}, and any like it, as labels separated by '#'.")
    return [
        item._replace(label=Chosen(split[cell]))
        if isinstance(cell := item.label, HashedCell) and cell in split
        else item
        for item in items
    ]


def _settled(items: Sequence[Item], where: str, notes: list[str]) -> list[Item]:
    """The annotations of each task become one document, and the rows that do not count are left out."""
    tasks: dict[Hashable, list[Annotation]] = defaultdict(list)
    for text, cell, _, file, *_ in items:
        if isinstance(cell, Annotation):
            tasks[file, cell.task, text].append(cell)  # Exports that were joined may use an id twice.
    kept, skipped, merged = [], Counter[str](), 0
    for item in items:
        cell, count = item.label, 1
        if isinstance(cell, Annotation) and cell.rejected:
            cell = REJECTED
        elif isinstance(cell, Annotation):
            if not (annotations := tasks.pop((item.file, cell.task, item.text), None)):
                continue
            cell, count = verdict(annotations), sum(not annotation.rejected for annotation in annotations)
        if isinstance(cell, LeftOut):
            skipped[cell.reason] += count
        else:
            kept.append(item._replace(label=cell))
            merged += count - 1
    _note_skipped(skipped, where, notes)
    if merged:
        notes.append(f"{where}: rows merged with another annotation of the same text: {merged:,}.")
    return kept


def _note_skipped(skipped: Counter[str], where: str, notes: list[str]) -> None:
    notes += [f"{where}: rows skipped {reason}: {count:,}." for reason, count in skipped.items() if count]


def _is_blank(cell: str | list[str]) -> bool:
    """An empty list is not blank: it says that no class applies."""
    return isinstance(cell, str) and not cell.strip()


def _refuse_many_blanks(items: Sequence[Item], where: str) -> None:
    """Each file is judged by itself, so that a half-labelled one is not lost among large ones."""
    rows = Counter(item.file for item in items if item.text.strip())
    for file, blank in Counter(item.file for item in items if item.text.strip() and _is_blank(item.label)).items():
        require(
            blank <= max(_FEW_BLANKS, _FEW_BLANKS_SHARE * rows[file]),
            f"{where}: {blank:,} of the {rows[file]:,} rows of {display_name(file)} have their labels blank. "
            "If they are not labelled yet, set data.blank_labels=skip. If no class applies to them, "
            "set data.blank_labels=no_class, or write [] in those cells.",
        )


def _add_items(documents: Labelled, items: Sequence[Item], ignored: set[str], skip_blanks: bool, where: str) -> None:
    lists = split_cells([item.label for item in items], where, documents.notes)
    skipped: Counter[str] = Counter()
    for (text, cell, language, file, line, record), labels in zip(items, lists, strict=True):
        kept = [label for label in labels if label_key(label) not in ignored]
        documents.ignored |= ignored.intersection(map(label_key, labels))
        if not text.strip():
            skipped["with no text"] += bool(labels)
        elif not (kept or documents.multilabel) or (skip_blanks and _is_blank(cell)):
            skipped[f"labelled {labels[0]!r}" if labels else "with no label"] += 1
        else:
            documents.texts.append(text)
            documents.labels.append(kept)
            documents.languages.append(language)
            documents.origins.append((file, line, record))
    _note_skipped(skipped, where, documents.notes)
    if documents.multilabel and (blank := documents.labels.count([])):
        documents.notes.append(f"{where}: rows with no label, read as having none of the classes: {blank:,}.")


def _merge_spellings(documents: Labelled, where: str) -> None:
    commonest: dict[str, str] = {}
    merged = {}
    for label, _ in Counter(chain.from_iterable(documents.labels)).most_common():
        merged[label] = commonest.setdefault(label_key(label), label)
        if merged[label] != label:
            documents.notes.append(f"{where}: read the label {label!r} as {merged[label]!r}.")
    documents.labels = [list(dict.fromkeys(map(merged.__getitem__, labels))) for labels in documents.labels]
