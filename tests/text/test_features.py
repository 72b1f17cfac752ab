"""The kinds of features that wrap the compiled featuriser."""

import pickle
from collections import Counter

import numpy as np
import pytest
from common import assert_same_up_to_column_order
from scipy.sparse import csr_array, vstack
from sklearn.feature_extraction.text import TfidfVectorizer

from clx import ClxError
from clx.text.means import Means
from clx.text.pieces import Pieces, processor_for
from clx.text.stems import Stems

KINDS = [Stems(1, drop_stop_words=True), Pieces(300, 1), Means(1)]


@pytest.fixture(scope="module")
def english(sample):
    return [row["text"] for row in sample.tickets]


def test_stems_are_each_languages_own_and_shared_where_they_coincide():
    texts = {
        "en": ["The Hotels, and the hotel's swimming", "swims"],
        "de": ["Die Häuser des Hotels", "Ein Haus"],
        "fr": ["L’ho\u0302tel a été réservé", "réservation"],
        "lg": ["hotels the"],  # It has neither a stemmer nor a stop list.
    }
    stems = ["hotel hotel swim", "swim", "haus hotel", "haus", "hotel reserv", "reserv", "hotels the"]
    phi = Stems(1, drop_stop_words=True).learn(list(texts.items()))
    counts = np.array([[Counter(line.split())[stem] for stem in set(" ".join(stems).split())] for line in stems])
    weights = np.where(counts, 1 + np.log(counts.clip(1)), 0) * np.log(len(stems) / (counts > 0).sum(0))
    expected = csr_array(weights / np.linalg.norm(weights, axis=1, keepdims=True))
    assert_same_up_to_column_order(phi.mixed_matrix(list(texts.items())), expected)


def test_a_stem_that_every_text_has_gives_no_nan():
    phi = Stems(1, drop_stop_words=False).learn([("en", ["the cats", "the dogs"])])
    assert phi.matrix(["the", "the cat"]).sum(axis=1).tolist() == [0, 1]


def test_pieces_are_those_of_sentencepiece(english):
    phi = Pieces(300, 2).learn([("en", english)])
    processor = processor_for(phi.segmenting.model)

    def pieces(text):
        return [piece for piece in processor.encode(text, out_type=str) if any(map(str.isalnum, piece))]

    oracle = TfidfVectorizer(analyzer=pieces, sublinear_tf=True, min_df=2)
    assert 150 < len(processor) <= 300  # less those that few texts have
    assert_same_up_to_column_order(phi.matrix(english), oracle.fit_transform(english))


def test_pieces_are_learned_from_a_very_long_line_and_not_from_unseen_scripts():
    phi = Pieces(100, 1).learn([("zh", ["猫我喜欢" * 2000, "ab"])])
    assert phi.matrix(["猫我喜欢" * 2000]).nnz
    assert phi.matrix(["ฉันชอบ ខ្ញុំ"]).nnz == 0


def test_too_few_pieces_for_the_alphabet_are_refused(english):
    with pytest.raises(ClxError, match=r"features\.pieces=5"):
        Pieces(5, 1).learn([("en", english)])


def test_the_papers_document_is_the_mean_of_its_sentences_means():
    phi = Means(1).learn([("en", ["a b c 3 5"])])
    a, b, c, three, five = phi.matrix(["a", "b", "c", "3", "5"]).toarray()
    document = phi.matrix(["", "A a unknown b. Nothing known!\nc\nc 3.5"]).toarray()
    np.testing.assert_allclose(document, [0 * a, ((2 * a + b) / 3 + c + (c + three + five) / 3) / 3], rtol=1e-6)


@pytest.mark.parametrize("features", KINDS, ids=lambda kind: type(kind).__name__)
def test_rows_depend_on_neither_batch_nor_threads_nor_pickling(features, english):
    phi = features.learn([("en", english)])
    texts = [*english, "", "\ud800 invoice\0"]
    alone = vstack([phi.matrix([text]) for text in texts])
    again = pickle.loads(pickle.dumps(features.learn([("en", english)], threads=2)))
    assert (again.matrix(texts * 20, threads=3) != vstack([alone] * 20)).nnz == 0
    assert alone[[-1]].nnz
    assert phi.matrix([]).shape == (0, phi.size)
