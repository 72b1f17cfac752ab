"""Transfer, a few labels and adaptation, on two invented languages whose truth is known."""

import json
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from common import QUICK
from invented import CLASSES, WORDS, documents, numbers, spelt
from sklearn.metrics import f1_score

import clx
from clx.data.corpus import Documents
from clx.data.memory import Pairs
from clx.data.settings import SAMPLE
from clx.model.head import Head
from clx.stages.adapted import AdaptedHead
from clx.stages.few_shot import few_shot
from clx.stages.self_train import self_train
from clx.stages.settings import FewShotSettings, SelfTrainingSettings
from clx.stages.split import Task
from clx.stages.vocabulary import extend_vocabulary
from clx.text.featuriser import Features
from clx.text.texts import Texts

TRANSLATIONS = dict(zip(WORDS["ru"], WORDS["en"], strict=True))


def fitted(labels=lambda labels: labels, pairs=1500, extra=None, **options):
    rng = np.random.default_rng(0)
    truth = rng.integers(CLASSES, size=600)
    sentences = numbers(rng, rng.integers(CLASSES, size=1500), 10)[:pairs]
    extra = extra or Documents([], truth[:0])
    table = {
        "text": spelt(numbers(rng, truth, 50), "en") + extra.texts,
        "language": ["en"] * 600 + ["ru"] * len(extra.texts),
    }
    classifier = clx.Classifier(threads=1, settings={"data.check_pairs": False, "features.ngram": 0})
    sides = {code: spelt(sentences, code) for code in ("en", "ru")}
    return classifier.fit(table, labels(np.r_[truth, extra.labels]), pairs=sides, **options)


@pytest.fixture(scope="module")
def transfer():
    classifier = fitted()
    source = Documents(["a", "b", "c", "d"] * 50, np.tile(np.arange(CLASSES), 50))
    task = Task.build(["ru"], CLASSES, {"en": source}, {"en": Pairs(["a"], ["б"])}, 0)
    return SimpleNamespace(classifier=classifier, head=classifier.model_.heads["ru"], task=task)


NEW = documents(1500, seed=1)


def accuracy(head, scored=NEW):
    return (head.scores(scored.texts)[0].argmax(1) == scored.labels).mean()


def better(transfer, unlabelled=(), few=None, **settings):
    task = replace(transfer.task, few_shot=few)
    corrected = few_shot(task, transfer.head, unlabelled, FewShotSettings(), 1)
    return self_train(task, "ru", corrected, unlabelled, SelfTrainingSettings(**settings), 1)


def test_a_wider_vocabulary_changes_each_texts_scores_only_by_a_factor(transfer):
    wider = extend_vocabulary(transfer.head, Texts.of(NEW.texts[:100]), 1, min_idf=0.1)
    assert wider.featuriser.size > transfer.head.featuriser.size + 100
    old, new = (head.scores(NEW.texts[-20:])[0] - head.bias for head in (transfer.head, wider))
    np.testing.assert_allclose(
        new / np.linalg.norm(new, axis=1)[:, None], old / np.linalg.norm(old, axis=1)[:, None], atol=1e-4
    )


@pytest.mark.parametrize("in_order", [True, False])
def test_neighbouring_pairs_help_the_refit_if_they_share_a_class_and_do_no_harm_if_not(in_order):
    rng = np.random.default_rng(0)
    topics = np.repeat(rng.integers(CLASSES, size=100), 20)
    topics = topics if in_order else rng.permutation(topics)
    truth, sentences = (
        rng.integers(CLASSES, size=600),
        numbers(rng, topics, 10, unpaired=0.1),
    )  # The documents lack 800 up.
    sides = {code: spelt(sentences, code) for code in ("en", "ru")}
    found = []
    for refit in (False, True):
        settings = {"data.check_pairs": False, "features.ngram": 0, "method.refit": refit}
        classifier = clx.Classifier(language="en", threads=1, settings=settings)
        classifier.fit(spelt(numbers(np.random.default_rng(1), truth, 50), "en"), truth, pairs=sides)
        found.append(accuracy(classifier.model_.heads["ru"]))
    assert found[1] > found[0] + (0.03 if in_order else -0.02)


def test_adaptation_learns_the_words_that_the_pairs_lack(transfer):
    found = better(transfer, documents(400, seed=2).texts)
    assert accuracy(found.head) > accuracy(transfer.head) + 0.1
    assert (found.documents, found.voted > 0) == (400, True)


def test_documents_beyond_the_sample_are_learned_from(transfer):
    texts = documents(3000, seed=2, unpaired=0.12).texts
    scored = documents(1500, seed=1, unpaired=0.12)
    whole, sampled = (better(transfer, part, sample_size=150).head for part in (texts, texts[:150]))
    assert accuracy(whole, scored) > accuracy(sampled, scored) + 0.02


