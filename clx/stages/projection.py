"""Ridge projection: carrying scores or texts across the pairs, by ridge regression from one side to the other.

The refit and the calibration both use it.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from clx.optim.blocks import by_blocks
from clx.optim.linear import Array, Table
from clx.optim.ridge import Ridge
from clx.sparse.table import AnyTable, SparseTable
from clx.stages.settings import ProjectionSettings
from clx.stages.split import Task
from clx.text.phi import Phi, parts_of


class RidgeProjection:
    """A regression on each side of the task's pairs, or of an even sample that is a `share` of them."""

    def __init__(self, task: Task, source: Phi, target: Phi, settings: ProjectionSettings, threads: int) -> None:
        self.share, sampled = task.sample_pairs(settings.max_characters)
        self.pairs = rows = np.flatnonzero(sampled)

        def regression(matrix: csr_array) -> Ridge:
            """A common feature is less likely to tell a class, so it gets a larger ridge."""
            counts = np.bincount(matrix.indices, minlength=matrix.shape[1]).clip(1)
            squared_length = np.square(matrix.data).sum() / len(rows) or 1
            return Ridge(matrix, settings.ridge * np.sqrt(counts / len(rows)) * squared_length, task.device)

        self.source = regression(
            source.mixed_matrix(parts_of(task.sources[rows], task.source_languages[rows]), threads)
        )
        self.target = regression(target.matrix(task.targets[rows], threads))
        self.held_out, self.running = task.held_out_pairs[rows], ~task.terms[rows]

    def text_to_target(self, text: Array) -> NDArray[np.float64]:
        """Write a row of source features as a mix of the pairs' source sides, and mix their target sides alike."""
        mix = self.source.rows @ self.source.solve(text[:, None], np.ones(len(self.held_out)))
        return (self.target.rows.T @ mix)[:, 0].astype(np.float64)  # type: ignore[no-any-return]

    def table_to_source(self, table: AnyTable) -> AnyTable:
        """A source table that scores each pair as `table` scores its target side. Held-out pairs play no part."""

        def columns(block: slice) -> Table:
            return self.source.fit(self.target.rows @ table[:, block], 1.0 * ~self.held_out)

        return by_blocks(columns, (self.source.rows.shape[1], table.shape[1]), isinstance(table, SparseTable))
