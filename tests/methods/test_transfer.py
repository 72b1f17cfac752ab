"""SentCCA and the cross-lingual baselines: their parts against oracles, and each method from end to end."""

import json
from collections import Counter, defaultdict
from dataclasses import astuple, replace
from itertools import product

import numpy as np
import pytest
import torch
from algebra import lrcj
from common import QUICK
from safetensors.numpy import load_file
from scipy.linalg import subspace_angles
from sklearn.cross_decomposition import CCA

from clx.data.corpus import Documents
from clx.data.memory import Pairs
from clx.data.settings import SAMPLE
from clx.methods.sentcca import positive_pmi
from clx.optim.cca import cca, moments
from clx.optim.minibatches import Adagrad
from clx.optim.word_alignment import expected_links
from clx.stages.featurise import featurise
from clx.stages.select import dev_score
from clx.stages.split import Task
from clx.text.featuriser import Features

WORDS = Features(ngram=0, min_texts=1)
SMALL_CCA = "method=sentcca method.lsa_dimensions=100 method.dimensions=30"


def numbers(phi, words):
    return dict(zip(words, phi.matrix(words).indices, strict=True))


def test_cca_equals_independent_implementations():
    rng = np.random.default_rng(0)
    shared = rng.normal(size=(300, 3)) * [3, 1, 0.5]
    x, y = (shared @ rng.normal(size=(3, width)) + rng.normal(size=(300, width)) + 5 for width in (6, 5))
    summed = sum(moments(torch.tensor(x[rows]), torch.tensor(y[rows])) for rows in (slice(100), slice(100, None)))
    left, right, correlations = (part.numpy() for part in cca(summed, 6, 3, ridge=0))

    angles = subspace_angles(x - x.mean(0), y - y.mean(0))
    np.testing.assert_allclose(correlations, np.cos(angles)[::-1][:3], atol=1e-9)
    theirs = CCA(3, tol=1e-12).fit_transform(x, y)
    for sides in (theirs, (x @ left, y @ right)):
        np.testing.assert_allclose(np.corrcoef(*sides, rowvar=False)[:3, 3:], np.diag(correlations), atol=1e-5)


def test_pmi_equals_counting_by_hand():
    rng = np.random.default_rng(0)
    words = list("abcdefg")
    texts = [" ".join(rng.choice(words, rng.integers(12), p=np.arange(1, 8) / 28)) for _ in range(30)]
    phi = WORDS.fit(texts)
    number, near = numbers(phi, words), np.zeros((7, 7))
    for text in map(str.split, texts):
        for one, other in product(range(len(text)), repeat=2):
            near[number[text[one]], number[text[other]]] += 0 < abs(one - other) <= 3
    expected = np.log((near * near.sum() / np.outer(near.sum(0), near.sum(0))).clip(1))
    texts = [text.replace(" ", " unknown,", 1) for text in texts]
    found = positive_pmi(phi, [("en", texts[:10]), ("en", texts[10:])], window=3, contexts=5)
    np.testing.assert_allclose(found.toarray(), expected[:, :5], atol=1e-6)


def test_alignment_equals_the_textbook_model_1():
    sources = ["the house", "the book", "a book", "a small house"]
    targets = ["das haus", "das buch", "ein buch", "ein kleines haus"]
    chance = defaultdict(lambda: 1.0)
    for _ in range(4):
        links, totals = Counter(), Counter()
        for source, target in zip(sources, targets, strict=True):
            for f, e in product(target.split(), sentence := [*source.split(), None]):
                share = chance[f, e] / sum(chance[f, other] for other in sentence)
                links[f, e] += share
                totals[e] += share
        chance = {(f, e): count / totals[e] for (f, e), count in links.items()}

    english, german = WORDS.fit(sources), WORDS.fit(targets)
    found = expected_links(english.matrix(sources), german.matrix(targets), rounds=4).toarray()
    columns = numbers(english, " ".join(sources).split()) | {None: -1}
    for (f, row), (e, column) in product(numbers(german, " ".join(targets).split()).items(), columns.items()):
        assert found[row, column] == pytest.approx(links[f, e], abs=1e-6)


@pytest.mark.parametrize("features", [WORDS, Features(ngram=4, min_texts=1)])
def test_an_untied_table_has_each_sides_own_vocabulary(task, features):
    space = featurise(task, features, tied=False, threads=1)
    assert [side.phi.matrix(["my"]).nnz for side in (space.source, space.target)] == [1, 0]
    assert [side.phi.matrix(["zu"]).nnz for side in (space.source, space.target)] == [0, 1]
    table = np.random.default_rng(0).normal(size=(space.width, 2))
    source = space.source.phi.matrix(task.sources[5:9]) @ table[space.source.rows]
    target = space.target.phi.matrix(task.targets[5:9]) @ table[space.target.rows]
    rest, implied, _ = astuple(space.differences().take(slice(5, 9), 1))
    assert (implied is not None) == (features.ngram > 0)
    np.testing.assert_allclose(
        rest @ (table if implied is None else table + implied @ table), source - target, atol=1e-5
    )


