"""Starting a GPU early, and sharing the GPUs among a sweep's jobs."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock, Timeout
from scipy.sparse import eye_array

from clx.devices import find_device, usable_gpus
from clx.sparse.matrix import SparseMatrix


def warm_up(device: torch.device) -> None:
    """CUDA and Triton take a second to start, mostly without the GIL, so that can pass while the data is read."""
    matrix, dense = SparseMatrix(eye_array(4, dtype=np.float32, format="csr"), device), torch.ones(4, 4, device=device)
    torch.mv(matrix.gram(dense, dense[0]), dense[0]).log_softmax(0).sum().item()


@contextmanager
def sweep_device(name: str, shared: Path, job: int) -> Iterator[str]:
    """`name`, or if that is any GPU, one that no other job with the same `shared` folder is using."""
    if ":" in name or find_device(name).type == "cpu":
        yield name
        return
    usable = usable_gpus()
    with claim([str(torch.cuda.get_device_properties(index).uuid) for index in usable], shared, job) as claimed:
        yield f"cuda:{usable[claimed]}"


@contextmanager
def claim(names: Sequence[str], shared: Path, job: int) -> Iterator[int]:
    """The number of the first name that nobody holds. If all are held, they are shared out by `job`."""
    for index, name in enumerate(names):
        try:
            held = FileLock(shared / f"{name}.lock").acquire(blocking=False)
        except Timeout:
            continue
        with held:
            yield index
        return
    yield job % len(names)
