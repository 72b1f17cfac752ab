import csv
import json
import pickle
from functools import partial

import cvxpy as cp
import numpy as np
import pytest
from algebra import CLASSES, EXACT, RIDGE, Y, Z, convex_loss, solver_for
from invented import WORDS, spelt
from safetensors import safe_open
from safetensors.numpy import save_file

import clx
from clx.errors import ClxError
from clx.methods import sparse_regression as module
from clx.model import classifier
from clx.optim import memory_limits
from clx.sparse.table import SparseTable, dense

MANY = 210


def texts(count, seed, language):
    """Each class has four words, and a text has three of them among five others."""
    rng, labels = np.random.default_rng(seed), np.arange(count * MANY) % MANY
    own = 160 + 4 * labels[:, None] + rng.integers(4, size=(len(labels), 3))
    return spelt(np.c_[own, rng.integers(160, size=(len(labels), 5))], language), [f"c{label}" for label in labels]


def fitted(own=0, inbox=0, several=False, method="lrcj_frob", features="ngrams", **settings):
    pairs = np.random.default_rng(0).integers(1000, size=(1500, 8))
    (english, labels), (russian, more) = texts(5, 1, "en"), texts(own, 2, "ru")
    labels = [[label, f"group {int(label[1:]) % 3}"] if several else label for label in labels + more]
    return clx.Classifier(method=method, features=features, settings=settings).fit(
        {"text": english + russian, "language": ["en"] * len(english) + ["ru"] * len(russian)},
        labels,
        pairs={"en": spelt(pairs, "en"), "ru": spelt(pairs, "ru")},
        unlabelled=texts(inbox, 3, "ru")[0] or None,
    )


TEST, TRUTH = texts(2, 4, "ru")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    fitted().save(folder)
    return folder


@pytest.mark.parametrize("most", [1, CLASSES])
def test_sparse_regression_reaches_the_optimum_of_cvxpy_on_its_entries(monkeypatch, most):
    monkeypatch.setattr(module, "_CLASSES_EACH", most)
    monkeypatch.setattr(module, "_CELLS", 7 * CLASSES)
    rows = Z.astype(np.float32)
    weights = module.sparse_regression(rows, Y, CLASSES, RIDGE, None, solver_for(EXACT))(np.ones(len(Y), bool))
    table, together = dense(weights.table), (Z.toarray() != 0).T @ np.eye(CLASSES)[Y] > 0
    np.testing.assert_array_equal((table != 0).sum(1), together.sum(1).clip(max=most))
    assert not table[~together].any()

    a = cp.Variable(table.shape)
    loss = convex_loss(a, cp.Variable((1, CLASSES))) + RIDGE / 2 * cp.sum_squares(a)
    cp.Problem(cp.Minimize(loss), [cp.multiply(a, table == 0) == 0]).solve(solver=cp.CLARABEL)
    np.testing.assert_allclose(table, a.value, atol=5e-3)


def test_held_out_documents_do_not_choose_the_entries():
    used, other = np.arange(len(Y)) % 3 > 0, (Y + 1) % CLASSES
    tables = [
        module.sparse_regression(Z.astype("f4"), labels, CLASSES, RIDGE, None, solver_for(EXACT))(used).table
        for labels in (Y, np.where(used, Y, other))
    ]
    np.testing.assert_array_equal(*map(dense, tables))


def test_a_saved_sparse_model_classifies_and_its_scores_are_those_of_its_table(folder):
    model = clx.load(folder)
    head = model.heads["ru"]
    assert isinstance(head.table, SparseTable)
    labels = model.predict(TEST, "ru")
    assert np.mean(np.array(labels) == TRUTH) > 0.95
    expected = head.featuriser.matrix(TEST).toarray() @ dense(head.table) + head.bias
    np.testing.assert_allclose(head.scores(TEST)[0], expected, atol=1e-3)
    assert labels == [model.classes[best] for best in expected.argmax(1)]
    assert [model.predict([text])[0] for text in TEST[:20]] == labels[:20]
    assert pickle.loads(pickle.dumps(model)).predict(TEST) == labels

    with pytest.raises(ClxError, match=r"Of its 210, the nearest are .*c207"):
        model.explain(TEST[7], "ru", "C207")
    found = model.explain(TEST[7], "ru")
    assert found.offset + sum(word.share for word in found.words) == pytest.approx(expected[7].max(), abs=1e-3)
    assert {word for word, _ in model.strongest("ru", 2, ["c7"])["c7"]} <= set(WORDS["ru"][188:192])


@pytest.mark.parametrize(
    "options",
    [
        {"own": 1, "inbox": 2},
        {"inbox": 3, "self_train.sample_size": 300, "self_train.min_trust": 0},
        {"own": 6},
        {"method.tied": False},
        {"method.sparse_from": None, "features": "words"},
        {"features": "stems"},
    ],
    ids=str,
)
def test_every_source_of_evidence_works_with_many_classes(options):
    model = fitted(**options).model_
    assert isinstance(model.heads["ru"].table, SparseTable) == ("method.sparse_from" not in options)
    assert np.mean(np.array(model.predict(TEST, "ru")) == TRUTH) > 0.95


