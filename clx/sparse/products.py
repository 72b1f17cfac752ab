"""The products `D A`, `Dᵀ R` and `Dᵀ diag(w) D A` of a constant sparse matrix D, on a CPU or a GPU."""

import warnings
from collections.abc import Callable
from functools import cache, cached_property
from itertools import pairwise, product

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor

from clx.sparse import cpu
from clx.threads import in_threads

_SMALLEST_SHARE = 200_000  # non-zeros: less is not worth a thread


class CpuProducts:
    """Uses torch's number of threads. Only the rounding of `gram` depends on that number."""

    def __init__(self, matrix: csr_array) -> None:
        self._matrix = matrix
        self._indptr = matrix.indptr.astype(np.int32, copy=False)
        self._indices = matrix.indices.astype(np.int32, copy=False)
        self._tiles: dict[tuple[int, int], Tensor] = {}

    def product(self, dense: Tensor) -> Tensor:
        table = dense.detach().contiguous().numpy()
        out = torch.empty(self._matrix.shape[0], dense.shape[1], dtype=dense.dtype)
        result, threads = out.numpy(), torch.get_num_threads()

        def work(span: tuple[int, int]) -> None:
            start, end = span
            cpu.multiply(self._indptr[start : end + 1], self._indices, self._matrix.data, table, result[start:end])

        in_threads(work, self._shares(4 * threads, _SMALLEST_SHARE), threads)
        return out

    def transposed_product(self, dense: Tensor) -> Tensor:
        transpose, used = self._transpose
        if used is None:
            return transpose.product(dense)
        return dense.new_zeros(self._matrix.shape[1], dense.shape[1]).index_copy_(0, used, transpose.product(dense))

    def gram(self, dense: Tensor, weights: Tensor) -> Tensor:
        """Threads take tiles of columns. Where there are too few of those, each sums over a share of the rows."""
        table, scales = dense.detach().contiguous().numpy(), weights.contiguous().numpy()
        (height, width), threads, widest = dense.shape, torch.get_num_threads(), cpu.TILES[-1]
        firsts = range(0, width, widest)
        shares = self._shares(threads // np.gcd(threads, len(firsts)), max(_SMALLEST_SHARE, 4 * height))
        jobs = list(product(firsts, shares))
        out = torch.zeros_like(dense)

        def work(numbered: tuple[int, tuple[int, tuple[int, int]]]) -> Tensor:
            worker, (first, (start, end)) = numbered
            span = next(span for span in cpu.TILES if span >= min(width - first, widest))
            if (worker, span) not in self._tiles:  # Fresh memory would cost page faults at each step.
                self._tiles[worker, span] = dense.new_empty(height, 2 * span)
            tile, indptr = self._tiles[worker, span], self._indptr[start : end + 1]
            cpu.gram(indptr, self._indices, self._matrix.data, scales[start:end], table, first, tile.numpy())
            return tile[:, span : span + width - first]

        for at in range(0, len(jobs), threads):
            turn = jobs[at : at + threads]
            for (first, _), part in zip(turn, in_threads(work, list(enumerate(turn)), threads), strict=True):
                out[:, first : first + widest] += part
        return out

    def _shares(self, most: int, smallest: int) -> list[tuple[int, int]]:
        total = self._matrix.nnz
        count = min(most, total // smallest + 1)
        cuts = self._indptr.searchsorted((np.arange(1, count) * total // count).astype(np.int32))
        return list(pairwise([0, *cuts, self._matrix.shape[0]]))

    @cached_property
    def _transpose(self) -> tuple["CpuProducts", Tensor | None]:
        transpose = self._matrix.T.tocsr()
        if transpose.nnz >= transpose.shape[0]:
            return CpuProducts(transpose), None
        used = np.flatnonzero(np.diff(transpose.indptr))  # A small batch would cost memory for each column it lacks.
        return CpuProducts(transpose[used]), torch.from_numpy(used)


class TorchProduct:
    """`matrix @ dense` through a CSR tensor, for a matrix given as entries in any order. On CUDA that is cuSPARSE."""

    def __init__(self, rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]) -> None:
        order = torch.argsort(rows.long() * shape[1] + columns)
        indptr = torch.bincount(rows + 1, minlength=shape[0] + 1).cumsum(0).int()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sparse")
            self._tensor = torch.sparse_csr_tensor(indptr, columns[order], values[order], shape, check_invariants=False)

    def __call__(self, dense: Tensor, weights: Tensor | None = None) -> Tensor:
        result = self._tensor @ dense.contiguous()
        return result if weights is None else result.mul_(weights[:, None])


Kind = Callable[[Tensor, Tensor, Tensor, tuple[int, int]], Callable[[Tensor, Tensor | None], Tensor]]


class GpuProducts:
    """The matrix and its transpose are laid out on the device, and stay there."""

    def __init__(self, matrix: csr_array, device: torch.device, kind: Kind | None = None) -> None:
        lengths, columns = (
            torch.from_numpy(part.astype(np.int32, copy=False)).to(device)
            for part in (np.diff(matrix.indptr), matrix.indices)
        )
        rows = torch.repeat_interleave(lengths, output_size=matrix.nnz)
        values = torch.from_numpy(matrix.data).to(device)
        kind = kind or (_fastest(values.device) if matrix.dtype == np.float32 and matrix.nnz else TorchProduct)
        self._forward = kind(rows, columns, values, matrix.shape)
        self._backward = kind(columns, rows, values, matrix.shape[::-1])

    def product(self, dense: Tensor) -> Tensor:
        return self._forward(dense.detach(), None)

    def transposed_product(self, dense: Tensor) -> Tensor:
        return self._backward(dense.detach(), None)

    def gram(self, dense: Tensor, weights: Tensor) -> Tensor:
        return self._backward(self._forward(dense.detach(), weights.contiguous()), None)


@cache
def _fastest(device: torch.device) -> Kind:
    """Choose Triton's kernel if a first small product works, and otherwise cuSPARSE.

    Triton comes only with torch's CUDA builds for Linux. It needs a C compiler, Python's headers, the driver's library,
    a folder for its cache and a recent GPU, and each raises a different error if it is missing.
    """
    try:
        from clx.sparse.gpu import TritonProduct

        corner, ones = torch.zeros(1, dtype=torch.int32, device=device), torch.ones(4, 4, device=device)
        TritonProduct(corner, corner, ones[0, :1], (4, 4))(ones)
    except torch.OutOfMemoryError:
        raise
    except Exception:
        return TorchProduct
    return TritonProduct
