import json
import tracemalloc

import numpy as np
import pytest
import torch
from scipy.sparse import random_array
from sklearn.metrics import mutual_info_score
from sklearn.svm import LinearSVC
from torch.nn.functional import embedding_bag

from clx.data.corpus import Documents
from clx.data.settings import SAMPLE
from clx.methods import polylingual
from clx.methods.polylingual import (
    Achlioptas,
    ClLsa,
    FeatureSelection,
    LightweightRandomIndexing,
    Mdm,
    RandomIndexing,
    index_vectors,
    information_gain,
    lightweight_places,
    round_robin,
)
from clx.stages.split import Task

X = random_array((120, 300), density=0.1, format="csr", dtype=np.float32, rng=0)
LABELS = np.arange(120) % 3
TASK = Task.build(["en"], 3, {"en": Documents([str(n) for n in range(120)], LABELS)}, {}, seed=0)
ALL = np.ones(120, bool)
SVM = {"cost": 1.0, "tune_thresholds": True}
METHODS = {
    "lri": LightweightRandomIndexing(**SVM, dimensions=70, unit_length=True),
    "ri": RandomIndexing(**SVM, dimensions=500, non_zeros=None, unit_length=False),
    "achlioptas": Achlioptas(**SVM, dimensions=200, unit_length=False),
    "cl_lsa": ClLsa(**SVM, dimensions=20, most_dimensions=5),
    "mdm": Mdm(**SVM, dimensions=70, most_dimensions=5),
    "feature_selection": FeatureSelection(**SVM, dimensions=30),
}


def projection_matrix(name):
    return METHODS[name].project(X, TASK, ALL).fold(np.eye(METHODS[name].dimensions, dtype=np.float32))


@pytest.mark.parametrize("name", METHODS)
def test_documents_are_projected_by_the_matrix_that_is_folded(name, monkeypatch):
    monkeypatch.setattr(polylingual, "_SLAB", 300 * 64)
    projected = METHODS[name].project(X, TASK, ALL).documents
    np.testing.assert_allclose(projected.toarray(), X.toarray() @ projection_matrix(name), atol=5e-3)


def test_lri_has_two_non_zeros_and_balanced_first_dimensions():
    vectors = projection_matrix("lri")
    assert ((vectors != 0).sum(1) == 2).all()
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-6)
    assert vectors[np.arange(300), np.arange(300) % 70].all()


def test_lri_is_an_embedding_bag_that_stays_sparse():
    projected = METHODS["lri"].project(X, TASK, ALL).documents
    indices, offsets, values, table = map(
        torch.from_numpy, (X.indices, X.indptr[:-1], X.data, projection_matrix("lri"))
    )
    bags = embedding_bag(indices, table, offsets, mode="sum", per_sample_weights=values)
    np.testing.assert_allclose(projected.toarray(), bags, atol=1e-5)
    assert projected.nnz <= 2 * X.nnz


def test_lri_has_the_papers_count_of_distinct_vectors():
    generator, n = np.random.default_rng(0), 7
    vectors = index_vectors(lightweight_places(5000, n, generator), n, False, generator).toarray()
    assert len(np.unique(vectors, axis=0)) == 2 * n * (n - 1)


def test_the_entries_of_ri_and_achlioptas():
    assert (np.abs(projection_matrix("ri")).sum(1) == 5).all()
    values, counts = np.unique(projection_matrix("achlioptas"), return_counts=True)
    np.testing.assert_allclose(values, [-(3**0.5), 0, 3**0.5], rtol=1e-6)
    np.testing.assert_allclose(counts / counts.sum(), [1 / 6, 2 / 3, 1 / 6], atol=0.01)


@pytest.mark.parametrize("name", ["ri", "achlioptas", "cl_lsa", "mdm"])
def test_no_dense_matrix_of_features_by_dimensions_is_held(name, monkeypatch):
    monkeypatch.setattr(polylingual, "_SLAB", 1 << 16)
    wide = random_array((120, 20_000), density=0.001, format="csr", dtype=np.float32, rng=0)
    method = METHODS[name]
    tracemalloc.start()
    method.project(wide, TASK, ALL).fold(np.ones((method.dimensions, 3), np.float32))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4 * 20_000 * method.dimensions / 2