def test_languages_with_one_table_still_share_it_once_it_is_rounded(tmp_path):
    (english, labels), (russian, more) = texts(3, 1, "en"), texts(3, 2, "ru")
    documents = {"text": english + russian, "language": ["en"] * len(english) + ["ru"] * len(russian)}
    clx.Classifier(features="words").fit(documents, labels + more).save(tmp_path)
    heads = clx.load(tmp_path).heads
    assert heads["en"].table is heads["ru"].table
    np.testing.assert_array_equal(heads["en"].table.weights, heads["en"].table.weights.astype(np.float16))


def test_several_labels_among_many_classes():
    found = fitted(several=True).model_.predict(TEST, "ru")
    assert np.mean([true in labels for labels, true in zip(found, TRUTH, strict=True)]) > 0.8
    assert np.mean(list(map(len, found))) < 3


def test_an_encoder_teaches_a_model_with_a_sparse_fit(train, encoder):
    metrics = train("method.separate_from=2", "method.sparse_from=2", f"encoder={encoder}", "data.languages=[de]")
    assert metrics.metrics["test"]["mean"]["accuracy"] > 0.6


@pytest.mark.parametrize("suffix", ["txt", "csv", "jsonl", "json", "parquet", "xlsx"])
def test_scoring_in_batches_changes_no_output(folder, command, tmp_path, monkeypatch, suffix):
    pandas = pytest.importorskip("pandas")
    rows = pandas.DataFrame({"id": range(50), "text": [*TEST[:49], ""], "language": ["ru", ""] * 25})
    writers = {
        "txt": lambda path: path.write_text("\n".join(rows["text"]), "utf-8"),
        "csv": lambda path: rows.to_csv(path, index=False, quoting=csv.QUOTE_ALL),
        "jsonl": lambda path: rows.to_json(path, orient="records", lines=True),
        "json": lambda path: rows.to_json(path, orient="records"),
        "parquet": rows.to_parquet,
        "xlsx": lambda path: rows.to_excel(path, index=False),
    }
    writers[suffix](tmp_path / f"in.{suffix}")
    model, results = clx.load(folder), []
    for size in (1000, 7):
        monkeypatch.setattr(classifier, "_SCORED_AT_ONCE", size * MANY)
        output = tmp_path / f"{size}.{suffix.replace('txt', 'csv')}"
        assert command("predict", str(folder), f"in.{suffix}", "-o", str(output), "--top-k", "2").status == 0
        read = {"parquet": pandas.read_parquet, "xlsx": partial(pandas.read_excel, engine="openpyxl")}.get(suffix)
        texts, stated = rows["text"].tolist(), rows["language"].tolist()
        found = model.classify(texts, stated)
        results.append((read(output).to_csv() if read else output.read_text("utf-8"), found, found.answered_by))
        assert model.predict(texts, stated) == found.labels == [*TRUTH[:49], None]
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("part", "damage"),
    [
        ("columns", lambda array: array + MANY),
        ("starts", lambda array: np.r_[0, array[-1] + 1, array[2:]].astype("i4")),
        ("starts", lambda array: array[:-1]),
        ("weights", lambda array: array[:-1]),
        ("left", lambda array: array[:, :0]),
        ("right", lambda array: array[:, :-1]),
    ],
)
def test_a_damaged_sparse_table_is_refused(folder, tmp_path, part, damage):
    with safe_open(folder / "model.safetensors", "np") as file:
        tensors, metadata = {name: file.get_tensor(name) for name in file.keys()}, file.metadata()  # noqa: SIM118
    assert f"ru/sparse/{part}" not in json.loads(metadata["clx"])["shared"]
    tensors[f"ru/sparse/{part}"] = np.ascontiguousarray(damage(tensors[f"ru/sparse/{part}"]))
    save_file(tensors, tmp_path / "model.safetensors", metadata)
    with pytest.raises(ClxError, match="damaged"):
        clx.load(tmp_path).predict(TEST, "ru")


@pytest.mark.parametrize(
    ("room", "settings", "advice"),
    [
        (1e8, {"method.separate_from": None}, "method.separate_from"),
        (5e7, {"method.dimensions": 1}, "at its defaults"),
        (1e8, {"method": "split"}, "method=lrcj_frob"),
        (2e7, {}, "features.min_texts"),
        (1e6, {}, "fewer documents"),
    ],
)
def test_a_size_that_will_not_fit_is_refused_before_any_step(monkeypatch, room, settings, advice):
    monkeypatch.setattr(memory_limits, "_limits", lambda: [(room, "cpu has")])
    monkeypatch.setattr("clx.training.lightning.minimise", lambda *_: pytest.fail("It began to train."))
    with pytest.raises(ClxError, match=advice):
        fitted(**settings)
