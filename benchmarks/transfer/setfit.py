"""SetFit on Commands: LaBSE is fine-tuned on pairs of the English documents, and logistic regression follows."""

import tempfile
import time
from types import SimpleNamespace
from typing import Any

from datasets import Dataset
from setfit import SetFitModel, Trainer, TrainingArguments

from benchmarks.encoders import LABSE
from benchmarks.tables import markdown
from benchmarks.transfer import systems
from benchmarks.transfer.options import Options
from benchmarks.transfer.peers import best, score
from benchmarks.transfer.tasks import SHORT_TASKS

_STEPS = 120  # of 16 pairs each. SetFit's default is every pair, which would take two cores about half a day.


def run(options: Options) -> None:
    """All four languages have the same English labels, so one model serves them."""
    cases = list(SHORT_TASKS["Commands"](options.root, options.test))
    if not cases:
        return
    model, started = SetFitModel.from_pretrained(LABSE.name), time.perf_counter()
    # Only English words would change, and the table is four fifths of the weights.
    model.model_body[0].auto_model.embeddings.word_embeddings.requires_grad_(False)
    with tempfile.TemporaryDirectory() as folder:
        arguments = TrainingArguments(output_dir=folder, max_steps=_STEPS, save_strategy="no", report_to="none")
        labelled = Dataset.from_dict({"text": cases[0].train.texts, "label": cases[0].train.labels})
        Trainer(model, arguments, train_dataset=labelled).train_embeddings(labelled["text"][:], labelled["label"][:])
    seconds = time.perf_counter() - started
    tuned: Any = SimpleNamespace(tokens=model.model_body.max_seq_length, encode=model.encode)
    setting, tallies = best(systems.encoded([tuned], adapted=False), cases)
    each = [f"{score([counts]):.1f}" for counts in tallies]
    headers = ["Commands", *(case.name for case in cases), "mean", "setting", "seconds"]
    markdown(headers, [["SetFit", *each, f"{score(tallies):.1f}", setting, f"{seconds:.0f}"]])
