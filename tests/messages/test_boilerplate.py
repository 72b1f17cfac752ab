import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clx.data.settings import SAMPLE
from clx.messages.boilerplate import Boilerplate, BoilerplateSettings
from clx.messages.reading import extract_own_words
from clx.text.folding import folding_table
from clx.text.sentences import Sentences, partial_copies
from clx.text.texts import Texts

FOOTER = "Pay every invoice online and save the fee. Our billing portal is open 24 hours a day."


def learned(documents):
    return Boilerplate.learn(documents, folding_table(marks=True), BoilerplateSettings())


def read(boilerplate, *texts):
    return [text.strip() for text in extract_own_words(Texts.of(texts), boilerplate)]


def utf8(texts):
    data = [text.encode() for text in texts]
    return Texts.encoded(np.frombuffer(b"".join(data), np.uint8), np.cumsum([0, *map(len, data)]))


@given(st.lists(st.text("ab é.!?]\n。؟।ስ😡", max_size=70), max_size=4), st.sampled_from([Texts.of, utf8]))
def test_sentences_are_those_of_a_regular_expression(texts, stored):
    expected = [[part for part in re.split(r"(?<=[.!?\]] )|(?<=[\n。؟।])", text) if part] or [""] for text in texts]
    sentences = Sentences.of(stored(texts))
    assert list(sentences.texts) == [sentence for text in expected for sentence in text]
    assert list(sentences.joined(sentences.owners)) == texts


@pytest.mark.parametrize("layout", ["{}\n\n" + FOOTER, FOOTER + "\r\n{}", "{} " + FOOTER])
def test_a_recurring_passage_goes_whatever_its_numbers_case_and_place(sample, layout):
    boilerplate = learned({layout.format(row["text"]): [row["label"]] for row in sample.tickets[:40]})
    assert read(boilerplate, f"Wo ist mein Paket?\n{FOOTER.replace('24', '8').upper()}") == ["Wo ist mein Paket?"]
    assert read(boilerplate, f"{FOOTER} 我的包裹在哪里") == ["我的包裹在哪里"]
    whole = [FOOTER, "Hello. Pay every invoice online and save the fee, you say?"]
    assert read(boilerplate, *whole) == whole


def test_what_people_repeat_stays(sample):
    texts, complaint = (
        [row["text"] for row in sample.tickets],
        "My parcel has still not arrived and I want to know why.",
    )
    subjects = {f"Question about my invoice\n{text}": None for text in texts}
    signed = {f"{complaint}\n{name}": None for name in ("Ann", "Bo", "Cy Young", "Di", "Ed", "Flo Rida", "Gus")}
    assembled = {f"{one} {other}": None for one in texts[:12] for other in texts[12:24]}
    telling = {f"{complaint} " * (row["label"] == "shipping") + row["text"]: [row["label"]] for row in sample.tickets}
    assert [learned(documents).size for documents in (subjects, signed, assembled, telling)] == [0] * 4


@pytest.mark.parametrize(
    "layout",
    [
        "Mein Paket ist immer noch nicht angekommen. Die Sendungsverfolgung zeigt seit Tagen keine Änderung.\n{}",
        "Kifurushi changu bado hakijafika na ufuatiliaji hauonyeshi mabadiliko yoyote kwa siku nyingi. {}",
        "Das Paket wurde laut Sendungsverfolgung zugestellt, ist aber nie bei uns angekommen.\n\n{}",
        "{} Fehler 500: Der Server konnte die Anfrage wegen eines internen Fehlers nicht bearbeiten.",
    ],
)
def test_a_complaint_that_a_fifth_of_the_inbox_words_alike_stays(sample, layout):
    inbox = [row["de"] for row in sample.memory[:50]]
    assert learned(dict.fromkeys([*inbox[10:], *map(layout.format, inbox[:10])])).size == 0


def test_a_subject_above_a_banner_stays(sample):
    subjects = ["Passwort vergessen", "Rechnung falsch", "Paket fehlt"]
    inbox = [f"{subjects[at % 3]}\n{FOOTER}\n{row['de']}" for at, row in enumerate(sample.memory[:30])]
    assert read(learned(dict.fromkeys(inbox)), inbox[0]) == [f"Passwort vergessen\n\n{sample.memory[0]['de']}"]


def test_a_partial_copy_repeats_a_sentence_that_is_no_formula(sample):
    one, other, third = "The router is broken.", "Where is my parcel?", "I forgot the password for my account again."
    texts = [one, f"{other} {one}", other.upper(), f"Hi. {third}", f"Hi. {third} {third.replace('I', 'We')}", ""]
    assert partial_copies(Texts.of(texts)).tolist() == [False, True, True, False, True, False]
    assert not partial_copies(Texts.of(f"{row['text']} {third}" for row in sample.tickets[:10])).any()


def test_training_learns_it_from_the_inbox_and_the_model_keeps_it(train, write, sample):
    footer = "Zahlen Sie jede Rechnung online per Lastschrift. Die Abbuchung der Rechnung ist dann ohne Gebühr."
    german = [row for row in sample.test if row["language"] == "de"]
    inbox = write("inbox.csv", "text\n" + "".join(f'"{row["de"]}\n\n{footer}"\n' for row in sample.memory[:30]))
    data = [f"data.{key}={SAMPLE / name}" for key, name in (("train", "tickets.csv"), ("parallel", "memory.tsv"))]
    result = train(*data, f"data.unlabelled={inbox}")
    texts = [row["text"] for row in german]
    wrapped = [f"{text}\n\n{footer}" for text in texts]
    labels = result.model.predict(wrapped)
    assert np.mean(np.equal(labels, result.model.predict(texts))) >= 0.95
    assert [result.model.predict([text])[0] for text in wrapped] == labels
    assert [(segment.kind, segment.weight) for segment in result.model.segments(wrapped[0])][-1] == ("recurring", 0)
    assert "texts learned without their markup" in " ".join(result.metrics["notes"])


def test_a_recurring_sentence_whose_error_code_decides_the_label_is_kept(sample):
    labels = {"4012": "billing", "5150": "storage", "7733": "login", "9021": "network"}
    sentence = "The operation could not be completed because of error code {} on this device."
    codes = list(labels) * 10
    texts = [f"{row['text']}\n{sentence.format(code)}" for row, code in zip(sample.tickets, codes, strict=False)]
    assert learned({text: [labels[code]] for text, code in zip(texts, codes, strict=True)}).size == 0
    assert learned({text: [labels[code]] for text, code in zip(texts, sorted(codes), strict=True)}).size == 1


def test_a_pasted_error_below_notes_without_content_is_kept():
    error = "Zahlung fehlgeschlagen: Ihre Kreditkarte wurde abgelehnt und der Betrag konnte nicht abgebucht werden."
    names = ["Anna", "Jonas", "Lea", "Paul", "Mia", "Tim", "Eva", "Uwe"]
    notes = ["können Sie sich das bitte ansehen?", "was soll ich jetzt tun?", "bitte um Rückmeldung."]
    assert (
        learned(dict.fromkeys(f"Hallo, hier ist {name}, {note}\n{error}" for name in names for note in notes)).size == 0
    )
