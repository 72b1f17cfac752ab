"""Each `data=` config, on small files written from its corpus's description."""

import json

import pytest
from hydra import compose, initialize_config_dir

from clx import ClxError
from clx.data.corpus import read_corpus
from clx.data.settings import DataSettings
from clx.training.config import CONF, build, register_stages, resolved


@pytest.fixture
def read(tmp_path):
    register_stages()

    def corpus(name, *settings):
        with initialize_config_dir(str(CONF), version_base="1.3"):
            config = compose("train", [f"data={name}", f"data.root={tmp_path}", *settings])
        values = resolved(config)["data"]
        del values["_target_"]
        return read_corpus(build(DataSettings, values, "data."), threads=1)

    return corpus


@pytest.fixture
def aligned(write, sample):
    def files(**names):
        for code, name in names.items():
            write(name, "".join(row[code] + "\n" for row in sample.memory))

    return files


def test_sib200(read, write, aligned, sample):
    def table(rows):
        return "index_id\tcategory\ttext\n" + "".join(f"7\t{row['label']}\t{row['text']}\n" for row in rows)

    write("sib-200/eng_Latn/train.tsv", table(sample.tickets))
    for folder in ("deu_Latn", "hin_Deva", "tha_Thai", "zho_Hans"):
        for part in ("train", "dev", "test"):
            write(f"sib-200/{folder}/{part}.tsv", table(sample.test[:3]))
    aligned(en="en-de/wmt.en", de="en-de/wmt.de")
    aligned(en="ntrex/newstest2019-src.eng.txt")
    for code in ("deu", "hin", "tha", "zho-CN", "swa"):
        aligned(es=f"ntrex/newstest2019-ref.{code}.txt")
    corpus = read("sib200", "data.check_pairs=false")  # German stands in for each language.
    assert list(corpus.pairs) == ["en", "de", "hi", "th", "zh"]
    assert list(corpus.pairs["de"]["en"].target) == [row["de"] for row in sample.memory]  # none from NTREX
    assert corpus.checks["test"].languages == [code for code in ("de", "hi", "th", "zh") for _ in range(6)]


def test_webis(read, write, aligned):
    def reviews(text, *ratings):
        item = "<item><rating>{}</rating><text>{} &amp; more</text><summary>Title</summary></item>"
        return f"<?xml version='1.0' encoding='utf-8'?><items>{''.join(item.format(r, text) for r in ratings)}</items>"

    write("webis-cls-10/en/dvd/train.review", reviews("My order", "1.0", "4.0", "2.0", "5.0"))
    write("webis-cls-10/de/dvd/test.review", reviews("Schön", "5.0"))
    write("webis-cls-10/de/dvd/train.review", reviews("Schön", ""))
    aligned(en="en-de/wmt.en", de="en-de/wmt.de")
    corpus = read("webis", "data.reader.domain=dvd")
    assert [corpus.classes[number] for number in corpus.documents["en"].labels] == ["negative", "positive"] * 2
    assert (corpus.checks["test"].texts, corpus.checks["test"].languages) == (["Title\nSchön & more"], ["de"])
    with pytest.raises(ClxError, match="no rating"):
        read("webis", "data.reader.domain=dvd", "data.dev=de/train")


def test_mabsa(read, write, aligned):
    for code in ("en", "de", "fr", "es", "nl"):
        rows = [
            {"lang": code, "split": split, "text": f"{code} {split} {n}", "labels": ["a", "b"] + ["rare"] * (n < 9)}
            for split, count in (("train", 11), ("dev", 1), ("test", 7))
            for n in range(count)
        ]
        write(f"m-absa/{code}.jsonl", "\n".join(map(json.dumps, rows)))
    corpus = read("aspects")
    assert corpus.classes == ["a", "b"]
    assert corpus.documents["de"].texts == ["de train 1", "de train 6"]
    assert corpus.checks["test"].languages == ["en", "de", "fr", "es", "nl", "en", "de"]
    assert corpus.checks["test"].labels[0] == ["a", "b"]

    aligned(en="en-de/wmt.en", de="en-de/wmt.de")
    corpus = read("short_reviews", "data.check_pairs=false")
    assert {code: len(documents.texts) for code, documents in corpus.documents.items()} == {"en": 11}
    assert corpus.checks["test"].texts == [f"de test {n}" for n in range(7)]


