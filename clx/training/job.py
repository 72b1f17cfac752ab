"""The pipeline's first stages: reading a job's data, and checking that its settings fit that data.

Both come before Lightning's slow import, so that a mistake shows at once.
"""

import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec
import torch

from clx.data.corpus import Corpus, read_corpus
from clx.data.inbox import with_inbox_languages
from clx.devices import device_notes, find_device
from clx.encoder.files import FILE_PATTERNS
from clx.encoder.remembering import RememberingEncoder, identify, open_cache
from clx.errors import ClxError, require
from clx.evaluation.outcome import LanguageOutcome
from clx.model.classifier import Model
from clx.model.storage import METRICS_FILE, load
from clx.optim.linear import Table
from clx.optim.memory_limits import require_room
from clx.paths import user_path
from clx.stages.calibrate import is_simulated
from clx.stages.fit import Recipe
from clx.stages.gloss import is_glossed
from clx.stages.refit import is_refitted
from clx.stages.split import Task
from clx.text.texts import Texts
from clx.threads import in_background, thread_count
from clx.training.cache import digest
from clx.training.distributed import Ranks
from clx.training.gpus import warm_up
from clx.training.settings import TrainSettings

_BYTES_PER_SCORE = 10  # for each labelled document and class, as a fifth are held out and scored in several ways
_FOR_PAIRS = (
    "split.pair_folds split.max_joined_pairs meanings.rounds meanings.min_links meanings.min_share "
    "teach.pairs_weight teach.compared_pairs assess.small_loss"
)
_FOR_SIMULATION = (
    "projection calibrate.simulated_documents calibrate.min_scale calibrate.spread_factor "
    "doubt.few_classes doubt.class_exponent doubt.glossary"
)
_FOR_SCOPE = "data.out_of_scope scope.max_rejected scope.min_mean scope.min_mean_transferred scope.min_examples"
_FOR_ENCODER = (
    "teach distil self_train.vector_weight self_train.sample_size_encoder assess.error_encoder assess.vote_gain_encoder"
)
_SINGLE_LABEL = (
    "method.ridge_scale self_train.min_trust assess.vote_gain self_train.vote_weight "
    "self_train.sharpening self_train.share_error few_shot.gain teach.cost assess.vote_gain_encoder doubt.misled"
)
_MULTILABEL = (
    "self_train.sharpening_multilabel "
    "method.ridge_scale_multilabel calibrate.spread_factor self_train.min_trust_multilabel "
    "self_train.midpoint_multilabel self_train.shift_multilabel self_train.vote_weight_multilabel teach.cost_multilabel"
)


def documents_digest(corpus: Corpus) -> str:
    """Of the labelled documents as they were read, so that a file may be renamed, or saved in another format."""
    documents = {code: (Texts.of(texts), labels) for code, (texts, labels) in corpus.documents.items()}
    return digest((corpus.classes, documents))


@dataclass(frozen=True)
class Extension:
    """`extend=MODEL`: a run that learns only the languages that a model lacks, and keeps the others as they are."""

    name: str
    model: Model
    outcomes: dict[str, LanguageOutcome]

    @classmethod
    def open(cls, name: str) -> "Extension":
        model, known = load(name), {}
        with suppress(OSError, msgspec.MsgspecError):  # A model may be passed on without its metrics.
            saved = (user_path(name) / METRICS_FILE).read_bytes()
            known = msgspec.json.decode(saved, type=_Metrics).languages
        return cls(name, model, {code: known[code] for code in model.languages if code in known})

    def check(self, corpus: Corpus) -> None:
        require(
            self.model.about.get("documents") == documents_digest(corpus),
            f"data.train does not have the documents and labels that {self.name} was trained on. Give the same file, "
            "with the same columns and language, or leave out extend= to train every language again.",
        )
        require(
            corpus.pairs.keys() - self.model.heads.keys(),
            f"There is no language to add: {self.name} has {', '.join(self.model.languages)}. "
            "Name pairs in a new language with data.parallel=FILE. With an encoder, 20 documents will do, if their "
            "language is named, as in data.unlabelled={it:FILE}.",
        )


