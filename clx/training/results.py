"""Putting the trained languages together into one model, and scoring that on `data.dev` and `data.test`."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import clx
from clx.errors import require
from clx.evaluation.metrics import evaluate
from clx.evaluation.outcome import LanguageOutcome, Outcome, select_run
from clx.evaluation.verdict import measured, verdict
from clx.messages.content import fit_content_model
from clx.model.cascade import OTHER, Cascade, EncoderHead
from clx.model.classifier import Model
from clx.model.detection.detector import Detector
from clx.model.head import Head
from clx.model.lexicon import Lexicon
from clx.model.summary import Profile, Summary
from clx.sparse.table import is_bounded
from clx.stages.adapted import AdaptedHead
from clx.stages.teach import Teacher
from clx.stages.trust.summarise import usual_foreign
from clx.training.job import Job, documents_digest


@dataclass
class TrainedLanguages:
    """Some languages' parts of a model. No language depends on another, so they can be joined."""

    heads: dict[str, Head] = field(default_factory=dict)
    lexicons: dict[str, Lexicon] = field(default_factory=dict)
    outcomes: dict[str, LanguageOutcome] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    encoder_heads: dict[str, EncoderHead] = field(default_factory=dict)
    profiles: dict[str, Profile] = field(default_factory=dict)

    def add(
        self, code: str, adapted: AdaptedHead, lexicon: Lexicon, profile: Profile, outcome: LanguageOutcome
    ) -> None:
        self.heads[code], self.lexicons[code], self.outcomes[code] = adapted.head, lexicon, outcome
        self.profiles[code] = profile
        self.notes += [f"{code}: {note}" for note in adapted.notes]
        if adapted.encoder_head:
            self.encoder_heads[code] = adapted.encoder_head

    @classmethod
    def of_model(
        cls, model: Model, codes: Iterable[str], outcomes: dict[str, LanguageOutcome], notes: list[str]
    ) -> "TrainedLanguages":
        heads = {code: model.heads[code] for code in codes}
        cascaded = model.cascade.heads if model.cascade else {}
        encoder_heads = {code: cascaded[code] for code in heads if code in cascaded}
        summarised = model.summary.profiles if model.summary else {}
        profiles = {code: summarised[code] for code in heads if code in summarised}
        return cls(heads, {code: model.lexicons[code] for code in heads}, outcomes, notes, encoder_heads, profiles)

    @classmethod
    def joined(cls, parts: Iterable["TrainedLanguages"]) -> "TrainedLanguages":
        whole = cls()
        for part in parts:
            whole.heads |= part.heads
            whole.lexicons |= part.lexicons
            whole.outcomes |= part.outcomes
            whole.notes += part.notes
            whole.encoder_heads |= part.encoder_heads
            whole.profiles |= part.profiles
        return whole


class TrainedModel(NamedTuple):
    model: Model
    outcomes: dict[str, LanguageOutcome]
    notes: list[str]


def assemble(job: Job, detector: Detector, teacher: Teacher | None, parts: Iterable[TrainedLanguages]) -> TrainedModel:
    corpus, languages = job.corpus, TrainedLanguages.joined(parts)
    for code, head in [
        *languages.heads.items(),
        *((code, head.words) for code, head in languages.encoder_heads.items()),
    ]:
        require(
            is_bounded(head.table) and is_bounded(head.base),
            f"The weights for {code} are not finite, or too large to score with. Use less extreme settings.",
        )
    languages.heads = _narrow(languages.heads)
    about = {
        "settings": job.settings.recorded(),
        "tuned": {code: outcome["tuning"] for code, outcome in languages.outcomes.items() if outcome["tuning"]},
        "columns": corpus.columns,
        "versions": {"clx": clx.__version__}
        | {name: version(name) for name in ("torch", "lightning", "numba", "numpy")},
        "sha256": job.checksums.result(),
        "documents": documents_digest(corpus),
    }
    if extension := job.extension:
        earlier, note = extension.model, f"Kept as they were in {extension.name}: {', '.join(job.kept)}."
        about = earlier.about | {
            "added": [*earlier.about.get("added", []), {"languages": list(languages.heads)} | about]
        }
        kept = TrainedLanguages.of_model(earlier, job.kept, extension.outcomes, [note])
        languages = TrainedLanguages.joined([kept, languages])
    cascade = None
    if job.encoder and teacher:
        cascade = Cascade(job.encoder.plain(), languages.encoder_heads | {OTHER: teacher.final})
        for fault in job.encoder.cache.faults if job.encoder.cache else []:
            languages.notes.append(f"The vectors could not be cached, so the next run will encode again: {fault}.")
    model = Model(
        corpus.classes, languages.heads, detector, about, corpus.multilabel, languages.lexicons, corpus.seen(), cascade,
        corpus.boilerplate, content=(extension and extension.model.content) or fit_content_model(),
    )  # fmt: skip
    foreign = usual_foreign(model, corpus, extension.model.summary if extension else None, job.threads)
    model = replace(model, summary=Summary(languages.profiles, foreign))
    return TrainedModel(model, languages.outcomes, corpus.notes + languages.notes)


def _narrow(heads: dict[str, Head]) -> dict[str, Head]:
    """Languages that share a table still do, so that it is saved once."""
    distinct = {id(head.table): head for head in heads.values()}
    tables = {identity: head.narrow().table for identity, head in distinct.items()}
    return {code: replace(head, table=tables[id(head.table)]) for code, head in heads.items()}


def with_verdicts(job: Job, trained: TrainedModel) -> TrainedModel:
    """Where `data.dev` has a language that this run trained, its score there replaces the estimate."""
    model, outcomes = trained.model, dict(trained.outcomes)
    new = [code for code in model.languages if code not in job.kept]
    if dev := job.corpus.checks.get("dev"):
        for code, scores in evaluate(_remembering(job, model), dev, "data.dev", job.threads)["languages"].items():
            if code in new:
                outcomes[code] = outcomes[code] | {"quality": measured(outcomes[code]["quality"], scores, "dev")}
    verdicts = {code: verdict(quality, model.multilabel) for code in new if (quality := outcomes[code]["quality"])}
    about = model.about | {"verdicts": model.about.get("verdicts", {}) | verdicts}
    return TrainedModel(replace(model, about=about), outcomes, trained.notes)


def _remembering(job: Job, model: Model) -> Model:
    """With the job's encoder, which encodes no text twice. A sweep's jobs then share these vectors too."""
    return (
        replace(model, cascade=replace(model.cascade, encoder=job.encoder)) if model.cascade and job.encoder else model
    )


def outcome_of(job: Job, trained: TrainedModel, folder: Path) -> Outcome:
    """What metrics.json says of a model that is saved in `folder`."""
    corpus, model = job.corpus, _remembering(job, trained.model)
    checks = {name: evaluate(model, corpus.checks[name], f"data.{name}", job.threads) for name in corpus.checks}
    outcome = Outcome(
        model=str(folder),
        sample=job.settings.data.sample,
        device=str(job.ranks.device),
        seconds=time.perf_counter() - job.started,
        multilabel=corpus.multilabel,
        classes=dict(zip(corpus.classes, corpus.counts.tolist(), strict=True)),
        languages=trained.outcomes,
        selection=select_run(corpus.multilabel, checks.get("dev"), trained.outcomes.values()),
        notes=trained.notes + [note for check in checks.values() for note in check["notes"]],
    )
    outcome.update(checks)  # type: ignore[typeddict-item]
    return outcome
