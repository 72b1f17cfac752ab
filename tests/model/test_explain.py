import json
import pickle
import random
from dataclasses import replace

import numpy as np
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

import clx
from clx.model.explanation import word_shares
from clx.model.head import Head
from clx.model.lexicon import Lexicon
from clx.model.storage import save
from clx.text.featuriser import Features
from clx.text.folding import folding_table
from clx.text.means import Means
from clx.text.pieces import Pieces
from clx.text.stems import Stems
from clx.text.word_spans import census, cut

GERMAN = "Die Rechnung wurde doppelt abgebucht"
TEXTS = [
    "The invoices were paid twice. Invoice no. 12½ wasn't!",
    "Größere Rechnungen, zweimal bezahlt: die Rech\u00adnung",
    "我喜欢猫，科学家发现了新的病毒。iPhone很贵",
    "ฉันชอบแมวมากที่สุดในโลก",
    "किताब पानी 한국어 がぎ ㍿ Ŀa",
]
KINDS = {
    "ngrams": Features(4, 1),
    "words": Features(0, 1),
    "stems": Stems(1, True),
    "sentencepiece": Pieces(200, 1),
    "paper": Means(1),
}


def lexicon(**meanings):
    return Lexicon(folding_table(), list(meanings), list(meanings.values()), "en")


def random_head(features):
    phi = features.learn([("en", TEXTS)])
    return Head(phi, np.random.default_rng(0).normal(size=(phi.size, 2)).astype(np.float32), np.float32([1, -2]))


@pytest.mark.parametrize("kind", KINDS)
def test_shares_and_offset_add_up_to_the_score_with_any_features(kind):
    head, generator = random_head(KINDS[kind]), random.Random(0)
    pieces = regex.findall(r"(?s).{1,4}", " ".join(TEXTS) + "\ud800\n")
    for text in [*TEXTS, "½", *("".join(generator.choices(pieces, k=9)) for _ in range(25))]:
        words = word_shares(text, head, 1, lexicon())
        assert sum(word.share for word in words) - 2 == pytest.approx(head.scores([text])[0][0, 1], abs=1e-5)
        assert all(word.text == text[slice(*word.spans[0])] for word in words)


def test_a_word_gets_its_own_ngrams_and_its_part_of_shared_ones():
    phi = Features(4, 1).fit(["rechnung", "zahlung", "paket"])
    text, table = "Rechnung, Zahlung; Paket qqq RECHNUNG", np.arange(phi.size, dtype=np.float32)[:, None]
    parts = phi.matrix([text]).toarray()[0] * table[:, 0]
    bill, payment, parcel = phi.matrix(["rechnung", "zahlung", "paket"]).toarray() > 0
    assert np.count_nonzero(bill & payment) == 1  # "ung "

    found = {word.text: word for word in word_shares(text, Head(phi, table, np.zeros(1, np.float32)), 0, lexicon())}
    expected = {
        "Rechnung": parts @ (bill & ~payment) + parts @ (bill & payment) * 2 / 3,
        "Zahlung": parts @ (payment & ~bill) + parts @ (bill & payment) / 3,
        "Paket": parts @ parcel,
        "qqq": 0,
    }
    assert {text: word.share for text, word in found.items()} == pytest.approx(expected, rel=1e-5)
    assert found["Rechnung"].spans == [(0, 8), (29, 37)]


def test_an_ngram_across_two_unspaced_words_is_split_between_them():
    phi = Features(4, 1).fit(["我喜欢猫"])
    alone, across = (phi.matrix(texts).sum(0) > 0 for texts in (["欢", "猫"], ["欢猫"]))
    head = Head(phi, (across & ~alone).astype(np.float32)[:, None], np.zeros(1, np.float32))
    half = 7**-0.5 / 2  # of one among four characters and three bigrams
    shares = {word.text: word.share for word in word_shares("我喜欢猫", head, 0, lexicon())}
    assert shares == pytest.approx({"我": 0, "喜欢": half, "猫": half})


