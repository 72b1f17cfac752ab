"""A column of Arrow, polars or pandas is read where it lies, and gets the answers that a list of its strings gets."""

from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clx import ClxError
from clx.messages.boilerplate import Boilerplate
from clx.text import texts as texts_module
from clx.text.columns import column_texts
from clx.text.folding import folding_table
from clx.text.sentences import Sentences
from clx.text.texts import Texts

INVOICE, PARCEL = "Die Rechnung für März ist falsch.", "Mi paquete aún no llegó."
COLUMNS = {
    "Arrow": pa.array,
    "a slice": lambda texts: pa.array(["x", *texts, "y"], pa.large_string())[1:-1],
    "chunks": lambda texts: pa.chunked_array([texts[:1], [], texts[1:]], pa.string()),
    "a dictionary": lambda texts: pa.array(texts).dictionary_encode(),
    "polars": pl.Series,
    "categories of polars": lambda texts: pl.Series(texts, dtype=pl.Categorical),
    "pandas": pd.Series,
    "categories of pandas": lambda texts: pd.Series(texts, dtype="category"),
}


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_a_column_is_read_without_python_strings(model, column, monkeypatch):
    texts, languages = column([INVOICE, None, PARCEL, ""]), column(["de", None, "es", None])
    monkeypatch.setattr(texts_module, "locate_all", None)  # It finds the characters of Python's strings.
    assert model.predict(texts) == model.predict(texts, languages) == ["billing", None, "shipping", None]


def test_other_columns_are_read_or_refused_as_lists_are(model):
    assert model.predict(pd.Series([INVOICE + "\ud83d", None], dtype=object)) == ["billing", None]
    assert model.predict(pa.nulls(2)) == model.predict(pl.Series([None, None])) == [None, None]
    assert model.predict(pa.chunked_array([], pa.string())) == []
    for column in (pa.array([1]), pl.Series([1]), pd.Series([1], dtype="Int64")):
        with pytest.raises(ClxError, match="Item 0 is of type int"):
            model.predict(column)
    with pytest.raises(ClxError, match="not one DataFrame"):
        model.predict(pl.DataFrame({"text": ["a"]}))
    with pytest.raises(ClxError, match="not one RecordBatchReader"):
        model.predict(pa.table({"text": ["a"]}).to_reader())
    with pytest.raises(ClxError, match="20,000,001 characters"):
        model.predict(pa.array(["a" * 20_000_001]))


@given(st.lists(st.text("aü€😀", max_size=12), min_size=1, max_size=4), st.integers(1, 8))
def test_the_ends_of_utf8_are_counted_in_characters(texts, length):
    ends = [text[:length] for text in texts] + [text[-length:] for text in texts]
    assert list(column_texts(pa.array(texts)).ends(length)) == ends == list(Texts.of(texts).ends(length))


def test_messages_get_the_same_answers_as_strings_and_as_a_column(model, sample):
    generator, banner = np.random.default_rng(0), "Diese Nachricht wurde geprüft. "
    pieces = [row["text"] for row in sample.test + sample.tickets] + [banner] * 40
    pieces += [
        "Посылка ещё не пришла, помогите.",
        "请退款。",
        "ääöö üüßß éé",
        "😀",
        "<p>R&amp;D</p>",
        "> quoted",
        "a@b.de",
    ] * 20
    gaps = [" ", " ", "\n", "\n\n"]
    texts = [
        "".join(generator.choice(pieces) + generator.choice(gaps) for _ in range(generator.integers(1, 25)))
        for _ in range(600)
    ]
    keys = Sentences.of(Texts.of([banner])).hashed(folding_table())[0]
    model = replace(model, boilerplate=Boilerplate(folding_table(), keys))
    for language in (None, "de", ["es", None, "en"] * 200):
        assert model.classify(pa.array(texts), language) == model.classify(texts, language)
