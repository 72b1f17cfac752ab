import gc
import pickle

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from clx.text.featuriser import Features
from clx.text.kernels.calls import StoredCall
from clx.text.kernels.sentences import split_sentences
from clx.text.kernels.spans import locate
from clx.text.texts import Texts

STRINGS = st.lists(st.text(st.characters(exclude_categories=["Cs"])), min_size=1, max_size=8)


def as_utf8(strings):
    encoded = [text.encode() for text in strings]
    return Texts.encoded(np.frombuffer(b"".join(encoded), np.uint8), np.cumsum([0, *map(len, encoded)]))


@pytest.fixture(scope="module", autouse=True)
def compiled(model):
    """A kernel that did not compile would otherwise fail again for each example."""
    as_utf8(["a"]).runs(np.array([[0]])).measure()


@given(STRINGS)
@example(["plain", "café", "ሰላም 한국어", "🙂 ﬃ", "", "x" * 700 + " y"])
def test_strings_and_utf8_read_the_same(strings):
    phi, rows = Features(4, 1).fit(strings), np.array([[0, -1], [-1, -1]])
    for texts in (Texts.of(strings), as_utf8(strings)):
        assert list(texts) == list(pickle.loads(pickle.dumps(texts))) == strings
        assert texts.measure().lengths.tolist() == list(map(len, strings))
        assert len(set(texts.measure().hashes.tolist())) == len(set(strings))
        assert list(texts.runs(rows)) == [f"{strings[0]} {strings[-1]}", f"{strings[-1]} {strings[-1]}"]
        assert (phi.matrix(texts) != phi.matrix(strings)).nnz == 0


def test_texts_of_every_length_read_together_as_they_do_alone(model, sample):
    words, generator = " ".join(row["de"] for row in sample.memory).split(), np.random.default_rng(0)
    strings = [" ".join(generator.choice(words, size)) for size in generator.choice([0, 1, 9, 250, 513, 1500], 300)]
    strings += ["a"] * 200 + ["z" * 5000, "b"]
    for texts in (Texts.of(strings), as_utf8(strings)):
        assert model.detect(texts) == [model.detect([text])[0] for text in strings]
        alone = np.concatenate([model.predict_proba([text], "de") for text in strings])
        assert (model.predict_proba(texts, "de", threads=3) == alone).all()
    head = model.heads["de"]
    np.testing.assert_allclose(
        head.scores(strings)[0], head.featuriser.matrix(strings) @ head.table + head.bias, atol=1e-3
    )


def test_only_strings_reach_the_kernel():
    with pytest.raises(TypeError):
        Texts.of(["a", b"b"])


def test_a_stored_call_keeps_its_arguments_and_reads_their_present_values():
    span, bounds = np.empty((1, 2), np.uint64), np.empty(2, np.int64)
    call = StoredCall(split_sentences, span, True, np.empty((9, 2), np.uint64), bounds).run
    gc.collect()
    for text in ("one", "one two three", "a " * 20 + "猫"):
        span[:] = Texts.of([text]).spans
        assert call() == bounds[1] == len(text.split())


def test_a_kernel_that_returns_no_integer_cannot_be_stored():
    with pytest.raises(TypeError, match="int64"):
        StoredCall(locate, 0, np.empty((1, 2), np.uint64))
