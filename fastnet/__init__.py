"""Train multilayer perceptrons on a CPU, fast, with the error function of your choice."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fastnet.comparison.contest import compare
    from fastnet.errors import DataWarning, DivergenceError
    from fastnet.evaluation.error_terms import error_term
    from fastnet.io.datasets import Dataset, load_dataset
    from fastnet.losses.custom import error_function
    from fastnet.model import Model, load
    from fastnet.training import train

__version__ = "0.8.0"
__all__ = [
    "DataWarning",
    "Dataset",
    "DivergenceError",
    "Model",
    "compare",
    "error_function",
    "error_term",
    "load",
    "load_dataset",
    "train",
]

# Names load on first use, so that `fastnet --help` does not wait for LLVM.
_HOMES = {
    "DataWarning": "errors",
    "Dataset": "io.datasets",
    "DivergenceError": "errors",
    "Model": "model",
    "compare": "comparison.contest",
    "error_function": "losses.custom",
    "error_term": "evaluation.error_terms",
    "load": "model",
    "load_dataset": "io.datasets",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name == "sklearn":
        return import_module("fastnet.sklearn")
    if name not in _HOMES:
        raise AttributeError(f"module 'fastnet' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"fastnet.{_HOMES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__
