"""The methods of Moreo, Esuli and Sebastiani, which learn from labels in every language and use no pairs.

Each trains a linear SVM for each class on bags of words, which all but PolyBoW and MonoBoW project first. With
documents X and a projection P, the SVMs learn W from X·P. The table is P·W, so a model never holds P.

In a random projection each feature gets an index vector, and a document is the weighted sum of its features' vectors.
Scaling the vectors by s is the same as multiplying the SVMs' C by s². With `unit_length`, C means what it does without
a projection. Otherwise the entries are the paper's: ±1, or ±√3 for Achlioptas.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle, islice
from typing import ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array, eye_array
from scipy.special import entr
from torch import Tensor

from clx.errors import require
from clx.optim.linear import Mask, Table
from clx.optim.memory_limits import require_room
from clx.optim.objective import Solver
from clx.optim.svd import Svd, truncated_svd
from clx.optim.svm import TOLERANCE, train_svm
from clx.ranges import Count, Positive, Several
from clx.stages.featurise import FeatureSpace
from clx.stages.fit import Estimator, Method, Subset, Weights
from clx.stages.split import Scope, Task

_SLAB = 1 << 24  # entries of Achlioptas's matrix that exist at one time
_BYTES_PER_VALUE = 32  # of a projected document, with its index, in the copies that the SVMs make
_DIE = np.array([1, -1, 0, 0, 0, 0], np.float32)
_COLUMNS = 64  # of V that exist at one time
_NEGLIGIBLE = 1e-4  # A term vector this much shorter than the longest is rounding error, with no direction.


class Projection(NamedTuple):
    """The documents X·P, and the function from W to P·W."""

    documents: csr_array
    fold: Callable[[Table], Table]


@dataclass(frozen=True, kw_only=True)
class PolyBow(Method):
    """`method=polybow`: no projection, and one classifier for all languages."""

    cost: Positive
    tune_thresholds: bool

    scope: ClassVar[Scope] = "pooled"
    scores = "margins"
    supervised_projection: ClassVar[bool] = False

    def project(self, documents: csr_array, task: Task, labelled: Mask) -> Projection:
        """Only the labels of the `labelled` documents may be read."""
        return Projection(documents, lambda weights: weights)

    def estimator(self, space: FeatureSpace, solver: Solver) -> Estimator:
        task, projection = space.task, None

        def fit(subset: Subset) -> Weights:
            nonlocal projection
            used = subset.documents
            if projection is None or self.supervised_projection:
                projection = self.project(space.documents, task, used)
            documents = projection.documents if used.all() else projection.documents[used]
            svm = train_svm(documents, task.indicator[used], self.cost, task.device, task.seed, space.threads)
            note = f"The SVMs stopped up to {svm.gap:.1%} short of their optimum. A lower method.cost is solved sooner."
            return Weights(projection.fold(svm.weights), svm.bias, notes=(note,) if svm.gap > TOLERANCE else ())

        return fit

    def check(self, task: Task) -> None:
        require(
            (task.indicator != task.indicator[0]).any(),
            f"The documents in {', '.join(task.languages)} all have the same labels, so there is nothing to learn.",
        )

    def unused_settings(self, task: Task) -> dict[str, str]:
        return {"optimizer": "this method has an SVM solver of its own"}


@dataclass(frozen=True, kw_only=True)
class MonoBow(PolyBow):
    """`method=monobow`: a classifier for each language, from that language's documents alone."""

    scope = "separate"


@dataclass(frozen=True, kw_only=True)
class Reduction(PolyBow):
    """A method that is told how many dimensions to project to."""

    dimensions: Count