class _Metrics(msgspec.Struct):
    languages: dict[str, LanguageOutcome]


@dataclass
class Job:
    settings: TrainSettings
    corpus: Corpus
    extension: Extension | None
    """The model that `extend=` names."""
    ranks: Ranks
    threads: int
    started: float
    checksums: Future[dict[str, list[str]]]
    encoder: RememberingEncoder | None

    @property
    def kept(self) -> list[str]:
        """The languages that the model has already."""
        return self.extension.model.languages if self.extension else []

    @property
    def all_labels(self) -> Task:
        """A task with the labelled documents of every language."""
        corpus, settings = self.corpus, self.settings
        return Task.build(
            list(corpus.documents), len(corpus.classes), corpus.documents, {}, settings.seed, settings.split
        )

    def encode(self, texts: Sequence[str]) -> Table:
        assert self.encoder
        return self.encoder.encode(texts, self.threads)


def read(settings: TrainSettings, show: Callable[[str], None] = lambda _: None) -> Job:
    """`show` is told of progress."""
    started, devices, paired = time.perf_counter(), settings.trainer.devices, settings.method.scope == "paired"
    device, threads = find_device(settings.device, devices), thread_count(settings.threads, devices)
    warm = in_background(lambda: warm_up(device)) if device.type == "cuda" and devices == 1 else None
    settings = replace(settings, data=settings.data.or_sample(paired))
    extension = None if settings.extend is None else Extension.open(settings.extend)
    taught = bool(settings.encoder.model or (extension and extension.model.cascade))
    earlier = extension.model if extension else None
    corpus = read_corpus(settings.data, threads, paired, earlier, taught, settings.boilerplate)
    if taught:
        corpus = with_inbox_languages(corpus, settings.data.targets, earlier.detector if earlier else None, threads)
    corpus.notes[:0] = device_notes(settings.device, device)
    if extension:
        extension.check(corpus)
        settings = replace(settings, detector=extension.model.detector.rule)
    if warm:
        warm.result()
    encoder = _open_encoder(settings, extension, str(device), show) if taught else None
    return Job(settings, corpus, extension, Ranks(device), threads, started, in_background(corpus.checksums), encoder)


def _open_encoder(
    settings: TrainSettings, extension: Extension | None, device: str, show: Callable[[str], None]
) -> RememberingEncoder:
    """The encoder that the settings name, or else that of the model which is extended."""
    show("Finding the encoder")
    earlier = extension.model.cascade.encoder.identity if extension and extension.model.cascade else None
    file_patterns = earlier.file_patterns if earlier else FILE_PATTERNS
    identity = identify(settings.encoder, file_patterns) if settings.encoder.model else earlier
    assert identity
    if earlier:
        require(
            (identity.sha256, identity.tokens) == (earlier.sha256, earlier.tokens),
            f"extend= has the encoder {earlier.name}, on {earlier.tokens} tokens, and a model can have only one. "
            "Leave out encoder= to go on with it.",
        )
    encoder = RememberingEncoder(identity, device=device, cache=open_cache(settings.encoder), show=show)
    try:  # The cache may have every vector, but the model would not work.
        encoder.find()
    except ClxError:
        raise ClxError(f"extend= has the encoder {identity.name}, which is not here. Name it with encoder=.") from None
    return encoder


