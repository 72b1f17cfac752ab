"""The `data.*` settings."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from clx.data.columns import ColumnNames, choices
from clx.errors import ClxError, require
from clx.io.files import find_files, listed
from clx.languages import language_code

SAMPLE = Path(__file__).parent / "sample"
BLANK_LABELS = ("skip", "no_class")


@dataclass(frozen=True)
class DataSettings:
    """conf/data/files.yaml describes each field."""

    train: Any
    parallel: Any
    unlabelled: Any
    out_of_scope: Any
    dev: Any
    test: Any
    root: str | None
    reader: Any
    sample: bool
    language: Any
    languages: Any
    most_pairs: int | None
    text: Any
    label: str | None
    labels: str | None
    language_column: str | None
    ignore_labels: list[str]
    blank_labels: str | None
    encoding: str
    check_pairs: bool
    clean: bool

    def __post_init__(self) -> None:
        require(None in (self.label, self.labels), "Give data.label or data.labels, not both.")
        require(self.most_pairs is None or self.most_pairs >= 1, "data.most_pairs must be at least 1.")
        require(
            self.blank_labels in (None, *BLANK_LABELS),
            f"data.blank_labels must be {' or '.join(BLANK_LABELS)}, not {self.blank_labels!r}.",
        )

    def columns(self, trained: Mapping[str, Sequence[str]] | None = None) -> ColumnNames:
        """`trained` has the columns that a model was trained on."""
        named = {"text": self.text, "label": self.labels or self.label, "language": self.language_column}
        text, label, language = (choices(part, list(map(str, listed(names))), trained) for part, names in named.items())
        several = listed(self.labels) or (trained["several"] if trained else [])
        return ColumnNames(text, label, language, list(dict.fromkeys(["labels", *several])), settings=True)

    @property
    def source(self) -> str | None:
        return None if self.language is None else language_code(self.language, "data.language")

    @property
    def targets(self) -> list[str] | None:
        return (
            None if self.languages is None else [language_code(tag, "data.languages") for tag in listed(self.languages)]
        )

    @property
    def _places(self) -> tuple[Any, ...]:
        return self.train, self.parallel, self.unlabelled, self.out_of_scope, self.dev, self.test

    def named_files(self) -> Iterator[Path]:
        """The files that any of the paths name, whether or not this command reads them."""
        for places in self._places:
            for group in places.values() if isinstance(places, dict) else [places]:
                for place in listed(group):
                    with suppress(ClxError):  # It may be missing, or name a corpus's split.
                        yield from find_files(place, "data")

    def or_sample(self, paired: bool = True) -> "DataSettings":
        """Use the sample if `sample` is set and no file is named. The result's `sample` says if it is used."""
        if not self.sample or any(place is not None for place in self._places):
            return replace(self, sample=False)
        train, parallel, test = (str(SAMPLE / name) for name in ("tickets.csv", "memory.tsv", "test.csv"))
        if not paired:  # The method needs labels in every language.
            return replace(self, train=[train, test], language="en")
        return replace(self, train=train, parallel=parallel, test=test, language="en")
