"""Which languages an encoder's inbox adds."""

from collections import Counter

import numpy as np
import pytest
from invented import documents, spelt

from clx.data.corpus import Corpus
from clx.data.inbox import with_inbox_languages
from clx.data.labelled import Labelled


def found(texts, stated=None, wanted=None):
    labelled = {"en": documents(300, 0, language="en", unpaired=0)}
    inbox = Labelled(texts, languages=stated or [None] * len(texts))
    corpus = with_inbox_languages(Corpus([], False, labelled, {"en": {}}, inbox, {}, [], []), wanted, None, 1)
    return list(corpus.pairs), Counter(corpus.unlabelled.languages)


@pytest.mark.parametrize(("wanted", "name"), [(None, "mul"), (["ru"], "ru")])
def test_unnamed_foreign_documents_are_pooled(wanted, name):
    texts = documents(100, 1).texts + documents(50, 1, language="en", unpaired=0).texts
    assert found(texts, wanted=wanted) == (["en", name], {name: 100, "en": 50})


def test_a_named_language_needs_twenty_documents():
    assert found(documents(39, 1).texts, ["ru"] * 20 + ["uk"] * 19)[0] == ["en", "ru"]


def test_a_subject_with_new_words_is_not_taken_for_a_language():
    """The labelled documents lack words 800 and up, so the detector rejects a few of these."""
    rng = np.random.default_rng(0)
    rows = np.where(rng.random((400, 8)) < 0.6, rng.integers(800, 830, (400, 8)), rng.integers(800, size=(400, 8)))
    languages, counts = found(spelt(rows, "en"))
    assert languages == ["en"]
    assert 0 < counts[None] < counts["en"]