def check(job: Job, tasks: Sequence[Task], asked_for: Collection[str]) -> None:
    """Let the method refuse the data, and refuse a setting that was asked for but would have no effect."""
    settings, paired = job.settings, any(job.corpus.pairs.values())
    require(
        paired or not settings.method.needs_pairs,
        "This method learns from translations, and there are none. Name them with data.parallel=FILE.",
    )
    require(paired or settings.tuning.by != "pairs", "tuning.by=pairs, but no translation pairs are in use.")
    documents, classes = max(len(task.texts) for task in tasks), len(job.corpus.classes)
    what = (
        f"Give fewer documents for each class, or merge classes: scoring {documents:,} documents × {classes:,} classes"
    )
    require_room(_BYTES_PER_SCORE * documents * classes, torch.device("cpu"), what)
    unused = []
    for _, recipe in settings.grid:
        for task in tasks:
            if task.can_be_fitted:
                recipe.method.check(task)
            found = _unused_settings(job, task, recipe) | recipe.method.unused_settings(task)
            unused.append({key: reason for keys, reason in found.items() for key in keys.split()})
    for key in asked_for:
        require(
            key not in settings.tuning.axes, f"{key} would have no effect, as tuning.grid chooses it. Leave it out."
        )
        key = key.removeprefix("tuning.grid.")
        reasons = [reasons.get(key.partition(".")[0]) or reasons.get(key) for reasons in unused]
        require(not all(reasons), f"{key} would have no effect, as {reasons[-1]}. Leave it out.")


def _unused_settings(job: Job, task: Task, recipe: Recipe) -> dict[str, str]:
    """Like `Method.unused_settings`, for the stages. Turning off what would not run anyway is not refused."""
    method, multilabel, inbox = recipe.method, task.multilabel, job.corpus.unlabelled.texts
    simulated = method.correct and method.uses_pairs(task) and is_simulated(task, recipe.calibrate)
    target_labels = task.sources and (task.few_shot or task.in_target.any())
    refit = "refit" if not method.refit else "refit method.refit"
    gloss = "gloss" if not method.gloss else "gloss method.gloss"
    rules = [
        (not task.sources, _FOR_PAIRS, "there are no pairs"),
        (not target_labels, "split.max_few_shot calibrate.min_target_documents", "no target of the pairs has labels"),
        (not recipe.refit.weight, "refit.neighbours refit.max_pair_weight", "refit.weight is 0"),
        (not simulated, _FOR_SIMULATION, "no language is calibrated on simulated documents"),
        (not is_refitted(task, method), refit, "only LRCJ refits, with method.correct and a target without labels"),
        (multilabel, _SINGLE_LABEL, "the data has several labels"),
        (not multilabel, _MULTILABEL + " method.tune_thresholds" * method.tune_thresholds, "the data has one label"),
        (
            not (multilabel and method.tune_thresholds) or method.scores == "priors",
            "calibrate.macro_f1_weight calibrate.f1_tolerance",
            "no thresholds are tuned",
        ),
        (task.classes <= 3, "self_train.share_error", "there are under four classes"),
        (not is_glossed(task, method), gloss, "only LRCJ glosses, with method.refit, pairs and one label each"),
        (not task.translated.any(), "split.min_translated assess.error_translated", "no pair is a labelled document"),
        ("dev" not in job.corpus.checks, "doubt.error", "data.dev is not given"),
        (not job.encoder, _FOR_ENCODER, "there is no encoder"),
        (bool(job.encoder), "self_train.sample_size assess.error assess.vote_gain", "there is an encoder"),
        (not job.settings.encoder.model, "encoder.revision encoder.tokens", "no encoder is named"),
        (bool(job.extension), "detector boilerplate", "an extended model keeps its detector's rule and boilerplate"),
        (bool(job.extension), "data.clean", "an extended model reads texts as it did"),
        (not job.settings.data.clean, "boilerplate", "data.clean is false"),
        (not job.settings.scope.enabled, _FOR_SCOPE, "scope.enabled is false"),
        (not task.few_shot, "few_shot", "no language has a few labels"),
        (
            not inbox,
            "self_train distil.cost distil.ngram distil.validated_documents distil.unsure_documents distil.sharpening "
            "assess.error assess.error_encoder assess.vote_gain assess.vote_gain_encoder",
            "data.unlabelled is not given",
        ),
        (not (job.settings.tuning.grid or method.keep_best_every), "tuning.by", "there is no tuning.grid"),
    ]
    return {keys: reason for applies, keys, reason in rules if applies}
