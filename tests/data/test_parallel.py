import subprocess
import sys

import pytest
from common import pairs, tmx

from clx import ClxError
from clx.data import parallel
from clx.data.pair_tables import parse_column_language
from clx.data.parallel import read_memory
from clx.languages import language_code

EXPECTED = [("Good day", "Guten Tag"), ("Thank you", "Schönen Dank")]


@pytest.mark.parametrize(
    "files",
    [
        {"c.en": "Good day\nThank you\n", "c.de": "Guten Tag\r\nSchönen Dank", "c.ids": "", "README": ""},
        {"c.en": "Good day\nlost\nThank you\nGood day\n\n", "c.de": "Guten Tag\n\nSchönen Dank\nGuten Tag\n"},
        {"n-src.eng.txt": "Good day\nThank you\n", "n-ref.deu-AT.txt": "Guten Tag\nSchönen Dank\n".encode("utf-16")},
        {"m.csv": "id;EN_us;de-DE;note;cat\n1;Good day;Guten Tag;a b;ui\n2;Thank you;Schönen Dank;;ui\n"},
        {"m.tsv": 'key\tdeu\teng\nhi.day\t"Guten Tag"\tGood day\nthanks\tSchönen Dank\tThank you\n'},
        {"c.en": "Good day\rThank you\r", "c.de": "Guten Tag\rSchönen Dank"},
        {"m.csv": "Label,English (US),German (notes),Deutsch\nx,Good day,a b,Guten Tag\ny,Thank you,,Schönen Dank\n"},
        {"m.csv": "Glossary,May\nenglish,German [de]\nGood day,Guten Tag\nThank you,Schönen Dank\n"},
        {"m.json": '{"English": ["Good day", "Thank you"], "German": ["Guten Tag", "Schönen Dank"]}'},
        {"en-de.tsv": "German\tEnglish\nGuten Tag\tGood day\nSchönen Dank\tThank you\n"},
        {"m.en-de.tsv": "Good day\tGuten Tag\nThank you\tSchönen Dank\n"},
        {
            "m.jsonl": '{"translation": {"en": "Good day", "de": "Guten Tag"}}\n'
            '{"de": "Schönen Dank", "en": "Thank you"}\n'
        },
        {"m.tmx": tmx(*([("en", a), ("de", b)] for a, b in EXPECTED)).replace("xml:lang", "lang").encode("utf-16")},
    ],
)
def test_every_layout_gives_the_same_pairs(write, tmp_path, files):
    for name, content in files.items():
        write(name, content)
    assert pairs(tmp_path) == EXPECTED
    assert set(read_memory(tmp_path, "utf-8").texts) == {"en", "de"}


def test_id_is_indonesian_when_it_holds_sentences(write):
    assert pairs(write("m.csv", "en,id\nGood day,Selamat siang\n"), "id") == [("Good day", "Selamat siang")]


def test_without_a_header_a_quote_is_a_character(write):
    assert pairs(write("en-de.tsv", '"Wait\tWarte\nGo\tGeh\n')) == [('"Wait', "Warte"), ("Go", "Geh")]


def test_a_first_row_of_short_words_is_not_a_header(write):
    assert pairs(write("en-de.tsv", "Yes\tJa\nGo on\tGeh weiter\n")) == [("Yes", "Ja"), ("Go on", "Geh weiter")]


def test_only_a_line_feed_ends_an_aligned_line(write):
    assert pairs([write("c.en", "a\u2028b\nc\n"), write("c.de", "x\u0085y\rz\nw\n")])[1] == ("c", "w")


def test_tmx_is_read_by_language_tag(write):
    path = write(
        "m.tmx",
        tmx(
            [("fr", "un"), ("DE-de", "eins"), ("EN-GB", "one")],
            [("en", "alone")],
            [("en_US", "two"), ("en-GB", "a couple"), ("de-AT", "zwo"), ("de-DE", "zwei")],
        ),
    )
    assert pairs(path) == [("one", "eins"), ("two", "zwo"), ("two", "zwei")]
    assert pairs(path, "fr") == [("one", "un")]


def test_tmx_keeps_text_and_drops_native_code(write):
    source = 'a <bpt i="1">&lt;b&gt;</bpt>r<hi>e</hi>d<ept i="1">&lt;/b&gt;</ept><!-- x --> car<ph>&lt;br&gt;</ph>now'
    assert pairs(write("m.tmx", tmx([("en", source), ("de", "x")]))) == [("a red car now", "x")]


