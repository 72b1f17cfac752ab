"""The Triton kernel for sparse products, and the layout that it reads.

Rows are as uneven as word counts, so they are cut into pieces of at most _PIECE non-zeros. Pieces of like length are
stored in groups, side by side: first the first entry of each, then the second. A thread then owns a piece, reads its
entries in step with its neighbours, and needs no sum across threads. The pieces of a cut row add atomically.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.nn.functional import pad

_GROUP = 128  # pieces
_PIECE = 128  # non-zeros
_WARP = 32  # A long row's entries are dealt round this many pieces, so that a warp reads neighbouring dense lines.
_ZONE = 16_384  # Pieces run in the order of the dense lines that they read, so that this many stay in the L2 cache.
# The best numbers of pieces and warps for a program of each width, as measured on an H100.
_PROGRAMS = {4: (128, 4), 8: (64, 4), 16: (32, 4), 32: (16, 4), 64: (16, 4), 128: (2, 1)}
_NO_ROW = -1


@triton.jit
def _multiply(
    starts: tl.tensor, entries: tl.tensor, targets: tl.tensor, weights: tl.tensor, dense: tl.tensor, out: tl.tensor,
    width: tl.constexpr, lanes: tl.constexpr, pieces: tl.constexpr, group: tl.constexpr,
) -> None:  # fmt: skip
    """An entry is `value's bits << 32 | column`. A piece's target is its row, or `−2 − row` if the row is cut."""
    first = tl.program_id(0) * pieces
    piece = tl.arange(0, pieces)[:, None]
    column = tl.program_id(1) * lanes + tl.arange(0, lanes)[None, :]
    step, end = tl.load(starts + first // group), tl.load(starts + first // group + 1)
    total = tl.zeros((pieces, lanes), tl.float32)
    while step < end:
        for ahead in tl.static_range(4):
            inside = tl.broadcast_to(step + ahead, (pieces, 1)) < end  # Triton's interpreter takes no scalar mask.
            entry = tl.load(entries + first % group + piece + (step + ahead) * group, inside, 0)
            value = (entry >> 32).to(tl.int32).to(tl.float32, bitcast=True)
            total += value * tl.load(dense + (entry & 0xFFFFFFFF) * width + column, column < width, 0.0)
        step += 4
    target = tl.load(targets + first + piece).to(tl.int64)
    row = tl.where(target < 0, -2 - target, target)
    if weights is not None:
        total *= tl.load(weights + row, row >= 0, 0.0)
    tl.store(out + row * width + column, total, (target >= 0) & (column < width))
    tl.atomic_add(out + row * width + column, total, (target < -1) & (column < width), sem="relaxed")


class TritonProduct:
    """`matrix @ dense` in float32, for a matrix given as entries in any order, on their device."""

    def __init__(self, rows: Tensor, columns: Tensor, values: Tensor, shape: tuple[int, int]) -> None:
        self._height = shape[0]
        order = torch.argsort(rows.long() * shape[1] + columns)
        entries = (values.view(torch.int32).long() << 32 | columns)[order]
        del order
        lengths = torch.bincount(rows, minlength=shape[0])

        row, rank, _ = _cut(lengths, _WARP * _PIECE)
        stretches = (lengths[row] - rank * _WARP * _PIECE).clamp(max=_WARP * _PIECE)
        stretch, rank, counts = _cut(stretches, _PIECE)
        row, stride, size = row[stretch], counts[stretch], stretches[stretch]
        start, length = (stretches.cumsum(0) - stretches)[stretch], (size - rank + stride - 1) // stride
        zone = (entries[start + size // 2] & 0xFFFFFFFF) // _ZONE
        order = torch.argsort(zone * (_PIECE + 1) - length, stable=True)

        def grouped(each: Tensor, filler: int = 0) -> Tensor:
            return pad(each[order], (0, -len(order) % _GROUP), value=filler).view(-1, _GROUP)

        self._summed = torch.nonzero((lengths == 0) | (lengths > _PIECE))[:, 0]
        self._targets = grouped(torch.where(lengths[row] > _PIECE, -2 - row, row), _NO_ROW).int()
        start, stride, length = grouped(start + rank), grouped(stride), grouped(length)
        group, step, steps = _cut(length.amax(1), 1)
        self._starts = pad(steps.cumsum(0), (1, 0))
        absent = step[:, None] >= length[group]
        places = stride[group].mul_(step[:, None]).add_(start[group]).masked_fill_(absent, 0)
        self._entries = entries[places].masked_fill_(absent, 0)

    def __call__(self, dense: Tensor, weights: Tensor | None = None) -> Tensor:
        width = dense.shape[1]
        out = dense.new_empty(self._height, width).index_fill_(0, self._summed, 0)
        lanes = min(triton.next_power_of_2(max(width, 4)), 128)
        if lanes == 128 and len(dense) > self._height:  # A zone of lines that wide would not stay in the cache.
            lanes = 32
        pieces, warps = _PROGRAMS[lanes]
        grid = self._targets.numel() // pieces, triton.cdiv(width, lanes)
        with torch.cuda.device(dense.device if dense.is_cuda else -1):
            _multiply[grid](
                self._starts, self._entries, self._targets, weights, dense.contiguous(), out,
                width, lanes, pieces, _GROUP, num_warps=warps, enable_fp_fusion=True,
            )  # fmt: skip
        return out


def _cut(lengths: Tensor, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """Cut each length into parts of at most `size`. Gives each part's owner and rank, and the owners' counts."""
    counts = (lengths + size - 1) // size
    owners = torch.repeat_interleave(counts)
    return owners, torch.arange(len(owners), device=owners.device) - (counts.cumsum(0) - counts)[owners], counts
