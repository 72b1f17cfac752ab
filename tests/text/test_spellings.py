"""One language in several spellings, marks that tell words apart, numbers and emoji."""

import unicodedata

import pytest

import clx
from clx.text.featuriser import Features
from clx.text.spellings import in_other_alphabet


def keys(text, language="en"):
    return set(Features(4, 1).learn([(language, [text])]).keys.tolist())


@pytest.mark.parametrize(
    ("language", "one", "other"),
    [
        ("zh", "請檢查賬單，為什麼在這裡看著", "请检查账单，为什么在这里看着"),
        ("zh", "衞生説明", "卫生说明"),
        ("sr", "Ђорђе ЉУБИ њиву, џеп и кућу с чашом", "Đorđe LJUBI njivu, džep i kuću s čašom"),
        ("fa", "یک کتاب خانۀ", "يك كتاب خانه"),
        ("ar", "على البطاقة أين", "علي البطاقه اين"),
        ("ur", "بہت اچھا", "بهت اچها"),
        ("ro", "ștampilă țară", "ştampilă ţară"),
        ("tr", "IŞIK İZMİR", "ışık izmir"),
        ("vi", "hóa đơn thủy", "HOÁ ĐƠN THUỶ"),
        ("en", "👍🏽 ❤️", "👍 ❤"),
    ],
)
def test_spellings_that_have_the_same_features(language, one, other):
    assert keys(one, language) == keys(other, language) != set()


def test_only_serbian_reads_cyrillic_as_latin():
    assert keys("пакет", "ru").isdisjoint(keys("paket", "ru"))
    assert keys("Djordje", "sr") < keys("Ђорђе", "sr")
    assert in_other_alphabet("Ljubi džep, Њива") == "љуби џеп, njiva"


def test_every_vietnamese_vowel_and_tone_is_one_more_feature_of_its_own():
    tones = ["", "\u0300", "\u0301", "\u0303", "\u0309", "\u0323"]
    for plain, vowels in {"dan": "aăâ", "den": "eê", "don": "oôơ", "dun": "uư"}.items():
        words = [f"{first}{vowel}{tone}n" for first in "dđ" for vowel in vowels for tone in tones]
        found = [keys(unicodedata.normalize("NFC", word)) for word in words]
        assert found == [keys(unicodedata.normalize("NFD", word)) for word in words]
        assert [len(marked - keys(plain)) for marked in found] == [0] + [1] * (len(words) - 1)
        assert all(marked >= keys(plain) for marked in found)
        assert len(set(map(frozenset, found))) == len(words)


@pytest.mark.parametrize(("text", "count"), [("0012345678901234", 1), ("DE89370400440532", 1), ("ipv6", 4), ("🇩🇪", 3)])
def test_a_number_has_no_ngrams(text, count):
    assert len(keys(text)) == count


def test_tones_count_where_they_are_typed_and_text_without_them_still_works():
    texts = [
        frame.format(word) for frame in ("tôi cần {}", "muốn {} gấp", "xin {} ngay") for word in ("bán", "bàn", "mua")
    ]
    model = clx.Classifier(language="vi").fit(texts, ["sell", "discuss", "buy"] * 3).model_
    assert model.predict(["hãy bán đi", "hãy bàn đi", "toi can mua"], "vi") == ["sell", "discuss", "buy"]
    assert model.predict(["toi can ban"]) in (["sell"], ["discuss"])


@pytest.mark.parametrize(
    ("language", "frames", "words", "asked"),
    [
        (
            "sr",
            ["Где је мој {}?", "Молим проверите {}", "Хвала за {}", "Питање за {}", "Проблем: {}", "{} је погрешан"],
            ["рачун", "новац", "пакет", "превоз"],
            ["Где је мој рачун?", "Gde je moj račun?", "Molim proverite paket", "gde je moj racun"],
        ),
        (
            "zh",
            ["我的{}在哪里？", "请检查{}", "谢谢你的{}", "关于{}的问题", "{}有问题", "{}错误"],
            ["发票", "账单", "包裹", "货运"],
            ["请检查账单", "請檢查賬單", "貨運錯誤", "發票有問題"],
        ),
    ],
)
def test_pairs_in_one_script_serve_the_other(language, frames, words, asked, tmp_path):
    english = ["Where is my {}?", "Check the {}", "Thanks for the {}", "About the {}", "Problem: {}", "The {} is wrong"]
    texts = [frame.format(word) for word in ("invoice", "payment", "parcel", "delivery") for frame in english]
    pairs = {"en": texts, language: [frame.format(word) for word in words for frame in frames]}
    clx.Classifier(language="en").fit(texts, ["billing"] * 12 + ["shipping"] * 12, pairs).save(tmp_path)
    labels, _, languages = clx.load(tmp_path).classify(asked)
    assert (labels, set(languages)) == (["billing", "billing", "shipping", "billing"], {language})


@pytest.mark.parametrize("tied", [True, False])
def test_emoji_are_words_of_every_language(sample, tied):
    texts, moods = [row["en"] for row in sample.memory[:120]], ["angry", "happy"] * 60
    texts = [f"{text} {'😡' if mood == 'angry' else '😍'}" for text, mood in zip(texts, moods, strict=True)]
    pairs = {code: [row[code] for row in sample.memory[120:]] for code in ("en", "de")}
    model = clx.Classifier(language="en", settings={"method.tied": tied}).fit(texts, moods, pairs).model_
    german = [row["de"] for row in sample.memory[:40]]
    for emoji, mood in (("😡", "angry"), ("😍😍", "happy")):
        labels, _, languages = model.classify([f"{text}{emoji}" for text in german])
        assert set(languages) == {"de"}
        assert labels.count(mood) >= 36
        assert model.predict([emoji]) == [mood]
    assert model.classify(["🚀"]) == ([None], [None], [None])
