"""Readers for the corpora whose files are not tables. Each `data=` config that needs one names it as `reader`."""

import glob
import random
from abc import ABC, abstractmethod
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from lxml import etree

from clx.data.columns import ColumnNames
from clx.data.documents import read_documents
from clx.errors import ClxError, require
from clx.io.files import SAFE_XML, Source, find_files, place
from clx.languages import language_code
from clx.paths import user_path

_TEST_SHARE = 0.3
_REUTERS_TOPICS = "metadata/codes[@class='bip:topics:1.0']/code"  # Countries and industries have blocks of their own.
_MABSA_PARTS = ("train", "dev", "test")
_MABSA_COLUMNS = ColumnNames(text=[["text"]], label=[["labels"]], language=[["lang"]])


class Item(NamedTuple):
    """One document as it was read."""

    text: str
    label: str | list[str]
    language: str | None
    file: Source
    line: int | None = None
    """Its first line, or its row in a format that has no lines. None if it is a whole file, or from a corpus."""
    record: int | None = None
    """Its place among the file's records, from 1. In JSON, one line may hold many."""


class CorpusReader(Protocol):
    @property
    def splits(self) -> Collection[str]:
        """The names that `data.train`, `data.dev` and `data.test` can give in place of a path."""

    def read(self, split: str) -> list[Item]: ...


def parse_xml(path: Path) -> etree._Element:
    """The root element, in the encoding that the file declares. No DTD or external entity is read."""
    parser = etree.XMLParser(**SAFE_XML)
    try:
        return etree.fromstring(path.read_bytes(), parser)
    except etree.XMLSyntaxError as error:
        raise ClxError(f"{place(path, error.lineno or 1)}: not valid XML ({error.msg}).") from None


def text_at(element: etree._Element, *paths: str) -> str:
    """A line for each element that one of `paths` finds."""
    return "\n".join("".join(map(str, found.itertext())) for path in paths for found in element.iterfind(path))


def keeping(items: Iterable[Item], classes: Collection[str]) -> list[Item]:
    return [item._replace(label=[label for label in item.label if label in classes]) for item in items]


@dataclass(frozen=True)
class SeventyThirty(ABC):
    """A corpus with no split of its own. Only the classes that have a training document in every language are kept."""

    seed: int

    splits = ("train", "test")

    @abstractmethod
    def groups(self) -> Iterable[Mapping[str, list[Item]]]:
        """Each group is split by itself, and the items under one key stay together."""

    def read(self, split: str) -> list[Item]:
        return self._splits[split]

    @cached_property
    def _splits(self) -> dict[str, list[Item]]:
        train: list[Item] = []
        test: list[Item] = []
        for group in self.groups():
            tested = set(random.Random(self.seed).sample(sorted(group), round(_TEST_SHARE * len(group))))
            for key, items in group.items():
                (test if key in tested else train).extend(items)
        seen: dict[str | None, set[str]] = defaultdict(set)
        for item in train:
            seen[item.language].update(item.label)
        classes = set.intersection(*seen.values())
        return {"train": keeping(train, classes), "test": keeping(test, classes)}


@dataclass(frozen=True)
class Acquis(SeventyThirty):
    """JRC-Acquis 3.0: LANGUAGE/YEAR/*.xml, labelled with EuroVoc descriptors."""

    folder: str
    languages: list[str]
    years: list[int]

    def groups(self) -> list[dict[str, list[Item]]]:
        """A document's translations share `n`, and so a split. One that has no descriptor was never labelled."""
        documents = defaultdict(list)
        for language in self.languages:
            places = [f"{glob.escape(self.folder)}/{language}/{year}/*.xml" for year in self.years]
            for path in find_files(places, "data.reader"):
                root = parse_xml(path)
                require(root.get("n"), f"{path}: the root element has no attribute n, which names the document.")
                if labels := text_at(root, ".//classCode[@scheme='eurovoc']").split():
                    text = text_at(root, "text/body/head", "text/body/div[@type='body']/p")
                    documents[root.get("n", "")].append(Item(text, labels, language, path))
        require(documents, f"No document in {self.folder} has a EuroVoc descriptor.")
        return [documents]


