import random
import unicodedata
from collections import Counter
from itertools import groupby

import numpy as np
import pytest
from common import assert_same_up_to_column_order
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction.text import TfidfVectorizer

from clx import ClxError
from clx.compiled import kernel
from clx.text.featuriser import NO_IDF, Features, Featuriser
from clx.text.kernels.hashing import index, look_up
from clx.text.texts import LONGEST_TEXT

HAN, THAI = "猫我喜欢のカ", "ฉันชอบแมว"
ALPHABET = "abcABé\u0301ßжЖйकि1한 \u00ad.,-😀" + HAN + THAI


def plain_features(text, ngram=4):
    """The featuriser in plain Python, for ALPHABET."""

    def kind(character):
        if character in HAN + THAI + "😀":
            return "thai" if character in THAI else "han"
        return "word" if unicodedata.category(character)[0] in "LMN" else None

    folded = [c for c in unicodedata.normalize("NFKD", text).casefold() if c not in "\u0301\u0306\u00ad"]
    features = []
    for script, characters in groupby(folded, kind):
        run = "".join(characters)
        for word in (run[start : start + 256] for start in range(0, len(run), 256) if script):
            if script == "word":
                features.append("=" + word)
                word, sizes = f"<{word}>", [ngram] if 0 < ngram < len(word) + 2 else []
            else:
                sizes = [1, 2] if script == "han" or len(word) == 1 else [2, 3]
            features += [word[at : at + n] for n in sizes for at in range(len(word) - n + 1)]
    return features


def oracle(ngram=4, min_df=1):
    return TfidfVectorizer(analyzer=lambda text: plain_features(text, ngram), sublinear_tf=True, min_df=min_df)


texts = st.lists(st.text(ALPHABET, max_size=40), max_size=6)


@given(texts, texts, st.sampled_from([0, 2, 3, 4, 5]))
def test_equals_scikit_learn_on_plain_features(training, new, ngram):
    training = [*training, "abc"]
    ours, theirs = Features(ngram, 1).fit(training), oracle(ngram).fit(training)
    assert_same_up_to_column_order(ours.matrix(training + new), theirs.transform(training + new))


@pytest.fixture(scope="module")
def many_words():
    """Texts with many distinct words, and scikit-learn's matrix of them."""
    rng = random.Random(0)
    words = ["".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=rng.randint(1, 24))) for _ in range(40_000)]
    texts = [" ".join(rng.choices(words, k=2000)) for _ in range(40)]
    texts += ["ab " * 300, "".join(rng.choices(HAN, k=70_000)), "".join(rng.choices("abc", k=1000)), ""]
    return texts, oracle(min_df=2).fit_transform(texts)


@pytest.mark.parametrize("threads", [1, 3])
def test_many_distinct_words_outgrow_the_cache_and_the_vocabulary(many_words, threads):
    texts, expected = many_words
    assert_same_up_to_column_order(Features(4, 2).fit(texts, threads).matrix(texts, threads), expected)


def test_rows_are_the_same_with_the_word_cache_and_without():
    """A large call uses it, except for scripts without spaces. A small call never does."""
    rng = random.Random(0)
    latin, han, thai = (
        ["".join(rng.choices(letters, k=rng.randint(1, 9))) for _ in range(200)] for letters in ("abcd", HAN, THAI)
    )
    kinds = (latin, han, thai, latin + han + thai, latin * 9 + han)
    texts = [" ".join(rng.choices(words, k=size)) for words in kinds for size in (0, 1, 20, 20, 300, 600)]
    rng.shuffle(texts)
    fitted = Features(4, 2).fit(texts)
    together = fitted.matrix(texts)
    assert_same_up_to_column_order(together, oracle(min_df=2).fit_transform(texts))
    rows = [part.copy() for part in fitted.rows(texts)]
    for text, start, end in zip(texts, rows[0], rows[0][1:], strict=False):
        _, indices, values = fitted.rows([text])
        assert (indices.tolist(), values.tolist()) == (rows[1][start:end].tolist(), rows[2][start:end].tolist())


