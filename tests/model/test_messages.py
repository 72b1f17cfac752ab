"""A model answers by the segments that carry the request, in their language."""

import html

import numpy as np
import pytest

import clx

PARCEL, INVOICE = "Mein Paket ist seit zwei Wochen nicht angekommen.", "Auf der Rechnung steht ein falscher Betrag."
FOOTER = (
    "This message is meant only for the person it is addressed to. If it has reached you by mistake, please tell the "
    "sender and delete it. We do not accept any liability for what it contains."
)
BANNER = "CAUTION: this email comes from outside. Never give your password or account details to an unknown sender."
WRAPPINGS = {
    "footer": lambda text: f"{text}\n\n{FOOTER}",
    "banner": lambda text: f"{BANNER}\r\n{text}",
    "one line": lambda text: f"{BANNER} {text} {FOOTER}",
    "long banner": lambda text: f"{FOOTER}\n\n{BANNER}\n\n{FOOTER.upper()}\n\n{FOOTER}\n\n{text}",
    "run on": lambda text: f"{BANNER} {text.rstrip('.?!')} {FOOTER}",
    "quote": lambda text: f"{text}\n\nOn Monday, Support wrote:\n> Your invoice is paid, and the refund is sent.",
    "links": lambda text: f"{text} https://shop.example/billing/invoice?payment=refund billing@shop.example",
    "HTML": lambda text: (
        f"<html><style>p{{margin:0}}</style><p>{html.escape(text).replace('ü', '&uuml;')}</p><p>{FOOTER}</p></html>"
    ),
}


@pytest.fixture(scope="module")
def tickets(sample):
    return [row["text"] for row in sample.test]


@pytest.mark.parametrize("wrap", WRAPPINGS.values(), ids=WRAPPINGS)
def test_a_wrapped_ticket_gets_the_answer_of_the_clean_one(model, tickets, wrap):
    wrapped, clean = list(map(wrap, tickets)), model.classify(tickets)
    predictions = model.classify(wrapped)
    assert (
        np.mean(np.equal(predictions.labels, clean.labels) & np.equal(predictions.languages, clean.languages)) >= 0.95
    )
    assert model.detect(wrapped) == predictions.languages
    assert [model.predict([text])[0] for text in wrapped] == predictions.labels
    assert np.mean(np.equal(model.predict(wrapped, ["en"] * len(wrapped)), clean.labels)) >= 0.95  # a help desk's guess


@pytest.mark.parametrize("wrap", WRAPPINGS.values(), ids=WRAPPINGS)
def test_an_explanation_has_the_writers_words_at_their_places_in_the_original(model, wrap):
    message = "Die Gebühr für das Paket ist zu hoch."
    text, clean = wrap(message), model.explain(message)
    found = model.explain(text)
    assert (found.language, found.label, found.score) == (clean.language, clean.label, pytest.approx(clean.score))
    assert {word.text: word.share for word in found.words} == pytest.approx({w.text: w.share for w in clean.words})
    assert all(html.unescape(text[start:end]) == word.text for word in found.words for start, end in word.spans)


def test_a_given_language_is_believed_and_its_footer_still_gives_way(model):
    texts = [f"{text}\n\n{FOOTER}" for text in (PARCEL, INVOICE)]
    np.testing.assert_allclose(model.predict_proba(texts, "de"), model.predict_proba([PARCEL, INVOICE]), atol=0.02)
    assert model.classify(texts, "es").languages == ["es", "es"]


@pytest.mark.parametrize(
    "rest",
    [
        "Jürgen Müller\nMüller und Söhne GmbH\nHauptstraße 5, Köln",
        "Diese Nachricht ist vertraulich. Wenn Sie nicht der Adressat sind, informieren Sie bitte den Absender.",
        "Hallo zusammen, hier ist noch eine kurze Frage.",
    ],
)
def test_an_english_message_is_not_captured_by_german_around_it(model, rest):
    texts = ["I was charged twice for my last invoice.", "My parcel has not been delivered yet."]
    assert model.predict([f"{text}\n\n{rest}" for text in texts]) == ["billing", "shipping"]


def test_two_words_on_their_own_line_are_found_among_notices(model):
    texts = [f"{BANNER}\n{text}\n{FOOTER}" for text in ("Paket fehlt", "Rechnung falsch", "Factura incorrecta")]
    assert model.predict(texts) == [model.predict([text])[0] for text in texts] == ["shipping", "billing", "billing"]


def test_a_name_does_not_capture_a_message_whose_notice_is_in_its_own_language(model):
    text = f"The parcel has not arrived after two weeks.\n\n{FOOTER}\n\nNordlicht Müller"
    assert model.detect([text, f"Falsche Rechnung\n\n{FOOTER}"]) == ["en", "de"]


def test_a_firm_that_writes_as_we_is_no_notice(model):
    text = "We cannot log in to our account. Our password is rejected.\n\nVielen Dank für Ihre Hilfe"
    assert model.classify([text])[::2] == (["account"], ["en"])