@dataclass(frozen=True)
class Reuters(SeventyThirty):
    """Reuters RCV1 and RCV2, sampled as by Moreo, Esuli and Sebastiani: one <newsitem> a file."""

    files: Any
    first_day: str
    last_day: str
    stories: int

    def groups(self) -> list[dict[str, list[Item]]]:
        languages = {language_code(tag, "data.reader.files"): places for tag, places in self.files.items()}
        return [self._stories(*language) for language in languages.items()]

    def _stories(self, language: str, places: Any) -> dict[str, list[Item]]:
        paths = list(find_files(places, "data.reader.files"))
        random.Random(self.seed).shuffle(paths)  # So the first that fit are a fair sample, and the rest go unread.
        stories: dict[str, list[Item]] = {}
        for path in paths:
            root = parse_xml(path)
            if self.first_day <= root.get("date", "") <= self.last_day:
                topics = [code.get("code", "") for code in root.iterfind(_REUTERS_TOPICS)]
                stories[str(path)] = [Item(text_at(root, "headline", "text/p"), topics, language, path)]
            if len(stories) == self.stories:
                break
        require(
            0 < len(stories) == self.stories,
            f"{places} has {len(stories):,} stories from {self.first_day} to {self.last_day}, "
            f"and data.reader.stories asks for {self.stories:,}.",
        )
        return stories


@dataclass(frozen=True)
class Webis:
    """Webis-CLS-10 (Prettenhofer and Stein 2010): LANGUAGE/DOMAIN/SPLIT.review."""

    folder: str
    domain: str

    splits = tuple(f"{code}/{part}" for code in ("en", "de", "fr", "jp") for part in ("train", "test"))

    def read(self, split: str) -> list[Item]:
        code, part = split.split("/")
        path = user_path(self.folder) / code / self.domain / f"{part}.review"
        items = []
        for review in parse_xml(path).iterfind("item"):
            stars = text_at(review, "rating").strip().removesuffix(".0")
            require(stars in list("12345"), f"{path}, line {review.sourceline}: a review has no rating from 1 to 5.")
            label = "positive" if int(stars) > 3 else "negative"
            items.append(Item(text_at(review, "summary", "text"), label, "ja" if code == "jp" else code, path))
        return items


@dataclass(frozen=True)
class Mabsa:
    """M-ABSA (Wu et al. 2025) as aspect categories: LANGUAGE.jsonl, with the same rows in every language.

    The split `de/test` is one language's. In `test`, row i is taken from language i modulo their number.
    """

    folder: str
    languages: list[str]
    fewest_documents: int

    @property
    def splits(self) -> list[str]:
        return [*_MABSA_PARTS, *(f"{code}/{part}" for code in self.languages for part in _MABSA_PARTS)]

    def read(self, split: str) -> list[Item]:
        code, _, part = split.rpartition("/")
        versions = [self._files[language][part] for language in ([code] if code else self.languages)]
        require(len(set(map(len, versions))) == 1, f"The files in {self.folder} differ in their number of {part} rows.")
        return keeping((row[at % len(row)] for at, row in enumerate(zip(*versions, strict=True))), self._classes)

    @cached_property
    def _classes(self) -> set[str]:
        counts = Counter(label for item in self._files[self.languages[0]]["train"] for label in set(item.label))
        return {label for label, count in counts.items() if count >= self.fewest_documents}

    @cached_property
    def _files(self) -> dict[str, dict[str, list[Item]]]:
        files: dict[str, dict[str, list[Item]]] = {code: defaultdict(list) for code in self.languages}
        for code, parts in files.items():
            path = user_path(self.folder) / f"{code}.jsonl"
            for block in read_documents(path, _MABSA_COLUMNS, "utf-8"):
                splits = block.rows.cells("split")
                for text, label, language, split in zip(*block[:3], splits, strict=True):
                    parts[str(split)].append(Item(text, label, language, path))
        return files
