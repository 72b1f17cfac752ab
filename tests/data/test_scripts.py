"""Pairs whose tag states a script."""

import pytest
from common import pairs, tmx

from clx import ClxError
from clx.data.checks.alignment import check_alignment
from clx.data.checks.languages import check_sides
from clx.data.parallel import named_languages, read_memory
from clx.io.tables.frames import Frame
from clx.languages import parse_tag

ROWS = [
    ("My parcel has not arrived yet", "मेरा पार्सल अभी तक नहीं आया है", "mera parcel abhi tak nahin aaya hai"),
    ("I want my money back", "मुझे अपने पैसे वापस चाहिए", "mujhe apne paise vapas chahiye"),
    ("This is not what we had asked for", "यह वह नहीं है जो हमने मांगा था", "yah vah nahin hai jo hamne manga tha"),
    ("Can you help me with this", "क्या आप इस में मेरी मदद कर सकते हैं", "kya aap is mein meri madad kar sakte hain"),
    ("They said that it was sent", "उन्होंने कहा कि इसे भेज दिया गया", "unhonne kaha ki ise bhej diya gaya"),
    ("There is a mistake on the bill too", "बिल पर भी एक गलती है", "bil par bhi ek galti hai"),
    ("After that nothing works", "उसके बाद से कुछ काम नहीं करता", "uske baad se kuchh kaam nahin karta"),
]
ENGLISH, HINDI, ROMAN = ([", ".join([row[side]] * times) for times in range(1, 7) for row in ROWS] for side in range(3))


def memory(*files):
    return read_memory([Frame(columns, f"file {number}") for number, columns in enumerate(files, 1)], "utf-8")


def lines(*columns):
    return "".join("\t".join(row) + "\n" for row in zip(*columns, strict=True))


def po(language):
    entries = (f'msgid "{english}"\nmsgstr "{roman}"\n\n' for english, roman in zip(ENGLISH, ROMAN, strict=True))
    return f'msgid ""\nmsgstr "Language: {language}\\n"\n\n' + "".join(entries)


def xliff(language):
    units = "".join(
        f"<trans-unit><source>{english}</source><target>{roman}</target></trans-unit>"
        for english, roman in zip(ENGLISH, ROMAN, strict=True)
    )
    return f'<xliff><file source-language="en" target-language="{language}"><body>{units}</body></file></xliff>'


@pytest.mark.parametrize(
    ("tag", "parsed"),
    [("hin_latn_IN", "hi-Latn"), ("zh-Hant-TW", "zh-Hant"), ("de-AT", "de"), ("sh", "sr"), ("en_text", "en")],
)
def test_only_a_stated_script_is_kept(tag, parsed):
    assert parse_tag(tag) == parsed


@pytest.mark.parametrize(
    "files",
    [
        {"a.tsv": "en\thi-Latn\n" + lines(ENGLISH, ROMAN)},
        {"en-hi_Latn.tsv": lines(ENGLISH, ROMAN)},
        {"en-hi_Latn.tsv": "en\thi-Latn\n" + lines(ENGLISH, ROMAN)},
        {"news.hi-Latn-en.tsv": lines(ROMAN, ENGLISH)},
        {"a.eng_Latn": lines(ENGLISH), "a.hin_Latn.txt": lines(ROMAN)},
        {"a.tmx": tmx(*([("en", one), ("hi-Latn-IN", other)] for one, other in zip(ENGLISH, ROMAN, strict=True)))},
        {"a.xlf": xliff("hi-Latn")},
        {"a.po": po("hi_Latn")},
        {"a.po": po("hi_IN@latin")},
        {"hi_Latn/LC_MESSAGES/a.po": po("hi")},
    ],
)
def test_every_format_carries_the_script(write, files):
    paths = [write(name, content) for name, content in files.items()]
    sides = list(read_memory(paths, "utf-8").sides())
    assert [side.script for side in sides if side.language == "hi"] == ["Latn"]
    check_sides(sides)
    assert pairs(paths, "hi") == list(zip(ENGLISH, ROMAN, strict=True))


def test_a_word_in_a_name_is_no_script(tmp_path):
    assert named_languages(tmp_path / "en-de-test.tsv") is None
    assert named_languages(tmp_path / "my-news-en-de.tsv") == ("en", "de")


def test_both_scripts_give_pairs_in_both_directions():
    both = memory({"en": ENGLISH, "hi": HINDI, "hi-Latn": ROMAN}, {"en": ["Thanks"], "hi": ["धन्यवाद"]})
    check_sides(both.sides())
    assert list(both.texts) == ["en", "hi"]
    there, back = both.pairs("en", "hi"), both.pairs("hi", "en")
    assert list(there.target) == list(back.source) == [*HINDI, *ROMAN, "धन्यवाद"]
    assert list(there.source) == list(back.target) == [*ENGLISH, *ENGLISH, "Thanks"]
    assert there.origins == [(0, "file 1"), (42, "file 1"), (84, "file 2")]
    check_alignment(there, "en", "hi")


def test_a_text_that_is_the_same_in_both_scripts_counts_once():
    found = memory({"en": ["Hello", "Invoice"], "zh-Hans": ["你好", "发票"], "zh-Hant": ["你好", "發票"]}).pairs(
        "en", "zh"
    )
    assert (list(found.target), found.repeated) == (["你好", "发票", "發票"], 1)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"en": ENGLISH, "hi": ROMAN}, "hi side of file 1 is not in that language's script. .* tag it hi-Latn"),
        ({"en": ROMAN, "hi-Latn": ENGLISH}, "side of file 1 looks like"),
        ({"en": ENGLISH, "hi-Latn": HINDI}, "hi-Latn side of file 1 is not in the script that its tag names"),
        ({"en": ENGLISH, "hi-Latn": HINDI, "hi": ROMAN}, "hi-Latn side of file 1 is not in the script"),
        ({"en": ENGLISH, "sr-Cyrl": ROMAN}, "sr-Cyrl side of file 1 is not in the script"),
        ({"en": ENGLISH, "de-Latn": ENGLISH}, "de-Latn side of file 1 looks like en"),
    ],
)
def test_a_side_that_is_not_what_it_says(columns, message):
    with pytest.raises(ClxError, match=message):
        check_sides(memory(columns).sides())


@pytest.mark.parametrize(
    ("tag", "text"),
    [
        ("sr", "Moj paket još nije stigao"),
        ("sr", "Мој пакет још није стигао"),
        ("sr-Latn", "Moj paket još nije stigao"),
        ("zh-Hant", "我的包裹還沒有送到請幫我查詢一下"),
        ("kor_Hang", "제 소포가 아직 도착하지 않았습니다"),
        ("ur-Aran", "میرا پارسل ابھی تک نہیں آیا"),
        ("ar-Latn", "el tard lessa ma wesel"),
        ("en-Visp", "a script that Unicode lacks"),
    ],
)
def test_sides_that_are_what_they_say(tag, text):
    check_sides(memory({"hi": HINDI, tag: [text] * len(HINDI)}).sides())
