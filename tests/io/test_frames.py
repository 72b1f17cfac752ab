"""Data in memory is read as the same data in a file is."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from clx import ClxError
from clx.data.columns import ColumnNames
from clx.data.documents import read_documents
from clx.data.parallel import read_memory
from clx.data.targets import Targets
from clx.io.tables import frames
from clx.io.tables.frames import Frame, documents_place, pairs_place

COLUMNS = ColumnNames(text=[["text"]], label=[["label"], ["labels"]], language=[["language"], []])


def records(columns):
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


class Dataset:
    """What Hugging Face's class offers: a slice is a dict of lists."""

    def __init__(self, columns):
        self.column_names, self._columns = list(columns), columns

    def __len__(self):
        return len(records(self._columns))

    def __getitem__(self, rows):
        return {name: column[rows] for name, column in self._columns.items()}


def shuffled_index(columns):
    table = pd.DataFrame(columns)
    return table.set_axis(np.arange(len(table))[::-1] / 2)


TABLES = [dict, records, lambda columns: iter(records(columns)), shuffled_index, pl.DataFrame, pa.table, Dataset]


def read(data):
    return [row for block in read_documents(Frame(data, "texts"), COLUMNS, "") for row in zip(*block[:3], strict=True)]


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(frames, "BATCH", 2)


@pytest.mark.parametrize("table", TABLES)
def test_documents(table):
    columns = {"Text": ["nan", None, "drei"], "label": [1, 2, None], "language": ["EN-GB", None, "deu"]}
    assert read(table(columns)) == [("nan", "1", "en"), ("", "2", None), ("drei", "", "de")]
    several = read(table({"text": ["a", "b"], "labels": [["x", "y"], []]}))
    assert [labels for _, labels, _ in several] == [["x", "y"], []]


@pytest.mark.parametrize("column", [list, tuple, np.array, pd.Series, pd.array, pl.Series, pa.array])
def test_a_column_is_texts(column):
    blocks = read_documents(documents_place(column(["a", None, "c"]), "inbox"), ColumnNames([["text"]], [], []), "")
    assert [text for block in blocks for text in block.texts] == ["a", "", "c"]


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("nested", [False, True])
def test_pairs(table, nested):
    columns = {"en": ["Good day", "lost", "Thank you"], "de-DE": ["Guten Tag", None, "Danke"]}
    place = pairs_place(table({"translation": records(columns)} if nested else columns), "pairs")
    found = read_memory(place, "utf-8").pairs("en", "de")
    assert (list(found.source), list(found.target)) == (["Good day", "Thank you"], ["Guten Tag", "Danke"])


def test_tables_and_paths_mix(write):
    places = [pd.DataFrame({"en": ["a b"], "de": ["c d"]}), str(write("m.csv", "en,de\ne f,g h\n"))]
    assert list(read_memory(pairs_place(places, "pairs"), "utf-8").pairs("en", "de").target) == ["c d", "g h"]
    by_language = documents_place({"de": ["Text"], "fr": "french.csv"}, "inbox")
    assert (repr(by_language["de"]), by_language["fr"]) == ("inbox['de']", "french.csv")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"text": ["a", "b"], "label": ["x"]}, "differ in length. 'text' has 2, 'label' has 1"),
        ({"text": "ab", "label": ["x", "y"]}, "'text' must be a list or a column"),
        ({"text": ["a", "b", ["c"]], "label": list("xyz")}, "texts, row 3: 'text' holds several"),
        ({"body": ["a"], "label": ["x"]}, "texts has no 'text' column. It has 'body', 'label'"),
        (pl.LazyFrame({"text": ["a"]}), "is a LazyFrame. Collect it"),
        (7, "must be a path, a table or a list"),
    ],
)
def test_bad_data_is_named(data, message):
    with pytest.raises(ClxError, match=message):
        read(data)


@pytest.mark.parametrize("table", [pl.DataFrame, pa.table])
def test_labels_in_a_table(table):
    assert Targets.of(table({"y": [2**60, 2**60 + 1, None]})).cells == [str(2**60), str(2**60 + 1), ""]
    assert Targets.of(table({"a": [1, 0], "b": [1, 1]})).cells == [["a", "b"], ["b"]]
