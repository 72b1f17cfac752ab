"""Few-shot correction: improving a transferred head with labelled documents of the target language.

Ridge regression learns their labels, and also the head's errors on them. Both fits are stacked with the head, by their
leave-one-out predictions. An offset for each class takes up how common it is among these documents. People often label
no fair sample, so the offsets are kept only if nothing says that this one is unfair.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import add

import numpy as np
from scipy.sparse import csr_array, diags_array

from clx.data.corpus import indicator
from clx.model.head import Head
from clx.optim.linear import Array, Link, centre, mean_row
from clx.optim.ridge import LeaveOneOut
from clx.optim.scaling import class_offsets, stacking
from clx.sparse.copies import near_copies
from clx.sparse.inner import inner_products
from clx.sparse.table import AnyTable, SparseTable
from clx.stages.adapted import AdaptedHead, FairSample
from clx.stages.settings import FewShotSettings
from clx.stages.split import Task
from clx.stages.trust.sampling import is_fair, shares_differ
from clx.stages.vocabulary import extend_vocabulary
from clx.text.featuriser import Featuriser, inverse_frequency
from clx.text.texts import Texts

_LOW_CREDIBILITY = 0.25  # Below this, the user is asked to check the labels. The head keeps at least this weight.
_TELLING = 3.0  # nats, by which a fit must beat the class shares alone, if the labels disagree with the head
_COMPARED_TEXTS = 2000


def few_shot(task: Task, head: Head, unlabelled: Sequence[str], settings: FewShotSettings, threads: int) -> AdaptedHead:
    if not task.few_shot:
        return AdaptedHead(head, head)
    link, texts = Link(task.multilabel), Texts.of(task.few_shot.texts)
    extended = extend_vocabulary(head, texts, threads)
    rows = extended.featuriser.matrix(texts, threads)
    distinct = ~near_copies(rows)  # A copy would stand in for the document that is left out.
    truth = indicator(task.few_shot.labels[distinct], task.classes).astype(np.float32)
    table, left_out, credibility, telling = _stack(extended, rows[distinct], truth, link, settings)

    translations = 0 if task.in_target.any() else task.translations  # They are no sample of the language's own texts.
    own = slice(distinct[: len(distinct) - translations].sum())
    others = unlabelled[:: len(unlabelled) // _COMPARED_TEXTS + 1]
    chances = (link.probabilities(head.log_odds(part, threads)) for part in (texts[distinct][own], others))
    fair, bias = None, head.bias
    if not task.multilabel and own.stop and is_fair(truth[own], task.log_prior, *chances):
        offsets, left_out_offsets = class_offsets(left_out[own], truth[own], link)
        fair = FairSample(left_out[own] + left_out_offsets, truth[own].argmax(1))
        bias = (bias + offsets).astype(np.float32)
    corrected = replace(extended, table=table, bias=bias)
    if not (telling or (fair and shares_differ(truth[own], task.log_prior))):
        corrected = head

    # The gain is not judged on the labelled documents, which may have been chosen for being hard.
    others = others or Texts.joined(pairs.target for pairs in task.joined_pairs.values())[:_COMPARED_TEXTS]
    changed = share_changed(task, head.log_odds(others, threads), corrected.log_odds(others, threads))
    enough = len(truth) / (len(truth) + 2 * task.classes)  # Two labels can change every answer of a flat head.
    result = AdaptedHead(head, corrected, settings.gain * enough * credibility * changed, credibility, fair=fair)
    warning = "its own labels disagree with the transfer. Are they on the right rows?"
    return result.noting(warning) if credibility < _LOW_CREDIBILITY else result


def _stack(
    head: Head, rows: csr_array, truth: Array, link: Link, settings: FewShotSettings
) -> tuple[AnyTable, Array, float, bool]:
    """The new table, its leave-one-out log odds, the labels' credibility, and whether they tell anything."""
    scores = rows @ head.table
    # Wrong labels would teach the regression to undo the head, so the errors are those of a head flattened to fit them.
    credibility = link.best_scale(scores, head.base, truth, (0, 1))
    offsets, left_out_offsets = class_offsets(head.base + credibility * scores, truth, link)
    errors = truth - link.probabilities(head.base + credibility * scores + offsets)
    tables, parts = zip((head.table, scores), *_regressions(head, rows, [truth, errors], settings), strict=True)

    usual = credibility * settings.prior_weight * (1 if link.multilabel else np.log(truth.shape[1]) / 2)
    prior = np.array([credibility, usual, usual]), np.array([1, settings.prior_deviation, settings.prior_deviation])
    base = head.base + left_out_offsets
    weights, loss = stacking(parts, [], truth, link, base, prior)
    telling = credibility > 2 * _LOW_CREDIBILITY or link.loss(base, truth) - loss * len(truth) > _TELLING
    weights[0] = 1 if link.multilabel else max(weights[0], _LOW_CREDIBILITY)
    weights[1:] *= telling
    table = reduce(add, (weight * table for weight, table in zip(weights, tables, strict=True)))
    return table, head.base + np.tensordot(weights, parts, 1), credibility, telling


def _regressions(
    head: Head, rows: csr_array, targets: Sequence[Array], settings: FewShotSettings
) -> list[tuple[AnyTable, Array]]:
    """For each of the `targets`, a table in which the mean row scores zero, and its leave-one-out predictions."""
    count, width = rows.shape
    idf, factors = inverse_frequency(np.bincount(rows.indices, minlength=width), count), np.ones(width, "f4")
    if isinstance(head.featuriser, Featuriser):  # The idf goes halfway to that of these documents.
        factors = np.sqrt(idf / head.featuriser.idf, dtype=np.float32)
    weighted = csr_array(rows @ diags_array(factors))
    kernel = inner_products(weighted)
    length = kernel.diagonal().mean() or 1
    ridges, found = np.full(count, settings.ridge * length), []
    regression = LeaveOneOut(weighted, kernel + length, ridges, isinstance(head.table, SparseTable))
    for values in targets:
        centred = values - values.mean(0)
        table, _, left_out = regression.fit(centred)
        # Leaving a row out lowers its class's share, which would count against the fit.
        found.append((centre(factors[:, None] * table, mean_row(rows)), left_out + centred / count))
    return found


def share_changed(task: Task, before: Array, after: Array) -> float:
    return 0.0 if task.multilabel or not len(before) else float((before.argmax(1) != after.argmax(1)).mean())
