import numpy as np

from clx.data.corpus import Documents
from clx.stages.split import Task


def test_a_fifth_of_each_class_and_a_tenth_of_the_pairs_are_held_out(task):
    assert np.bincount(task.labels[task.held_out_documents]).tolist() == [8, 8, 8, 8]
    assert task.held_out_pairs.sum() == 36


def test_copies_of_a_document_are_held_out_together():
    documents = {"en": Documents([f"text {n % 20}" for n in range(60)], np.arange(60) % 2)}
    held = Task.build(["en"], 2, documents, {}, seed=0).held_out_documents.reshape(3, 20)
    assert held.any()
    assert (held == held[0]).all()


def test_near_copies_stay_in_one_fold_whatever_their_labels(sample):
    texts = [prefix + row["text"] for prefix in ("", "Re: ", "FW: Re: ") for row in sample.tickets]
    documents = {"en": Documents(texts, np.random.default_rng(0).integers(4, size=len(texts)))}
    folds = Task.build(["en"], 4, documents, {}, seed=0).folds.reshape(3, -1)
    assert (folds == folds[0]).all()
    assert np.bincount(folds[0]).min() > 25
