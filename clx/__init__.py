"""Cross-lingual text classification from labels in one language and translations that you already own."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from clx.errors import ClxError

if TYPE_CHECKING:
    from clx.estimator import Classifier
    from clx.model.classifier import Model
    from clx.model.storage import load

__version__ = "0.1.0.dev0"
__all__ = ["Classifier", "ClxError", "Model", "load"]
_HOMES = {"Classifier": "clx.estimator", "Model": "clx.model.classifier", "load": "clx.model.storage"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `clx --help` does not wait for numba, nor `clx.load` for scikit-learn.
    if name in _HOMES:
        return getattr(import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'clx' has no attribute {name!r}")
