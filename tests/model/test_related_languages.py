"""Stop words and alphabets: a text in a language that is related to one of the model's gets no language."""

import unicodedata
from dataclasses import replace

import numpy as np
import pytest
from stopwordsiso import langs

import clx
from clx.model.detection.cues import LanguageCues
from clx.model.detection.detector import Detector
from clx.model.detection.kernels import MAX_LISTS
from clx.model.detection.rule import DetectionRule
from clx.model.storage import save

RELATED_MESSAGES = {
    "it": "La fattura di marzo contiene un importo sbagliato e vorrei sapere come ottenere il rimborso.",
    "pt": "Olá, fiz uma compra na semana passada e até agora não recebi o código de rastreamento.",
    "ca": "Bon dia, vaig fer una comanda fa dues setmanes i encara no he rebut el paquet.",
    "fr": "La facture de mars contient un montant incorrect et je voudrais obtenir un remboursement rapide.",
    "nl": "Op de factuur van maart staat een verkeerd bedrag en ik wil graag mijn geld terug.",
    "sv": "Hej, jag beställde en lampa för två veckor sedan men paketet har fortfarande inte kommit.",
    "da": "Der står et forkert beløb på fakturaen for marts, og jeg vil gerne have pengene tilbage.",
}
SUPPORTED_MESSAGES = [
    ("en", "The courier van never showed up, so I lost a whole afternoon waiting at home."),
    ("en", "App keeps freezing on my Pixel"),
    ("de", "Der Kurier ist nie aufgetaucht, ich habe den ganzen Nachmittag umsonst gewartet."),
    ("de", "Paket fehlt"),
    ("es", "Oigan, la app se traba cada vez que quiero pagar con mi celular"),
    ("es", "Me cobraron dos veces"),
]


@pytest.fixture(scope="module")
def training_texts(sample):
    return {code: [row[code] for row in sample.memory] for code in ("en", "de", "es")}


@pytest.fixture(scope="module")
def detector(training_texts):
    return Detector.fit(training_texts, targets=["de", "es"])


@pytest.fixture(scope="module")
def spanish_messages(sample):
    return [row["text"] for row in sample.test if row["language"] == "es"]


@pytest.mark.parametrize("language", RELATED_MESSAGES)
def test_related_language_is_rejected(detector, language):
    assert detector.detect([RELATED_MESSAGES[language]]) == [None]


@pytest.mark.parametrize(("language", "text"), SUPPORTED_MESSAGES)
def test_supported_language_is_accepted(detector, language, text):
    assert detector.detect([text]) == [language]


def test_every_stop_list_has_a_bit():
    assert len(langs()) <= MAX_LISTS


@pytest.mark.parametrize(("text", "max_count"), [("jag inte", 2), ("jag gdyby", 1), ("jag inte gdyby jag", 3)])
def test_penalty_is_that_of_the_rival_with_most_words(detector, text, max_count):
    """The words `jag` and `inte` are Swedish stop words, and `gdyby` is not. No other weight applies."""
    weights = [name for name in vars(DetectionRule()) if name.startswith(("seen_", "unseen_", "ngram_", "rival_"))]
    rule = replace(detector.rule, **dict.fromkeys(weights, 0.0) | {"rival_unseen": 1.0})
    texts = ["Rechnungsnummer " + text]
    assert replace(detector, rule=replace(rule, doubt=-max_count)).detect(texts) == ["de"]
    assert replace(detector, rule=replace(rule, doubt=0.5 - max_count)).detect(texts) == [None]


def test_cached_evidence_matches_single_calls(detector, sample):
    words = " ".join([*RELATED_MESSAGES.values(), *(row["text"] for row in sample.test[::8])]).split()
    generator = np.random.default_rng(0)
    texts = [" ".join(generator.choice(words, 5)) for _ in range(1000)]
    languages = detector.detect(texts)
    assert set(languages) == {"en", "de", "es", None}
    assert languages == [detector.detect([text])[0] for text in texts]


def test_added_language_is_no_longer_a_rival(training_texts, spanish_messages):
    base = Detector.fit({code: training_texts[code] for code in ("en", "de")})
    extended = Detector.fit({"es": training_texts["es"]}, earlier=base)
    assert set(base.detect(spanish_messages)) == {None}
    assert set(extended.detect(spanish_messages)) == {"es"}
    np.testing.assert_array_equal(extended.cues.alphabets, Detector.fit(training_texts).cues.alphabets)


def test_stop_list_is_inferred_for_an_unlisted_code(detector, training_texts):
    pooled = Detector.fit({"en": training_texts["en"], "mul": training_texts["es"], "xx": ["blorf quang zimt"]})
    assert pooled.cues.language_masks[1:].tolist() == [detector.cues.language_masks[2], 0]


def test_training_text_without_accents_accepts_accented_words(training_texts):
    stripped = [unicodedata.normalize("NFD", text).encode("ascii", "ignore").decode() for text in training_texts["es"]]
    detector = Detector.fit({"en": training_texts["en"], "es": stripped})
    assert detector.detect(["contraseña número dirección envío sesión días"]) == ["es"]


def test_cues_are_saved_with_the_model(model, tmp_path):
    save(model, tmp_path)
    loaded = clx.load(tmp_path)
    np.testing.assert_equal(vars(loaded.detector.cues), vars(model.detector.cues))
    assert loaded.predict(list(RELATED_MESSAGES.values())) == [None] * len(RELATED_MESSAGES)


def test_cues_of_another_shape_are_rejected(detector):
    with pytest.raises(ValueError, match="does not fit"):
        replace(detector, cues=LanguageCues.create_empty(1, len(detector.languages)))
