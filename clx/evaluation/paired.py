"""The difference between two models' scores on the same documents: its interval, and whether it may be chance."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clx.evaluation.metrics import f1
from clx.evaluation.uncertainty import Z

Judgement = Literal["worse", "better", "unclear"]
_LEVEL = 0.025  # of each one-sided test, as in a 95% interval


class Paired(NamedTuple):
    """A score is `Σ hits / Σ totals`. Each array is 2 × documents, with the old model's row first."""

    hits: NDArray[np.float64]
    totals: NDArray[np.float64]

    def take(self, documents: Sequence[int]) -> "Paired":
        return Paired(self.hits[:, documents], self.totals[:, documents])

    def scores(self) -> list[float]:
        """With nothing to find and nothing found, a score is 1."""
        return f1(self.hits.sum(1) / 2, self.totals.sum(1), 0).tolist()  # type: ignore[no-any-return]

    def interval(self) -> list[float]:
        """Bonett and Price's 95% interval for the new score minus the old.

        It is Wald's, after adding a document that only the old model gets right and one that only the new one does.
        So it has a width even if no answer changed. For a ratio such as micro-F1, those two are of the mean size, and
        the variance is the delta method's.
        """
        size = self.totals[self.totals > 0].mean() if self.totals.any() else 1
        hits, totals = np.c_[self.hits, size * np.eye(2)], np.c_[self.totals, np.full((2, 2), size)]
        sums = totals.sum(1, keepdims=True)
        shares = hits.sum(1, keepdims=True) / sums
        old, new = (hits - shares * totals) / sums
        middle, spread = shares[1, 0] - shares[0, 0], Z * np.sqrt(np.square(new - old).sum())
        return np.clip([middle - spread, middle + spread], -1, 1).tolist()  # type: ignore[no-any-return]

    def p_value(self) -> float:
        """The chance of so large a difference, in its direction, if each document's two answers could be swapped.

        For accuracy it is McNemar's exact test. A document moves micro-F1 by an amount of its own, so the gains and
        losses are taken for so many equal trials as would give them the same sum and variance.
        """
        from scipy.special import betainc  # Scoring one model is spared this import.

        old, new = self.hits - self.hits.sum() / max(self.totals.sum(), 1) * self.totals
        moves = new - old
        if not moves.any():
            return 1.0
        unit = np.square(moves).sum() / np.abs(moves).sum()
        fewer, more = sorted(side.clip(0).sum() / unit for side in (moves, -moves))
        return float(betainc(more, fewer + 1, 0.5))  # the binomial's upper tail


def judge(parts: Sequence[Paired]) -> list[Judgement]:
    """Whether the new model is clearly worse or better on each part, with Bonferroni's correction.

    If it is worse on none, the chance that any part is called worse is at most 2.5%. The tests are conditional on
    which documents changed, so a part in which none did takes no share of that.
    """
    chances = [part.p_value() for part in parts]
    level = _LEVEL / max(sum(chance < 1 for chance in chances), 1)
    scores = (part.scores() for part in parts)
    return [
        "unclear" if chance > level else "worse" if new < old else "better"
        for chance, (old, new) in zip(chances, scores, strict=True)
    ]
