"""Converting between scikit-learn's `y`, of any type, and a model's class names."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sized
from dataclasses import dataclass
from itertools import count
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clx.data_frames import column_names
from clx.errors import require
from clx.io.tables.frames import python_cells


@dataclass(frozen=True)
class Targets:
    cells: list[Any]
    """Each text's class by name, or a list of them. It is an empty string where no label was given."""
    values: dict[str, Any]
    """The label that each name stands for."""
    columns: int = 0
    """The width of `y` if it is an indicator matrix, and otherwise 0."""

    @classmethod
    def of(cls, labels: Any) -> "Targets":
        require(
            isinstance(labels, Iterable | Sized) and not isinstance(labels, str | bytes | Mapping),
            f"Give a label, or a list of labels, for each text, not one {type(labels).__name__}.",
        )
        headers = column_names(labels)
        if len(headers) == 1:  # NumPy would turn integers with a gap into floats.
            labels = labels[headers[0]]
        elif hasattr(labels, "toarray") or headers:
            labels = np.asarray(labels.toarray() if hasattr(labels, "toarray") else labels)
        if getattr(labels, "ndim", 1) == 2 and labels.shape[1] == 1:
            labels = labels[:, 0]
        rows = python_cells(labels)
        if not any(isinstance(row, list) for row in rows):
            return cls(list(map(_name, rows)), _values(rows))
        blank = [row is None or row == "" for row in rows]
        rows = [row if isinstance(row, list) else [] if row is None else [row] for row in rows]
        items, widths = [item for row in rows for item in row], set(map(len, rows))
        if len(widths) > 1 or max(widths) < 2 or any(item not in (0, 1) for item in items):
            lists = ([_name(item) for item in row if item is not None] for row in rows)
            return cls(["" if gap else names for gap, names in zip(blank, lists, strict=True)], _values(items))
        names = [str(name).strip() for name in headers or range(max(widths))]
        cells = [[name for name, flag in zip(names, row, strict=True) if flag] for row in rows]
        return cls(cells, {name: column for column, name in enumerate(names)}, len(names))

    @property
    def several(self) -> bool:
        return any(isinstance(cell, list) for cell in self.cells)

    def classes(self, learned: list[str]) -> tuple[NDArray[Any], NDArray[np.int64]]:
        """The sorted labels, and the index among them of each class that a model has `learned`."""
        labels = [self.values[name] for name in learned]
        if self.columns:
            return np.arange(self.columns), np.array(labels)
        return np.unique(np.array(labels, object if isinstance(labels[0], str) else None), return_inverse=True)

    def outlier(self, wanted: Any) -> Any:
        """The label for a text that gets no answer: `wanted`, or else a value of the labels' kind that is no class."""
        if self.several:
            require(wanted is None, "outlier_label is for one label. With several, a text with no evidence gets none.")
            return None
        labels = [label for name, label in self.values.items() if name]
        if not labels:  # Training will refuse them.
            return None
        if isinstance(wanted, str) and wanted == "most_frequent":
            return self.values[Counter(filter(None, self.cells)).most_common(1)[0][0]]
        kind, name = (str, "a string") if isinstance(labels[0], str) else (Real | np.bool_, "a number")
        require(wanted is None or isinstance(wanted, kind), f"outlier_label must be {name}, as the labels are.")
        if wanted is not None:
            return wanted
        return "" if kind is str else next(number for number in count(-1, -1) if number not in labels)


def _name(label: Any) -> str:
    return "" if label is None else str(label).strip()


def _values(labels: list[Any]) -> dict[str, Any]:
    kinds = set(map(type, labels)) - {type(None)}
    require(
        kinds <= {str} or kinds <= {bool} or kinds <= {int, float},
        f"Labels must be all strings, all numbers or all booleans, not {', '.join(sorted(k.__name__ for k in kinds))}.",
    )
    return {_name(label): label for label in reversed(labels)}