def test_words_keep_their_spelling_and_places_in_any_script():
    text = "😀 Cafe\u0301-Bar 𠮷ฉันชอบแมว Rech\u00adnung किताब"
    found = [text[start:end] for start, end in cut(text, folding_table()).spans]
    assert found == ["😀", "Cafe\u0301", "Bar", "𠮷", "ฉัน", "ชอบ", "แมว", "Rech\u00adnung", "किताब"]


@given(st.lists(st.text("abAéÉß ,\n", max_size=12), max_size=6))
def test_the_census_lists_each_texts_distinct_words(texts):
    def folded(word):
        return word.casefold().replace("é", "e")

    found = census(texts, folding_table())
    rows = [found.spell(found.indices[start:end]) for start, end in zip(found.indptr, found.indptr[1:], strict=False)]
    assert [sorted(map(folded, row)) for row in rows] == [
        sorted(set(map(folded, regex.findall(r"\w+", text)))) for text in texts
    ]


def test_a_word_is_stored_in_its_usual_spelling():
    found = census(["Paket und", "das paket", "Paket", "PAKET Paket"], folding_table())
    assert found.spell(np.arange(3)) == ["Paket", "und", "das"]


def test_an_unseen_form_gets_a_meaning_only_by_affixes_that_keep_meanings():
    known = lexicon(
        **{
            f"{stem}{end}": meaning
            for stem, meaning in (("zahlung", "payment"), ("sendung", "parcel"))
            for end in ("", "en")
        },
        rechnung="invoice",
        **{"sicher": "safe", "unsicher": "risky", "bekannt": "known", "unbekannt": "strange", "freundlich": "kind"},
    )
    words = "RECHNUNG", "Rechnungen", "unfreundlich", "Rechner", ""
    assert list(map(known.meaning, words)) == ["invoice", "invoice", None, None, None]


def test_the_sample_is_explained_in_english(model):
    found = model.explain(GERMAN)
    assert (found.language, found.label) == ("de", "billing")
    assert {word.text for word in found.words[:2]} == {"Rechnung", "abgebucht"}
    assert {("Rechnung", "invoice"), ("wurde", "was")} < {(word.text, word.meaning) for word in found.words}
    explanations = [model.explain(GERMAN, "deu", label) for label in model.classes]
    scores = [explained.offset + sum(word.share for word in explained.words) for explained in explanations]
    odds = np.exp(model.decide([GERMAN], "de", 1, "never").sharpness * scores)
    misled = model.heads["de"].doubt.misled
    [scope] = model.decide([GERMAN], "de", 1, "never").scope
    chances = (1 - misled) * odds / odds.sum() + misled / 4
    chances = 1 / 4 + (chances - 1 / 4) * (scope * chances.max() - 1 / 4) / (chances.max() - 1 / 4)
    assert chances == pytest.approx(model.predict_proba([GERMAN])[0], abs=1e-5)
    assert [explained.probability for explained in explanations] == pytest.approx(chances, abs=1e-5)
    assert pickle.loads(pickle.dumps(model)).explain(GERMAN) == found
    assert all(word.meaning is None for word in model.explain("The invoice is wrong").words)
    assert model.explain("") is model.explain("ฉันชอบแมว", "de") is None
    with pytest.raises(clx.ClxError, match="no class 'bills'"):
        model.explain(GERMAN, label="bills")


def test_each_class_has_its_strongest_words(model):
    strongest = model.strongest("es", 3, ["shipping", "billing"])
    assert list(strongest) == ["shipping", "billing"]
    assert ("factura", "invoice") in strongest["billing"]
    assert model.predict([word for word, _ in strongest["shipping"]], "es") == ["shipping"] * 3


