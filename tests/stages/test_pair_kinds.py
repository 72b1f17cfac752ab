"""Glossaries, translated documents and the gloss, which learns from them."""

import numpy as np
import pytest
from invented import CLASSES, WORDS, documents, spelt

import clx
from clx.data.corpus import Documents
from clx.data.memory import Pairs
from clx.stages.split import Task

SHORT = {"length": 8, "telling": 0.4, "unpaired": 0}
SOURCE, NEW = documents(800, 0, language="en", **SHORT), documents(1000, 1, **SHORT)
SENTENCES = np.random.default_rng(0).integers(800, size=(400, 10))


def built(sources, own=None):
    labelled = {"en": SOURCE} | ({"ru": own} if own else {})
    return Task.build(["ru"], CLASSES, labelled, {"en": Pairs(sources, [f"{text} ю" for text in sources])})


def accuracy(pairs, **settings):
    classifier = clx.Classifier(language="en", threads=1, settings={"data.check_pairs": False, **settings})
    return (classifier.fit(*SOURCE, pairs=pairs).predict(NEW.texts, "ru") == NEW.labels).mean()


def test_terms_are_never_held_out_or_joined():
    task = built([*WORDS["en"][:300].tolist(), *spelt(SENTENCES, "en")])
    assert task.terms.tolist() == [True] * 300 + [False] * 400
    assert (task.held_out_pairs[:300].sum(), task.held_out_pairs[300:].sum()) == (0, 40)


def test_a_glossary_alone_is_as_good_as_the_source_though_each_word_occurs_once():
    source = clx.Classifier(language="en", threads=1).fit(*SOURCE)
    english = documents(1000, 1, language="en", **SHORT)
    assert accuracy({code: WORDS[code].tolist() for code in ("en", "ru")}) > source.score(*english) - 0.02


def test_the_gloss_helps_where_the_pairs_are_about_no_class():
    pairs = {code: spelt(SENTENCES, code) for code in ("en", "ru")}
    assert accuracy(pairs) > accuracy(pairs, **{"method.gloss": False}) + 0.03


def test_a_translation_has_the_label_and_the_fold_of_its_original():
    task = built([f" {text.upper()}!" for text in SOURCE.texts[100:400]] + [SOURCE.texts[0] + " more"])
    assert task.labels[task.in_target].tolist() == SOURCE.labels[100:400].tolist()
    assert task.folds[task.in_target].tolist() == task.folds[100:400].tolist()
    assert task.held_out_pairs[:300].tolist() == task.held_out_documents[100:400].tolist()


@pytest.mark.parametrize("own", [0, 10])
def test_a_few_translations_among_many_pairs_join_the_few_labels(own):
    task = built([*spelt(SENTENCES, "en"), *SOURCE.texts[:30]], own and Documents(NEW.texts[:own], NEW.labels[:own]))
    assert not task.in_target.any()
    assert task.few_shot.labels.tolist() == [*NEW.labels[:own], *SOURCE.labels[:30]]


def test_a_translation_that_is_also_labelled_counts_once():
    task = built(SOURCE.texts[:300], Documents([f"{text} ю" for text in SOURCE.texts[:100]], SOURCE.labels[:100]))
    assert len(task.own_documents("ru").texts) == 300