@pytest.mark.parametrize("word", ["ab", "猫"])
def test_counts_that_outgrow_a_byte(word):
    counts = [254, 255, 256, 1, 257, 510, 511, 512, 2, 70_000, 3]
    texts = [f"{word} " * count + "c" for count in counts]
    fitted = Features(0, 1).fit(texts)
    assert_same_up_to_column_order(fitted.matrix(texts), oracle(0).fit_transform(texts))
    shares = Featuriser(fitted.folding, 0, fitted.keys, NO_IDF).matrix(texts).toarray()
    np.testing.assert_allclose(shares.min(1), 1 / (np.array(counts) + 1), rtol=1e-6)


def test_keys_are_found_in_a_nearly_full_table():
    keys = np.random.default_rng(0).integers(1 << 64, size=400, dtype=np.uint64)
    slots, numbers = np.zeros(256, np.uint32), np.empty(len(keys), np.uint32)
    index(keys[:256], slots)
    kernel(look_up.py_func)(keys, slots, keys[:256], numbers, np.empty_like(numbers))
    assert numbers.tolist() == [*range(256), *[0] * 144]


def test_without_idf_values_are_shares_of_all_features():
    fitted = Features(4, 1).fit(["abc ba"])
    row = Featuriser(fitted.folding, 4, fitted.keys, NO_IDF).matrix(["abc abc ba cccc"])
    counts = Counter(plain_features("abc abc ba cccc"))
    expected = [counts[name] / counts.total() for name in plain_features("abc ba")]
    np.testing.assert_allclose(np.sort(row.data), sorted(expected))


def keys(text, ngram=4):
    return set(Features(ngram, 1).fit([text]).keys.tolist())


@pytest.mark.parametrize(
    ("typed", "plain"),
    [
        ("Café", "cafe"),
        ("cafe\u0301", "cafe"),
        ("in\u00advo\u200bi\ufeffce", "invoice"),
        ("STRASSE", "straße"),
        ("Ọ̀rọ̀", "oro"),
        ("ɗan ƙasa Łódź", "dan kasa lodz"),
        ("IŞIK İzmir", "ışık izmir"),
        ("Ελλάδας", "ελλαδασ"),
        ("كَتَبَ كتـــاب", "كتب كتاب"),
        ("שָׁלוֹם", "שלום"),
        ("ＡＢＣ ٢٠٢٤ ﬁn", "abc 2024 fin"),
        ("ｶﾞｽ", "ガス"),
        ("Acme™ it’s\ud83d", "acme it's"),
    ],
)
def test_spellings_that_read_the_same(typed, plain):
    assert keys(typed) == keys(plain) != set()


@pytest.mark.parametrize(("one", "other"), [("किताब", "कताब"), ("ฉัน", "ฉน"), ("ガス", "カス"), ("ሰላም", "ሱላም")])
def test_marks_that_carry_meaning_are_kept(one, other):
    assert keys(one) != keys(other)


@pytest.mark.parametrize(("text", "count"), [("किताब पानी", 2), ("猫", 1), ("我喜欢猫", 7), ("แมว", 3), ("ខ្មែរ", 7)])
def test_number_of_features_without_ngrams(text, count):
    assert len(keys(text, ngram=0)) == count


def test_every_composed_character_reads_as_its_parts():
    composed = [chr(code) for code in range(0x30000) if not unicodedata.is_normalized("NFD", chr(code))]
    texts = [f"a{character}b" for character in composed]
    featuriser = Features(4, 1).learn([("en", texts)])
    difference = featuriser.matrix(texts) - featuriser.matrix([unicodedata.normalize("NFD", text) for text in texts])
    assert [composed[row] for row in np.unique(difference.nonzero()[0])] == []


@given(st.lists(st.text(st.characters()), min_size=1, max_size=5))
def test_a_row_does_not_depend_on_its_batch(texts):
    featuriser = Features(4, 1).fit(texts)
    together = featuriser.matrix(texts).toarray()
    for text, row in zip(texts, together, strict=True):
        assert (featuriser.matrix([text]).toarray()[0] == row).all()


def test_a_text_past_the_limit_is_refused():
    with pytest.raises(ClxError, match="the limit is 20,000,000"):
        Features(4, 1).fit(["a" * (LONGEST_TEXT + 1)])
