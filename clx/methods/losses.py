"""What the dense and the sparse classifier share: the loss of a document, and the evidence that lightens a ridge."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.sparse import csr_array
from torch import Tensor
from torch.nn.functional import cross_entropy

from clx.optim.linear import Mask

TYPICAL_CURVATURE = 0.1  # The cross-entropy's second derivative is at most 1/4, and about this at the optimum.


class Evidence(NamedTuple):
    """`method.evidence_smoothing` and `method.evidence_floor`. The baselines take these defaults."""

    smoothing: float = 3.0
    floor: float = 0.5


def document_losses(scores: Tensor, labels: Tensor) -> Tensor:
    """The cross-entropy, or with several labels the squared hinge."""
    if labels.ndim == 1:
        return cross_entropy(scores, labels, reduction="none")
    return (1 + torch.where(labels, -scores, scores)).relu().square().sum(1) / 2


def cooccurrences(documents: csr_array, truth: Mask, smoothing: float) -> tuple[csr_array, NDArray[np.float32]]:
    """Features × classes: the documents that have both. With it, each entry's ln(p(class | feature) / p(class))."""
    present = csr_array((np.ones(documents.nnz, np.float32), documents.indices, documents.indptr), documents.shape)
    together = csr_array(present.T.tocsr() @ csr_array(truth, dtype=np.float32))
    counts = np.repeat(np.bincount(documents.indices, minlength=documents.shape[1]), np.diff(together.indptr))
    shares = (truth.sum(0) / len(truth)).astype(np.float32)
    return together, np.log((together.data / shares[together.indices] + smoothing) / (counts + smoothing), dtype="f4")
