"""Featurising a task: its vocabulary, and its documents and pairs as sparse matrices.

A tied table has one vocabulary for both sides of the pairs. An untied one has the source's rows, then the target's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import block_diag, csr_array, vstack

from clx.errors import require
from clx.optim.linear import Mask, Table
from clx.sparse.cpu import subtract
from clx.sparse.factored import Factored
from clx.sparse.table import AnyTable
from clx.stages.projection import RidgeProjection
from clx.stages.settings import ProjectionSettings
from clx.stages.split import Task
from clx.text.featuriser import Featuriser
from clx.text.phi import FeatureSettings, Part, Phi, parts_of
from clx.text.texts import Texts
from clx.text.vocabulary import SparseRows
from clx.threads import in_threads


class SideFeatures(NamedTuple):
    """The featuriser of one side of the pairs, and the rows of the table that its features have."""

    phi: Phi
    rows: slice


@dataclass(frozen=True, eq=False)
class FeatureSpace:
    task: Task
    source: SideFeatures
    target: SideFeatures
    documents: csr_array
    """The labelled documents, with a column for each row of the table."""
    threads: int
    _projections: dict[ProjectionSettings, RidgeProjection] = field(default_factory=dict, init=False)

    @property
    def width(self) -> int:
        return int(self.target.rows.stop)

    def source_documents(self, rows: Mask) -> csr_array:
        return self.documents[rows][:, self.source.rows]

    def target_documents(self, rows: Mask) -> csr_array:
        return self.documents[rows][:, self.target.rows]

    def source_sentences(self) -> csr_array:
        return self.source.phi.mixed_matrix(parts_of(self.task.sources, self.task.source_languages), self.threads)

    def target_sentences(self) -> csr_array:
        return self.target.phi.matrix(self.task.targets, self.threads)

    def differences(self) -> "Differences":
        task, source, target = self.task, self.source, self.target
        return Differences(source.phi, target.phi, target.rows.start, task.sources, task.targets, task.source_languages)

    def projection(self, settings: ProjectionSettings) -> RidgeProjection:
        if settings not in self._projections:
            sides = self.source.phi, self.target.phi
            self._projections[settings] = RidgeProjection(self.task, *sides, settings, self.threads)
        return self._projections[settings]

    def joined_pair_scores(self, source: AnyTable, target: AnyTable) -> tuple[Table, Table]:
        """The centred scores of each side of the task's joined held-out pairs."""
        left, right = (rows @ table for rows, table in zip(self._joined_pairs, (source, target), strict=True))
        return left - left.mean(0), right - right.mean(0)

    @cached_property
    def _joined_pairs(self) -> tuple[csr_array, csr_array]:
        joined = self.task.joined_pairs
        sources = self.source.phi.mixed_matrix([(code, joined[code].source) for code in joined], self.threads)
        return sources, self.target.phi.matrix(Texts.joined(pairs.target for pairs in joined.values()), self.threads)


def featurise(task: Task, features: FeatureSettings, tied: bool, threads: int) -> FeatureSpace:
    source_texts, target_texts = texts_by_side(task)
    if tied or not task.sources:
        phi = features.learn(source_texts + target_texts, threads)
        source = SideFeatures(phi, slice(0, phi.size))
        target = source._replace(phi=phi.for_language(task.language))
    else:
        first, second = features.learn(source_texts, threads), features.learn(target_texts, threads)
        source = SideFeatures(first, slice(0, first.size))
        target = SideFeatures(second, slice(first.size, first.size + second.size))
    blocks = []
    for language, texts in parts_of(task.texts, task.text_languages):
        side = target if language in task.languages and target.rows != source.rows else source
        rows = side.phi.for_language(language).matrix(texts, threads)
        blocks.append(
            csr_array((rows.data, rows.indices + side.rows.start, rows.indptr), (len(texts), target.rows.stop))
        )
    documents = vstack(blocks, format="csr")
    require(
        documents.nnz and target.phi.size,
        f"The texts for {', '.join(task.languages)} have no feature that is in {features.min_texts} of them.",
    )
    return FeatureSpace(task, source, target, documents, threads)


def texts_by_side(task: Task) -> tuple[list[Part], list[Part]]:
    """All the text of the source side, and all that of the target side. A term is there twice, so that it is kept."""
    documents, rows = parts_of(task.texts, task.text_languages), np.r_[: len(task.terms), np.flatnonzero(task.terms)]
    sources = parts_of(task.sources[rows], task.source_languages[rows])
    return (
        [part for part in documents if part[0] not in task.languages] + sources,
        [part for part in documents if part[0] in task.languages] + [(task.language, task.targets[rows])],
    )


@dataclass(frozen=True)
class Differences:
    """The matrix D = Xs − Xt, with a row for each pair. Each process featurises only the shard that it `take`s."""

    source: Phi
    target: Phi
    offset: int
    """The first column of the target's features."""
    sources: Sequence[str]
    targets: Sequence[str]
    source_languages: NDArray[np.str_]

    def __len__(self) -> int:
        return len(self.sources)

    def take(self, rows: slice, threads: int) -> Factored:
        size = self.offset + self.target.size
        sources, targets = Texts.of(self.sources[rows]), Texts.of(self.targets[rows])
        implied = csr_array((size, size), dtype=np.float32)
        if (
            isinstance(self.source, Featuriser)
            and isinstance(self.target, Featuriser)
            and self.target.ngram
            and sources
        ):
            if self.offset:
                sides = [self.source.implied([sources], threads), self.target.implied([targets], threads)]
                implied = block_diag(sides, format="csr")
            else:
                implied = self.target.implied([sources, targets], threads)
        chunks, start = [], 0
        for language, texts in parts_of(sources, self.source_languages[rows]):
            phi, translations = self.source.for_language(language), targets[start : start + len(texts)]
            chunks += [(phi, texts[chunk], translations[chunk]) for chunk in Texts.of(texts).chunks(threads)]
            start += len(texts)

        def work(first: int) -> tuple[list[csr_array], NDArray[np.float64]]:
            scratch, squares, blocks = np.zeros(size, np.float32), np.zeros(size), []
            for phi, texts, translations in chunks[first::threads]:
                left, right = SparseRows._make(part.copy() for part in phi.rows(texts)), self.target.rows(translations)
                right = right._replace(indices=right.indices + self.offset)
                most = len(left.indices) + len(right.indices) + 1
                out = indptr, indices, values = np.empty_like(left.indptr), np.empty(most, "i4"), np.empty(most, "f4")
                subtract(
                    tuple(left), tuple(right), (implied.indptr, implied.indices, implied.data), scratch, squares, out
                )
                used = slice(indptr[-1])
                blocks.append(csr_array((values[used].copy(), indices[used].copy(), indptr), (len(texts), size)))
            return blocks, squares

        shares = in_threads(work, range(min(threads, len(chunks))), threads)
        blocks = [shares[number % threads][0][number // threads] for number in range(len(chunks))]
        squares = sum((part for _, part in shares), np.zeros(size))
        return Factored(vstack(blocks or [implied[:0]], format="csr"), implied if implied.nnz else None, squares)
