"""LRCJ at the paper's scale, as words: one gradient of the coupling, and the time to the optimum."""

import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import log_softmax
from threadpoolctl import threadpool_limits
from torch import Tensor
from torch.nn.functional import cross_entropy

from benchmarks.speed.inputs import Inputs
from benchmarks.tables import markdown
from benchmarks.timing import bandwidth, race
from clx.data.columns import ColumnNames
from clx.data.documents import read_documents
from clx.data.parallel import read_memory
from clx.devices import find_device
from clx.methods.lrcj import FrobeniusObjective
from clx.optim.lbfgs import Lbfgs
from clx.sparse.factored import column_squares
from clx.sparse.products import CpuProducts, GpuProducts, TorchProduct
from clx.text.featuriser import Features
from clx.training.distributed import Ranks
from clx.training.solver import LightningSolver

MU, RIDGE, HISTORY, CLOSE = 3.0, 3e-4, 5, 1e-4
Watch = Callable[[float], None]


class ArrivedError(Exception):
    pass


@dataclass(frozen=True)
class LrcjProblem:
    """Each way to solve it starts from SciPy's matrices, and gives `watch` the objective as it goes.

    The peers get clx's preconditioner and its centred intercept, so that all take about as many steps.
    """

    documents: csr_array
    labels: NDArray[np.int64]
    differences: csr_array
    device: torch.device

    def objective(self, squares: NDArray[np.float64]) -> FrobeniusObjective:
        classes, pairs = int(self.labels.max()) + 1, self.differences.shape[0]
        return FrobeniusObjective(self.documents, self.labels, classes, RIDGE, pairs=pairs, pair_squares=squares, mu=MU)

    def by_clx(self, watch: Watch, tolerance: float = 0) -> None:
        solver = LightningSolver(Lbfgs(1000, HISTORY, tolerance), Ranks(self.device), 0, lambda _, value: watch(value))
        minimise, squares = solver.over(self.documents, self.differences)
        minimise(self.objective(squares))

    def by_autograd(self, watch: Watch) -> None:
        objective = self.objective(column_squares(self.differences)).to(self.device)
        scale, offset_scale = (part.rsqrt() for part in objective.curvature())
        documents, differences = (_tensor(matrix, self.device) for matrix in (self.documents, self.differences))
        scaled = [parameter.detach().requires_grad_() for parameter in objective.parameters()]
        optimizer = torch.optim.LBFGS(scaled, max_iter=1000, history_size=HISTORY, line_search_fn="strong_wolfe")

        def closure() -> Tensor:
            optimizer.zero_grad()
            table = scale * scaled[0]
            value = cross_entropy(
                documents @ table + offset_scale * scaled[1] - objective.mean_document @ table, objective.labels
            )
            value = value + MU / 2 / len(differences) * (differences @ table).square().sum()
            value = value + RIDGE / 2 * table.square().sum()
            watch(value.item())
            value.backward()
            return value

        optimizer.step(closure)

    def by_scipy(self, watch: Watch) -> None:
        objective = self.objective(column_squares(self.differences))
        scale = np.vstack([part.rsqrt().numpy() for part in objective.curvature()])
        mean, truth = objective.mean_document.numpy(), np.eye(objective.table.shape[1], dtype=np.float32)[self.labels]
        documents, differences, weight = self.documents, self.differences, MU / self.differences.shape[0]
        documents_t, differences_t = documents.T.tocsr(), differences.T.tocsr()

        def evaluate(point: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
            both = scale * point.astype(np.float32).reshape(len(scale), -1)
            table, residual = both[:-1], differences @ both[:-1]
            logs = log_softmax(documents @ table + both[-1] - mean @ table, axis=1)
            errors = (np.exp(logs) - truth) / len(truth)
            value = -(logs * truth).sum() / len(truth) + weight / 2 * (residual**2).sum() + RIDGE / 2 * (table**2).sum()
            watch(value)
            slope = documents_t @ errors - np.outer(mean, errors.sum(0)) + weight * (differences_t @ residual)
            return float(value), (scale * np.vstack([slope + RIDGE * table, errors.sum(0)])).astype(float).ravel()

        options = {"maxcor": HISTORY, "ftol": 0, "gtol": 0}
        minimize(evaluate, np.zeros(len(scale) * truth.shape[1]), jac=True, method="L-BFGS-B", options=options)


def run(inputs: Inputs) -> None:
    file, folder = inputs.paper_scale()
    blocks = list(read_documents(file, ColumnNames([["text"]], [["label"]], []), "utf-8"))
    texts, ratings = (
        [cell for block in blocks for cell in block.texts],
        [cell for block in blocks for cell in block.labels],
    )
    sources, targets = read_memory(folder, "utf-8").pairs("en", "de")[:2]
    phi = Features(ngram=0, min_texts=2).learn([("en", texts), ("en", sources), ("de", targets)], inputs.threads)
    differences = phi.matrix(sources, inputs.threads) - phi.matrix(targets, inputs.threads)
    labels = np.unique(np.array(ratings), return_inverse=True)[1]
    problem = LrcjProblem(phi.matrix(texts), labels, differences, find_device(inputs.device))
    print(f"{len(sources):,} pairs, {phi.size:,} features, {differences.nnz:,} non-zeros, on {problem.device}.\n")

    torch.set_num_threads(1)
    peer = "SciPy" if inputs.device == "cpu" else "cuSPARSE"
    markdown(["one gradient, k", "clx, ms", f"{peer}, ms", "ratio", "× the time to read D"], _gradients(problem))
    with threadpool_limits(1):
        markdown([f"to within {CLOSE} of the optimum", "s", "evaluations", "× clx"], _races(problem))
    if inputs.device != "cpu":
        seconds = race({"clx": partial(problem.by_clx, lambda _: None, 1e-5)}, rounds=5)["clx"]
        print(f"The solve to the default tolerance, with the copy to the GPU, takes {seconds:.2f} s.\n")


def _gradients(problem: LrcjProblem) -> Iterator[list[str]]:
    """`Dᵀ(D A)`, on one thread or a GPU. The peer's transpose is stored."""
    matrix, device = problem.differences, problem.device
    weights = torch.ones(matrix.shape[0], device=device)
    rounds, repeats = (3, 1) if device.type == "cpu" else (15, 20)
    if device.type == "cpu":
        transpose, ours = matrix.T.tocsr(), CpuProducts(matrix).gram

        def theirs(table: Tensor) -> Tensor:
            return torch.from_numpy(transpose @ (matrix @ table.numpy()))
    else:
        stored, ours = GpuProducts(matrix, device, TorchProduct), GpuProducts(matrix, device).gram

        def theirs(table: Tensor) -> Tensor:
            return stored.transposed_product(stored.product(table))

    def repeated(work: Callable[[], Tensor]) -> float:
        return [work()[0, 0] for _ in range(repeats)][-1].item()  # This waits for a GPU.

    least = 8 * matrix.nnz / bandwidth(device)
    for width in (4, 8, 40, 128):
        table = torch.randn(matrix.shape[1], width, device=device)
        rivals = {"clx": partial(ours, table, weights), "peer": partial(theirs, table)}
        expected = rivals["peer"]()
        if not (rivals["clx"]() - expected).norm() < 1e-3 * expected.norm():
            raise AssertionError("The two products differ.")
        mine, other = (
            duration / repeats
            for duration in race({name: partial(repeated, work) for name, work in rivals.items()}, rounds).values()
        )
        yield [str(width), f"{mine * 1e3:.3g}", f"{other * 1e3:.4g}", f"{other / mine:.1f}", f"{mine / least:.1f}"]


def _races(problem: LrcjProblem) -> Iterator[list[str]]:
    values: list[float] = []
    problem.by_clx(values.append, 1e-9)
    goal = values[-1] + CLOSE

    def watch(value: float) -> None:
        values.append(value)
        if value <= goal:
            raise ArrivedError

    ways: dict[str, Callable[[Watch], None]] = {
        "clx": problem.by_clx,
        "PyTorch's L-BFGS, with autograd": problem.by_autograd,
    }
    if problem.device.type == "cpu":
        ways["SciPy's L-BFGS, with a stored transpose"] = problem.by_scipy
    seconds = {}
    for name, solve in ways.items():
        values.clear()
        started = time.perf_counter()
        with suppress(ArrivedError):
            solve(watch)
        seconds[name] = time.perf_counter() - started
        count = f"{len(values)}" if values[-1] <= goal else "did not arrive"
        yield [name, f"{seconds[name]:.2f}", count, f"{seconds[name] / seconds['clx']:.1f}"]


def _tensor(matrix: csr_array, device: torch.device) -> Tensor:
    matrix = matrix.sorted_indices()
    indptr, indices, values = map(torch.from_numpy, (matrix.indptr, matrix.indices, matrix.data))
    with warnings.catch_warnings(action="ignore"):
        return torch.sparse_csr_tensor(indptr, indices, values, matrix.shape, check_invariants=False).to(device)