def test_the_latent_projections_are_those_of_a_dense_svd():
    _, values, right = np.linalg.svd(X.toarray())
    terms = right[:70].T * np.sqrt(values[:70])
    for name, expected in (("cl_lsa", right[:20].T), ("mdm", terms / np.linalg.norm(terms, axis=1, keepdims=True))):
        ours = projection_matrix(name)
        np.testing.assert_allclose(ours @ ours.T, expected @ expected.T, atol=2e-3)  # A column's sign is free.


def test_information_gain_is_mutual_information():
    present, members = X.toarray()[:, :20] > 0, LABELS == 0
    gains = information_gain(present[members].sum(0), present.sum(0), members.sum(), len(members))
    np.testing.assert_allclose(gains, [mutual_info_score(members, column) for column in present.T], atol=1e-12)


def test_classes_take_turns_and_skip_what_is_taken():
    assert round_robin([np.array([5, 1, 2, 3, 4]), np.array([5, 2, 9, 1, 0])], 5) == [5, 2, 1, 9, 3]


def test_the_folded_model_decides_as_liblinear_on_the_projected_documents(train, sample):
    model = train("method=lri", "method.dimensions=300", "device=cpu").model
    rows = [row for row in sample.test if row["language"] == "de"] + sample.tickets
    rows += [row for row in sample.test if row["language"] == "es"]
    featurise = model.heads["de"].featuriser.matrix
    method = LightweightRandomIndexing(**SVM, dimensions=300, unit_length=True)

    def project(texts):
        return method.project(featurise(texts), TASK, ALL).documents.toarray()

    cost = model.about["settings"]["method"]["cost"]
    theirs = LinearSVC(C=cost, loss="hinge", tol=1e-6, max_iter=10**6)
    theirs.fit(project([row["text"] for row in rows]), [row["label"] for row in rows])
    texts = [row["de"] for row in sample.memory]
    assert np.mean(theirs.predict(project(texts)) == model.predict(texts, "de")) > 0.98


@pytest.mark.parametrize("name", [*METHODS, "polybow", "monobow"])
def test_each_method_learns_the_sample_at_its_defaults(train, sample, name):
    result = train(f"method={name}")
    assert result.metrics["languages"]["en"]["held_out"] > 0.8
    assert result.model.predict(["Die Rechnung wurde doppelt abgebucht"]) == ["billing"]


def test_only_monobow_keeps_languages_apart(train, write):
    rows = [("apple pie", "food", "en"), ("red car", "motor", "en"), ("suppe", "food", "de"), ("rad", "motor", "de")]
    path = write("a.jsonl", "\n".join(json.dumps({"text": t, "label": y, "language": c}) for t, y, c in rows * 3))
    answers = {
        name: train(f"method={name}", f"data.train={path}").model.predict(["apple"], "de")
        for name in ("polybow", "monobow")
    }
    assert answers == {"polybow": ["food"], "monobow": [None]}


def test_pairs_are_not_learned_from_and_the_run_says_so(train):
    result = train("method=lri", f"data.train={SAMPLE / 'tickets.csv'}", f"data.parallel={SAMPLE / 'memory.tsv'}")
    assert result.model.languages == ["en"]
    assert "data.parallel is not learned from" in result.out


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["method=mdm", "method.dimensions=400"], "method.dimensions=400 is above the rank of 240 documents"),
        (["method=achlioptas", "method.dimensions=1000000000000"], "GB"),
        (["method=ri", "method.dimensions=1000000000000"], "GB"),
        (["method=ri", "method.non_zeros=6000"], "method.non_zeros must be"),
        (["method=lri", "method.dimensions=1"], "2 or more"),
        (["method=polybow", "method.cost=0"], "method.cost must be above 0"),
        (["method=polybow", "data.languages=fr"], "needs labels in fr"),
        (["method=monobow", "data.train=one.csv"], "The documents in de all have the same labels"),
    ],
)
def test_what_cannot_be_used_is_refused(command, write, settings, message):
    write("one.csv", "text,label,language\nx,a,en\nx,b,en\ny,a,de\n")
    assert message in command("train", *settings).status
