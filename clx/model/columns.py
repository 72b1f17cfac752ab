"""Columns of answers, held as numbers. Python and HTTP make lists of them, and files make Arrow's arrays."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Coded(NamedTuple):
    """The column `names[numbers]`. The last name is None, so that NONE gives it."""

    names: NDArray[np.object_]
    numbers: NDArray[np.int64]

    def tolist(self) -> list[Any]:
        return self.names[self.numbers].tolist()  # type: ignore[no-any-return]


class CodedLists(NamedTuple):
    """A row that is `present` has the `items` from its offset to the next."""

    items: Coded
    offsets: NDArray[np.int64]
    present: NDArray[np.bool_]

    def tolist(self) -> list[Any]:
        items, bounds = self.items.tolist(), pairwise(self.offsets.tolist())
        rows = zip(bounds, self.present.tolist(), strict=True)
        return [items[start:end] if present else None for (start, end), present in rows]


class Chances(NamedTuple):
    values: NDArray[np.floating]
    present: NDArray[np.bool_]

    def tolist(self) -> list[Any]:
        return np.where(self.present, self.values, None).tolist()  # type: ignore[call-overload, no-any-return]


AnswerColumn = Coded | CodedLists | Chances
