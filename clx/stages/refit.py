"""Refitting the target's table by ridge regression, on the classes that the source's table gives each pair.

Neighbouring pairs are often from one document, whose class a single sentence shows only faintly. So a pair's scores
are first joined by its neighbours', as far as those predict them. In a shuffled memory that is not at all.
A glossary's terms have no neighbours.

With many classes the method leaves its coupling to this stage. The regression then learns the source's scores
themselves, as a softmax over so many would keep little of them.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import softmax

from clx.optim.blocks import by_blocks
from clx.optim.linear import Array, Mask, standardised
from clx.sparse.table import SparseTable
from clx.stages.featurise import FeatureSpace
from clx.stages.fit import Fits, Method, Recipe, Weights
from clx.stages.projection import RidgeProjection
from clx.stages.settings import RefitSettings
from clx.stages.split import Task


def is_refitted(task: Task, method: Method) -> bool:
    return bool(method.deferred_coupling(task)) or (method.correct and method.refit and not task.in_target.any())


def refit(space: FeatureSpace, fits: Fits, recipe: Recipe) -> Fits:
    if not is_refitted(space.task, recipe.method):
        return fits
    settings, projection = recipe.refit, recipe.projection_in(space)
    sources, targets = projection.source.rows, projection.target.rows
    every_pair = np.ones_like(projection.held_out)
    if mu := recipe.method.deferred_coupling(space.task):
        weights = mu * regression_weights(projection, ~projection.held_out, settings)
        held_out = _coupled(space, projection, fits.held_out, weights, None)
        weights = mu * regression_weights(projection, every_pair, settings)
        return Fits(held_out, _coupled(space, projection, fits.final, weights, held_out))

    def refitted(weights: Weights, pairs: Mask) -> Weights:
        scores, width = standardised(sources @ weights.table[space.source.rows]), 2 * settings.neighbours + 1
        context, running = np.zeros_like(scores), scores[projection.running]
        context[projection.running] = uniform_filter1d(running, width, axis=0, mode="constant") * width - running
        labels = standardised(scores + context * max((context * scores).sum() / max(np.square(context).sum(), 1), 0))
        if not space.task.multilabel:
            labels = standardised(softmax(labels, axis=1))
        old = weights.table[space.target.rows]
        # A lasso's zeros stay.
        new = projection.target.fit(labels, regression_weights(projection, pairs, settings)) * (old != 0)
        old_spread, new_spread = ((targets @ table).std(0).mean() for table in (old, new))
        if not new_spread:
            return weights._replace(refitted=old)
        share = settings.weight * projection.share
        return weights._replace(refitted=(1 - share) * old + np.float32(share * old_spread / new_spread) * new)

    return Fits(refitted(fits.held_out, ~projection.held_out), refitted(fits.final, every_pair))


def _coupled(
    space: FeatureSpace, projection: RidgeProjection, raw: Weights, weights: Array, near: Weights | None
) -> Weights:
    """Add to the target's rows what brings the two sides of each pair to the same scores."""
    source, target = raw.table[space.source.rows], raw.table[space.target.rows]
    earlier = near and near.target_table(space)

    def columns(block: slice) -> Array:
        own = target[:, block]
        gaps = projection.source.rows @ source[:, block] - projection.target.rows @ own
        start = None if earlier is None else earlier[:, block] - own
        return own + projection.target.fit(gaps - gaps.mean(0), weights, start)

    return raw._replace(refitted=by_blocks(columns, target.shape, isinstance(target, SparseTable)))


def regression_weights(projection: RidgeProjection, pairs: Mask, settings: RefitSettings) -> Array:
    """Of the projection's pairs. Only those in `pairs` have any."""
    lengths = np.diff(projection.target.rows.indptr).clip(max=settings.max_pair_weight) * pairs
    return lengths / max(lengths.mean(), 1)  # type: ignore[no-any-return]