def test_a_long_message_outweighs_one_sentence_in_another_language(model, sample):
    for code, other in (("de", "The app crashes all the time."), ("en", "Die App stürzt dabei immer ab.")):
        rows = sample.tickets if code == "en" else [row for row in sample.test if row["language"] == code]
        long = " ".join([row["text"] for row in rows if row["label"] == "billing"][:8])
        assert model.classify([f"{long}\n\n{other}", f"{other}\n\n{long}"])[::2] == (["billing"] * 2, [code] * 2)


def test_a_list_of_languages_may_have_names_and_unusable_cells(model):
    assert model.classify(["App", INVOICE, INVOICE], ["Spanish", "N/A", "French"]).languages == ["es", "de", None]


def test_a_message_in_a_language_that_the_model_lacks_does_not_take_its_footers_label(model):
    text = f"Tilaamani tuotteet eivät vieläkään ole saapuneet, vaikka maksoin ne kaksi viikkoa sitten.\n\n{FOOTER}"
    assert model.classify([text]) == ([None], [None], [None])


def test_each_part_is_scored_in_its_own_language(model):
    spanish = "El paquete todavía no ha llegado a mi casa."
    text = f"{INVOICE} {spanish}"
    found = model.explain(text, label="shipping")
    assert found.offset + sum(word.share for word in found.words) == pytest.approx(found.score, abs=1e-4)
    for part in (INVOICE, spanish):
        alone = {word.text: word.share for word in model.explain(part, label="shipping").words}
        within = {text[slice(*word.spans[0])]: word.share for word in found.words}
        ratios = [within[word] / share for word, share in alone.items() if abs(share) > 0.01]
        assert ratios == pytest.approx([ratios[0]] * len(ratios), rel=1e-3)
        assert 0.1 < ratios[0] < 0.9


def test_with_several_labels_each_part_gives_its_own(sample):
    pairs = {code: [row[code] for row in sample.memory] for code in ("en", "de")}
    texts, labels = [row["text"] for row in sample.tickets], [[row["label"]] for row in sample.tickets]
    model = clx.Classifier(language="en").fit(texts, labels, pairs).model_
    both, footed = model.predict([f"{PARCEL}\nI was charged twice for my last invoice.", f"{PARCEL}\n{BANNER}"])
    assert (sorted(both), footed) == (["billing", "shipping"], ["shipping"])


def test_the_encoder_reads_the_same_words_as_the_table(sample, encoder):
    pairs = {code: [row[code] for row in sample.memory] for code in ("en", "de")}
    texts, labels = [row["text"] for row in sample.tickets], [row["label"] for row in sample.tickets]
    model = clx.Classifier(language="en", encoder=encoder).fit(texts, labels, pairs).model_
    found = model.predict_proba([INVOICE, PARCEL, *(wrap(PARCEL) for wrap in WRAPPINGS.values())], encoder="always")
    assert abs(found[0] - found[1]).max() > 0.1
    np.testing.assert_allclose(found[2:], np.tile(found[1], (len(WRAPPINGS), 1)), atol=0.02)


def test_training_on_mail_gives_the_model_of_the_clean_text(model, sample, tickets):
    wraps = [WRAPPINGS[kind] for kind in ("HTML", "quote", "banner", "links", "one line")]
    texts = [wraps[at % len(wraps)](row["text"]) for at, row in enumerate(sample.tickets)]
    pairs = {code: [row[code] for row in sample.memory] for code in ("en", "de", "es")}
    trained = clx.Classifier(language="en").fit(texts, [row["label"] for row in sample.tickets], pairs).model_
    assert trained.predict(tickets) == model.predict(tickets)
    assert abs(trained.predict_proba(tickets) - model.predict_proba(tickets)).mean() < 0.01


def test_the_detector_learns_an_inboxs_words(sample):
    pairs = {code: [row[code] for row in sample.memory] for code in ("en", "de")}
    texts, labels = [row["text"] for row in sample.tickets], [row["label"] for row in sample.tickets]
    dialect = "mis Päckli isch nonig cho gopf öppis gsi hüt"
    inbox = [f"{row['de']} {dialect.split()[at % 9]}" for at, row in enumerate(sample.memory[:60])]
    fitted = (clx.Classifier(language="en").fit(texts, labels, pairs, given).model_ for given in (None, inbox))
    assert [model.detect([dialect]) for model in fitted] == [[None], ["de"]]


def test_rows_are_not_moved_to_a_close_relative_of_their_language(sample):
    """The relative's side of the pairs is nearer to the documents than their own language's is."""
    pairs = {"en": [row["en"] for row in sample.memory], "de": [row["de"] for row in sample.memory]}
    texts, labels = [row["text"] for row in sample.tickets], [row["label"] for row in sample.tickets]
    pairs["sco"] = [
        f"{text} {texts[at]}" if at < 50 else text.replace("not", "nae") for at, text in enumerate(pairs["en"])
    ]
    german = [row for row in sample.test if row["language"] == "de"][:15]
    texts, labels = texts + [row["text"] for row in german], labels + [row["label"] for row in german]
    outcomes = clx.Classifier(language="en").fit(texts, labels, pairs).outcomes_
    assert {code: outcome["documents"] for code, outcome in outcomes.items()} == {"en": 160, "de": 15, "sco": 0}