@dataclass(frozen=True, kw_only=True)
class FeatureSelection(Reduction):
    """`method=feature_selection`: the classes take turns to pick their feature of most information gain."""

    supervised_projection = True

    def project(self, documents: csr_array, task: Task, labelled: Mask) -> Projection:
        features = documents.shape[1]
        count = min(self.dimensions, features)
        present, truth = (documents[labelled] != 0).astype(np.int32), task.indicator[labelled]
        frequencies = present.sum(0)
        rankings = []
        for members in truth.T[truth.any(0)]:
            gains = information_gain(present[members].sum(0), frequencies, members.sum(), len(members))
            rankings.append(np.argsort(-gains, kind="stable")[:count].copy())
        picks = eye_array(features, dtype=np.float32, format="csc")[:, round_robin(rankings, count)]
        return Projection(csr_array(documents @ picks), lambda weights: picks @ weights)


def information_gain(
    both: NDArray[np.integer], frequencies: NDArray[np.integer], members: int, total: int
) -> NDArray[np.float64]:
    """In nats, for each feature. Of `total` documents, `members` are in the class and `both` also have the feature."""

    def entropy(*counts: NDArray[np.integer] | int) -> NDArray[np.float64]:
        return np.sum([entr(count / total) for count in counts], axis=0)

    joint = entropy(both, frequencies - both, members - both, total - frequencies - members + both)
    return entropy(members, total - members) + entropy(frequencies, total - frequencies) - joint


def round_robin(rankings: list[NDArray[np.int64]], count: int) -> list[int]:
    """Each ranking in turn gives its best feature that is not yet taken."""
    taken: dict[int, None] = {}
    for ranking in islice(cycle([map(int, ranking) for ranking in rankings]), count):
        taken[next(feature for feature in ranking if feature not in taken)] = None
    return list(taken)


@dataclass(frozen=True, kw_only=True)
class LightweightRandomIndexing(PolyBow):
    """`method=lri`: two non-zeros, the first dealt out in turn so that no dimension is idle."""

    dimensions: Several | None
    unit_length: bool

    def project(self, documents: csr_array, task: Task, labelled: Mask) -> Projection:
        features = documents.shape[1]
        dimensions = self.dimensions or max(features, 2)
        _require_room(2 * documents.nnz, dimensions, task)
        generator = np.random.default_rng(task.seed)
        places = lightweight_places(features, dimensions, generator)
        return _bag(documents, index_vectors(places, dimensions, self.unit_length, generator))


