"""Pairs from which a model could only guess stop the run, and good ones never do."""

import json
import random

import pytest
from common import settings

from clx import ClxError
from clx.data.corpus import read_corpus
from clx.data.settings import SAMPLE
from clx.io.tables.frames import Frame

VERBS = {"Open": "öffnen", "Save": "speichern", "Delete": "löschen", "Print": "drucken", "Show": "einblenden"}
VERBS |= {"Close": "schließen", "Undo": "rückgängig machen", "Share": "teilen", "Add": "hinzufügen", "Copy": "kopieren"}
NOUNS = {"file": "Datei", "tab": "Registerkarte", "preferences": "Optionen", "bookmark": "Lesezeichen", "{0}": "{0}"}
NOUNS |= {"log": "Ereignisprotokoll", "attachment": "Anhang", "link": "Link", "spreadsheet": "Tabelle", "PDF": "PDF"}
NOUNS |= {"view": "Ansicht", "account": "Konto", "cart": "Warenkorb", "subscription": "Abo", "toolbar": "Symbolleiste"}
INTERFACE = [(f"{verb} {noun}", f"{thing} {act}") for verb, act in VERBS.items() for noun, thing in NOUNS.items()]


@pytest.fixture
def sides(sample):
    return {code: [row[code] for row in sample.memory] for code in ("en", "de", "es")}


def read(*files, **changes):
    frames = [Frame(columns, f"file {number}") for number, columns in enumerate(files, 1)]
    return read_corpus(settings(train=str(SAMPLE / "tickets.csv"), parallel=frames, **changes), threads=1)


@pytest.mark.parametrize("order", [list, sorted, lambda rows: sorted(rows, key=lambda pair: len(pair[0]))])
def test_short_interface_strings_pass(order):
    english, german = zip(*order(INTERFACE), strict=True)
    assert len(read({"en": english, "de": german}, language="en").pairs["de"]["en"].source) == 150


def test_good_files_of_any_size_pass(sides):
    bounds = [(0, 3), (3, 25), (25, 60), (60, 160), (160, 360)]
    files = [{code: texts[start:end] for code, texts in sides.items()} for start, end in bounds]
    assert list(read(*files).pairs) == ["en", "de", "es"]


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"en": "de", "de": "en"}, "side of file 2 looks like"),
        ({"en": "de", "ig": "en"}, "(en|ig) side of file 2 looks like"),
        ({"en": "en", "de": "es"}, "de side of file 2 looks like es"),
        ({"en": "en", "fr": "de"}, "fr side of file 2 looks like de"),
        ({"en": "en", "ru": "de"}, "ru side of file 2 is not in that language's script"),
        ({"en": "en", "ig": "en"}, "en and ig sides of file 2 are the same texts"),
    ],
)
def test_one_wrongly_declared_file_among_good_ones(sides, declared, message):
    good = {code: sides[code][:260] for code in ("en", "de")}
    bad = {code: sides[real][260:] for code, real in declared.items()}
    with pytest.raises(ClxError, match=f"{message}.*data.check_pairs=false"):
        read(good, bad)
    assert read(good, bad, language="en", check_pairs=False).pairs["de"]


def test_languages_without_stop_words_are_judged_by_the_other_files(sides):
    """German and Spanish stand in for two such languages."""
    good = {"en": sides["en"][::2], "ig": sides["de"][::2], "lg": sides["es"][::2]}
    assert read(good, {"en": sides["en"][1::2], "ig": sides["de"][1::2]}).pairs["ig"]
    with pytest.raises(ClxError, match="ig side of file 2 is like the lg side of file 1"):
        read(good, {"en": sides["en"][1::2], "ig": sides["es"][1::2]})


def test_a_bad_side_that_is_not_wanted_does_no_harm(sides):
    assert list(read(sides | {"fr": sides["de"]}, languages=["de"]).pairs) == ["en", "de"]


def test_a_small_file_that_is_shuffled(sides):
    long = {code: [" ".join(texts[at : at + 1 + at % 4]) for at in range(60)] for code, texts in sides.items()}
    random.Random(0).shuffle(long["de"])
    with pytest.raises(ClxError, match="en and de sides of file 2 do not look like translations"):
        read(sides, long)


def test_texts_of_one_length_are_judged_by_their_numbers():
    english, german = ([f"{word} {number}" for number in range(100, 200)] for word in ("Order", "Auftrag"))
    assert read({"en": english, "de": german}, language="en", languages="de").pairs["de"]
    with pytest.raises(ClxError, match="names and numbers of one side are in other pairs"):
        read({"en": english[1:], "de": german[:-1]}, language="en")


def test_of_thirty_languages_one_has_too_few_pairs():
    codes = "af ar bg bn br ca cs da de el eo es et eu fa fi fr ga gl gu ha he hi hr hu hy is it ja".split()  # noqa: SIM905
    rows = [{code: f"{code} {n}" for code in ["en", *codes] if code != "ja" or n < 5} for n in range(20)]
    corpus = read(rows, language="en", check_pairs=False)
    assert len(corpus.pairs) == 29
    assert "Skipped a language: ja has 5 distinct pairs with en, and needs 20." in corpus.notes


def test_no_pair_in_the_labelled_language(sides):
    with pytest.raises(ClxError, match=r"data\.train is in en and data\.parallel has de, es"):
        read({code: sides[code] for code in ("de", "es")}, language="en")


def test_only_one_class_is_named():
    with pytest.raises(ClxError, match="only one class, 'Sport'"):
        read_corpus(settings(train=Frame({"text": ["a", "b"], "label": ["Sport", "sport"]}, "texts")), threads=1)


def test_a_saved_model_knows_its_training_documents_in_a_test(command, sample_folder, sample, write):
    first, second = sample.tickets[:2]
    rows = [first, second | {"text": f" {second['text'].upper()}\n"}, *sample.test[:5]]
    path = write("test.jsonl", "\n".join(map(json.dumps, rows)))
    shown = command("evaluate", f"model={sample_folder}", f"data.test={path}").out
    assert "also in data.train, which flatters the score: 2." in shown


def test_a_side_is_not_refused_for_resembling_its_sister_language(sides):
    good = {"en": sides["en"][::2], "es": sides["es"][::2]}
    assert read(good, {"en": sides["en"][1::2], "gl": sides["es"][1::2]}).pairs["gl"]
