"""The two models of a comparison. Each reads the same rows, from the columns that it would read in use."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from clx.data.columns import ColumnNames
from clx.data.labelled import Labelled, read_labelled
from clx.data.settings import DataSettings
from clx.errors import require
from clx.io.archives import on_disk
from clx.io.files import display_name
from clx.model.cascade import EncoderUse
from clx.model.classifier import Model


class ComparedModel(NamedTuple):
    name: str
    model: Model
    encoder: EncoderUse
    texts: list[str]
    """One for each of the labelled documents. It is empty if this model's columns are."""

    def reads(self, code: str) -> bool:
        """Whether it can answer a text that states this language."""
        return code in self.model.heads or self.model.takes_any_language(self.encoder)


def read_for_both(old: Model, new: Model, data: DataSettings, language: str | None) -> tuple[Labelled, list[list[str]]]:
    """The documents of `data.test`, and each model's texts. The labels come from one column, by choice the new's."""
    before, after = (data.columns(model.about["columns"]) for model in (old, new))
    label, several = [after.label[0], *before.label], [*after.several, *before.several]

    def read(own: ColumnNames, other: ColumnNames) -> Labelled:
        columns = replace(own, text=_distinct([*own.text, *other.text]), label=_distinct(label), several=several)
        return read_labelled(data.test, "data.test", data, columns, language)

    documents = read(after, before)
    if before.text[0] == after.text[0]:
        return documents, [documents.texts] * 2
    for file in documents.files:
        require(
            on_disk(file).is_file(),
            f"The models were trained on different columns, and {display_name(file)} can be read only once. "
            "Save it as a file, or name the column for both with data.text=.",
        )
    documents, texts = _joined(read(before, after), documents)
    if texts[0] != texts[1]:
        first, second = ("+".join(columns.text[0]) for columns in (before, after))
        documents.notes.append(
            f"data.test: the texts differ, as the old model was trained on the column {first} and the new one on "
            f"{second}. data.text= names one for both."
        )
    return documents, texts


def _distinct(choices: Sequence[Sequence[str]]) -> list[list[str]]:
    return list(map(list, dict.fromkeys(map(tuple, choices))))


def _joined(*readings: Labelled) -> tuple[Labelled, list[list[str]]]:
    """Every row that has a text in any of the readings, and each reading's texts for those rows."""
    places = list(map(_places, readings))
    rows = {key: (reading, at) for reading, own in zip(readings, places, strict=True) for key, at in own.items()}
    documents = replace(
        readings[-1],
        texts=[reading.texts[at] for reading, at in rows.values()],
        labels=[reading.labels[at] for reading, at in rows.values()],
        languages=[reading.languages[at] for reading, at in rows.values()],
        origins=[reading.origins[at] for reading, at in rows.values()],
    )
    return documents, [
        [reading.texts[own[key]] if key in own else "" for key in rows]
        for reading, own in zip(readings, places, strict=True)
    ]


def _places(documents: Labelled) -> dict[Any, int]:
    """Each document's index, under a key that another reading shares. A corpus's documents may share an origin."""
    counts, places = Counter[Any](), {}
    for at, origin in enumerate(documents.origins):
        counts[origin] += 1
        places[origin, counts[origin]] = at
    return places
