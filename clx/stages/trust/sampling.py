"""Whether some labelled documents pass for a random sample of their language."""

import numpy as np
from scipy.special import chdtr, chdtrc

from clx.optim.linear import Array, Mask

_SIGNIFICANT = 0.005
_FEWEST = 20  # No test could show that fewer are unfair.
_MOST_MISSING = 0.45  # of the source's class shares, beyond what chance leaves out


def is_fair(truth: Array, log_prior: Array, labelled: Array, unlabelled: Array) -> bool:
    """`labelled` and `unlabelled` are a head's probabilities for each kind of document. There may be none of the last.

    A sample is unfair if it lacks half of the classes, has the same number of each, or is unlike the unlabelled
    documents in the head's answers or in its confidence.
    """
    (count, classes), counts, prior = truth.shape, truth.sum(0), np.exp(log_prior)
    if count < _FEWEST:
        return False
    if prior @ (counts == 0) - prior @ (1 - prior) ** count > _MOST_MISSING or np.count_nonzero(counts) < 2:
        return False
    if classes > 2 and chdtr(classes - 1, counts.var() / counts.mean() * classes) < _SIGNIFICANT:
        return False
    if len(unlabelled) < 2:
        return True
    one, other = (np.c_[part, part.max(1)] for part in (labelled, unlabelled))
    variances = np.r_[one, other].var(0) * (1 / len(one) + 1 / len(other))
    squares = np.square(one.mean(0) - other.mean(0)) / variances.clip(1e-12)
    return bool(
        min(chdtrc(classes - 1, squares[:-1].sum() * (classes - 1) / classes), chdtrc(1, squares[-1])) > _SIGNIFICANT
    )


def shares_differ(truth: Array | Mask, log_prior: Array) -> bool:
    """Whether the classes' counts are too far from the prior's for chance."""
    expected = len(truth) * np.exp(log_prior)
    return bool(chdtrc(len(expected) - 1, (np.square(truth.sum(0) - expected) / expected).sum()) < _SIGNIFICANT)