def test_a_table_is_tied_only_while_pairs_are_few(task):
    def knows_english(times):
        pairs = {"en": Pairs(list(task.sources) * times, list(task.targets) * times)}
        larger = Task.build(["de"], 4, {"en": Documents(task.texts, task.labels)}, pairs, seed=0)
        return lrcj(larger, WORDS, Adagrad(1, 1.0, 20, 50))[1].final.scores(["my"])[1][0]

    assert knows_english(8)
    assert not knows_english(9)


def test_the_best_step_is_kept(task, sample):
    rows = [row for row in sample.test if row["language"] == "de"]
    labels = np.random.default_rng(1).integers(4, size=len(rows))  # So that training does not keep improving.
    task = replace(task, dev={"de": Documents([row["text"] for row in rows], labels)})
    paper = {"mu": 3.0, "tied": False, "target_ridge": 0.0, "intercept": False, "correct": False}

    def score(steps, every):
        return dev_score(task, lrcj(task, WORDS, Adagrad(steps, 1.0, 20, 50), keep_best_every=every, **paper)[1], 1)

    at_the_end = [score(steps, every=1000) for steps in (2, 4, 6, 8)]
    assert score(8, every=2) == max(at_the_end) > at_the_end[-1]


@pytest.mark.parametrize(
    "settings",
    [
        "method=lrcj_l1 method.dimensions=8",
        "method.tied=false method.dimensions=6 method.correct=false",
        SMALL_CCA,
        "method=split",
        "method=glossed",
        "method=projected",
        "features=stems",
        "features=sentencepiece features.pieces=1000",
        "features=paper",
    ],
)
def test_labels_reach_a_language_that_has_none(train, settings, sample):
    result = train(*QUICK, *settings.split())
    rows = [row for row in sample.test if row["language"] == "de"]
    answers = result.model.predict([row["text"] for row in rows], "de")
    accuracy = np.mean([answer == row["label"] for answer, row in zip(answers, rows, strict=True)])
    assert accuracy >= 0.6  # Chance is 0.25.
    assert accuracy == pytest.approx(result.metrics["test"]["languages"]["de"]["accuracy"])  # as before it was saved


@pytest.mark.parametrize(
    "settings", ["method=lrcj_frob", "method=lrcj_l1", SMALL_CCA, "method=split", "method=glossed", "method=projected"]
)
def test_several_labels_reach_a_language_that_has_none(train, settings, sample, write):
    def joined(name, rows):
        twos = np.random.default_rng(0).integers(len(rows), size=(300, 2))
        records = (
            {"text": " ".join(rows[n]["text"] for n in two), "labels": [rows[n]["label"] for n in two]} for two in twos
        )
        return write(name, "\n".join(map(json.dumps, records)))

    english, german = (
        joined("en.jsonl", sample.tickets),
        joined("de.jsonl", [r for r in sample.test if r["language"] == "de"]),
    )
    files = f"data.train={english}", f"data.test={german}", f"data.parallel={SAMPLE / 'memory.tsv'}"
    result = train(*files, *QUICK, *settings.split())
    assert result.metrics["test"]["mean"]["micro_f1"] > 0.65  # Giving every label scores 0.61.


def test_the_baselines_without_transfer(train, write):
    model = train("method=source_only").model
    assert model.explain("my invoice", "de").score == model.explain("my invoice", "en").score
    assert model.predict(["my invoice", "Gebühr"], "de") == ["billing", None]

    file = write("a.csv", "text,label\nsome words,a\nother words,b\nmore words,b\n")
    model = train("method=majority", f"data.train={file}", "data.language=en", output="majority").model
    assert model.predict(["some", "", "unheard"], "en") == ["b"] * 3
    np.testing.assert_allclose(model.predict_proba(["some"], "en"), [[1 / 3, 2 / 3]], atol=1e-6)


def test_a_lasso_leaves_zeros_that_the_file_drops(train, tmp_path):
    lasso = "optimizer=proximal_adagrad", "optimizer.steps=100", "optimizer.lasso=1e-3", "optimizer.step_size=1"
    result = train(*lasso, *QUICK)
    head, tensors = result.model.heads["de"], load_file(tmp_path / "model/model.safetensors")
    assert "de/table" not in tensors
    assert len(tensors["de/weights"]) == np.count_nonzero(head.table) < head.table.size / 4
    assert len(tensors["de/keys"]) == len(head.table)
    assert result.metrics["test"]["mean"]["accuracy"] > 0.6


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("method=sentcca features=ngrams", "needs whole words"),
        ("method=glossed features=ngrams", "needs whole words"),
        ("method=sentcca features.min_texts=50", "method.dimensions=40 is above the rank"),
        ("method=sentcca method.dimensions=400 method.lsa_dimensions=400", "324 pairs"),
        ("method=sentcca method.dimensions=700", "must be from 1 to method.lsa_dimensions"),
        ("method.mu=0 method.tied=false", "nothing reaches"),
        ("method.dimensions=2000000000", "GB"),
        ("method=lrcj_l1 optimizer=lbfgs", "optimizer=primal_dual"),
        ("method=split data.train=TICKETS data.language=en", "data.parallel"),
    ],
)
def test_what_a_method_cannot_use_is_refused(command, settings, message):
    result = command("train", *(word.replace("TICKETS", str(SAMPLE / "tickets.csv")) for word in settings.split()))
    assert message in str(result.status)
