"""A text's segments, their weights, and the requests that they recover."""

import numpy as np
import pytest

import clx
from clx.messages.boilerplate import Boilerplate
from clx.messages.segments import Segments
from clx.text.folding import folding_table
from clx.text.texts import Texts

REQUEST, OTHER_REQUEST = "I was charged twice on my invoice and need a refund.", "My parcel has not been delivered."
HEADERS = "From: Ann <ann@example.com>\nDate: 4 May 2027\nTo: Support\nSubject: Question\n\n"
LAYOUTS = {
    "note above a quote": "Any news on this?\n\nOn Mon, 4 Jan 2027 at 10:00, Ann <a@example.com> wrote:\n> {}",
    "note above a forward": f"Could you take care of this?\n\n---------- Forwarded message ---------\n{HEADERS}{{}}",
    "unknown forward marker": "> Välitetty posti alkaa:\n>\n> " + HEADERS.replace("\n", "\n> ") + "{}",
    "web form": f"New message from your website\n\n{HEADERS}{{}}",
    "form fields": "Name: Ann Example\nPhone: 555 0142\nMessage: {}",
    "below a closing": "Hello, I have a question.\nBest regards\nAnn\n\n{}",
    "inside a signature": '<div>Hello team,</div><div id="Signature"><div>{}</div><div>Ann</div></div>',
    "subject of a reply": "RE: {}\n\nPlease look into this.",
    "above another request": f"{{}}\n\nOn 1/5/26 10:00, Ann wrote:\n> {OTHER_REQUEST}",
    "chat": "[10:00] Bot: I help with parcels and deliveries.\n[10:01] Visitor: {}\n[10:02] Agent: One moment please.",
    "mentioned tag": 'The banner has <div style="display:none"> and {}',
    "same-language notice": "{}\n\nThis email is confidential. If you are not its intended recipient, delete it.",
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_the_request_decides_wherever_it_stands(model, layout):
    text = layout.format(REQUEST)
    assert model.predict([text]) == model.predict([text, ""])[:1] == model.predict([text], "en") == ["billing"]
    heaviest = max(model.segments(text), key=lambda segment: segment.weight)
    assert REQUEST in text[slice(*heaviest.span)]
    assert REQUEST in model.own_words([text])[0]


def test_a_links_path_counts_only_when_little_else_does(model):
    link = "https://shop.example/billing/invoice/refund"
    assert model.predict([f"Broken: {link}", f"Please see {link}", f"{OTHER_REQUEST} {link}"]) == [
        "billing",
        "billing",
        "shipping",
    ]


def test_the_weights_follow_the_documented_formula():
    texts = ["a" * 15 + "\n\n> " + "b" * 45 + "\n>> " + "c" * 15, "plain"]
    segments = Segments.from_structure(Texts.of(texts), Boilerplate.create_empty(folding_table()))
    note, quote, older_quote = 0.4 * 15 / 30, 0.4 * 45 / 60, 1.0 * 15 / 30
    expected = np.array([note, 0.4 * quote * (1 - note) ** 2, 0.4 * older_quote * ((1 - note) * (1 - quote)) ** 2]) ** 2
    expected[expected < 0.1 * expected.max()] = 0
    assert np.count_nonzero(expected) == 2
    weights = segments.compute_weights(np.array([0.4, 0.4, 1.0, 0.0]))
    np.testing.assert_allclose(weights, [*expected / expected.sum(), 1])


def test_a_batch_gives_the_results_of_single_texts(model):
    texts = [layout.format(request) for layout in LAYOUTS.values() for request in (REQUEST, "Hi", "😡", "")]
    single = np.concatenate([model.predict_proba([text]) for text in texts])
    np.testing.assert_allclose(model.predict_proba(texts), single, atol=1e-6)
    assert all(sum(segment.weight for segment in model.segments(text)) == pytest.approx(1) for text in texts[::4])


def test_training_learns_from_the_request_below_a_note(model, sample):
    texts = [LAYOUTS["note above a quote"].format(row["text"]) for row in sample.tickets]
    pairs = {code: [row[code] for row in sample.memory] for code in ("en", "de")}
    trained = clx.Classifier(language="en").fit(texts, [row["label"] for row in sample.tickets], pairs).model_
    german = [row for row in sample.test if row["language"] == "de"]
    labels = trained.predict([row["text"] for row in german])
    assert np.mean(np.equal(labels, [row["label"] for row in german])) >= 0.95


def test_without_cleaning_a_text_is_read_as_it_is(sample, tmp_path):
    classifier = clx.Classifier(language="en", settings={"data.clean": False})
    classifier.fit([row["text"] for row in sample.tickets], [row["label"] for row in sample.tickets]).save(tmp_path)
    model, texts = clx.load(tmp_path), [layout.format(REQUEST) for layout in LAYOUTS.values()]
    assert model.own_words(texts) == texts
    head = model.heads["en"]
    expected = head.featuriser.matrix(texts).toarray() @ head.table + head.bias
    np.testing.assert_allclose(model.decide(texts, "en", 1, "never").scores, expected, atol=1e-4)
