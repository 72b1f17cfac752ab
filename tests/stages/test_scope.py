"""The probability that a text is in scope: its fit, its formula, and what it changes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.special import expit

import clx
from clx.messages.background import load_background
from clx.model.head import Head, Scope
from clx.sparse.table import SparseTable
from clx.text.featuriser import NO_IDF
from clx.text.texts import Texts

CONTENTLESS = [
    "I am away from my desk this week and will reply when I am back.",
    "Many thanks and kind regards",
    "This email is confidential and intended only for its addressee.",
    "Ich bin bis Freitag nicht im Büro und lese meine E-Mails nicht.",
    "Gracias por su mensaje. Estoy de vacaciones y responderé a mi regreso.",
]


def fit_sample(sample, out_of_scope=None, **settings):
    texts, labels = [row["text"] for row in sample.tickets], [row["label"] for row in sample.tickets]
    return clx.Classifier(language="en", settings=settings).fit(texts, labels, out_of_scope=out_of_scope).model_


def test_texts_without_content_get_no_label_or_a_low_confidence(model):
    predictions = model.classify(CONTENTLESS)
    assert all((confidence or 0) < 0.5 for confidence in predictions.confidences)
    assert [reason is None for reason in predictions.abstain_reasons] == list(map(bool, predictions.labels))
    assert [model.predict([text])[0] for text in CONTENTLESS] == predictions.labels


def test_a_short_request_beside_courtesies_is_not_rejected(model):
    text = "Thank you very much and best wishes. Parcel lost. Many thanks in advance and kind regards."
    assert model.predict([text], "en") == model.predict([text, ""], "en")[:1] == ["shipping"]


def test_new_tickets_keep_their_label(model, sample):
    decisions = model.decide([row["text"] for row in sample.test], None, 1, "never")
    assert decisions.scope.min() > 0
    assert decisions.scope.mean() > 0.85


def test_each_cause_of_a_missing_label_is_named(model):
    finnish = "Tilaamani tuotteet eivät vieläkään ole saapuneet, vaikka maksoin ne."
    predictions = model.classify(["", finnish, "My invoice is wrong"])
    assert predictions.abstain_reasons == ["no_known_words", "unknown_language", None]


@pytest.mark.parametrize("is_sparse", [False, True])
def test_the_scope_follows_its_formula_and_changes_no_score(model, sample, is_sparse):
    head, texts = model.heads["de"], Texts.of([row["text"] for row in sample.test])
    generator = np.random.default_rng(0)
    weights = generator.normal(size=head.featuriser.size).astype(np.float32)
    table = head.table * (generator.random(head.table.shape) < np.linspace(1, 0, len(weights))[:, None] ** 8)
    rows = head.featuriser.matrix(texts)
    known = replace(head.featuriser, idf=NO_IDF).matrix(texts).sum(1)
    scoped = Head(head.featuriser, to_sparse_table(table) if is_sparse else table, head.bias, scope=Scope(weights, 0.5))
    result = scoped.score_texts(texts, 1)
    np.testing.assert_allclose(result.scope, expit(np.sqrt(known) * (rows @ weights) + 0.5), atol=1e-5)
    np.testing.assert_allclose(result.scores, rows @ table + head.bias, atol=1e-4)


def to_sparse_table(table):

    left, right = np.zeros((len(table), 1), np.float32), np.zeros((1, table.shape[1]), np.float32)
    return SparseTable.of(csr_array(table), left, right)


def test_the_users_examples_put_texts_like_them_out_of_scope(sample):
    goods, verbs = ["pallets", "forklifts", "toner", "uniforms", "shelving"], ["supply", "lease", "wholesale", "offer"]
    offers = [
        f"We {verb} {item} with delivery and payment by invoice to your warehouse" for verb in verbs for item in goods
    ]
    new_offer = "We wholesale ladders with delivery to your warehouse and payment by invoice"
    before, after = (fit_sample(sample, examples) for examples in (None, offers))
    assert before.decide([new_offer], "en", 1, "never").scope[0] > 0.8
    assert after.classify([new_offer], "en").abstain_reasons == ["out_of_scope"]
    assert after.predict([new_offer], "en") == after.predict([new_offer, ""], "en")[:1] == [None]
    assert after.predict(["I was charged twice on my invoice"], "en") == ["billing"]


def test_without_a_scope_model_every_text_with_a_known_word_gets_a_label(sample):
    model = fit_sample(sample, **{"scope.enabled": False})
    assert model.heads["en"].scope is None
    assert None not in model.predict(CONTENTLESS[:3], "en")


def test_documents_that_resemble_the_background_keep_their_labels():
    """The classes are two groups of the shipped background itself."""

    background = load_background("en")
    texts = background.contentless[::3][:200] + background.other_topics[::3][:200]
    labels = ["notice"] * 200 + ["question"] * 200
    model = clx.Classifier(language="en").fit(texts[::2], labels[::2]).model_
    assert model.predict(texts[1::2], "en").count(None) <= 2
