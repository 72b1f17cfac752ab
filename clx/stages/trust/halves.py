"""Split-half reliability of a transfer, on the user's own documents in the target language.

Each half of the pairs carries the source's classifier across by itself. Their mistakes are independent, so Cohen's κ
between their answers is about the product of their fidelities to the source, and each one's fidelity is √κ. Half the
pairs do worse than all, which Spearman and Brown's 2κ/(1 + κ) would make up for. But pairs about other things than the
classes give both halves the same faults. So that correction is made only as far as held-out pairs agree on the classes,
or as the pairs are terms and translated documents.
"""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from clx.optim.blocks import class_blocks
from clx.optim.linear import Array, Link, Mask, standardised
from clx.optim.ridge import LeaveOneOut
from clx.sparse.copies import copy_groups, near_copies
from clx.sparse.inner import inner_products
from clx.stages.gloss import Glosser, gloss_share
from clx.stages.refit import regression_weights
from clx.stages.select import Candidate, kappa, score_decisions
from clx.stages.split import in_runs

_NO_AGREEMENT = 0.05  # Held-out pairs that agree less than this teach nothing, whatever the halves say.
_COMPLEMENTARY = 2.0  # Halves that measure the same thing agree with each other about as the whole implies: 1.
_FEW_HELD_OUT, _MOST_LEFT_OUT = 50, 1000  # documents


def halves_answers(best: Candidate, texts: Sequence[str], scores: Array) -> list[Mask]:
    """Each half's answers. They take the means and the spread of the `scores` that the whole transfer gives."""
    space, task, link = best.space, best.space.task, Link(best.space.task.multilabel)
    projection, rows = best.recipe.projection_in(space), space.target.phi.matrix(texts, space.threads)
    half = in_runs(len(task.sources), 2, task.seed + 1, task.settings)
    half[projection.pairs] = half[projection.pairs][copy_groups(projection.source.rows)]
    table, separate = best.heads.source.table, best.recipe.method.deferred_coupling(task)
    blocks = class_blocks(rows.shape[1], task.classes) if separate else [slice(None)]

    halves = half, ~half
    weights = [regression_weights(projection, pairs[projection.pairs], best.recipe.refit) for pairs in halves]

    def transferred(block: slice) -> list[Array]:
        """Each half's scores for these classes, from the labels that the refit learns."""
        labels = projection.source.rows @ table[:, block]
        if separate or task.multilabel:
            labels = labels - labels.mean(0)
        else:
            labels = standardised(link.probabilities(standardised(labels)))
        return [rows @ projection.target.fit(labels, each) for each in weights]

    share = gloss_share(space, best.recipe)
    glosser, answers = Glosser(space, best.recipe) if share else None, []
    for pairs, *parts in zip(halves, *map(transferred, blocks), strict=True):
        found = _unit(np.hstack(parts), link)
        if glosser:  # The target's own documents would make the halves alike.
            found = (1 - share) * found + share * _unit(rows @ glosser.table(~task.in_target, pairs), link)
        spread = scores.std(0) / found.std(0).clip(1e-9) if task.multilabel else link.spread(scores)
        answers.append(link.decide(scores.mean(0) + spread * found))
    return answers


def reachable_score(best: Candidate) -> tuple[float | None, int]:
    """The score on held-out source documents by those features alone that the pairs have, and their number.

    Both halves are blind to the others, so their agreement cannot show that loss.
    """
    space, task, head = best.space, best.space.task, best.heads.source
    if not (held_out := task.held_out_sources).any():
        return None, 0
    pairs = best.recipe.projection_in(space).source.rows
    lacking = np.bincount(pairs.indices, minlength=pairs.shape[1]) == 0
    if held_out.sum() < _FEW_HELD_OUT and len(task.texts) <= _MOST_LEFT_OUT and not task.multilabel:
        return _leave_one_out(space.source_documents(~task.in_target), ~lacking, task.indicator[~task.in_target])
    rows = space.source_documents(held_out)
    lost = rows[:, lacking] @ head.table[lacking]
    return score_decisions(task, rows @ head.table + head.bias - lost + lost.mean(0), task.labels[held_out]), len(lost)


def _leave_one_out(documents: csr_array, columns: Mask, truth: Mask) -> tuple[float, int]:
    """The accuracy of ridge regression on all the documents, where one fold of them would be mostly noise."""
    distinct = ~near_copies(documents)
    rows, truth = documents[distinct][:, columns], truth[distinct]
    kernel = inner_products(rows)
    scores = LeaveOneOut(rows, kernel, np.full(len(truth), kernel.diagonal().mean() or 1)).fit(1.0 * truth).left_out
    return float(truth[np.arange(len(truth)), scores.argmax(1)].mean()), len(truth)


def fidelity(best: Candidate, halves: Sequence[Mask], whole: Mask) -> float | None:
    """From 0 for chance to 1. A method whose answers, `whole`, disagree with both halves gets less.

    None means that the halves cannot tell: they are a few terms or translations, and each knows other words.
    """
    task = best.space.task
    own = float((task.terms | task.translated).mean())
    agreement = best.agreement if task.terms.mean() < 0.5 else None  # It is measured on sentences alone.
    between, first, second = (max(kappa(*two), 0) for two in (halves, (halves[0], whole), (halves[1], whole)))
    if own > 0.5 and first * second > _COMPLEMENTARY * between:
        return None
    if not between:
        return 0.0
    significance = between**2 / (between**2 + 4 / whole.size)  # The root would make much of a κ that is only noise.
    reliability = significance * min(between, first * second / between)
    reliability += max(agreement or 0, own) * reliability * (1 - reliability) / (1 + reliability)
    if agreement is not None:
        reliability *= np.interp(agreement, (-_NO_AGREEMENT, _NO_AGREEMENT), (0, 1))
    return float(np.sqrt(reliability))


def _unit(scores: Array, link: Link) -> Array:
    return (scores - scores.mean(0)) / (link.spread(scores) or 1)