def test_no_number_and_no_word_of_under_three_documents_is_stored(model, sample):
    counts = [
        sum(bool(regex.search(rf"(?i)\b{word}\b", row["text"])) for row in sample.tickets)
        for word in model.lexicons["en"].words
    ]
    assert min(counts) == 3
    assert not regex.search(r"\d", "".join(word for stored in model.lexicons.values() for word in stored.words))


@pytest.mark.parametrize("damage", [b"one\n", b"\xff\n"])
def test_damaged_meanings_show_only_when_they_are_used(sample_folder, tmp_path, damage):
    original, path = sample_folder / "model.safetensors", tmp_path / "model.safetensors"
    tensors = load_file(original) | {"de/meanings": np.frombuffer(damage, np.uint8)}
    save_file(tensors, path, safe_open(original, "np").metadata())
    assert clx.load(path).predict([GERMAN]) == ["billing"]
    with pytest.raises(clx.ClxError, match="damaged"):
        clx.load(path).explain(GERMAN)


def test_the_command_shows_rows_that_add_up(command, sample_folder):
    out = command("explain", sample_folder, GERMAN + " \x1b[2J", "-n", 2).out
    assert out.startswith("billing: probability")
    assert regex.search(r"Rechnung +invoice +\+", out)
    *parts, score = map(float, regex.findall(r"[+-]\d+\.\d{3}", out))
    assert len(parts) == 4
    assert sum(parts) == pytest.approx(score, abs=0.003)
    assert "(not predicted)" in command("explain", sample_folder, GERMAN, "--label", "account").out
    assert "no word that the model knows" in command("explain", sample_folder, " ").status
    assert "--language" in command("explain", sample_folder, "ฉันชอบแมวมากที่สุดในโลก").status


def test_the_command_explains_each_of_several_labels(command, model, tmp_path):
    save(replace(model, multilabel=True), tmp_path / "several")
    text = "Die Rechnung für das Paket"
    found = list(map(json.loads, command("explain", "several", text, "--json").out.splitlines()))
    strongest = {"billing": "Rechnung", "shipping": "Paket"}
    assert {record["label"] for record in found} == strongest.keys()
    for record in found:
        assert record["probability"] == pytest.approx(1 / (1 + np.exp(-record["score"])))
        assert text[slice(*record["words"][0]["spans"][0])] == strongest[record["label"]]


def test_info_describes_the_model(command, sample_folder):
    out = command("info", sample_folder, "--language", "de").out
    for part in ("4 classes: account, billing", "LrcjFrobenius mu=", "tickets.csv", "Rechnung (invoice)"):
        assert part in out
    assert "factura" not in out
    assert "no language 'fr'" in command("info", sample_folder, "--language", "fr").status


def test_a_model_without_word_vectors_says_which_methods_have_them(command, sample_folder):
    assert "method=sentcca" in command("nearest", sample_folder, "Rechnung").status


def test_sentcca_puts_words_next_to_their_translations(train, command):
    model = train("method=sentcca", "optimizer.steps=5", "data.test=null").model
    translations = {"Passwort": "password", "KONTO": "account"}
    assert {word: model.nearest(word)["en"][0][0] for word in translations} == translations
    found = model.nearest("invoice", "eng", count=3)
    assert list(found) == ["de", "es"]
    assert "factura" in dict(found["es"])
    assert dict(found["de"])["Rechnung"] == pytest.approx(dict(model.nearest("Rechnung")["en"])["invoice"])
    assert regex.search(r"en +invoice +0\.\d\d", command("nearest", "model", "Rechnung").out)
    assert "no vector for 'Rechnung' in es" in command("nearest", "model", "Rechnung", "--language", "es").status


def test_lrcj_with_dimensions_puts_words_next_to_those_of_their_class(train):
    model = train("method.dimensions=8", "data.languages=[de]", "data.test=null", "threads=1").model
    neighbours = [word for word, _ in model.nearest("Rechnung", count=10)["en"]]
    assert model.predict(neighbours, "en").count("billing") >= 8
