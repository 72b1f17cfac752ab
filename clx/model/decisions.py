"""A batch of predictions as arrays."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clx.model.kernels import NONE

_SCORED_FIELD_COUNT = 5  # The fields up to `scope` have a row for each text, and are never None.


class Decisions(NamedTuple):
    """`best` indexes the classes and `languages` the detector's languages. Both may be NONE."""

    scores: NDArray[np.float32]
    best: NDArray[np.int64]
    sharpness: NDArray[np.float32]
    """Each text's, as `Doubt` defines it."""
    languages: NDArray[np.int64]
    scope: NDArray[np.float32]
    """The probability that each text is in scope. It is 1 without a scope model, and 0 if it is rejected."""
    encoded: NDArray[np.bool_] | None = None
    """Which texts the encoder answered."""
    foreign: NDArray[np.object_] | None = None
    """For a model with an encoder, each text's stated language if the model has no table for it."""
    has_letters: NDArray[np.bool_] | None = None
    """False for each text that has no language because it has no letter. It is None if all have a language."""

    @classmethod
    def create_unanswered(cls, languages: NDArray[np.int64], class_count: int) -> "Decisions":
        count = len(languages)
        scores, ones = np.zeros((count, class_count), np.float32), np.ones(count, np.float32)
        return cls(scores, np.full(count, NONE), ones, languages, ones.copy())

    def select(self, rows: NDArray[Any]) -> "Decisions":
        """Return a copy of these `rows`, with the fields up to `scope`."""
        return Decisions(
            self.scores[rows], self.best[rows], self.sharpness[rows], self.languages[rows], self.scope[rows]
        )

    def assign(self, rows: NDArray[Any], other: "Decisions") -> None:
        """Overwrite these `rows` with those of `other`, in the fields up to `scope`."""
        columns: Any = zip(self[:_SCORED_FIELD_COUNT], other[:_SCORED_FIELD_COUNT], strict=True)
        for column, values in columns:
            column[rows] = values

    def reject_out_of_scope(self, thresholds: NDArray[np.floating] | float) -> "Decisions":
        """Return the decisions with no answer and a scope of 0 for each text whose scope is under its threshold."""
        is_rejected = self.scope < thresholds
        return self._replace(best=np.where(is_rejected, NONE, self.best), scope=self.scope * ~is_rejected)
