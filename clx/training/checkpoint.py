"""The checkpoint that a stopped run leaves in its folder, for `resume=RUN`.

`languages` holds the finished languages, in the model format. `state` holds their outcomes, and the solves of the
others. It is read with `weights_only`, so neither file can run code.
"""

import pickle
import zipfile
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec
import torch

import clx
from clx.atomic import replacing
from clx.errors import ClxError, require
from clx.model import storage
from clx.model.cascade import Cascade
from clx.model.classifier import Model
from clx.model.detection.detector import Detector
from clx.model.summary import Summary
from clx.text.texts import Texts
from clx.training.cache import digest
from clx.training.job import Job, documents_digest
from clx.training.results import TrainedLanguages
from clx.training.solver import Journal

FOLDER = "checkpoint"
_READ_ERRORS = pickle.UnpicklingError, zipfile.BadZipFile, EOFError, RuntimeError, LookupError, TypeError, ValueError


@dataclass
class Checkpoint:
    """It follows a run in memory, and writes nothing until `save`."""

    job: Job
    finished: dict[str, tuple[TrainedLanguages, list[tuple[int, float]]]] = field(default_factory=dict)
    """Each finished task's result, with the objective after each of its steps."""
    journals: dict[str, Journal] = field(default_factory=dict)
    """The solves of the other tasks."""

    def save(self, run: Path) -> None:
        corpus = self.job.corpus
        solves, finished = {name: dict(log.solves) for name, log in dict(self.journals).items()}, dict(self.finished)
        if finished:  # First, as it has at least the languages that an earlier `state` names.
            whole = TrainedLanguages.joined(part for part, _ in finished.values())
            detector = Detector.fit({code: [code] for code in whole.heads})  # The format needs one, and columns.
            about = {"columns": {"text": ["text"], "label": ["label"], "several": []}}
            cascade = Cascade(self.job.encoder, whole.encoder_heads) if self.job.encoder else None
            model = Model(
                corpus.classes, whole.heads, detector, about, corpus.multilabel, whole.lexicons, cascade=cascade,
                summary=Summary(whole.profiles),
            )  # fmt: skip
            storage.save(model, run / FOLDER, "languages")
        results = {name: (part.outcomes, part.notes, curve) for name, (part, curve) in finished.items()}
        encoded = msgspec.json.encode(results, enc_hook=float).decode()
        with replacing(run / FOLDER / "state") as file:
            torch.save({"run": self._identity(), "finished": encoded, "solves": solves}, file)

    def load(self, run: Path) -> None:
        """A run that stopped before it could save anything starts again."""
        path = run / FOLDER / "state"
        if not path.exists():
            self.job.corpus.notes.append(f"{run} had no checkpoint, so it started from the beginning.")
            return
        try:
            with zipfile.ZipFile(path) as archive:  # torch.load does not verify the archive's checksums.
                if damaged_member := archive.testzip():
                    raise ValueError(f"the checksum of {damaged_member} is wrong")
            state = torch.load(path, map_location="cpu", weights_only=True)
            for what, value in self._identity().items():
                require(state["run"][what] == value, f"{run} cannot be resumed: it had {what}. Leave out resume=.")
            finished = msgspec.json.decode(state["finished"])
            self.journals = {name: Journal(solves) for name, solves in dict(state["solves"]).items()}
        except ClxError:
            raise
        except _READ_ERRORS:
            raise ClxError(f"{path} is damaged, or not a checkpoint. Start again, without resume=.") from None
        if finished:
            model = storage.load(run / FOLDER / "languages")
            for name, (outcomes, notes, curve) in finished.items():
                self.finished[name] = TrainedLanguages.of_model(model, outcomes, outcomes, notes), curve

    def discard(self, run: Path) -> None:
        for name in ("state", "languages"):
            (run / FOLDER / name).unlink(missing_ok=True)
        with suppress(OSError):
            (run / FOLDER).rmdir()

    def _identity(self) -> dict[str, str]:
        """All that decides the model, each under the words for a difference in it."""
        settings, corpus, extension = self.job.settings, self.job.corpus, self.job.extension
        dev, unlabelled = corpus.checks.get("dev"), corpus.unlabelled
        inputs: dict[str, Any] = {
            "another version of clx": clx.__version__,
            "another seed": settings.seed,
            **{f"other {group} settings": values for group, values in settings.recorded().items()},
            "another encoder": self.job.encoder and self.job.encoder.identity,
            "other tuning settings": settings.tuning,
            "another number of ranks (trainer.devices)": settings.trainer.ranks,
            "another model to extend": extension and extension.model.about,
            "other documents in data.train": documents_digest(corpus),
            "other languages or pairs in data.parallel": {
                target: {source: (pairs.source, pairs.target) for source, pairs in by_source.items()}
                for target, by_source in corpus.pairs.items()
            },
            "other documents in data.out_of_scope": (
                Texts.of(corpus.out_of_scope.texts),
                corpus.out_of_scope.languages,
            ),
            "other documents in data.unlabelled": (Texts.of(unlabelled.texts), unlabelled.languages),
            "other documents in data.dev": dev and (Texts.of(dev.texts), dev.labels, dev.languages),
        }
        return {what: digest(value) for what, value in inputs.items()}
