"""Confusion matrices and the commonest confusions, cut down to a size that can be read."""

from itertools import chain, islice
from typing import NamedTuple

from clx.evaluation.metrics import NOTHING, Scores

_NONE, _OTHER = "(none)", "(other)"
_MOST_CLASSES = 14


class Matrix(NamedTuple):
    """Rows are true classes, and columns are answers. The first `classes` of each are the same."""

    rows: list[str]
    columns: list[str]
    counts: list[list[int]]
    classes: int


def commonest(scores: Scores) -> list[tuple[str, str, int]]:
    """List (true class, wrong answer, count), the commonest first."""
    return [(truth or _NONE, answer or _NONE, count) for truth, answer, count in _confusions(scores)]


def matrix(scores: Scores) -> Matrix:
    """Keep the classes that are confused most, and then the largest. Other answers share a column."""
    classes = scores["classes"]
    confused = (name for truth, answer, _ in _confusions(scores) for name in (truth, answer) if name != NOTHING)
    largest = sorted(classes, key=lambda name: -classes[name]["documents"])
    shown = sorted(islice(dict.fromkeys(chain(confused, largest)), _MOST_CLASSES))
    rows = shown + [NOTHING] * (NOTHING in scores["confusion"])
    answers = [scores["confusion"].get(row, {}) for row in rows]
    columns = [(name, [row.get(name, 0) for row in answers]) for name in shown]
    others = [sum(count for name, count in row.items() if name not in (*shown, NOTHING)) for row in answers]
    extra = (_OTHER, others), (_NONE, [row.get(NOTHING, 0) for row in answers])
    columns += [(name, counts) for name, counts in extra if any(counts)]
    counts = [[column[at] for _, column in columns] for at in range(len(rows))]
    return Matrix([row or _NONE for row in rows], [name for name, _ in columns], counts, len(shown))


def _confusions(scores: Scores) -> list[tuple[str, str, int]]:
    cells = ((truth, answer, count) for truth, row in scores["confusion"].items() for answer, count in row.items())
    return sorted((cell for cell in cells if cell[0] != cell[1]), key=lambda cell: -cell[2])