@pytest.mark.parametrize(("source", "target"), [("en", "de"), ("de", "en")])
def test_klementiev_with_europarl(read, write, sample, source, target):
    for folder, code in ((f"train/{source.upper()}1000", source), (f"test/{target}", target)):
        write(f"klementiev/{folder}/README", "not a document")
        for n, row in enumerate(sample.memory[:8]):
            write(f"klementiev/{folder}/{'CEGM'[n % 4]}/{n}", f"{row[code]}\nlabel,text\n")
    for code, gap in (("en", ""), ("de", "Beifall")):
        write(f"europarl/europarl-v7.de-en.{code}", "\n".join([gap, *(row[code] for row in sample.memory)]))
    corpus = read(f"klementiev_{source}_{target}", "data.most_pairs=100")
    assert corpus.classes == list("CEGM")
    assert corpus.documents[source].texts[1] == f"{sample.memory[4][source]}\nlabel,text"
    assert corpus.documents[source].labels.tolist() == [0, 0, 1, 1, 2, 2, 3, 3]
    assert corpus.checks["test"].languages == [target] * 8
    assert list(corpus.pairs[target][source].target) == [row[target] for row in sample.memory[:100]]
    assert sum("README, which is in no class's folder" in note for note in corpus.notes) == 2


def test_rcv(read, write):
    story = """<?xml version="1.0" encoding="iso-8859-1"?>
        <newsitem date="{}"><headline>Café {}</headline><byline>no</byline><text><p>One.</p><p>Two.</p></text>
        <metadata><codes class="bip:countries:1.0"><code code="USA"/></codes>
        <codes class="bip:topics:1.0"><code code="CCAT"/><code code="C15"/><code code="{}"/></codes></metadata>
        </newsitem>"""
    for number, folder in enumerate(["rcv1", "rcv2/italian", "rcv2/spanish", "rcv2/french", "rcv2/german"]):
        for n, day in enumerate(["1997-04-18", "1997-08-20", *["1997-04-19", "1997-08-19"] * 6]):
            write(f"{folder}/{n % 3}/{n}newsML.xml", story.format(day, n, f"ONLY{number}"), "latin-1")
    corpus = read("rcv", "data.reader.stories=10")
    test = corpus.checks["test"]
    assert corpus.classes == ["C15", "CCAT"]
    assert [len(documents.texts) for documents in corpus.documents.values()] == [7] * 5
    italian = corpus.documents["it"].texts + [t for t, c in zip(test.texts, test.languages, strict=True) if c == "it"]
    assert len(set(italian)) == 10
    assert set(italian) <= {f"Café {n}\nOne.\nTwo." for n in range(2, 14)}
    with pytest.raises(ClxError, match="has 12 stories from 1997-04-19 to 1997-08-19"):
        read("rcv")


def test_jrc_keeps_translations_in_one_split(read, write):
    document = """<!DOCTYPE TEI.2 SYSTEM "tei2.dtd"><TEI.2 n="{0}"><teiHeader><profileDesc><textClass>
        {1}<classCode scheme="other">9</classCode></textClass></profileDesc></teiHeader><text><body>
        <head>{0}</head><div type="body"><p>Law</p></div><div type="signature"><p>Signed</p></div>
        </body></text></TEI.2>"""
    codes = '<classCode scheme="eurovoc">12</classCode><classCode scheme="eurovoc">34</classCode>'
    for code in ("en", "de"):
        for n in range(11):
            write(f"jrc-acquis/{code}/2006/{(n + 3 * (code == 'de')) % 11}.xml", document.format(n, codes * (n < 10)))
    corpus = read("jrc", "data.reader.languages=[en,de]")
    trained, tested = set(corpus.documents["en"].texts), set(corpus.checks["test"].texts)
    assert corpus.classes == ["12", "34"]
    assert set(corpus.documents["de"].texts) == trained
    assert (len(trained), len(tested)) == (7, 3)
    assert trained | tested == {f"{n}\nLaw" for n in range(10)}