def test_an_absent_class_is_not_invented_and_a_rare_one_is_kept(transfer):
    inbox = documents(600, seed=3, shares=[0.6, 0.36, 0.04, 0])
    before, after = (
        head.scores(inbox.texts)[0].argmax(1) for head in (transfer.head, better(transfer, inbox.texts).head)
    )
    assert (after == 3).sum() <= (before == 3).sum()
    scores = [f1_score(inbox.labels, given, labels=[0, 1, 2], average=None) for given in (before, after)]
    assert (scores[1] > scores[0]).all()


@pytest.mark.parametrize("skewed", [False, True])
def test_shares_return_to_the_labelled_ones_only_if_mistakes_can_explain_the_difference(skewed):
    """Each of 20 classes has 20 words. The head knows half of them, and favours some classes."""
    rng, classes = np.random.default_rng(0), 20
    shares = np.exp(-np.arange(classes) / 5 * skewed)
    labels = rng.choice(classes, 1500, p=shares / shares.sum())
    noise = rng.random((1500, 5)) < (0.2 if skewed else 0.5)
    texts = spelt(
        np.where(noise, rng.integers(400, size=(1500, 5)), 20 * labels[:, None] + rng.integers(20, size=(1500, 5))),
        "ru",
    )
    phi = Features(ngram=0, min_texts=1).fit(WORDS["ru"][:400:2].tolist())
    table = phi.matrix(WORDS["ru"][:400:2].tolist()).T @ (5 * np.eye(classes)[np.arange(200) // 10])
    head = Head(phi, table.astype("f4"), (0.4 * (np.arange(classes) % 2)).astype("f4"))
    task = Task.build(["ru"], classes, {"en": Documents(["a"] * 200, np.arange(200) % classes)}, {}, 0)

    def error(**settings):
        found = self_train(task, "ru", AdaptedHead(head, head), texts, SelfTrainingSettings(**settings), 1).head
        counts = [np.bincount(given, minlength=classes) for given in (found.log_odds(texts).argmax(1), labels)]
        return np.abs(counts[0] - counts[1]).sum() / len(texts)

    if skewed:
        assert error() < error(share_error=100) / 3
    else:
        assert error() < 0.8 * error(share_error=0)


def test_near_copies_do_not_vote_for_each_other(transfer):
    texts = documents(300, seed=2).texts
    found = better(transfer, texts + [f"{texts[0]} {number}" for number in range(600)])
    assert found.documents == 300
    assert accuracy(found.head) == pytest.approx(accuracy(better(transfer, texts).head), abs=0.01)


def test_documents_with_nothing_in_common_cost_nothing(transfer):
    noise = documents(300, seed=4, unpaired=0, telling=0).texts
    assert accuracy(better(transfer, noise).head) > accuracy(transfer.head) - 0.02


@pytest.mark.parametrize("texts", [NEW.texts[:3], ["unknown script"] * 50, [NEW.texts[0]] * 50])
def test_too_few_documents_leave_the_head_alone_and_say_so(transfer, texts):
    found = better(transfer, texts)
    assert found.head is transfer.head
    assert "not adapted" in found.notes[0]


def test_a_few_labels_help(transfer):
    assert accuracy(better(transfer, few=documents(40, seed=5)).head) > accuracy(transfer.head) + 0.05


def test_labels_of_one_class_or_on_the_wrong_rows_do_no_harm(transfer):
    right = documents(40, seed=5)
    for few in (
        documents(40, seed=5, shares=[1, 0, 0, 0]),
        documents(1, 5),
        right._replace(labels=np.roll(right.labels, 1)),
    ):
        found = better(transfer, few=few)
        assert accuracy(found.head) > accuracy(transfer.head) - 0.015
    assert "right rows" in found.notes[0]


def test_a_random_sample_sets_the_class_shares_and_an_unfair_one_does_not(transfer):
    def vague(count, seed, shares=(0.7, 0.1, 0.1, 0.1)):
        return documents(count, seed, shares, telling=0.02, unpaired=0)

    scored, few = vague(1000, 1), vague(150, 5)
    assert accuracy(transfer.head, scored) < 0.5
    assert accuracy(better(transfer, few=few).head, scored) > 0.68
    inbox, task = documents(500, 2), replace(transfer.task, few_shot=documents(150, 5, [0.7, 0.1, 0.1, 0.1]))
    assert few_shot(task, transfer.head, inbox.texts, FewShotSettings(), 1).fair is None


def test_a_few_labels_change_no_other_language(transfer):
    classifier = fitted(extra=documents(40, seed=5))
    np.testing.assert_array_equal(classifier.model_.heads["en"].table, transfer.classifier.model_.heads["en"].table)
    assert accuracy(classifier.model_.heads["ru"]) > accuracy(transfer.head) + 0.05
    assert classifier.outcomes_["ru"]["documents"] == 40


def test_a_class_that_only_the_few_labels_have_is_learned():
    texts = spelt(np.random.default_rng(0).integers(800, 830, size=(40, 30)), "ru")
    classifier = fitted(extra=Documents(texts[:20], np.full(20, CLASSES)))
    assert (classifier.predict(texts[20:], "ru") == CLASSES).all()


def test_several_labels_are_adapted_and_their_probabilities_add_up():
    def matrix(labels):
        return np.c_[labels[:, None] == np.arange(CLASSES), labels < 2].astype(int)

    inbox, scored = (documents(800, seed, telling=0.2, unpaired=0.3) for seed in (2, 3))
    models = fitted(matrix), fitted(matrix, unlabelled={"text": inbox.texts, "language": ["ru"] * 800})
    truth = matrix(scored.labels)
    before, after = (f1_score(truth, model.predict(scored.texts, "ru"), average="micro") for model in models)
    assert after > before + 0.03
    np.testing.assert_allclose(models[0].predict_proba(NEW.texts, "ru").mean(0), truth.mean(0), atol=0.08)
    np.testing.assert_allclose(models[1].predict_proba(scored.texts, "ru").mean(0), truth.mean(0), atol=0.08)


def test_self_training_does_not_make_several_labels_overconfident():
    def joined(count, seed):
        """Half of the texts are two documents in one. A third of all have a random label, so none can be certain."""
        one, other = documents(count, seed, telling=0.2), documents(count, seed + 1, telling=0.2)
        both = np.arange(count) % 2 == 0
        texts = [
            f"{first} {second}" if join else first for first, second, join in zip(one[0], other[0], both, strict=True)
        ]
        other.labels[::6] = np.random.default_rng(seed).integers(CLASSES, size=len(other.labels[::6]))
        one.labels[1::6] = np.random.default_rng(seed).integers(CLASSES, size=len(one.labels[1::6]))
        return texts, np.eye(CLASSES, dtype=int)[one.labels] | np.eye(CLASSES, dtype=int)[other.labels] * both[:, None]

    def english(texts):
        return [" ".join(map(TRANSLATIONS.get, text.split())) for text in texts]

    (train, labels), (inbox, _), (scored, truth) = joined(600, 2), joined(800, 4), joined(800, 6)
    rng = np.random.default_rng(0)
    sentences = numbers(rng, rng.integers(CLASSES, size=1500), 10)
    classifier = clx.Classifier(language="en", threads=1, settings={"data.check_pairs": False, "features.ngram": 0})
    classifier.fit(
        english(train), labels, pairs={code: spelt(sentences, code) for code in ("en", "ru")}, unlabelled=inbox
    )
    assert classifier.outcomes_["ru"]["adapted"] == 800
    right = (classifier.predict(scored, "ru") == truth).all(1).mean()
    assert right / 2 < np.mean(classifier.model_.classify(scored, "ru").confidences) < right + 0.1


@pytest.mark.parametrize(
    "setting", ["method=majority", "method=sentcca", "features=stems", "features=sentencepiece", "features=paper"]
)
def test_every_kind_of_head_takes_a_few_labels_and_unlabelled_documents(train, write, sample, setting):
    german = [row for row in sample.test if row["language"] == "de"]
    few, inbox = (write(f"{n}.jsonl", "\n".join(map(json.dumps, rows))) for n, rows in enumerate((german[::5], german)))
    files = f"data.train=[{SAMPLE / 'tickets.csv'},{few}]", f"data.parallel={SAMPLE / 'memory.tsv'}"
    model = train(setting, *files, f"data.unlabelled={inbox}", "data.language=en", *QUICK).model
    right = np.equal(model.predict([row["text"] for row in german], "de"), [row["label"] for row in german])
    assert right.mean() == 0.25 if setting == "method=majority" else right.mean() > 0.6


def test_labels_without_their_language_and_with_a_typo_still_correct_only_that_language(train, write, sample):
    rows = [{"text": row["text"], "label": row["label"]} for row in sample.test if row["language"] == "de"][::2]
    rows[0]["label"] = "biling"
    few = write("few.jsonl", "\n".join(map(json.dumps, rows)))
    result = train(
        f"data.train=[{SAMPLE / 'tickets.csv'},{few}]", f"data.parallel={SAMPLE / 'memory.tsv'}", "data.language=en"
    )
    found = {code: (row["documents"], row["pairs"]) for code, row in result.metrics["languages"].items()}
    assert found == {"en": (160, 0), "de": (20, 360), "es": (0, 360)}
    assert "rows read as de" in result.out
    assert "biling" not in result.model.predict([row["text"] for row in sample.test])


def test_training_reads_no_label_of_the_unlabelled_documents(train, write, sample, misleading, tmp_path):
    files = f"data.train={SAMPLE / 'tickets.csv'}", f"data.parallel={SAMPLE / 'memory.tsv'}", "data.languages=[de]"
    plain = write(
        "inbox.txt", "\n".join([*(row["text"] for row in sample.test if row["language"] == "de"), "ฉันชอบแมว"])
    )
    first = train(*files, f"data.unlabelled={plain}")
    second = train(*files, f"data.unlabelled={misleading()}", output="second")
    np.testing.assert_array_equal(first.model.heads["de"].table, second.model.heads["de"].table)
    assert first.metrics["languages"]["de"]["adapted"] == 40
    assert "skipped, for not being in en, de: 1" in first.out
    assert "estimated on 40 unlabelled documents" in first.out
    assert first.metrics["languages"]["en"]["cross_validated"]["documents"] == len(sample.tickets)
