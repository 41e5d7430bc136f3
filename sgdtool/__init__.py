"""Fast linear models from svmlight files, by streaming averaged SGD."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sgdtool.api import Model, evaluate, load, read_svmlight, train
    from sgdtool.errors import SgdtoolError, UsageError
    from sgdtool.estimators import Classifier as Classifier
    from sgdtool.estimators import Regressor as Regressor

__version__ = "0.3.0"
__all__ = ["Model", "SgdtoolError", "UsageError", "evaluate", "load", "read_svmlight", "train"]


def __getattr__(name: str) -> Any:
    """These are imported on first use, so that the command starts quickly."""
    if name in ("Classifier", "Regressor"):
        return getattr(import_module("sgdtool.estimators"), name)
    if name in __all__:
        return getattr(import_module("sgdtool.api"), name)
    raise AttributeError(f"module 'sgdtool' has no attribute {name!r}")
