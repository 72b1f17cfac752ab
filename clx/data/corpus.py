"""Reading and checking all of a run's data, and choosing the model's languages."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clx.data.checks.alignment import check_alignment
from clx.data.checks.conflicts import describe_label_conflicts
from clx.data.checks.languages import check_language, check_sides, find_language, find_strays, guess_language
from clx.data.checks.overlap import fingerprints
from clx.data.labelled import Labelled, read_labelled, read_unlabelled
from clx.data.labels import label_key
from clx.data.memory import Memory, Pairs
from clx.data.own_words import learn_boilerplate, with_own_words
from clx.data.parallel import UNREADABLE, read_memory
from clx.data.settings import DataSettings
from clx.errors import ClxError, abridged, require
from clx.io.archives import on_disk
from clx.messages.boilerplate import Boilerplate, BoilerplateSettings
from clx.messages.reading import extract_own_words
from clx.model.classifier import Model
from clx.model.detection.detector import Detector
from clx.text.texts import Texts

FEWEST_PAIRS = 20
_FEW_DOCUMENTS = 5
_SAMPLED = 4000  # texts of each side of the pairs, to find the documents' language by
_MOST_CHECKSUMS = 1000
_MAX_LISTED_CONFLICTS = 5


class Documents(NamedTuple):
    texts: list[str]
    labels: NDArray[Any]
    """A class's number for each text. In multi-label data, a row of booleans with one for each class."""

    @classmethod
    def joined(cls, parts: Sequence["Documents"]) -> "Documents":
        return cls([text for part in parts for text in part.texts], np.concatenate([part.labels for part in parts]))


def indicator(labels: NDArray[Any], classes: int) -> NDArray[np.bool_]:
    """Labels of either kind as a matrix of texts × classes."""
    rows: NDArray[np.bool_] = labels if labels.ndim == 2 else labels[:, None] == np.arange(classes)
    return rows


def are_few(documents: Documents, beside: Iterable[Documents]) -> bool:
    """Whether a language has too few labels to be a source: at most a third of another's, and no new class."""
    return are_fewer(documents, (other for other in beside if 3 * len(documents.texts) <= len(other.texts)))


def are_fewer(documents: Documents, beside: Iterable[Documents]) -> bool:
    """Whether another language has more labels, and all the classes."""
    learnable = _present(documents, _FEW_DOCUMENTS)  # A mistyped label is no class.
    return any(len(documents.texts) < len(other.texts) and learnable <= _present(other, 1) for other in beside)


def _present(documents: Documents, fewest: int) -> set[int]:
    labels = documents.labels
    return set(np.flatnonzero((np.bincount(labels) if labels.ndim == 1 else labels.sum(0)) >= fewest).tolist())