@dataclass(frozen=True, kw_only=True)
class RandomIndexing(Reduction):
    """`method=ri`: non-zeros in random places."""

    non_zeros: int | None
    unit_length: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        require(
            self.non_zeros is None or 1 <= self.non_zeros <= self.dimensions,
            f"method.non_zeros must be from 1 to method.dimensions, not {self.non_zeros}.",
        )

    def project(self, documents: csr_array, task: Task, labelled: Mask) -> Projection:
        features, count = documents.shape[1], self.non_zeros or max(self.dimensions // 100, 1)
        filled = np.minimum(np.diff(documents.indptr) * float(count), self.dimensions).sum()
        _require_room(filled + features * count, self.dimensions, task)
        generator = np.random.default_rng(task.seed)
        places = np.array(
            [generator.choice(self.dimensions, count, replace=False, shuffle=False) for _ in range(features)]
        )
        return _bag(documents, index_vectors(places, self.dimensions, self.unit_length, generator))


@dataclass(frozen=True, kw_only=True)
class Achlioptas(Reduction):
    """`method=achlioptas`: a sixth of the entries are positive and a sixth negative.

    That matrix is too dense to keep. It is drawn a slab at a time, and drawn again from the same seed to fold.
    """

    unit_length: bool

    def project(self, documents: csr_array, task: Task, labelled: Mask) -> Projection:
        count, features = documents.shape
        _require_room(count * self.dimensions, self.dimensions, task)

        def slabs() -> Iterator[Table]:
            generator, width = np.random.default_rng(task.seed), max(_SLAB // features, 1)
            entries = _DIE * np.float32(np.sqrt(3 / self.dimensions if self.unit_length else 3))
            for start in range(0, self.dimensions, width):
                yield entries[
                    generator.integers(6, size=(features, min(width, self.dimensions - start)), dtype=np.uint8)
                ]

        def fold(weights: Table) -> Table:
            table, start = np.zeros((features, weights.shape[1]), np.float32), 0
            for slab in slabs():
                table += slab @ weights[start : (start := start + slab.shape[1])]
            return table

        return Projection(csr_array(np.hstack([documents @ slab for slab in slabs()])), fold)


def lightweight_places(features: int, dimensions: int, generator: np.random.Generator) -> NDArray[np.int64]:
    first = np.arange(features) % dimensions
    return np.stack([first, (first + generator.integers(1, dimensions, features)) % dimensions], axis=1)


def index_vectors(
    places: NDArray[np.int64], dimensions: int, unit_length: bool, generator: np.random.Generator
) -> csr_array:
    """Features × dimensions, with a random sign in each of a feature's `places`."""
    count = places.shape[1]
    entries = generator.choice(_DIE[:2], places.size) / np.float32(np.sqrt(count) if unit_length else 1)
    return csr_array((entries, places.ravel(), np.arange(0, places.size + 1, count)), shape=(len(places), dimensions))


def _bag(documents: csr_array, vectors: csr_array) -> Projection:
    """An embedding bag whose table and result are both sparse."""
    return Projection(documents @ vectors, lambda weights: vectors @ weights)


def _require_room(non_zeros: float, dimensions: int, task: Task) -> None:
    what = f"A projection with method.dimensions={dimensions}"
    for device in (torch.device("cpu"), task.device):
        require_room(_BYTES_PER_VALUE * (non_zeros + dimensions * task.classes), device, what)
    require(max(non_zeros, dimensions) < 2**31 - len(task.texts), f"{what} has more than 2³¹ values. Lower it.")


@dataclass(frozen=True, kw_only=True)
class ClLsa(PolyBow):
    """`method=cl_lsa`: the projection is V, from the truncated SVD X ≈ U·Σ·Vᵀ. V is too large to hold."""

    dimensions: Count | None
    most_dimensions: Count

    def unused_settings(self, task: Task) -> dict[str, str]:
        capped = {"method.most_dimensions": "method.dimensions is set"} if self.dimensions else {}
        return super().unused_settings(task) | capped

    def check(self, task: Task) -> None:
        super().check(task)
        require(
            (self.dimensions or 1) <= len(task.texts),
            f"method.dimensions={self.dimensions} is above the rank of {len(task.texts):,} documents. Lower it.",
        )

    def decompose(self, documents: csr_array, task: Task) -> Svd:
        rank = self.dimensions or self.most_dimensions
        return truncated_svd(documents, rank, task.device, task.seed, fewest=self.dimensions or 1)

    def project(self, documents: csr_array, task: Task, labelled: Mask) -> Projection:
        svd = self.decompose(documents, task)
        return Projection(
            csr_array(_array(svd.left * svd.values)),
            lambda weights: _array(svd.right(torch.from_numpy(weights).to(task.device))),
        )


@dataclass(frozen=True, kw_only=True)
class Mdm(ClLsa):
    """`method=mdm`, Gliozzo and Strapparava's domain model: the rows of V·√Σ, each at unit length.

    Their scaling by idf is already in X.
    """

    def project(self, documents: csr_array, task: Task, labelled: Mask) -> Projection:
        svd = self.decompose(documents, task)
        roots = svd.values.sqrt()
        blocks = roots.diag().split(_COLUMNS, dim=1)
        squares = roots.new_zeros(documents.shape[1], 1)
        for block in blocks:
            squares += svd.right(block).square().sum(1, keepdim=True)
        scales = torch.where(squares > _NEGLIGIBLE**2 * squares.max(), squares.rsqrt(), 0)
        projected = torch.cat([svd.matrix.product(scales * svd.right(block)) for block in blocks], dim=1)
        return Projection(
            csr_array(_array(projected)),
            lambda weights: _array(scales * svd.right(roots[:, None] * torch.from_numpy(weights).to(task.device))),
        )


def _array(tensor: Tensor) -> NDArray[np.float32]:
    return tensor.contiguous().cpu().numpy()
