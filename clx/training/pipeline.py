"""The training pipeline, which `clx train` and `clx.Classifier.fit` both call. docs/architecture.md has a picture."""

from dataclasses import replace

from clx.model.head import Head
from clx.stages.calibrate import calibrate
from clx.stages.distil import distil
from clx.stages.few_shot import few_shot
from clx.stages.fit import fit
from clx.stages.gloss import gloss
from clx.stages.meanings import meanings
from clx.stages.refit import refit
from clx.stages.scope import fit_encoder_scope, fit_scope
from clx.stages.select import Candidate, GridSearch, pair_agreement, validation_score
from clx.stages.self_train import self_train
from clx.stages.split import Task, split
from clx.stages.teach import fit_teacher, teach
from clx.stages.trust.assess import assess, warnings_about
from clx.stages.trust.confidence import fit_confidence
from clx.stages.trust.cross_validate import cross_validate
from clx.stages.trust.estimate import estimate_accuracy
from clx.stages.trust.summarise import summarise
from clx.training.job import check, read
from clx.training.languages import fit_detector, sort_documents, sort_out_of_scope
from clx.training.results import TrainedLanguages, TrainedModel, assemble, with_verdicts
from clx.training.settings import TrainSettings
from clx.training.workers import Run, Worker, for_each_task


def train(settings: TrainSettings, run: Run) -> TrainedModel:
    """`run` is what differs between callers: where progress shows, and whether anything is saved."""
    job = read(settings, run.stage)
    corpus = job.corpus
    tasks = split(corpus, settings.method.scope, job.kept, settings.seed, settings.split, job.threads)
    check(job, tasks, run.asked_for)

    def train_task(task: Task, worker: Worker) -> TrainedLanguages:
        """It is called from the end of `train`, once `detector`, `dev`, `unlabelled` and `teacher` exist."""
        is_tuned_on_dev = settings.tuning.by in ("auto", "dev")
        tuning_dev = {code: dev[code] for code in task.languages if is_tuned_on_dev and code in dev}
        task = replace(task, device=job.ranks.device, dev=tuning_dev)
        search, threads = GridSearch(task, settings.grid, settings.tuning.by), worker.threads
        for recipe in search:  # one, unless there is a tuning grid, or nothing but an encoder to learn from
            solver = worker.solver(recipe.optimizer)
            space = recipe.method.featurise(task, worker.cached(recipe.features), threads)
            fits = fit(space, recipe, solver, validation_score)
            fits = gloss(space, refit(space, fits, recipe), recipe)
            heads = calibrate(space, fits, recipe)
            agreement = pair_agreement(task, heads, worker.fit_references(task), threads)
            search.offer(Candidate(recipe, solver, space, fits, heads, agreement))

        best, trained, validated = search.best, TrainedLanguages(), {}
        if best:
            solver = worker.solver(best.recipe.optimizer, logged=False)
            validated = cross_validate(corpus, detector, task, best, solver, settings.assess.validated_documents)
        for code in task.languages:
            if best:
                head = best.heads.final.for_language(code)
            else:
                head = Head.blank(task.log_prior, ngram=settings.ngram, language=code)
            adapted = few_shot(task, head, unlabelled[code], settings.few_shot, threads)
            adapted = teach(task, code, adapted, best, teacher, settings.teach, threads)
            adapted = self_train(task, code, adapted, unlabelled[code], settings.self_train, threads)
            estimate = estimate_accuracy(task, code, adapted, best, unlabelled[code], settings.assess, threads)
            adapted = distil(task, code, adapted, settings.distil, settings.self_train, threads)
            adapted = fit_scope(task, code, adapted, unlabelled[code], out_of_scope, settings.scope, threads)
            adapted = fit_confidence(
                task, code, adapted, best, unlabelled[code],
                estimate=estimate, dev=dev.get(code), settings=settings.doubt, threads=threads,
            )  # fmt: skip
            outcome = assess(
                search, code, adapted, estimate, unlabelled[code], validated.get(code), settings.assess, threads
            )
            profile = summarise(corpus, detector, task, code, adapted, best, unlabelled[code], threads)
            trained.add(code, adapted, meanings(corpus, code, best, settings.meanings), profile, outcome)
        trained.notes += warnings_about(search, judged=bool(teacher or task.dev or estimate or validated))
        return trained

    with run.started(job):
        run.stage("Learning to tell the languages apart")
        detector = fit_detector(job, [code for task in tasks for code in task.languages])
        dev, unlabelled = sort_documents(job, detector)
        out_of_scope, teacher = sort_out_of_scope(job, detector), None
        if job.encoder:
            teacher = fit_teacher(job.all_labels, job.encode, settings.teach, settings.calibrate)
            final = fit_encoder_scope(job.all_labels, teacher.final, job.encode, out_of_scope, settings.scope)
            teacher = teacher._replace(final=final)
        trained = assemble(job, detector, teacher, for_each_task(job, run, tasks, train_task))
        trained = with_verdicts(job, trained)
        run.save(job, trained)
    return trained