@dataclass(frozen=True)
class Corpus:
    classes: list[str]
    multilabel: bool
    documents: dict[str, Documents]
    """The labelled documents of each language that has some."""
    pairs: dict[str, dict[str, Pairs]]
    """For each language of the model, its pairs with each labelled language that it learns from."""
    unlabelled: Labelled
    """The documents to adapt to, which have no labels."""
    checks: dict[str, Labelled]
    """The documents of `dev` and `test`, where given."""
    files: list[Path]
    notes: list[str]
    boilerplate: Boilerplate | None = None
    """`documents`, `pairs` and `unlabelled` are their writers' own words, without this. `checks` are as they came."""
    inbox: dict[str, list[str]] = field(default_factory=dict)
    """With an encoder, the unlabelled documents of each language."""
    columns: dict[str, Any] = field(default_factory=dict)
    """The columns of the labelled documents, as the model records them."""
    out_of_scope: Labelled = field(default_factory=Labelled)
    """The user's examples of texts that belong to no class."""

    @property
    def counts(self) -> NDArray[np.int64]:
        """How many labelled documents each class has."""
        counts = [indicator(group.labels, len(self.classes)).sum(0) for group in self.documents.values()]
        return np.asarray(np.sum(counts, axis=0))

    def texts(self, language: str) -> Texts:
        """The training text in one language. If it has an inbox, the other text is thinned so as not to drown it."""
        parts: list[Sequence[str]] = [self.documents[language].texts] if language in self.documents else []
        for target, by_source in self.pairs.items():
            for source, pairs in by_source.items():
                parts.append(pairs.source if source == language else pairs.target if target == language else [])
        texts, inbox = Texts.joined(parts), self.inbox.get(language)
        return Texts.joined([texts[:: len(texts) // _SAMPLED + 1], inbox]) if inbox else texts

    def seen(self) -> NDArray[np.uint64]:
        """The labelled texts' fingerprints, by which a model recognises them in a test."""
        return np.unique(fingerprints(text for group in self.documents.values() for text in group.texts))

    def checksums(self) -> dict[str, list[str]]:
        """The files' SHA-256, by name. Their folders are left out, as a model may be passed on."""
        sums: dict[str, list[str]] = {}
        for path in filter(Path.is_file, dict.fromkeys(map(on_disk, self.files))):  # A pipe cannot be read twice.
            with path.open("rb") as file:
                sums.setdefault(path.name, []).append(hashlib.file_digest(file, "sha256").hexdigest())
        if len(sums) > _MOST_CHECKSUMS:  # a file for each document
            return {f"{len(sums)} files": [hashlib.sha256(json.dumps(sums).encode()).hexdigest()]}
        return sums


@dataclass(frozen=True)
class Pairing:
    """The settings by which documents and pairs are matched. The defaults are those of a plain run."""

    source: str | None = None
    """The language of the documents that name none."""
    wanted: list[str] | None = None
    most_pairs: int | None = None
    check: bool = True
    paired: bool = True
    encoder: bool = False


class TooFewPairsError(ClxError):
    """No language has enough pairs with a labelled one."""


def read_corpus(
    settings: DataSettings,
    threads: int,
    paired: bool = True,
    extended: Model | None = None,
    encoder: bool = False,
    recurrence: BoilerplateSettings = BoilerplateSettings(),  # noqa: B008
) -> Corpus:
    """If `paired` is false, the pairs serve only to find the documents' language.

    The languages of a model that is `extended` need no pairs. Its column names and its boilerplate are used.
    With an `encoder`, no language needs pairs.
    """
    require(settings.train is not None, "Name the labelled documents with data.train=FILE.")
    kept, trained = (extended.languages, extended.about["columns"]) if extended else ([], None)
    wanted = settings.targets and [code for code in settings.targets if code not in kept]
    columns = settings.columns(trained)
    labelled = read_labelled(settings.train, "data.train", settings, columns)
    trained = trained or (columns.recorded() if columns.guessed else None)
    classes = labelled.classes("data.train")
    memory = Memory() if settings.parallel is None else read_memory(settings.parallel, settings.encoding)
    unlabelled = Labelled()
    if settings.unlabelled is not None:
        unlabelled = read_unlabelled(settings.unlabelled, "data.unlabelled", settings)
    notes = [f"data.train: {warning}" for warning in describe_label_conflicts(labelled, _MAX_LISTED_CONFLICTS)]
    notes += labelled.notes + memory.notes + unlabelled.notes
    out_of_scope = Labelled()
    if settings.out_of_scope is not None:
        out_of_scope = read_unlabelled(settings.out_of_scope, "data.out_of_scope", settings)
        notes += out_of_scope.notes
    boilerplate = extended.boilerplate if extended else None
    if settings.clean and not extended:
        boilerplate = learn_boilerplate(labelled, unlabelled, recurrence)
    out_of_scope = with_own_words(out_of_scope, boilerplate, "data.out_of_scope", notes).distinct()
    labelled = with_own_words(labelled, boilerplate, "data.train", notes)
    unlabelled = with_own_words(unlabelled, boilerplate, "data.unlabelled", notes).distinct()
    pairing = Pairing(settings.source, wanted, settings.most_pairs, settings.check_pairs, paired, encoder)
    documents, pairs = pair_documents(labelled, classes, memory, pairing, notes, threads)
    for by_source in pairs.values():
        for source, aligned in by_source.items():
            sources, targets = (extract_own_words(Texts.of(side), boilerplate) for side in aligned[:2])
            by_source[source] = aligned._replace(source=sources, target=targets)

    languages = dict.fromkeys([*kept, *pairs])
    if unlabelled.texts and not encoder:
        unlabelled.lacking(languages, "data.unlabelled")

    checks = {}
    for name, places in (("dev", settings.dev), ("test", settings.test)):
        if places is not None:
            where = f"data.{name}"
            check = checks[name] = read_labelled(places, where, settings, settings.columns(trained))
            if not encoder:
                check.lacking(languages, where)  # It is better to fail now than after training.
            check.check_kind(labelled.multilabel, where)
            notes += check.notes
            if seen := len(set(extract_own_words(Texts.of(check.texts), boilerplate)).intersection(unlabelled.texts)):
                notes.append(f"{where}: texts that were adapted to, so new ones will score lower: {seen:,}.")
    ignored = labelled.ignored.union(*(check.ignored for check in checks.values()))
    if unmet := [label for label in settings.ignore_labels if label_key(label) not in ignored]:
        notes.append(f"data.ignore_labels: no row is labelled {', '.join(map(repr, unmet))}.")
    files = labelled.files + memory.files * paired + unlabelled.files + out_of_scope.files
    corpus = Corpus(classes, labelled.multilabel, documents, pairs, unlabelled, checks, files, notes, boilerplate)
    corpus = replace(corpus, columns=columns.recorded(), out_of_scope=out_of_scope)
    if rare := [repr(classes[number]) for number in np.flatnonzero(corpus.counts < _FEW_DOCUMENTS)]:
        listed = abridged(rare, 10)
        notes.append(f"data.train: classes with under {_FEW_DOCUMENTS} documents, too few to learn well: {listed}.")
    return corpus


def pair_documents(
    labelled: Labelled, classes: Sequence[str], memory: Memory, pairing: Pairing, notes: list[str], threads: int
) -> tuple[dict[str, Documents], dict[str, dict[str, Pairs]]]:
    """The `documents` and the `pairs` of a corpus. Every check that takes several files together is made here."""
    wanted = pairing.wanted
    if pairing.check and pairing.paired:
        check_sides(memory.sides(), wanted and [*wanted, *filter(None, {pairing.source, *labelled.languages})])
    try:
        row_languages = _languages(labelled, pairing.source, memory, pairing.check, pairing.encoder, notes, threads)
    except ClxError as error:  # The file of the labelled language may be the one that could not be read.
        unread = [note for note in memory.notes if UNREADABLE in note]
        raise ClxError(" ".join([str(error), *unread[:1]])) from None
    documents = by_language(labelled, row_languages, classes, labelled.multilabel)
    if not pairing.paired:
        lacking = ", ".join(code for code in wanted or [] if code not in documents)
        require(
            pairing.encoder or not lacking,
            f"data.languages: this method uses no translations, so it needs labels in {lacking}.",
        )
        if memory.texts:
            notes.append("data.parallel is not learned from, as this method uses labels alone.")
        memory = Memory()
    return documents, pair_up(documents, memory, pairing, notes)


def by_language(
    labelled: Labelled, languages: Sequence[str | None], classes: Sequence[str], multilabel: bool
) -> dict[str, Documents]:
    """Group documents by language. Labels outside `classes` are dropped, with their texts if single-label."""
    numbers = {label_key(name): number for number, name in enumerate(classes)}
    known = [[numbers[key] for key in map(label_key, names) if key in numbers] for names in labelled.labels]
    documents = {}
    for language in sorted(set(filter(None, languages))):
        rows = [row for row, code in enumerate(languages) if code == language and (multilabel or known[row])]
        if multilabel:
            labels: NDArray[Any] = np.zeros((len(rows), len(classes)), bool)
            for at, row in enumerate(rows):
                labels[at, known[row]] = True
        else:
            labels = np.array([known[row][0] for row in rows], np.int64)
        if rows:
            documents[language] = Documents([labelled.texts[row] for row in rows], labels)
    return documents


def _languages(
    labelled: Labelled, usual: str | None, memory: Memory, check: bool, encoder: bool, notes: list[str], threads: int
) -> list[str]:
    """Each document's language. Rows that name none get `usual`, or else one that is detected from the pairs.

    An `encoder` needs no pairs, so there the stop words serve in their place.
    """
    advice = "Name it, as in data.language=en, or give each row its own in a `language` column."
    if encoder and not (usual or memory.texts) and None in labelled.languages:
        unnamed = [text for text, code in zip(labelled.texts, labelled.languages, strict=True) if not code]
        if usual := guess_language(unnamed):
            notes.append(f"data.train is in {usual}, to judge by its commonest words. data.language= overrules that.")
    named = [language or usual for language in labelled.languages]
    require(memory.texts or None not in named, f"The language of data.train is not known. {advice}")
    if None not in named and not (check and memory.texts):
        return list(map(str, named))
    detector = Detector.fit({code: side[:: len(side) // _SAMPLED + 1] for code, side in memory.texts.items()}, threads)
    for language in dict.fromkeys(named):
        texts = [text for text, code in zip(labelled.texts, named, strict=True) if code == language]
        if language is None:
            usual = find_language(detector, texts, advice)
            notes.append(f"data.train is in {usual}, to judge by the pairs. data.language= overrules that.")
        elif check and len(memory.texts.get(language, ())) >= FEWEST_PAIRS:
            check_language(detector, texts, language)
    languages = [str(language or usual) for language in named]
    rows = [row for row, language in enumerate(labelled.languages) if language is None]
    if check and len(memory.texts.get(str(usual), ())) >= FEWEST_PAIRS:
        for code, found in find_strays(detector, [labelled.texts[row] for row in rows], str(usual), threads).items():
            notes.append(
                f"data.train: rows read as {code}, which they look like, and not {usual}: {len(found):,}. "
                "A `language` column overrules that."
            )
            for at in found:
                languages[rows[at]] = code
    return languages


def _first(pairs: Pairs, count: int | None) -> Pairs:
    if count is None:
        return pairs
    origins = [(start, name) for start, name in pairs.origins if start < count]
    return pairs._replace(source=pairs.source[:count], target=pairs.target[:count], origins=origins)


def pair_up(
    sources: dict[str, Documents], memory: Memory, pairing: Pairing, notes: list[str]
) -> dict[str, dict[str, Pairs]]:
    """Each language that has enough pairs with a labelled one, and those pairs, checked for their alignment."""
    wanted, most_pairs, encoder = pairing.wanted, pairing.most_pairs, pairing.encoder
    found = f"data.parallel has {', '.join(sorted(memory.texts))}" if memory.texts else "data.parallel is not given"
    pairs: dict[str, dict[str, Pairs]] = {}
    skipped = []
    repeated = 0
    for language in dict.fromkeys([*sources, *sorted(memory.texts if wanted is None else wanted)]):
        offered = {
            source: _first(memory.pairs(source, language), most_pairs) for source in sources if source != language
        }
        enough = [source for source in offered if len(offered[source].source) >= FEWEST_PAIRS]
        rivals = [sources[code] for code in (language, *enough) if code in sources]
        usable = {source: offered[source] for source in enough if not are_few(sources[source], rivals)}
        if usable or language in sources:
            pairs[language] = usable
            repeated += sum(found.repeated for found in usable.values())
            continue
        most = max(len(found.source) for found in offered.values())
        shortage = f"{language} has {most} distinct pairs with {' or '.join(sources)}, and needs {FEWEST_PAIRS}"
        require(encoder or wanted is None, f"data.languages: {shortage}. {found}. With encoder=labse, it needs none.")
        skipped += [shortage] * bool(most or not encoder)
    if memory.texts and wanted is None and not (encoder or any(pairs.values())):
        lack = f"data.train is in {', '.join(sources)} and {found}, but no language has enough pairs."
        raise TooFewPairsError(f"{lack} {'; '.join(skipped[:5])}".strip())
    notes += [f"Skipped {'the pairs of ' * encoder}a language: {shortage}." for shortage in skipped]
    if repeated:
        notes.append(f"data.parallel: repeated pairs, counted once: {repeated:,}.")
    for target, by_source in pairs.items() if pairing.check else ():
        for source, aligned in by_source.items():
            check_alignment(aligned, source, target)
    return pairs