def test_tmx_reads_no_other_file(write):
    unit = [("en", "a"), ("de", "b")]
    assert pairs(write("m.tmx", tmx(unit, prolog='<!DOCTYPE tmx SYSTEM "missing.dtd">'))) == [("a", "b")]
    prolog = f'<!DOCTYPE tmx [<!ENTITY other SYSTEM "{write("other.txt", "private").as_uri()}">]>'
    with pytest.raises(ClxError, match="not valid XML"):
        pairs(write("m.tmx", tmx([("en", "&other;"), ("de", "b")], prolog=prolog)))


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"c.en": "a\nb\nc\n", "c.de": "a\nb\nc\nd\n"}, r"c\.de has 4 lines, but .*c\.en has 3"),
        ({"c.en": "a\n"}, "has no other side"),
        ({"c.en": "a\n", "c.de": "ä\n".encode("cp1252")}, r"c\.de, line 1: .*encoding"),
        ({"m.csv": "source,target\na,b\n"}, "headed by language codes.*'source', 'target'"),
        ({"m.csv": "source,target\ncat,kat\ndog,hond\n"}, "headed by language codes.*'source', 'target'"),
        ({"m.csv": "English,Lojbanese\nair,cai\n"}, "headed by language codes.*'English', 'Lojbanese'"),
        ({"en-de.tsv": "aaaa;bbbb\n"}, "headed by language codes"),
        ({"en-de.tsv": "aaaa\tbbbb\nc\td\te\n"}, r"en-de\.tsv, line 2: 3 fields"),
        ({"m.tmx": tmx([("en", "a")], [("en", "a & b")])}, r"m\.tmx, line 3: not valid XML"),
        ({"m.tmx": "<html/>"}, "not TMX"),
        ({"m.docx": ""}, "not a file of pairs"),
    ],
)
def test_bad_input_is_named(write, files, message):
    with pytest.raises(ClxError, match=message):
        pairs([write(name, content) for name, content in files.items()])


@pytest.mark.parametrize(
    ("tags", "code"),
    [
        (["EN-GB", "en_US", "eng", "eng_Latn"], "en"),
        (["zh-Hans", "zh-Hant", "zho-CN", "cmn"], "zh"),
        (["no", "nb-NO", False], "no"),
        (["swa", "swh"], "sw"),
    ],
)
def test_language_codes(tags, code):
    assert {language_code(tag, "here") for tag in tags} == {code}


@pytest.mark.parametrize("extra", [0, 1, 3, 7])
def test_files_are_matched_across_blocks(write, monkeypatch, extra):
    monkeypatch.setattr(parallel, "BLOCK", 3)
    write("c.de", "".join(f"Satz {n}\n" for n in range(6)) + "\n" * (extra == 0))
    folder = write("c.en", "".join(f"line {n}\n" for n in range(6 + extra))).parent
    if not extra:
        assert pairs(folder) == [(f"line {n}", f"Satz {n}") for n in range(6)]
        return
    with pytest.raises(ClxError, match=rf"c.en has {6 + extra} lines, but .*c.de has 6"):
        pairs(folder)


@pytest.mark.parametrize("code", ["id", "fil", "no"])
def test_a_word_list_is_read_under_a_header_that_could_name_identifiers(write, code):
    words = [("invoice", "faktur"), ("parcel", "paket"), ("children", "anak-anak"), ("Refund", "Pengembalian")]
    path = write("m.csv", "\n".join(map(",".join, [("en", code), *words])))
    assert pairs(path, code) == words


@pytest.mark.parametrize("keys", ["a1 a2 a3 a4", "save open close print", "ui ui ui ui", "btnA btnB btnC btnD"])
def test_identifiers_beside_a_word_list_are_no_language(write, keys):
    rows = zip(
        keys.split(), ["Save", "Open", "Close", "Print"], ["Sichern", "Öffnen", "Schließen", "Drucken"], strict=True
    )
    assert pairs(write("m.csv", "\n".join(map(",".join, [("id", "en", "de"), *rows]))), "id") == []


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("toba_batak", "bbc"),
        ("Brazilian Portuguese", "pt"),
        ("Chinese (Simplified, China)", "zh"),
        ("Hindi (Latin)", "hi-Latn"),
        ("中文", "zh"),
        ("English (comment)", None),
        ("English - context", None),
        ("Pinyin", None),
        ("E", None),
    ],
)
def test_column_header_may_be_a_language_name(header, expected):
    assert parse_column_language(header) == expected


@pytest.mark.parametrize(
    ("header", "source", "target"),
    [("id,su", "id", "su"), ("bug,id", "bug", "id"), ("indonesian,buginese", "id", "bug"), ("id,su,jv", "id", "su")],
)
def test_word_list_may_repeat_a_word_for_each_synonym(write, header, source, target):
    expected = [("sun", "war"), ("sun", "sol"), ("sun", "star"), ("house", "home"), ("house", "hut")]
    rows = (",".join([*pair, "other"][: len(header.split(","))]) for pair in expected)
    memory = read_memory(write("m.csv", "\n".join([header, *rows])), "utf-8")
    assert list(zip(*memory.pairs(source, target)[:2], strict=True)) == expected
    assert ["'buginese'" in note for note in memory.notes] == [True] * ("buginese" in header)


def test_categories_beside_a_word_list_are_no_language(write):
    content = "pos,en,de\nnoun,file,Datei\nnoun,page,Seite\nverb,save,sichern\nverb,open,öffnen\n"
    assert set(read_memory(write("m.csv", content), "utf-8").texts) == {"en", "de"}


def test_prediction_imports_no_reader_of_translations():
    script = "import sys, clx.cli.predict; assert not {'clx.io.translations', 'javaproperties'} & {*sys.modules}"
    subprocess.run([sys.executable, "-c", script], check=True)
